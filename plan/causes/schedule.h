#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "plan/schedule/schedule.h"

namespace rehearse::detail::causes {

// One rule of PyTorch's pipeline schedules, broken by actions of one verb.
struct BrokenRule {
  // The comments say what `other` and `number` are.
  enum class Rule : std::uint8_t {
    missing_compute,     // A related action, if any, and the rank that lacks `action`.
    missing_transfer,    // The same.
    missing_reduction,   // The same.
    out_of_range,        // The number of micro-batches.
    repeated,            // The first of the two.
    recomputed,          // The same.
    repeated_reduction,  // The same.
    mixed_backward,      // The whole backward.
    too_early,           // What it needs.
    before_neighbour,    // The same.
    feeds_itself,        // The same.
    output_dropped,      // The backward.
    early_reduction,     // The last weight gradient.
    loss_order,          // The forward that must come first.
    resharded,           // The RESHARD.
    not_yet_unsharded,   // The first UNSHARD.
    own_rank,            // The peer's stage.
    no_sender,
    no_receiver,
  };

  Rule rule;
  Action action;  // One that is missing has the location of `other`, or else of its stage's first action.
  std::optional<Action> other;
  std::uint32_t number = 0;
  SharedSource source;
  std::uint64_t repeats = 0;  // Further actions that break it.
  std::vector<Action> first_repeats;

  bool is_missing() const { return rule <= Rule::missing_reduction; }
};

// The rows of a compute-only schedule wait for each other, wherever the transfers go.
struct ScheduleCycle {
  struct Link {
    Action waiter;
    Action needed;
    Rank owner;      // Of `needed`.
    Action held_at;  // Where that rank is stuck.
  };

  SharedSource source;
  std::vector<Rank> ranks;
  std::vector<Link> first_links;
};

// Something that spreadsheets write, and that PyTorch's reader of schedules refuses.
struct UnloadableFile {
  enum class Habit : std::uint8_t {
    byte_order_mark,
    utf16,
    separator_line,
    separator,
    blank_line,
    blank_cell,
    lower_case,
    space_before_quote
  };

  Habit habit;
  Place place;
};

// A graph was given a schedule that has transfers of its own.
struct IgnoredTransfers {
  SharedSource source;
};

}  // namespace rehearse::detail::causes
