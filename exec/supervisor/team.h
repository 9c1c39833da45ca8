#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "exec/control_channel.h"

namespace rehearse::detail {

// The processes of a real run. Rank 0 leads: it alone prints, and it decides the exit status. So an error
// on any rank is reported once, and every rank ends.
class Team {
 public:
  static constexpr Rank leader{0};

  // Thrown on the other ranks when the leader has ended the job early. They go on to `leave` or `regroup`.
  struct Dismissed : std::exception {};

  // Joins the ranks that were launched together. Throws `MachineError` if there is no MPI.
  Team();

  ControlChannel& control() { return *control_; }
  Rank rank() const { return control_->rank(); }
  std::uint32_t size() const { return control_->size(); }
  bool leads() const { return rank() == leader; }
  void send_to_all(Topic topic, const std::string& bytes);

  // Returns once all ranks have called it, however long that takes. The leader throws `InputError` if their
  // fingerprints of the job differ.
  void meet(std::uint64_t fingerprint);
  // Throws another rank's failure on the leader, and `Dismissed` on the others, if it has come to that.
  void check_for_failure();
  // Checks for failures until a message comes.
  ControlMessage await(Topic topic);
  // For any rank but the leader, which will throw the same kind of error.
  void tell_leader(const std::exception& error);
  // For the leader, when a rank no longer answers. Throws `MachineError`, and `leave` will kill the ranks.
  [[noreturn]] void lose(Rank rank);

  // Keeps a run's memory, which unfinished calls and kernels may touch until the ranks have left.
  void keep(std::shared_ptr<void> memory) { kept_.push_back(std::move(memory)); }
  // This rank's tasks have all finished. So the memory can go before the next run, unless a call is left.
  void note_end_of_run() { has_ended_run_ = true; }
  // Ends a run, however far it got, so that the same processes can do another. Every rank must call it.
  void regroup();
  // The same for a run that every rank has seen to its end. It dismisses nobody.
  void move_on();
  std::optional<Rank> lost_rank() const { return lost_rank_; }
  // Ends this process with the leader's `status`, after the leader has printed all that it has to.
  [[noreturn]] void leave(int status);

 private:
  // Returns the leader's `status` on every rank.
  int agree_on(int status);
  void reopen_channel();

  std::unique_ptr<ControlChannel> control_;
  std::vector<std::shared_ptr<void>> kept_;
  bool has_ended_run_ = false;
  std::optional<int> ordered_status_;
  std::optional<Rank> lost_rank_;
};

}  // namespace rehearse::detail
