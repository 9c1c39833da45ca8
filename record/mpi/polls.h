#pragma once

#include "record/mpi/picks.h"

namespace rehearse::detail::mpi_layer {

struct Poller;

// One test, or one probe that does not block. MPI may answer "not yet" for any finite time, and the layer
// does so at first. That shows what the program does then, and whether it polls in a loop.
class Poll {
 public:
  enum class Step : std::uint8_t {
    fail,   // Without asking MPI.
    ask,    // The answer is the truth.
    force,  // Wait until `forced()` has come true.
  };

  Poll(Quorum quorum, std::span<const RequestId> requests);
  explicit Poll(const Envelope& probe);

  Step step() const { return step_; }
  // Null unless the step is `force`.
  const ForcedPick* forced() const;

  // One of these ends it.
  void fail();
  void succeed();

 private:
  void begin(std::uint64_t subject);
  Step forced_step();
  Step free_step();
  void log(bool has_found) const;

  Poller& poller_;
  Quorum quorum_ = Quorum::all;
  std::span<const RequestId> requests_;
  std::optional<Envelope> probe_;
  std::uint32_t position_ = 0;
  Step step_ = Step::ask;
};

// A loop that reads the clock may end by itself.
void note_clock_reading();

}  // namespace rehearse::detail::mpi_layer
