#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "base/limits.h"
#include "plan/causes/values.h"
#include "plan/fault_text.h"
#include "plan/value_checks.h"

// What a checker has to say about a job besides its findings. `report/explain/` makes the sentences.
namespace rehearse::detail {

namespace gaps {

struct PicksLeft {
  std::uint64_t tried;
  auto operator<=>(const PicksLeft&) const = default;
};

// The time ran out while a script was running.
struct ScriptLeft {
  auto operator<=>(const ScriptLeft&) const = default;
};

struct TurnsLeft {
  Model model;
  auto operator<=>(const TurnsLeft&) const = default;
};

// The rank was not seen to pass its memory limit.
struct PeaksLeft {
  Model model;
  Rank rank;
  bool is_out_of_budget;  // Else other ranks' calls compete for turns, of which one order was tried.
  auto operator<=>(const PeaksLeft&) const = default;
};

// One task can get any number of steps ahead of another, so no number of steps stands for all.
struct UnboundedSkew {
  enum class Rivalry : std::uint8_t { memory, turns };

  Model model;
  Rivalry rivalry;
  Rank leading_rank;
  TaskName leader;
  Rank lagging_rank;
  TaskName laggard;
  std::uint32_t lead;  // In steps, as far as it was followed.
  std::uint32_t steps_covered;
  auto operator<=>(const UnboundedSkew&) const = default;
};

// What these ranks would have done after the ends of their logs is not known.
struct LogsStopEarly {
  bool have_died;  // Else the logs were cut off while the ranks lived.
  std::vector<Rank> ranks;
  auto operator<=>(const LogsStopEarly&) const = default;
};

// These ranks have receives that could have paired with other sends than they did.
struct WildcardReceives {
  std::vector<Rank> ranks;
  auto operator<=>(const WildcardReceives&) const = default;
};

// The check without this control edge was inconclusive.
struct UndecidedEdge {
  std::string name;
  auto operator<=>(const UndecidedEdge&) const = default;
};

// These outputs or variables were not seen to differ from the reference, but that shows little.
struct WeakNumbers {
  enum class Why : std::uint8_t {
    not_finite,
    lost_in_rounding,
    not_held  // Some of the variable is in no buffer that starts as it.
  };

  Why why;
  std::vector<std::string> names;
  auto operator<=>(const WeakNumbers&) const = default;
};

// Why dumps without a fault still do not show a healthy job.
struct UnclearDumps {
  enum class Doubt : std::uint8_t {
    no_calls,
    unknown_name,       // Of an operation or a backend.
    only_issued,        // The call was logged by a hook, which does not see it finish.
    no_peer,            // The message names no member.
    maybe_batched,      // The message was taken for the rest of a finished batch.
    unaligned_group,    // The members' numbers for their collectives cannot be compared.
    uneven_group,       // The first rank has finished a call in it that the second has not issued.
    unfinished_call,    // The ranks are in calls that need no absent rank.
    finished_elsewhere  // The call is open, but holds nobody up.
  };

  Doubt doubt;
  std::string name;  // Of the call or the group, as in the log.
  std::vector<Rank> ranks;
  auto operator<=>(const UnclearDumps&) const = default;
};

}  // namespace gaps

// Something that a verdict does not cover, and that makes it `inconclusive` unless there is an error.
using Gap = std::variant<gaps::PicksLeft, gaps::ScriptLeft, gaps::TurnsLeft, gaps::PeaksLeft,
                         gaps::UnboundedSkew, gaps::LogsStopEarly, gaps::WildcardReceives,
                         gaps::UndecidedEdge, gaps::WeakNumbers, gaps::UnclearDumps, UndecidedValues>;

namespace remarks {

struct SlicesProved {};
struct SlicesUnproved {};
struct PicksMerged {};

// Two ranks issue collectives of two NCCL groups in opposite orders, and no model that was checked minds
// that.
struct OppositeOrders {
  Mention first;
  Mention second;
};

// A real run made its connections beforehand.
struct ConnectedFirst {};
struct MemoryCountedByUse {};
struct NoEdgeDropped {};

struct TimingIgnored {
  std::vector<PlacedFault> faults;
};

struct TensorsPastLimit {
  Limit limit;
};

struct MatchingNumbers {
  Arithmetic arithmetic;
  std::uint64_t compared = 0;
  std::uint64_t elements = 0;
  std::uint64_t not_finite = 0;
  double largest_error = 0;
};

struct MatchingState {
  std::uint64_t compared = 0;
};

struct DumpsMissing {
  std::vector<Rank> ranks;
};

struct MessagesUnlogged {};

// They lie beside the dumps.
struct FilesIgnored {
  std::size_t count = 0;
  std::string first_name;
};

}  // namespace remarks

// Numbers that differ are only a remark where an error already explains them.
using Remark = std::variant<remarks::SlicesProved, remarks::SlicesUnproved, remarks::PicksMerged,
                            remarks::OppositeOrders, remarks::ConnectedFirst, remarks::MemoryCountedByUse,
                            remarks::NoEdgeDropped, remarks::TimingIgnored, remarks::TensorsPastLimit,
                            remarks::MatchingNumbers, remarks::MatchingState, gaps::WeakNumbers,
                            causes::DifferingNumbers, causes::DifferingState, remarks::DumpsMissing,
                            remarks::MessagesUnlogged, remarks::FilesIgnored>;

}  // namespace rehearse::detail
