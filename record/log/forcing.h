#pragma once

#include "record/log/records.h"

// What a rank is told to do when its program is run again. It is encoded as a record's fields are, and a
// trace keeps it, so its form changes only as theirs may.
namespace rehearse::detail::call_log {

// How one pick comes out.
struct Answer {
  // Nothing is found: a receive gets no message, so that it can be cancelled, or each poll of a round fails.
  bool is_nothing = false;
  std::uint32_t position = 0;            // Of the poll that finds something. The round's others fail.
  std::uint32_t source = 0;              // Of a receive or a probe.
  std::vector<std::uint32_t> positions;  // As in `MpiChoice`.

  static void fields(auto& io, auto& self) {
    io(self.is_nothing, self.position, self.source, self.positions);
  }
  auto operator<=>(const Answer&) const = default;
};

struct ForcedPick {
  std::uint32_t thread = 0;
  PickId pick = none<PickId>;
  Answer answer;
  bool fails_first = false;  // The program polls in a loop here, and must be seen to.

  static void fields(auto& io, auto& self) { io(self.thread, self.pick, self.answer, self.fails_first); }
};

struct Forcing {
  std::vector<ForcedPick> picks;  // Ascending by thread and pick.
  // No member of a collective waits for data that it does not get. All ranks must agree on this.
  bool leaves_collectives_early = false;
  std::uint64_t seed = 0;  // Unless it is 0, delays and free picks are drawn from it.

  // These make a fault really happen. With the first, standard sends and collectives wait for their partners,
  // except for the requests in `unsynchronised`. With the second, a send reads its buffer only at its wait.
  bool synchronises = false;
  bool is_late = false;
  std::vector<RequestId> unsynchronised;  // Ascending.

  // The thread that makes each of the rank's marks. After so many, threads run as they like.
  std::vector<std::uint32_t> turns;
  static constexpr std::size_t most_turns = 20'000;

  static void fields(auto& io, auto& self) {
    io(self.picks, self.leaves_collectives_early, self.seed, self.synchronises, self.is_late,
       self.unsynchronised, self.turns);
  }
};

}  // namespace rehearse::detail::call_log
