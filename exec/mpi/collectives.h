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
  void disconnect() { MPI_Comm_free(&communicator_); }

 private:
  enum class Stage : std::uint8_t { idle, handshake, splits, data };
  struct Call {
    TaskId waiter;
    Contribution contribution;
    std::size_t size;  // In bytes, of the larger of the input and the output, as the root has them.
    // MPI works on copies, because it forbids buffers that overlap and a faulty plan may have them.
    std::vector<std::byte> input;
    std::vector<std::byte> output;
  };
  enum Term : std::uint8_t { pattern, root, dtype, reduction, size, has_splits, terms };

  void begin_handshake(const Call& call);
  // Returns false once the call is over.
  bool advance(Call& call);
  bool members_agree_on(Term term) const {
    return handshake_[term] == -handshake_[terms + std::size_t{term}];
  }
  void begin_splits(const Call& call);
  void begin_data(Call& call);
  void begin_all_to_all(Call& call, MPI_Datatype type);
  std::int64_t split_at(const Call& call, std::size_t position) const;

  std::vector<Rank> members_;
  MPI_Comm communicator_ = MPI_COMM_NULL;
  std::deque<Call> calls_;
  Stage stage_ = Stage::idle;  // Of the first call.
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::array<std::int64_t, 2 * std::size_t{terms}> handshake_{};
  std::uint64_t imbalance_ = 0;  // 0 if the members' splits fit each other.
  std::vector<int> counts_;      // Of an all-to-all, as in `Collective::splits`.
  std::vector<int> offsets_;
};

}  // namespace rehearse::detail
