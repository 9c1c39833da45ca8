#include "graph/optimizer.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "base/text.h"
#include "graph/clipping.h"
#include "graph/functions.h"
#include "graph/gradients.h"
#include "graph/master.h"

namespace rehearse::detail {
namespace {

void check_settings(const Optimizer& optimizer) {
  const auto check = [](std::string_view name, double value, double bound) {
    if (value >= 0 && value < bound) return;
    throw InputError(fmt::format("`{}` must be at least 0 and {}, not {}", name,
                                 bound == 1 ? "below 1" : "finite", value));
  };
  check("lr", optimizer.lr, INFINITY);
  check("weight_decay", optimizer.weight_decay.value_or(0), INFINITY);
  check("momentum", optimizer.momentum, INFINITY);
  check("eps", optimizer.eps, INFINITY);
  check("beta1", optimizer.beta1, 1);
  check("beta2", optimizer.beta2, 1);
  if (const double bound = optimizer.max_grad_norm.value_or(1); !(bound > 0))
    throw InputError(
        fmt::format("`max_grad_norm` must be above 0, not {}; leave it out to clip nothing", bound));
  if (!std::isnormal(static_cast<float>(optimizer.loss_scale)) || optimizer.loss_scale < 0)
    throw InputError(fmt::format("`loss_scale` must be above 0 and finite, not {}", optimizer.loss_scale));
  if (optimizer.method != Optimizer::Method::sgd && optimizer.momentum != 0)
    throw InputError("`momentum` is a setting of sgd only");
}

const std::string& name_of_input(const GraphBuilder& builder, NodeId input) {
  return std::get<Graph::Input>(builder.node(input).work).name;
}

// Adds the nodes that update one variable.
struct VariableUpdater {
  GraphBuilder& builder;
  const Optimizer& optimizer;
  NodeId variable;
  NodeId weight = variable;  // Or its master copy.

  NodeId weighted_sum(double alpha, NodeId a, double beta, NodeId b) const {
    return builder.apply({"weighted_sum", {{"alpha", alpha}, {"beta", beta}}}, {a, b});
  }

  // A new variable that starts at zero.
  NodeId state(std::string_view name, const TensorType& type, const Layout& layout) const {
    return builder.variable(fmt::format("{}#{}", name_of_input(builder, variable), name), type, Tensor(),
                            layout);
  }

  // A state that becomes `keep * state + take * value` in each step. Returns its new value.
  NodeId running_sum(std::string_view name, double keep, double take, NodeId value) const {
    const Graph::Node like = builder.node(weight);
    const NodeId old_sum = state(name, like.type, *like.layout);
    const NodeId new_sum = weighted_sum(keep, old_sum, take, value);
    builder.update(old_sum, new_sum);
    return new_sum;
  }

  NodeId sgd(NodeId gradient) const {
    if (const double decay = optimizer.weight_decay.value_or(0); decay != 0)
      gradient = weighted_sum(1, gradient, decay, weight);
    if (optimizer.momentum != 0) gradient = running_sum("momentum", optimizer.momentum, 1, gradient);
    return weighted_sum(1, weight, -optimizer.lr, gradient);
  }

  NodeId adamw(NodeId gradient) const {
    const NodeId steps_done = state("step", {DType::i64, {}}, {});
    const NodeId step = builder.apply({"add", {{"right", 1}}}, {steps_done});
    builder.update(steps_done, step);
    const NodeId mean = running_sum("mean", optimizer.beta1, 1 - optimizer.beta1, gradient);
    const NodeId square = builder.apply({"pow", {{"right", 2}}}, {gradient});
    const NodeId mean_square = running_sum("mean_square", optimizer.beta2, 1 - optimizer.beta2, square);
    return builder.apply({"adamw_step",
                          {{"lr", optimizer.lr},
                           {"beta1", optimizer.beta1},
                           {"beta2", optimizer.beta2},
                           {"eps", optimizer.eps},
                           {"weight_decay", optimizer.weight_decay.value_or(0.01)}}},
                         {weight, mean, mean_square, step});
  }

  void update(NodeId gradient) {
    const Graph::Node stored = builder.node(variable);
    if (is_half(stored.type.dtype)) {
      weight = builder.variable(name_of_input(builder, variable) + std::string(master_suffix),
                                {DType::f32, stored.type.shape}, {}, *stored.layout);
    }
    const NodeId stepped = optimizer.method == Optimizer::Method::sgd ? sgd(gradient) : adamw(gradient);
    builder.update(weight, stepped);
    if (weight != variable) builder.update(variable, cast_to(builder, stepped, stored.type.dtype));
  }
};

// Reducing a gradient here, once, lets all that follows stay in the variable's layout.
NodeId lying_like(GraphBuilder& builder, NodeId variable, NodeId gradient) {
  const ServingNode serving(builder, variable, Graph::Pass::update);
  return builder.to(gradient, *builder.node(variable).layout);
}

// Of the variables that the loss depends on, each as the backward pass leaves it.
std::vector<VariableGradient> gradients_to_train(GraphBuilder& builder, NodeId loss, double loss_scale) {
  std::vector<NodeId> variables;
  for (const NodeId id : builder.graph().nodes.ids()) {
    const auto* const input = std::get_if<Graph::Input>(&builder.node(id).work);
    if (input != nullptr && input->role == Graph::Role::variable) variables.push_back(id);
  }
  const std::vector<NodeId> gradients = add_gradients(builder, loss, variables, loss_scale);
  for (const Graph::Update& earlier : builder.graph().updates) {
    const auto found = std::ranges::lower_bound(variables, earlier.variable);
    if (gradients[found - variables.begin()] == none<NodeId>) continue;
    throw InputError(fmt::format("{} is already updated in this step; minimize the sum of the losses instead",
                                 ticked(name_of_input(builder, earlier.variable))));
  }
  std::vector<VariableGradient> trained;
  for (std::size_t i = 0; i < variables.size(); ++i)
    if (gradients[i] != none<NodeId>) trained.push_back({variables[i], gradients[i]});
  if (trained.empty()) throw InputError("the loss depends on no real variable, so there is nothing to train");
  return trained;
}

struct Clipping {
  NodeId norm;
  NodeId factor;  // It also takes the loss's scale off.
};

Clipping clipping_of(GraphBuilder& builder, NodeId loss, std::span<const VariableGradient> gradients,
                     const Optimizer& optimizer) {
  const ServingNode serving(builder, loss, Graph::Pass::update);
  const auto unscaled = [&](NodeId node) {
    return optimizer.loss_scale == 1 ? node : call(builder, {"div"}, {node, optimizer.loss_scale});
  };
  const NodeId norm = unscaled(total_norm(builder, gradients));
  return {norm, unscaled(clipping_factor(builder, norm, optimizer.max_grad_norm.value()))};
}

}  // namespace

Optimizer::Method optimizer_named(std::string_view name) {
  constexpr std::array<std::string_view, 2> names{"sgd", "adamw"};
  return static_cast<Optimizer::Method>(position_among(names, name, "optimizer", {}));
}

std::optional<NodeId> minimize(GraphBuilder& builder, NodeId loss, const Optimizer& optimizer) {
  check_settings(optimizer);
  std::vector<VariableGradient> gradients = gradients_to_train(builder, loss, optimizer.loss_scale);
  std::optional<Clipping> clipping;
  if (optimizer.max_grad_norm) {
    for (auto& [variable, gradient] : gradients) gradient = lying_like(builder, variable, gradient);
    clipping = clipping_of(builder, loss, gradients, optimizer);
  }
  for (auto [variable, gradient] : gradients) {
    const ServingNode serving(builder, variable, Graph::Pass::update);
    if (clipping) {
      const NodeId factor =
          cast_to(builder, builder.here(clipping->factor), builder.node(gradient).type.dtype);
      gradient = builder.apply({"mul"}, {gradient, factor});
    } else if (optimizer.loss_scale != 1) {
      gradient = call(builder, {"div"}, {lying_like(builder, variable, gradient), optimizer.loss_scale});
    }
    // Reports know the gradient that an optimizer takes by this move.
    VariableUpdater{builder, optimizer, variable}.update(lying_like(builder, variable, gradient));
  }
  return clipping ? std::optional(clipping->norm) : std::nullopt;
}

}  // namespace rehearse::detail
