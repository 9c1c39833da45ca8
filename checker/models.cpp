#include "checker/models.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"

namespace rehearse::detail {

std::vector<Assumption> assumptions_for(Backend backend, std::vector<Model> assume, bool strict,
                                        bool is_connected) {
  if (strict && !assume.empty()) throw InputError("--strict checks every model, so give it no --assume");
  std::vector<Assumption> assumptions;
  for (const Model model : {Model::unbuffered, Model::buffered, Model::fused_batches,
                            Model::one_call_at_a_time, Model::first_use}) {
    const bool is_named = std::erase(assume, model) > 0;
    if (is_named && !applies_to(model, backend)) {
      throw InputError(fmt::format("the model `{}` is NCCL's alone, but the backend is `{}`", name_of(model),
                                   name_of(backend)));
    }
    if (is_named) assumptions.push_back({model});
  }
  if (!assumptions.empty()) return assumptions;
  assumptions = {{Model::unbuffered}, {Model::buffered}};
  if (!has_streams(backend)) return assumptions;
  assumptions.push_back({Model::fused_batches, strict ? Severity::error : Severity::warning});
  if (strict) assumptions.push_back({Model::one_call_at_a_time});
  if (!is_connected) assumptions.push_back({Model::first_use});
  return assumptions;
}

}  // namespace rehearse::detail
