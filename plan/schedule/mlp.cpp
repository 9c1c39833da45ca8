#include "plan/schedule/mlp.h"

#include <fmt/core.h>

#include <cmath>
#include <initializer_list>

#include "graph/gradients.h"
#include "plan/program_builder.h"

namespace rehearse::detail {
namespace {

constexpr std::int64_t width = 8;
constexpr std::int64_t rows_per_microbatch = 2;
constexpr const char* data_name = "x";
constexpr const char* target_name = "target";
constexpr const char* loss_name = "loss";

std::string weights_name(Stage stage) { return fmt::format("weight{}", index(stage)); }
std::string gradient_name(Stage stage) { return fmt::format("grad_stage{}", index(stage)); }

// A stage adds `gain` times its layer to its input. With this gain, neither a difference in an activation nor
// one in a gradient fades or blows up on its way through the pipeline, however deep that is.
double gain_of(const Schedule& schedule) {
  return 1 / std::sqrt(static_cast<double>(schedule.owners.size()));
}

Mlp::Kernels kernels_of(PlanBuilder& plan, const Schedule& schedule) {
  const auto layer = [&](const char* name) { return Operator{name, {{"gain", gain_of(schedule)}}}; };
  return {.forward = plan.kernel({layer("stage_forward"), 1}),
          .input_gradient = plan.kernel({layer("stage_input_gradient"), 1}),
          .weight_gradient = plan.kernel({layer("stage_weight_gradient"), 1, true}),
          .loss = plan.kernel({Operator{"mse_loss"}, 0, true}),
          .loss_gradient = plan.kernel({Operator{"stage_loss_gradient"}}),
          .average = plan.kernel({Scale{{1, schedule.microbatches}}}),
          .copy = plan.kernel({Copy{}})};
}

}  // namespace

Mlp::Mlp(PlanBuilder& plan, const Schedule& schedule)
    : plan_(plan),
      microbatches_(schedule.microbatches),
      rows_(plan.type({DType::f64, {rows_per_microbatch, width}})),
      matrix_(plan.type({DType::f64, {width, width}})),
      scalar_(plan.type({DType::f64, {}})),
      kernels_(kernels_of(plan, schedule)) {}

KernelId Mlp::fetch_loss() { return plan_.kernel({Fetch{plan_.name(loss_name)}}); }

KernelId Mlp::fetch_gradient(Stage stage) { return plan_.kernel({Fetch{plan_.name(gradient_name(stage))}}); }

Buffer Mlp::data(std::uint32_t microbatch, SiteId site) { return part_of(data_name, microbatch, site); }

Buffer Mlp::target(std::uint32_t microbatch, SiteId site) { return part_of(target_name, microbatch, site); }

Buffer Mlp::weights(Stage stage, SiteId site) {
  const InputId input = plan_.input({plan_.name(weights_name(stage)), {{0, 0}, {width, width}}});
  return {.type = matrix_, .site = site, .input = input, .initially = Initially::input};
}

Buffer Mlp::part_of(std::string_view input, std::uint32_t microbatch, SiteId site) {
  if (microbatch >= microbatches_) return rows(site);
  const Box box{{microbatch * rows_per_microbatch, 0}, {rows_per_microbatch, width}};
  return {.type = rows_,
          .site = site,
          .input = plan_.input({plan_.name(input), box}),
          .initially = Initially::input};
}

std::shared_ptr<const ReferenceProgram> mlp_program(const Schedule& schedule, const Limits& limits) {
  PlanBuilder plan(Backend::gloo, Arithmetic::floating, 1, limits);
  const SiteId site = plan.site({plan.source(schedule.source), {}});
  Mlp mlp(plan, schedule);
  const Mlp::Kernels& kernels = mlp.kernels();
  ProgramBuilder program(plan, Rank{0});
  const auto into = [&](BufferId output, KernelId kernel, std::initializer_list<BufferId> inputs) {
    return program.kernel(kernel, inputs, output, site);
  };
  const auto apply = [&](KernelId kernel, std::initializer_list<BufferId> inputs) {
    const BufferId output = program.buffer(mlp.rows(site));
    into(output, kernel, inputs);
    return output;
  };

  // No stage has more than five tasks or buffers for a micro-batch. Room that stays unused costs nothing.
  const std::size_t room = 5 * schedule.owners.size() * (schedule.microbatches + 1);
  plan[Rank{0}].tasks.items.reserve(room);
  plan[Rank{0}].buffers.items.reserve(room);
  plan[Rank{0}].operands.reserve(4 * room);
  plan[Rank{0}].lanes[program.host()].order.reserve(room);

  std::vector<BufferId> weights;
  std::vector<BufferId> gradients;
  for (const Stage stage : schedule.owners.ids()) {
    weights.push_back(program.buffer(mlp.weights(stage, site)));
    gradients.push_back(program.buffer(mlp.gradient(site)));
  }
  const BufferId loss = program.buffer(mlp.loss(site));
  for (std::uint32_t microbatch = 0; microbatch < schedule.microbatches; ++microbatch) {
    std::vector<BufferId> values{program.buffer(mlp.data(microbatch, site))};
    for (const BufferId matrix : weights) values.push_back(apply(kernels.forward, {values.back(), matrix}));
    const BufferId target = program.buffer(mlp.target(microbatch, site));
    into(loss, kernels.loss, {values.back(), target});
    BufferId gradient = apply(kernels.loss_gradient, {values.back(), target});
    for (std::size_t stage = weights.size(); stage-- > 0;) {
      into(gradients[stage], kernels.weight_gradient, {values[stage], values[stage + 1], gradient});
      gradient = apply(kernels.input_gradient, {values[stage], values[stage + 1], weights[stage], gradient});
    }
  }

  std::vector<ReferenceProgram::Output> outputs;
  const auto fetch_mean = [&](KernelId fetch, BufferId sum, Stage stage) {
    into(sum, kernels.average, {sum});
    outputs.push_back({into(none<BufferId>, fetch, {sum}), {schedule.owners[stage]}});
  };
  fetch_mean(mlp.fetch_loss(), loss, schedule.last_stage());
  for (const Stage stage : schedule.owners.ids()) {
    fetch_mean(mlp.fetch_gradient(stage), gradients[index(stage)], stage);
  }
  return std::make_shared<const ReferenceProgram>(
      ReferenceProgram{std::move(plan).finish(), std::move(outputs)});
}

std::shared_ptr<const Graph> mlp_graph(const Schedule& schedule) {
  GraphBuilder graph(static_cast<std::uint32_t>(schedule.rows.size()));
  const TensorType batch{DType::f64, {schedule.microbatches * rows_per_microbatch, width}};
  std::vector<NodeId> weights;
  NodeId value = none<NodeId>;
  for (const Stage stage : schedule.owners.ids()) {
    graph.context.placement = graph.placement(placement_of({schedule.owners[stage]}));
    if (stage == Stage{0}) value = graph.feed(data_name, batch);
    weights.push_back(graph.variable(weights_name(stage), {DType::f64, {width, width}}));
    const NodeId layer = graph.apply({"tanh"}, {graph.apply({"matmul"}, {value, weights.back()})});
    value = graph.apply({"add"}, {value, graph.apply({"mul", {{"right", gain_of(schedule)}}}, {layer})});
  }
  const NodeId loss = graph.apply({"mse_loss"}, {value, graph.feed(target_name, batch)});
  graph.fetch(loss_name, loss);
  const std::vector<NodeId> gradients = add_gradients(graph, loss, weights);
  for (const Stage stage : schedule.owners.ids()) graph.fetch(gradient_name(stage), gradients[index(stage)]);
  return std::make_shared<const Graph>(std::move(graph).finish());
}

}  // namespace rehearse::detail
