#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plan/causes/mention.h"

namespace rehearse::detail::causes {

// Why an act cannot move.
enum class Why : std::uint8_t {
  no_partner,   // Some rank never makes the call that it pairs with.
  unlogged,     // The same, but that rank's log is cut off, so the call may yet have come.
  partner,      // The call that it pairs with has not started, or has no partner itself.
  linked_call,  // The same of a call to which only batches tie it.
  lane_order,   // Another act is ahead of it on an ordered lane.
  lane_taken,   // Another took the turn that it needs.
  token,        // An edge from another leads to it.
  full_queue,   // It pushes to a queue from which no more will be popped.
  full_edge,    // An edge to another is as full as its depth allows.
  halted,       // A crash or an endless stall strikes it, or it stands for a rank that was killed.
  dead_rank,    // Its rank has died at another act.
  dead_peer,    // It may have lost its data with a rank that was killed.
  nothing,      // It can move, so the run was cut short.
};

struct Waiting {
  Mention waiter;
  Why why = Why::nothing;
  Mention awaited;           // For the reasons that involve another act.
  LaneName lane;             // For `lane_order`.
  std::uint32_t depth = 0;   // For `full_edge`.
  std::vector<Rank> absent;  // For `no_partner` and `unlogged`.
};

// A place in the file, and the ranks that are stuck there. With none, it is a place that no rank gets to.
struct Stop {
  Place place;
  std::vector<Rank> ranks;
};

// Each waits for the next, and the last for the first.
struct WaitCycle {
  enum class Remedy : std::uint8_t {
    unknown,
    deepen_edge,
    batch_alike,
    connect_first,
    order_calls,
    face_transfers,
    batch_lines,
    group_gpus,  // One thread calls for one of its GPUs after the other.
  };
  struct FullEdge {
    Place place;
    std::uint32_t depth;
  };

  // Of a cycle that is too long to list: the links that would come before the one at `position`.
  struct Omission {
    std::size_t position;
    std::uint64_t links;
    std::vector<Rank> ranks;
  };

  std::vector<Waiting> links;
  std::vector<Stop> stops;
  std::optional<FullEdge> shallowest_edge;
  std::vector<Rank> victims;       // They wait behind the cycle.
  bool is_at_a_first_use = false;  // A host in it is held while NCCL connects.
  Remedy remedy = Remedy::unknown;
  std::uint32_t first_line = 0;  // For `batch_lines`.
  std::uint32_t second_line = 0;
  std::optional<Omission> omission;
};

struct MissingPartner {
  Mention call;
  std::vector<Rank> present;
  std::vector<Rank> absent;
  // How many such calls the rank of `call` makes, and how many the first absent rank answers.
  std::uint64_t made = 0;
  std::uint64_t answered = 0;
  bool batches_pair_apart = false;  // A batched message never pairs with an unbatched one.
  std::vector<Rank> victims;
};

// Under gloo a message moves only while it is waited for, and a second wait never returns.
struct MisusedHandle {
  Place message;
  std::optional<Place> second_wait;  // Nothing if it is never waited for.
};

// A fault stops one rank for good.
struct Halt {
  enum class Manner : std::uint8_t { stall, crash, killed_during, killed_before };

  Manner manner = Manner::stall;
  Mention task;
  std::vector<Rank> victims;
  std::vector<Waiting> calls;  // One for each victim, those that wait for the halted rank itself first.
  std::vector<Stop> stops;     // The first few places of those calls.
};

// A bounded queue gets more items in each step than it loses.
struct QueueOverflow {
  Rank rank;
  std::optional<std::string> producer;  // Its label.
  Place place;
  std::uint32_t depth;
  std::uint64_t pushes_per_step;
  std::uint64_t pops_per_step;
  std::uint64_t blocked_push;  // Counted from the start of the run.
};

}  // namespace rehearse::detail::causes
