#pragma once

#include <cstdint>
#include <vector>

#include "record/flight_recorder/logs.h"

namespace rehearse::detail::dumps {

enum class HoldupId : std::uint32_t {};

// A collective or a message that some rank has not finished, and who keeps it from finishing.
struct Holdup {
  std::vector<Sighting> open;    // Of the ranks that have nothing unfinished ahead of it in its group.
  std::vector<Rank> absent;      // They have not issued it.
  std::vector<Sighting> queued;  // They have, but behind a call of theirs that is stuck.
  // Where all have entered it: those whose device has stalled, or whose batch is stuck in another message.
  std::vector<Sighting> weak;
  bool finished_elsewhere = false;

  bool awaits_a_rank() const { return !absent.empty() || !queued.empty(); }
  // The absent, the queued and the weak.
  std::vector<Rank> awaited() const;
};

struct Stay {
  HoldupId holdup;
  Sighting call;
};

// Where one rank stands. The host runs ahead of the device, so it can have many calls open.
struct Stand {
  std::vector<Stay> first;  // Its oldest unfinished call, or the messages of that batch.
  std::vector<Stay> later;  // These may wait only for the first, or hold the host from another stream.
  Sighting stalled_at;      // A call that it shows as open, although the others have what they need from it.

  bool is_first(Sighting own) const { return !first.empty() && own.call->batch == first[0].call.call->batch; }
};

// Who waits for whom at the moment of the dumps.
struct Standstill {
  Table<HoldupId, Holdup> holdups;
  Table<Rank, Stand> stands;

  // Whether one of its oldest calls lacks some rank.
  bool is_held_up(Rank rank) const;
};

// Whether a rank's later call surely cannot start before its earlier one has finished. Each group has its own
// stream, and so has each pair of ranks for its unbatched messages.
bool share_a_stream(Sighting earlier, Sighting later);

Standstill find_standstill(const Logs& logs);

}  // namespace rehearse::detail::dumps
