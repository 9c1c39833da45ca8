#pragma once

#include <rehearse/limits.h>
#include <rehearse/placement.h>
#include <rehearse/tensor.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <variant>
#include <vector>

namespace rehearse {

// A tensor in a graph. It has a type, but no elements until the graph runs.
class Value {
 public:
  // Over all ranks, and for one micro-batch.
  TensorType type() const;

 private:
  friend struct Internals;
  struct Owner;
  Value(std::shared_ptr<Owner> owner, std::uint32_t node) : owner_(std::move(owner)), node_(node) {}

  std::shared_ptr<Owner> owner_;
  std::uint32_t node_;
};

// A value or a number. It notes where it was written, because `+` can take no further argument.
class Operand {
 public:
  Operand(Value value, std::source_location where = std::source_location::current())
      : held_(std::move(value)), where_(where) {}
  template <std::integral T>
  Operand(T number, std::source_location where = std::source_location::current())
      : held_(static_cast<std::int64_t>(number)), where_(where) {}
  template <std::floating_point T>
  Operand(T number, std::source_location where = std::source_location::current())
      : held_(static_cast<double>(number)), where_(where) {}

 private:
  friend struct Internals;
  std::variant<Value, std::int64_t, double> held_;
  std::source_location where_;
};

using Attribute = std::variant<std::int64_t, double, std::string, std::vector<std::int64_t>>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

// Applies a built-in operator or one of your own, on the graph's current placement.
//
//   call("sum", {x}, {{"axes", 1}})
Value call(const std::string& name, const std::vector<Operand>& operands, const Attributes& attributes = {},
           std::source_location where = std::source_location::current());

Value matmul(const Value& left, const Value& right,
             std::source_location where = std::source_location::current());
Value operator+(const Operand& left, const Operand& right);
Value operator-(const Operand& left, const Operand& right);
Value operator*(const Operand& left, const Operand& right);
Value operator/(const Operand& left, const Operand& right);
Value operator-(const Operand& operand);

// The strings in these options take the names that a scenario file does.
struct GraphOptions {
  int ranks = 1;
  int steps = 1;
  int microbatches = 1;
  std::string schedule = "1f1b";  // Or the path of a CSV file.
  std::string client = "multi";
  std::string execution = "compiled";
  std::string backend = "nccl";
  LimitOptions limits{};
};

struct InputOptions {
  DType dtype = DType::f32;
  Layout layout{};
};

struct VariableOptions {
  DType dtype = DType::f32;
  Layout layout{};
  std::optional<std::variant<double, Tensor>> init{};  // Random without it.
};

// The defaults are PyTorch's. `max_grad_norm` clips all the gradients together, as `clip_grad_norm_` does.
// `loss_scale` multiplies the loss for the backward pass, which keeps small gradients within the range of
// f16.
struct Sgd {
  double lr = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  std::optional<double> max_grad_norm{};
  double loss_scale = 1;
};

struct AdamW {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0.01;
  std::optional<double> max_grad_norm{};
  double loss_scale = 1;
};

// One step of a whole computation. A bad call throws `InputError` at once, with its file and line.
//
//   Graph graph({.ranks = 2, .steps = 3});
//   graph.place({0});
//   const Value x = graph.feed("x", {5, 3});
//   graph.place({1});
//   graph.fetch("y", matmul(x + 1, graph.variable("w", {3, 8})));
class Graph {
 public:
  explicit Graph(const GraphOptions& options = {},
                 std::source_location where = std::source_location::current());
  Graph(Graph&&) noexcept;
  Graph& operator=(Graph&&) noexcept;
  ~Graph();

  // Where the calls that follow run. At first that is all ranks. An operand from elsewhere moves by itself.
  void place(const std::vector<int>& ranks, std::source_location where = std::source_location::current());
  void place_on_mesh(const std::vector<std::vector<int>>& rows,
                     std::source_location where = std::source_location::current());
  void place_on(const planning::Placement& placement,
                std::source_location where = std::source_location::current());

  // These run `calls` as a script's `with scope(name):` and `with recompute():` do.
  void in_scope(const std::string& name, const std::function<void()>& calls);
  void recompute(const std::function<void()>& calls);

  // `shape` is the whole batch's. A reader makes its own data, and a variable lasts between steps.
  Value feed(const std::string& name, const Shape& shape, const InputOptions& options = {},
             std::source_location where = std::source_location::current());
  Value reader(const std::string& name, const Shape& shape, const InputOptions& options = {},
               std::source_location where = std::source_location::current());
  Value variable(const std::string& name, const Shape& shape, const VariableOptions& options = {},
                 std::source_location where = std::source_location::current());

  // Neither is trained. `arange` gives 0 to `count` - 1 as i64.
  Value constant(const Tensor& value, std::source_location where = std::source_location::current());
  Value arange(std::int64_t count, std::source_location where = std::source_location::current());

  // The same value on the current placement, in this layout.
  Value to(const Value& value, const Layout& layout,
           std::source_location where = std::source_location::current());
  // An output on the value's placement and in its layout, with addends summed.
  void fetch(const std::string& name, const Value& value,
             std::source_location where = std::source_location::current());
  // Adds the backward pass, and the update of each variable that the loss depends on. With `max_grad_norm`,
  // it returns the gradients' norm before clipping.
  std::optional<Value> minimize(const Value& loss, const std::variant<Sgd, AdamW>& optimizer = Sgd{},
                                std::source_location where = std::source_location::current());

 private:
  friend struct Internals;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rehearse
