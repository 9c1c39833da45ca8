#include "graph/optimizer.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "base/text.h"
#include "graph/gradients.h"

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
    const Graph::Node like = builder.node(variable);
    const NodeId old_sum = state(name, like.type, *like.layout);
    const NodeId new_sum = weighted_sum(keep, old_sum, take, value);
    builder.update(old_sum, new_sum);
    return new_sum;
  }

  NodeId sgd(NodeId gradient) const {
    if (const double decay = optimizer.weight_decay.value_or(0); decay != 0)
      gradient = weighted_sum(1, gradient, decay, variable);
    if (optimizer.momentum != 0) gradient = running_sum("momentum", optimizer.momentum, 1, gradient);
    return weighted_sum(1, variable, -optimizer.lr, gradient);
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
                         {variable, mean, mean_square, step});
  }

  void update(NodeId gradient) const {
    const ServingNode serving(builder, variable, Graph::Pass::update);
    // Reducing the gradient here, once, lets all that follows stay in the variable's layout.
    const NodeId reduced = builder.to(gradient, *builder.node(variable).layout);
    builder.update(variable, optimizer.method == Optimizer::Method::sgd ? sgd(reduced) : adamw(reduced));
  }
};

}  // namespace

Optimizer::Method optimizer_named(std::string_view name) {
  constexpr std::array<std::string_view, 2> names{"sgd", "adamw"};
  return static_cast<Optimizer::Method>(position_among(names, name, "optimizer", {}));
}

void minimize(GraphBuilder& builder, NodeId loss, const Optimizer& optimizer) {
  check_settings(optimizer);
  std::vector<NodeId> variables;
  for (const NodeId id : builder.graph().nodes.ids()) {
    const auto* const input = std::get_if<Graph::Input>(&builder.node(id).work);
    if (input != nullptr && input->role == Graph::Role::variable) variables.push_back(id);
  }
  const std::vector<NodeId> gradients = add_gradients(builder, loss, variables);
  if (std::ranges::count(gradients, none<NodeId>) == std::ssize(gradients))
    throw InputError("the loss depends on no f32 or f64 variable, so there is nothing to train");
  for (const Graph::Update& earlier : builder.graph().updates) {
    const auto found = std::ranges::lower_bound(variables, earlier.variable);
    if (gradients[found - variables.begin()] == none<NodeId>) continue;
    throw InputError(fmt::format("{} is already updated in this step; minimize the sum of the losses instead",
                                 ticked(name_of_input(builder, earlier.variable))));
  }
  for (std::size_t i = 0; i < variables.size(); ++i)
    if (gradients[i] != none<NodeId>) VariableUpdater{builder, optimizer, variables[i]}.update(gradients[i]);
}

}  // namespace rehearse::detail
