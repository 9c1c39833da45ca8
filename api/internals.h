#pragma once

#include <rehearse/rehearse.h>

#include "base/error.h"
#include "commands/options.h"
#include "graph/functions.h"
#include "graph/graph_builder.h"
#include "report/results.h"

namespace rehearse {

class CallerLines;

// A gradient rule's values have no lines of their own, and lose their builder when the rule returns.
struct Value::Owner {
  detail::GraphBuilder* builder;
  CallerLines* lines;
};

struct Scenario::State {
  detail::Scenario scenario;
  std::optional<detail::Scenario> for_timing{};  // Only a schedule is read differently for that.
  detail::Limits limits{};
  std::shared_ptr<const CallerLines> lines{};  // Of a `Graph`, whose nodes have locations of that kind.
};

// The one way into the public classes.
struct Internals {
  using Owner = Value::Owner;
  using ScenarioState = Scenario::State;
  using GraphState = planning::LogicalGraph::State;
  using WorkState = planning::Work::State;

  static Tensor outer(const detail::Tensor& tensor);
  static detail::Tensor inner(const Tensor& tensor);
  static std::span<const std::byte> bytes_of(const Tensor& tensor) { return tensor.bytes_; }

  static Value value(std::shared_ptr<Owner> owner, detail::NodeId node) {
    return {std::move(owner), index(node)};
  }
  // Throws unless the value is this owner's.
  static detail::NodeId node_of(const Value& value, const Owner& owner);
  static std::vector<std::string>& names_in(Layout& layout) { return layout.names_; }
  static const std::vector<std::string>& names_in(const Layout& layout) { return layout.names_; }
  static detail::Layout layout_of(const Layout& layout, const detail::GraphBuilder& builder);
  static std::source_location where(const Operand& operand) { return operand.where_; }
  static Value call(const detail::Operator& op, const std::vector<Operand>& operands,
                    std::source_location where);

  static ScenarioState lowered(const Graph& graph);
  static ScenarioState lowered(const TaskGraph& tasks);
  static Scenario scenario_of(ScenarioState state);
  static planning::LogicalGraph graph_of(const Scenario& scenario, std::optional<std::uint64_t> seed);
  static const ScenarioState& state_of(const Scenario& scenario) { return *scenario.state_; }
  static const GraphState& state_of(const planning::LogicalGraph& graph) { return *graph.state_; }
  static const WorkState& state_of(const planning::Work& work) { return *work.state_; }

  static planning::Buffer buffer(std::shared_ptr<const void> owner, std::uint32_t position, int rank,
                                 Shape shape);
  static const std::shared_ptr<const void>& owner_of(const planning::Buffer& buffer) { return buffer.owner_; }
  static std::uint32_t position_of(const planning::Buffer& buffer) { return buffer.position_; }
};

// A public enumeration has the numbers of the inner one, and these hold the two together.
template <class To, class From>
constexpr To same_in(From from) {
  return static_cast<To>(from);
}
static_assert(same_in<DType>(detail::DType::bf16) == DType::bf16);
static_assert(same_in<Role>(detail::Role::compute) == Role::compute);
static_assert(same_in<Verdict>(detail::Verdict::inconclusive) == Verdict::inconclusive);
static_assert(same_in<Severity>(detail::Severity::warning) == Severity::warning);

inline TensorType outer(const detail::TensorType& type) { return {same_in<DType>(type.dtype), type.shape}; }
inline detail::TensorType inner(const TensorType& type) {
  return {same_in<detail::DType>(type.dtype), type.shape};
}
Layout outer(const detail::Layout& layout);
detail::Layout inner(const Layout& layout, const Shape& mesh);
planning::Placement outer(const detail::Placement& placement);
detail::Placement inner(const planning::Placement& placement);
inline planning::Box outer(const detail::Box& box) { return {box.begin, box.shape}; }
detail::Box inner(const planning::Box& box);
detail::Kind inner(Kind kind);
Location outer(const detail::Place& place);
Result outer(const detail::CheckResult& result);
Result outer(const detail::SimResult& result);
Result outer(const detail::RunResult& result);
Result outer(const detail::ReplayResult& result);

// Lets only the public exceptions out.
template <class Action>
auto with_public_errors(const Action& action) try {
  return action();
} catch (const detail::InputError& error) {
  throw InputError(error.what());
} catch (const detail::MachineError& error) {
  throw MachineError(error.what());
}

// Each throws if the number is out of range. `name` is the option's.
std::uint32_t count_of(int number, std::string_view name, int least = 1);
// The most is 2 to the power of `bits`.
std::int64_t within(std::int64_t number, std::string_view name, std::int64_t least, int bits);
std::uint32_t rank_count_of(int ranks, const detail::Limits& limits);
detail::Rank rank_of(int rank, std::uint32_t rank_count);
std::size_t position_in(const planning::Placement& placement, int rank);
// Lengths or positions along axes, small enough that no count of elements overflows.
Shape checked_shape(const Shape& shape, std::string_view subject);
// The options override `limits`, and a refusal names the option to raise.
detail::Limits limits_of(const LimitOptions& options, detail::Limits limits = {});

// The enumerator of this name, or else an error that lists the names.
template <class Enum>
Enum named(std::span<const std::string_view> names, const std::string& name, std::string_view noun) {
  return detail::id_at<Enum>(detail::position_among(names, name, noun, {}));
}

}  // namespace rehearse
