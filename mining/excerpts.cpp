#include "mining/excerpts.h"

#include "formats/models/graphnet/graphnet.h"
#include "mining/examples.h"

namespace rehearse::detail::mining {
namespace {

// Small constants keep their values, since shapes, axes and variances are among them.
std::optional<Tensor> kept_value(const model::Translation& translation, std::string_view name) {
  constexpr std::int64_t most_elements = 4096;
  const auto found = translation.values().find(name);
  if (found == translation.values().end()) return std::nullopt;
  const Graph::Node& node = translation.graph().nodes[found->second];
  if (node.timing == Graph::Timing::each_microbatch ||
      (node.type.count() > most_elements && is_real(node.type.dtype)))
    return std::nullopt;
  const Tensor* const computed = translation.known_already(found->second);
  return computed ? *computed : example_value(translation, found->second);
}

}  // namespace

Excerpts::Excerpts(const std::string& path, const SubgraphCutter& cutter, const Limits& limits)
    : cutter_(cutter) {
  if (!cutter.translation()) return;
  if (is_graphnet_sample(path)) {
    sample_.emplace(path, *cutter.translation(), limits);
  } else {
    onnx_.emplace(path, *cutter.translation(), limits);
  }
}

Files Excerpts::files_for(const Nodes& nodes, const std::string& name) const {
  if (sample_) return sample_->files_for(nodes, name);
  if (!onnx_) throw InputError(*cutter_.obstacle_to(nodes));
  const Boundary boundary = cutter_.boundary_of(nodes);
  std::vector<OnnxExcerpts::Given> inputs;
  inputs.reserve(boundary.inputs.size());
  for (const std::string_view input : boundary.inputs)
    inputs.push_back({std::string(input), kept_value(*cutter_.translation(), input)});
  return {{"model.onnx", onnx_->bytes_of(nodes, inputs, boundary.outputs)}};
}

}  // namespace rehearse::detail::mining
