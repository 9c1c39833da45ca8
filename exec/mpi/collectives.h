#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>
#include <deque>

#include "exec/transport.h"

namespace rehearse::detail {

// The collectives of one channel, on a communicator of its members.
//
// Each begins with a handshake, which holds every member until all have entered and tells them whether they
// agree. They run one after another, so all members make their MPI calls in one order. That holds nothing up:
// members who have entered a collective have also entered all earlier ones.
class Collectives {
 public:
  // Blocks until the other members have come.
  explicit Collectives(std::vector<Rank> members);

  void enter(TaskId waiter, const Contribution& contribution);
  void poll(std::vector<TaskId>& finished);
  bool is_idle() const { return calls_.empty(); }
  bool is_moving() const { return stage_ == Stage::data; }

 private:
  enum class Stage : std::uint8_t { idle, handshake, data };
  struct Call {
    TaskId waiter;
    Contribution contribution;
    std::size_t size;  // In bytes, of the larger of the input and the output.
    // MPI works on copies, because it forbids buffers that overlap and a faulty plan may have them.
    std::vector<std::byte> input;
    std::vector<std::byte> output;
  };
  static constexpr std::size_t terms = 4;

  void begin_handshake(const Call& call);
  bool members_agree() const;
  void begin_data(Call& call);

  std::vector<Rank> members_;
  MPI_Comm communicator_ = MPI_COMM_NULL;
  std::deque<Call> calls_;
  Stage stage_ = Stage::idle;  // Of the first call.
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::array<std::int64_t, 2 * terms> handshake_{};
};

}  // namespace rehearse::detail
