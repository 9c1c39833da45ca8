#include "checker/symmetry/class_models.h"

#include <algorithm>
#include <array>

namespace rehearse::detail::symmetry {

bool is_among(Model model, std::span<const Assumption> assumptions) {
  return std::ranges::count(assumptions, model, &Assumption::model) > 0;
}

// `first_use` and `fused_batches` only add waits to `unbuffered`, and `buffered` only takes some away. With
// no turns to take, `one_call_at_a_time` is `unbuffered`.
void run_under_each_model(const Ports& ports, const Classes& classes, std::span<const Assumption> assumptions,
                          const std::function<void(const ClassRun&, Assumption)>& stuck) {
  constexpr std::array strictest_first{Model::first_use, Model::fused_batches, Model::unbuffered,
                                       Model::one_call_at_a_time, Model::buffered};
  bool ends_unbuffered = false;
  for (const Model model : strictest_first) {
    const bool adds_waits = model == Model::first_use || fuses_calls(ports, model);
    if (!is_among(model, assumptions) || (ends_unbuffered && !adds_waits)) continue;
    const ClassRun run(ports, classes, {model});
    ends_unbuffered = ends_unbuffered || run.has_ended();
    if (!run.has_ended()) stuck(run, *std::ranges::find(assumptions, model, &Assumption::model));
  }
}

}  // namespace rehearse::detail::symmetry
