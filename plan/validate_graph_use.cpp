#include "plan/validate_graph_use.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "graph/inputs.h"

namespace rehearse::detail {
namespace {

// `acts` is how often in a step the input is read.
void check_input(const Plan& plan, const GraphInputs& inputs, InputId id, const TensorType& type,
                 std::uint32_t acts) {
  const Input& input = plan.inputs[id];
  const std::string name = ticked(plan.names[input.name]);
  const TensorType* whole = inputs.find(plan.names[input.name]);
  if (!whole) throw InputError(fmt::format("the logical graph has no input named {}", name));
  const Box box = input.box.shape.empty() ? whole_box(type.shape) : input.box;
  bool fits = lies_within(box, whole->shape);
  if (fits && !input.box.shape.empty() && acts > 1) {
    const std::int64_t rows_left = whole->shape[0] - box.begin[0] - box.shape[0];
    fits = input.rows_per_act >= 0 && input.rows_per_act <= rows_left / (acts - 1);
  }
  if (!fits) throw InputError(fmt::format("this reads outside {}, which is {}", name, text_of(*whole)));
  if (type.dtype != whole->dtype || type.count() != element_count(box.shape)) {
    throw InputError(fmt::format("this part of {} is {}, but its buffer is {}", name,
                                 text_of(TensorType{whole->dtype, box.shape}), text_of(type)));
  }
}

void check_claim(const Graph& graph, const Claim& claim) {
  if (!graph.nodes.has(claim.node)) throw InputError("a claim is about a node that the logical graph lacks");
  const Graph::Node& node = graph.nodes[claim.node];
  const Shape& mesh = graph.placements[node.placement].mesh;
  const std::vector<Layout>& operands = claim.layouts.operands;
  if (!claim.layouts.result.empty()) check_layout(claim.layouts.result, node.type.shape, mesh);
  if (!operands.empty() && operands.size() != node.operands.size()) {
    throw InputError(fmt::format("the claim has {}, but its node has {}", counted(operands.size(), "operand"),
                                 node.operands.size()));
  }
  for (std::size_t i = 0; i < operands.size(); ++i)
    check_layout(operands[i], graph.nodes[node.operands[i]].type.shape, mesh);
}

}  // namespace

void validate_graph_use(const Plan& plan, const Graph& graph) {
  const GraphInputs inputs(graph, 0, {});
  SiteId site = none<SiteId>;
  try {
    for (const Rank rank : plan.ranks.ids()) {
      for (const Buffer& buffer : plan.ranks[rank].buffers) {
        site = buffer.site;
        check_type(plan.types[buffer.type]);
        if (buffer.initially == Initially::input)
          check_input(plan, inputs, buffer.input, plan.types[buffer.type], 1);
      }
      for (const Task& task : plan.ranks[rank].tasks) {
        site = task.site;
        const auto* compute = std::get_if<Compute>(&task.work);
        if (!compute) continue;
        const Kernel& kernel = plan.kernels[compute->kernel];
        if (kernel.claim) check_claim(graph, *kernel.claim);
        if (const auto* feed = std::get_if<Feed>(&kernel.function))
          check_input(plan, inputs, feed->input, plan.type_of(rank, plan.ranks[rank].output_of(*compute)),
                      task.acts);
      }
    }
  } catch (const InputError& error) {
    throw InputError(plan.place_of(site), error.cause());
  }
}

}  // namespace rehearse::detail
