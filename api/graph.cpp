#include <fmt/core.h>

#include <array>
#include <numeric>

#include "api/caller_lines.h"
#include "base/files.h"
#include "base/overloaded.h"
#include "base/text.h"
#include "formats/scenario/tasks/words.h"
#include "formats/schedule/schedule_csv.h"
#include "graph/composites.h"
#include "graph/optimizer.h"
#include "plan/compiler/compile.h"

namespace rehearse {
namespace {

using detail::NodeId;

// Returns the warnings about a file.
std::vector<detail::Finding> choose_schedule(const std::string& schedule, detail::CompileOptions& options) {
  if (schedule.find_first_of("./") == std::string::npos) {
    options.schedule = named<detail::NamedSchedule>(detail::schedule_names(), schedule, "schedule");
    return {};
  }
  const std::string bytes = detail::read_file(schedule, options.limits.file_bytes);
  detail::ParsedSchedule parsed =
      detail::parse_schedule(detail::decode_text(schedule, bytes), options.limits);
  options.schedule = std::move(parsed.schedule);
  return std::move(parsed.warnings);
}

detail::Optimizer optimizer_of(const Sgd& sgd) {
  return {.lr = sgd.lr,
          .weight_decay = sgd.weight_decay,
          .momentum = sgd.momentum,
          .max_grad_norm = sgd.max_grad_norm,
          .loss_scale = sgd.loss_scale};
}

detail::Optimizer optimizer_of(const AdamW& adamw) {
  return {.method = detail::Optimizer::Method::adamw,
          .lr = adamw.lr,
          .weight_decay = adamw.weight_decay,
          .beta1 = adamw.beta1,
          .beta2 = adamw.beta2,
          .eps = adamw.eps,
          .max_grad_norm = adamw.max_grad_norm,
          .loss_scale = adamw.loss_scale};
}

detail::GraphBuilder& builder_of(const Internals::Owner& owner) {
  if (!owner.builder)
    throw InputError("this value has outlived its graph, or the gradient rule that it was given to");
  return *owner.builder;
}

// Stamps the nodes that `add` makes with the caller's line.
template <class Add>
auto add_at(const Internals::Owner& owner, std::source_location where, const Add& add) {
  detail::GraphBuilder& builder = builder_of(owner);
  if (!owner.lines) return with_public_errors([&] { return add(builder); });
  return owner.lines->at(where, [&](detail::Location location) {
    builder.context.location = location;
    return add(builder);
  });
}

Value binary(const char* name, const Operand& left, const Operand& right) {
  return call(name, {left, right}, {}, Internals::where(left));
}

}  // namespace

struct Graph::State {
  explicit State(std::source_location where) : lines(where) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { *owner = {}; }

  template <class Add>
  Value add(std::source_location where, const Add& add_node) {
    return Internals::value(owner, add_at(*owner, where, add_node));
  }
  void place(detail::Shape mesh, const std::vector<int>& ranks) {
    detail::Placement placement{std::move(mesh)};
    for (const int rank : ranks) placement.ranks.push_back(rank_of(rank, options.rank_count));
    builder.context.placement = builder.placement(placement);
  }

  CallerLines lines;
  detail::GraphBuilder builder{1};
  detail::CompileOptions options;
  std::vector<detail::Finding> warnings;
  std::shared_ptr<Internals::Owner> owner =
      std::make_shared<Internals::Owner>(Internals::Owner{&builder, &lines});
};

Graph::Graph(const GraphOptions& options, std::source_location where)
    : state_(std::make_unique<State>(where)) {
  state_->lines.at(where, [&](detail::Location) {
    constexpr std::array<std::string_view, 2> executions{"compiled", "eager"};
    const detail::Limits limits = limits_of(options.limits);
    state_->options = {.rank_count = rank_count_of(options.ranks, limits),
                       .backend = detail::backend_named(options.backend),
                       .client = named<detail::Client>(detail::tasks::client_names, options.client, "client"),
                       .execution = named<detail::Execution>(executions, options.execution, "execution"),
                       .source = state_->lines.first_file(),
                       .limits = limits};
    state_->warnings = choose_schedule(options.schedule, state_->options);
    state_->builder = detail::GraphBuilder(state_->options.rank_count, count_of(options.steps, "steps"),
                                           count_of(options.microbatches, "microbatches"));
  });
  std::vector<int> world(options.ranks);
  std::iota(world.begin(), world.end(), 0);
  place(world, where);
}

Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

void Graph::place(const std::vector<int>& ranks, std::source_location where) {
  state_->lines.at(where, [&](detail::Location) { state_->place({std::ssize(ranks)}, ranks); });
}

void Graph::place_on_mesh(const std::vector<std::vector<int>>& rows, std::source_location where) {
  state_->lines.at(where, [&](detail::Location) {
    std::vector<int> ranks;
    for (const std::vector<int>& row : rows) {
      if (row.size() != rows[0].size())
        throw detail::InputError(fmt::format(
            "the rows of a mesh must be equally long, but have {} and {} ranks", rows[0].size(), row.size()));
      ranks.insert(ranks.end(), row.begin(), row.end());
    }
    state_->place({std::ssize(rows), rows.empty() ? 0 : std::ssize(rows[0])}, ranks);
  });
}

void Graph::place_on(const planning::Placement& placement, std::source_location where) {
  state_->lines.at(where, [&](detail::Location) { state_->place(placement.mesh, placement.ranks); });
}

void Graph::in_scope(const std::string& name, const std::function<void()>& calls) {
  std::string& scope = state_->builder.context.scope;
  const std::string outer_scope = std::exchange(scope, detail::within_scope(scope, name));
  calls();
  scope = outer_scope;
}

void Graph::recompute(const std::function<void()>& calls) {
  const detail::RecomputedBlock outer_block = state_->builder.context.block;
  state_->builder.begin_recomputation();
  calls();
  state_->builder.context.block = outer_block;
}

Value Graph::feed(const std::string& name, const Shape& shape, const InputOptions& options,
                  std::source_location where) {
  return state_->add(where, [&](detail::GraphBuilder& builder) {
    return builder.feed(name, inner({options.dtype, shape}), Internals::layout_of(options.layout, builder));
  });
}

Value Graph::reader(const std::string& name, const Shape& shape, const InputOptions& options,
                    std::source_location where) {
  return state_->add(where, [&](detail::GraphBuilder& builder) {
    return builder.reader(name, inner({options.dtype, shape}), Internals::layout_of(options.layout, builder));
  });
}

Value Graph::variable(const std::string& name, const Shape& shape, const VariableOptions& options,
                      std::source_location where) {
  std::optional<detail::Tensor> first_value;
  if (options.init) {
    first_value = std::visit(
        detail::Overloaded{[](double number) { return detail::tensor_of({}, std::vector{number}); },
                           [](const Tensor& tensor) { return Internals::inner(tensor); }},
        *options.init);
  }
  return state_->add(where, [&](detail::GraphBuilder& builder) {
    return builder.variable(detail::within_scope(builder.context.scope, name), inner({options.dtype, shape}),
                            std::move(first_value), Internals::layout_of(options.layout, builder));
  });
}

Value Graph::constant(const Tensor& value, std::source_location where) {
  return state_->add(
      where, [&](detail::GraphBuilder& builder) { return builder.constant(Internals::inner(value)); });
}

Value Graph::arange(std::int64_t count, std::source_location where) {
  return state_->add(
      where, [&](detail::GraphBuilder& builder) { return detail::integer_range(builder, 0, count, 1); });
}

Value Graph::to(const Value& value, const Layout& layout, std::source_location where) {
  return state_->add(where, [&](detail::GraphBuilder& builder) {
    return builder.to(Internals::node_of(value, *state_->owner), Internals::layout_of(layout, builder));
  });
}

void Graph::fetch(const std::string& name, const Value& value, std::source_location where) {
  add_at(*state_->owner, where, [&](detail::GraphBuilder& builder) {
    builder.fetch(name, Internals::node_of(value, *state_->owner));
  });
}

std::optional<Value> Graph::minimize(const Value& loss, const std::variant<Sgd, AdamW>& optimizer,
                                     std::source_location where) {
  const std::optional<detail::NodeId> norm =
      add_at(*state_->owner, where, [&](detail::GraphBuilder& builder) {
        return detail::minimize(
            builder, Internals::node_of(loss, *state_->owner),
            std::visit([](const auto& settings) { return optimizer_of(settings); }, optimizer));
      });
  return norm ? std::optional(Internals::value(state_->owner, *norm)) : std::nullopt;
}

Internals::ScenarioState Internals::lowered(const Graph& graph) {
  const Graph::State& state = *graph.state_;
  try {
    const auto job = std::make_shared<detail::Job>(detail::compile(state.builder.graph(), state.options));
    state.lines.restore(job->plan);
    job->findings.insert(job->findings.end(), state.warnings.begin(), state.warnings.end());
    return {.scenario = {[job](const detail::Picker&) { return *job; }, state.options.backend},
            .limits = state.options.limits,
            .lines = std::make_shared<const CallerLines>(state.lines)};
  } catch (const detail::InputError& error) {
    throw InputError(state.lines.restored(error).what());
  }
}

NodeId Internals::node_of(const Value& value, const Owner& owner) {
  if (value.owner_.get() != &owner) throw detail::InputError("this value belongs to another graph");
  return NodeId{value.node_};
}

detail::Layout Internals::layout_of(const Layout& layout, const detail::GraphBuilder& builder) {
  if (layout.names_.size() == 1) return builder.on_every_axis(detail::axis_layout_named(layout.names_[0]));
  detail::Layout entries(layout.names_.size());
  std::ranges::transform(layout.names_, entries.begin(), detail::axis_layout_named);
  return entries;
}

Value Internals::call(const detail::Operator& op, const std::vector<Operand>& operands,
                      std::source_location where) {
  const auto first = std::ranges::find_if(
      operands, [](const Operand& operand) { return std::holds_alternative<Value>(operand.held_); });
  if (first == operands.end())
    throw InputError(fmt::format("{}:{}: {} needs an operand that is a value of a graph", where.file_name(),
                                 where.line(), detail::ticked(op.name)));
  const std::shared_ptr<Owner>& owner = std::get<Value>(first->held_).owner_;
  const detail::Overloaded node_or_number{
      [&](const Value& operand) -> detail::NodeOrNumber { return node_of(operand, *owner); },
      [](auto number) -> detail::NodeOrNumber { return number; }};
  return value(owner, add_at(*owner, where, [&](detail::GraphBuilder& builder) {
                 std::vector<detail::NodeOrNumber> arguments;
                 arguments.reserve(operands.size());
                 for (const Operand& operand : operands)
                   arguments.push_back(std::visit(node_or_number, operand.held_));
                 return detail::call_composite(builder, op, arguments);
               }));
}

TensorType Value::type() const { return outer(builder_of(*owner_).node(NodeId{node_}).type); }

Value call(const std::string& name, const std::vector<Operand>& operands, const Attributes& attributes,
           std::source_location where) {
  return Internals::call({name, attributes}, operands, where);
}

Value matmul(const Value& left, const Value& right, std::source_location where) {
  return call("matmul", {left, right}, {}, where);
}

Value operator+(const Operand& left, const Operand& right) { return binary("add", left, right); }
Value operator-(const Operand& left, const Operand& right) { return binary("sub", left, right); }
Value operator*(const Operand& left, const Operand& right) { return binary("mul", left, right); }
Value operator/(const Operand& left, const Operand& right) { return binary("div", left, right); }
Value operator-(const Operand& operand) { return call("neg", {operand}, {}, Internals::where(operand)); }

}  // namespace rehearse
