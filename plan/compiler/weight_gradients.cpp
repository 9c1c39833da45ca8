#include <algorithm>

#include "plan/compiler/passes.h"

namespace rehearse::detail::compiler {

void put_weight_gradients_behind_calls(Draft& draft) {
  const auto is_for_weight = [](const Operation& operation) {
    return operation.section.part == Section::Part::backward_weight;
  };
  const auto is_awaited_call = [&](const Operation& operation) {
    return operation.section.part == Section::Part::backward_input && operation.errand == Errand::other &&
           std::ranges::any_of(operation.meetings,
                               [&](const Meeting& meeting) { return draft.task_of(meeting[0]).is_call(); });
  };
  const auto end = draft.operations.end();
  for (auto run = std::find_if(draft.operations.begin(), end, is_for_weight); run != end;) {
    const auto others = std::find_if_not(run, end, is_for_weight);
    const auto next_run = std::find_if(others, end, is_for_weight);
    if (const auto call = std::find_if(others, next_run, is_awaited_call); call != next_run)
      std::rotate(run, others, call + 1);
    run = next_run;
  }
}

}  // namespace rehearse::detail::compiler
