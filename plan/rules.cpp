#include "plan/rules.h"

#include <array>

#include "base/error.h"
#include "base/id.h"

namespace rehearse::detail {
namespace {

constexpr std::array<std::string_view, 4> backend_names{"nccl", "nccl-lazy", "gloo", "mpi"};
constexpr std::array<std::string_view, 5> model_names{"unbuffered", "buffered", "fused_batches",
                                                      "one_call_at_a_time", "first_use"};

}  // namespace

std::string_view name_of(Backend backend) { return backend_names[index(backend)]; }

std::string_view name_of(Model model) { return model_names[index(model)]; }

Backend backend_named(std::string_view name, const Place& place) {
  return id_at<Backend>(position_among(backend_names, name, "backend", place));
}

Model model_named(std::string_view name, const Place& place) {
  return id_at<Model>(position_among(model_names, name, "model", place));
}

bool has_streams(Backend backend) { return backend == Backend::nccl || backend == Backend::nccl_lazy; }

bool applies_to(Model model, Backend backend) {
  return model == Model::unbuffered || model == Model::buffered || has_streams(backend);
}

}  // namespace rehearse::detail
