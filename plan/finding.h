#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/id.h"
#include "base/source.h"
#include "plan/rules.h"

namespace rehearse::detail {

// In the order of a report, which puts causes before what tends to follow from them.
enum class Kind : std::uint8_t {
  invalid_schedule,
  mismatch,
  hang,
  race,
  tick_order,
  ownership,
  wrong_value,
  memory,
  crash
};
enum class Severity : std::uint8_t { error, warning };

std::span<const std::string_view> kind_names();
std::string_view name_of(Kind kind);
std::string_view name_of(Severity severity);

// Which of the many things that one place can stand for a label means, so that a picture can mark it.
struct Subject {
  Rank rank = none<Rank>;
  std::uint32_t task = 0;  // Or, in a log, the position of the call.
  std::uint32_t act = 0;

  bool operator==(const Subject&) const = default;
};

struct Label {
  Place place;
  std::string text;
  Subject subject = {};
};

// A finding in words.
struct Explanation {
  std::string message;               // A headline that stands alone.
  std::vector<Label> labels;         // The first is the primary one.
  std::vector<std::string> reasons;  // One sentence for each link from the cause to the fault.
  std::vector<std::string> notes;
  std::string help;
};

// One answer to a `choose`, or to one turn of an `any_order`.
struct Pick {
  Rank rank;
  Location location;
  std::string text;  // The option that was taken, as the script would print it.
};

struct Cause;  // In plan/causes/cause.h.

// A fault in the user's job, with all that is needed to understand it. It needs no plan.
struct Finding {
  Kind kind;
  Severity severity = Severity::error;
  std::shared_ptr<const Cause> cause;  // Never null. Of the ranks that show the fault, it tells of the first.
  std::vector<Rank> ranks;             // All that are involved.
  std::vector<Rank> culprits;          // Those at fault, not those that merely wait.
  std::vector<Rank> unsearched;        // They run the same lines, but were not shown to be at fault.

  // Filled in by whoever gathers the findings of many runs.
  std::vector<Rank> alike;  // The culprits of which `cause` does not tell.
  std::vector<Model> under;
  std::vector<Pick> picks;
  std::string setting;  // Of a sweep, as in `stages=4 depth=2`.
};

}  // namespace rehearse::detail
