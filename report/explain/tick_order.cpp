#include <fmt/core.h>

#include "base/text.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"

namespace rehearse::detail {
namespace {

std::string harm_of(const causes::EarlyTick& tick) {
  const auto is_io = [](Role role) { return role == Role::feed || role == Role::fetch; };
  if (is_io(tick.later_role)) return "so a step's I/O can run before its rank has launched the step";
  if (is_io(tick.earlier_role))
    return "so the rank can report a step finished while its I/O still uses the caller's tensors";
  return "so the rank's ticks can get out of step";
}

}  // namespace

Explanation explanation_of(const causes::EarlyTick& tick) {
  const std::string ends = fmt::format("from {} to {}", text_of(tick.earlier.name), text_of(tick.later.name));
  return {.message = fmt::format("{} can run before {}", text_of(tick.later), text_of(tick.earlier)),
          .labels = {label_on(tick.later, fmt::format("this {} must wait", name_of(tick.later_role))),
                     label_on(tick.earlier, fmt::format("for this {}", name_of(tick.earlier_role)))},
          .reasons = {fmt::format("no path of edges leads {} within a step", ends), harm_of(tick)},
          .help = "add a control edge " + ends};
}

Explanation explanation_of(const causes::EmptyPop& pop) {
  return {.message = text_of(pop.pop) + " can pop an empty queue",
          .labels = {label_on(pop.pop, "pops without waiting"), {pop.queue, "from this queue"}},
          .reasons = {pop.push ? "no path of edges leads to it from the push by " + text_of(*pop.push)
                               : fmt::format("each step pushes {} and pops {}", pop.pushes_per_step,
                                             pop.pops_per_step)}};
}

}  // namespace rehearse::detail
