#pragma once

namespace rehearse::detail::recorder {

// Holds a thread at a mark until the rank's other threads have come to marks too, or sleep, and it is the one
// that is chosen to go on. The choice comes from the run's seed, or from a trace. The mark is logged while
// this lives, so the log has the order of the turns. It needs an `Entered`.
class ThreadTurn {
 public:
  ThreadTurn();
  ThreadTurn(const ThreadTurn&) = delete;
  ThreadTurn& operator=(const ThreadTurn&) = delete;
  ~ThreadTurn();

  // Otherwise the threads run freely.
  bool is_taken() const { return is_taken_; }

 private:
  bool is_taken_;
};

}  // namespace rehearse::detail::recorder
