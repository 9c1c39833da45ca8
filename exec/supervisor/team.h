#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "exec/session.h"
#include "exec/supervisor/liveness_monitor.h"

namespace rehearse::detail {

// The processes of a real run. Rank 0 leads: it alone prints, and it decides the exit status. So an error
// on any rank is reported once, and every rank ends. If a rank stops answering, the first to notice reports
// that and ends the job with exit status 4, whatever it was doing.
class Team {
 public:
  static constexpr Rank leader{0};

  // Thrown on the other ranks when the leader has ended the job early. They go on to `leave` or `regroup`.
  struct Dismissed : std::exception {};

  // Prints why the job is given up. It may be called on any thread.
  using Report = std::function<void(const MachineError&)>;
  // Gets the rank that has stopped answering, and returns text to add to the error.
  using LossHandler = std::function<std::string(Rank)>;

  // Joins the ranks that were launched together. Throws `MachineError` if there is no MPI, and `InputError`
  // if this process has only inherited a launcher's variables.
  Team(Seconds timeout, Report report);

  Rank rank() const { return rank_; }
  std::uint32_t size() const { return size_; }
  bool leads() const { return rank() == leader; }

  // The session and its channel may be called only while this lock is held. Its holder must call
  // `check_for_failure` often, since no other thread can then tell the others that this rank is alive.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock_mpi();
  Session& session() { return *session_; }
  ControlChannel& control() { return session_->control(); }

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

  void set_timeout(Seconds timeout) { monitor_->set_timeout(timeout); }
  void on_loss(LossHandler handler);

  // Keeps a run's memory, which unfinished calls and kernels may touch until the ranks have left.
  void keep(std::shared_ptr<void> memory) { kept_.push_back(std::move(memory)); }
  // This rank's tasks have all finished. So the memory can go before the next run, unless a call is left.
  void note_end_of_run() { has_ended_run_ = true; }
  // Ends a run, however far it got, so that the same processes can do another. Every rank must call it.
  void regroup();
  // The same for a run that every rank has seen to its end. It dismisses nobody.
  void move_on();
  // Ends this process with the leader's `status`, after the leader has printed all that it has to.
  [[noreturn]] void leave(int status);

 private:
  void send(Rank receiver, Topic topic, std::string bytes);
  std::optional<ControlMessage> receive(Topic topic);
  // Unlike `await`, it ignores failures.
  ControlMessage wait_for(Topic topic);
  // Returns the leader's `status` on every rank, once all have called it.
  int agree_on(int status);
  void reset_session();
  [[noreturn]] void give_up(Rank lost, std::string cause);

  Report report_;
  LossHandler loss_handler_;  // Guarded by the lock on MPI.
  std::mutex giving_up_;
  std::unique_ptr<Session> session_;
  Rank rank_;
  std::uint32_t size_;
  std::vector<std::shared_ptr<void>> kept_;
  bool has_ended_run_ = false;
  std::optional<int> ordered_status_;
  std::unique_ptr<LivenessMonitor> monitor_;  // Last, because its thread uses the rest.
};

}  // namespace rehearse::detail
