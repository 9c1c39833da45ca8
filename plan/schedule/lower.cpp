#include "plan/schedule/lower.h"

#include <fmt/core.h>

#include <initializer_list>
#include <utility>

#include "plan/program_builder.h"
#include "plan/schedule/expand.h"
#include "plan/schedule/mlp.h"
#include "plan/schedule/validate.h"

namespace rehearse::detail {
namespace {

// What a stage takes and gives for one micro-batch, in one direction. Whichever action touches a buffer first
// makes it, so an action that comes too early reads memory that nothing wrote.
struct Pass {
  BufferId taken = none<BufferId>;
  BufferId given = none<BufferId>;
  ProgramBuilder::Handle receive = none<TaskId>;  // Posted, and not yet waited for.
};

struct Slot {
  Pass forward;
  Pass backward;
  bool has_output = false;
};

struct StageState {
  BufferId weights = none<BufferId>;
  BufferId gradient = none<BufferId>;
  NameId output_meaning;
  NameId gradient_meaning;
  Location last_cell;
};

// What the rows share.
struct Pipeline {
  const Schedule& schedule;
  PlanBuilder& plan;
  SourceId source;
  Mlp mlp{plan, schedule};
  StageGrid<Slot> slots{schedule};
  Table<Stage, StageState> stages{schedule.owners.size()};
};

class RowLowering {
 public:
  RowLowering(Pipeline& pipeline, Rank rank)
      : pipeline_(pipeline),
        schedule_(pipeline.schedule),
        plan_(pipeline.plan),
        mlp_(pipeline.mlp),
        program_(pipeline.plan, rank) {}

  void run(const Row& row) && {
    constexpr std::size_t for_its_stages = 16;
    make_room_for(row.size() + std::min(row.size(), for_its_stages));
    for (const Action& action : row) lower(action);
    move_to(row.back().location, plan_.name("end of row"));
    program_.synchronize_all(site_);
    for (const Stage stage : stages_) {
      move_to(pipeline_.stages[stage].last_cell);
      if (stage == schedule_.last_stage()) {
        kernel(mlp_.kernels().average, {loss_}, loss_);
        kernel(mlp_.fetch_loss(), {loss_}, none<BufferId>);
      }
      kernel(mlp_.fetch_gradient(stage), {pipeline_.stages[stage].gradient}, none<BufferId>);
    }
  }

 private:
  // Enough for the usual row, where each F and B has a send and a receive. Growing the tables would copy
  // them, and touch twice the memory.
  void make_room_for(std::size_t actions) {
    RankPlan& own = plan_[program_.rank()];
    own.tasks.items.reserve(3 * actions / 2);
    own.edges.items.reserve(actions);
    own.buffers.items.reserve(3 * actions / 4);
    own.operands.reserve(2 * actions);
    own.messages.reserve(2 * actions / 3);
  }

  void move_to(Location location, NameId label = none<NameId>) {
    site_ = plan_.site({pipeline_.source, location, label});
  }
  void kernel(KernelId kernel, std::initializer_list<BufferId> inputs, BufferId output) {
    program_.kernel(kernel, inputs, output, site_);
  }

  void lower(const Action& action) {
    StageState& stage = pipeline_.stages[action.stage];
    const bool needs_fsdp = action.verb == Verb::unshard || action.verb == Verb::reshard;
    if (needs_fsdp && stage.weights != none<BufferId>) return;
    move_to(action.location, plan_.label(name_of(action)));
    stage.last_cell = action.location;
    if (stage.weights == none<BufferId>) begin_stage(action.stage);
    if (is_send(action.verb) || is_receive(action.verb)) transfer(action);
    if (action.verb == Verb::forward) forward(action);
    if (makes_input_gradient(action.verb)) input_gradient(action);
    if (makes_weight_gradient(action.verb)) weight_gradient(action);
    if (action.verb == Verb::reduce_grad) kernel(mlp_.kernels().average, {stage.gradient}, stage.gradient);
  }

  void begin_stage(Stage stage) {
    stages_.push_back(stage);
    pipeline_.stages[stage].weights = program_.buffer(mlp_.weights(stage, site_));
    pipeline_.stages[stage].gradient = program_.buffer(mlp_.gradient(site_));
    if (stage == schedule_.last_stage()) loss_ = program_.buffer(mlp_.loss(site_));
  }

  Pass& pass(const Action& action) {
    Slot& slot = pipeline_.slots.at(action.stage, action.microbatch);
    return goes_forward(action.verb) ? slot.forward : slot.backward;
  }

  // A buffer for the result of `maker`'s pass. It means the same at both ends of a transfer.
  Buffer result_of(Stage maker, const Action& like) const {
    Buffer buffer = mlp_.rows(site_);
    if (maker == none<Stage>) return buffer;
    const StageState& stage = pipeline_.stages[maker];
    buffer.meaning = goes_forward(like.verb) ? stage.output_meaning : stage.gradient_meaning;
    buffer.microbatch = like.microbatch;
    return buffer;
  }

  BufferId taken_by(const Action& action) {
    BufferId& buffer = pass(action).taken;
    if (buffer != none<BufferId>) return buffer;
    const bool is_data = action.stage == Stage{0} && goes_forward(action.verb);
    return buffer = program_.buffer(is_data ? mlp_.data(action.microbatch, site_)
                                            : result_of(schedule_.producer_of(action), action));
  }

  // A stage's output stands for its activation: the forward writes it, and both halves of the backward read
  // it.
  BufferId given_by(const Action& action) {
    BufferId& buffer = pass(action).given;
    if (buffer != none<BufferId>) return buffer;
    Buffer result = result_of(action.stage, action);
    result.is_activation = goes_forward(action.verb);
    return buffer = program_.buffer(result);
  }

  // One without a peer on another rank is left out: PyTorch does nothing there, or raises an error.
  void transfer(const Action& action) {
    const bool sends = is_send(action.verb);
    const Stage peer = sends ? schedule_.consumer_of(action) : schedule_.producer_of(action);
    if (!schedule_.is_remote(action, peer)) return;
    const MessageRequest message{.direction = sends ? Direction::send : Direction::receive,
                                 .peer = schedule_.owners[peer],
                                 .buffer = sends ? given_by(action) : taken_by(action),
                                 .site = site_};
    const ProgramBuilder::Handle handle = program_.exchange({&message, 1}, {.blocking = false}, site_);
    if (!sends) pass(action).receive = handle;
  }

  void await_input(const Action& action) {
    program_.wait(std::exchange(pass(action).receive, none<TaskId>), site_);
  }

  void give_to_neighbour(const Action& action) {
    const Stage consumer = schedule_.consumer_of(action);
    if (!schedule_.is_local(action, consumer)) return;
    kernel(mlp_.kernels().copy, {given_by(action)}, taken_by({consumer, action.verb, action.microbatch}));
  }

  void forward(const Action& action) {
    await_input(action);
    // A repeated forward makes a new tensor, and leaves alone the one that may be on its way.
    Slot& slot = pipeline_.slots.at(action.stage, action.microbatch);
    if (std::exchange(slot.has_output, true)) slot.forward.given = none<BufferId>;
    const BufferId output = given_by(action);
    kernel(mlp_.kernels().forward, {taken_by(action), pipeline_.stages[action.stage].weights}, output);
    give_to_neighbour(action);
    if (action.stage != schedule_.last_stage()) return;
    const BufferId target = program_.buffer(mlp_.target(action.microbatch, site_));
    kernel(mlp_.kernels().loss, {output, target}, loss_);
    // As in PyTorch, backward m starts from the m-th loss that was computed, whosever it is.
    kernel(mlp_.kernels().loss_gradient, {output, target},
           taken_by({action.stage, Verb::backward, losses_++}));
  }

  void input_gradient(const Action& action) {
    await_input(action);
    const Action forward{action.stage, Verb::forward, action.microbatch};
    kernel(mlp_.kernels().input_gradient,
           {taken_by(forward), given_by(forward), pipeline_.stages[action.stage].weights, taken_by(action)},
           given_by(action));
    give_to_neighbour(action);
  }

  void weight_gradient(const Action& action) {
    const Action forward{action.stage, Verb::forward, action.microbatch};
    const Action backward{action.stage, Verb::backward, action.microbatch};
    kernel(mlp_.kernels().weight_gradient, {taken_by(forward), given_by(forward), taken_by(backward)},
           pipeline_.stages[action.stage].gradient);
  }

  Pipeline& pipeline_;
  const Schedule& schedule_;
  PlanBuilder& plan_;
  Mlp& mlp_;
  ProgramBuilder program_;
  SiteId site_ = none<SiteId>;
  std::vector<Stage> stages_;
  BufferId loss_ = none<BufferId>;
  std::uint32_t losses_ = 0;
};

Plan plan_of(const Schedule& schedule, Backend backend, const Limits& limits) {
  PlanBuilder plan(backend, Arithmetic::floating, static_cast<std::uint32_t>(schedule.rows.size()), limits);
  plan.reserve_sites(2 * schedule.action_count());  // With room for what the stages and rows add.
  Pipeline pipeline{schedule, plan, plan.source(schedule.source)};
  for (const Stage stage : pipeline.stages.ids()) {
    pipeline.stages[stage] = {
        .output_meaning = plan.name(fmt::format("stage {}'s output", index(stage))),
        .gradient_meaning = plan.name(fmt::format("the gradient of stage {}'s input", index(stage)))};
  }
  for (const Rank rank : schedule.rows.ids()) RowLowering(pipeline, rank).run(schedule.rows[rank]);
  return std::move(plan).finish();
}

bool is_error(const Finding& finding) { return finding.severity == Severity::error; }

}  // namespace

Job lower_schedule(const Schedule& schedule, Backend backend, const Limits& limits) {
  Job job{.findings = validate(schedule), .checked_by_reader = {Kind::invalid_schedule}};
  std::optional<Expansion> expansion;
  if (schedule.is_compute_only) expansion = expand(schedule);
  // After another error, the cycle would only be that error's echo.
  if (expansion && expansion->cycle && std::ranges::none_of(job.findings, is_error))
    job.findings.push_back(std::move(*expansion->cycle));
  job.plan = plan_of(expansion ? expansion->schedule : schedule, backend, limits);
  job.reference = Reference(mlp_program(schedule, limits), mlp_graph(schedule));
  return job;
}

}  // namespace rehearse::detail
