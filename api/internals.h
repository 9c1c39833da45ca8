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
  std::optional<detail::Scenario> for_timing;  // Only a schedule is read differently for that.
};

// The one way into the public classes.
struct Internals {
  using Owner = Value::Owner;

  static Tensor outer(const detail::Tensor& tensor);
  static detail::Tensor inner(const Tensor& tensor);
  static std::span<const std::byte> bytes_of(const Tensor& tensor) { return tensor.bytes_; }

  static Value value(std::shared_ptr<Owner> owner, detail::NodeId node) {
    return {std::move(owner), index(node)};
  }
  // Throws unless the value is this owner's.
  static detail::NodeId node_of(const Value& value, const Owner& owner);
  static detail::Layout layout_of(const Layout& layout, const detail::GraphBuilder& builder);
  static std::source_location where(const Operand& operand) { return operand.where_; }
  static Value call(const detail::Operator& op, const std::vector<Operand>& operands,
                    std::source_location where);

  static detail::Scenario lowered(const Graph& graph);
  static detail::Scenario lowered(const TaskGraph& tasks);
  static const Scenario::State& state_of(const Scenario& scenario) { return *scenario.state_; }
};

// A public enumeration has the numbers of the inner one, and these hold the two together.
template <class To, class From>
constexpr To same_in(From from) {
  return static_cast<To>(from);
}
static_assert(same_in<DType>(detail::DType::boolean) == DType::boolean);
static_assert(same_in<Role>(detail::Role::compute) == Role::compute);
static_assert(same_in<Verdict>(detail::Verdict::inconclusive) == Verdict::inconclusive);
static_assert(same_in<Severity>(detail::Severity::warning) == Severity::warning);

inline TensorType outer(const detail::TensorType& type) { return {same_in<DType>(type.dtype), type.shape}; }
inline detail::TensorType inner(const TensorType& type) {
  return {same_in<detail::DType>(type.dtype), type.shape};
}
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
std::uint32_t rank_count_of(int ranks);
detail::Rank rank_of(int rank, std::uint32_t rank_count);

}  // namespace rehearse
