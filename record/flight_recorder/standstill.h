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
  bool finished_elsewhere = false;

  bool awaits_a_rank() const { return !absent.empty() || !queued.empty(); }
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
};

// Who waits for whom at the moment of the dumps.
struct Standstill {
  Table<HoldupId, Holdup> holdups;
  Table<Rank, Stand> stands;
};

Standstill find_standstill(const Logs& logs);

}  // namespace rehearse::detail::dumps
