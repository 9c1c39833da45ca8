#pragma once

#include <cstdint>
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
  memory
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

// A fault in the user's job, with all that is needed to understand it.
struct Finding {
  Kind kind;
  Severity severity = Severity::error;
  std::string message;               // A headline that stands alone.
  std::vector<Label> labels;         // The first is the primary one.
  std::vector<std::string> reasons;  // One sentence for each link from the cause to the fault.
  std::vector<std::string> notes;
  std::string help;
  std::vector<Rank> ranks;     // All that are involved.
  std::vector<Rank> culprits;  // Those at fault, not those that merely wait.
  std::vector<Model> under;    // Filled in by whoever chose the models.
};

}  // namespace rehearse::detail
