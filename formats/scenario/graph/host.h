#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "formats/scenario/setting.h"
#include "graph/composites.h"
#include "graph/subscripts.h"
#include "script/interpreter.h"

namespace rehearse::detail::graph_script {

using script::Call;
using script::fail;
using script::Value;

// The calls of a graph script. It reads their arguments and hands them to `GraphBuilder`, which has the
// rules.
class Host {
 public:
  Host(const script::Script& script, const Setting& setting, GraphBuilder builder);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  Graph run() &&;

 private:
  struct TensorObject final : script::Object {
    static constexpr std::string_view name = "tensor";
    TensorObject(Host& owner, NodeId id) : host(owner), node(id) {}
    std::string_view type_name() const override { return name; }
    std::optional<Value> binary(script::BinaryOperator operation, Value left, Value right,
                                const script::CallSite& site) override;
    std::optional<Value> unary(script::UnaryOperator operation, const script::CallSite& site) override;
    std::optional<Value> attribute(std::string_view attribute_name) override;
    std::optional<Value> slice(const script::Bounds& bounds, const script::CallSite& site) override;

    Host& host;
    NodeId node;
  };
  using Function = std::function<Value(const Call&)>;

  // host.cpp
  const script::Native& define(std::string_view declaration, Function function);
  // Stamps the nodes that `build` adds with the site, charges for them, and gives its errors a place.
  Value at(const script::CallSite& site, const std::function<Value()>& build);
  Value tensor(NodeId node) { return heap_.make<TensorObject>(*this, node); }
  static NodeId node_at(const Call& call, std::size_t parameter) {
    return call.object<TensorObject>(parameter).node;
  }
  Layout layout_at(const Call& call, std::size_t parameter) const;
  Value batch_input(const Call& call, decltype(&GraphBuilder::feed) add);
  Value variable(const Call& call);
  Value fetch(const Call& call);

  // blocks.cpp
  void define_blocks();

  // constants.cpp
  void define_constants();
  Value arange(const Call& call);

  // minimize.cpp
  void define_minimize();
  Value minimize(const Call& call);

  // operators.cpp
  void define_operators();
  // Also as a method of tensors.
  void define_method(std::string_view declaration, Function function);
  Value apply(const Operator& op, const std::vector<NodeOrNumber>& operands) {
    return tensor(call_composite(builder_, op, operands));
  }
  static std::optional<NodeOrNumber> operand_of(Value value);
  static NodeOrNumber operand_at(const Call& call, std::size_t parameter);
  Value apply_declared(const Call& call, std::size_t operand_count,
                       std::span<const std::string_view> attributes);

  // subscripts.cpp
  void define_subscripts();
  Subscript subscript_of(Value item);

  // torch_forms.cpp
  void define_torch_forms();
  Value transpose(const Call& call);
  Value concat(const Call& call);
  Value layer_norm(const Call& call);
  Value rms_norm(const Call& call);
  Value gather(const Call& call);
  Value topk(const Call& call);
  Value index_of_best(const Call& call);
  Value dropout(const Call& call);
  Value attention(const Call& call);

  const Setting& setting_;
  GraphBuilder builder_;
  std::vector<GraphBuilder::Context> outer_contexts_;  // One for each `with` block that is open.
  script::Heap heap_;
  script::Interpreter interpreter_;
  std::deque<script::Native> functions_;
  std::map<std::string_view, const script::Native*> methods_;
};

bool is_sequence(Value value);
// Nothing unless it is a sequence of ints.
std::optional<Shape> integers_in(script::Heap& heap, Value value);
// A list, a tuple or a range of ints, or a single one.
Shape integers_at(const Call& call, std::size_t parameter);
DType dtype_at(const Call& call, std::size_t parameter, DType fallback);
// A number, or nested lists of numbers, as bool, i64 or f64: the first that holds them all.
Tensor literal_at(const Call& call, std::size_t parameter, std::string_view expected);

}  // namespace rehearse::detail::graph_script
