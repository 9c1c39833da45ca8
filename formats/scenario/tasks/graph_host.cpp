#include "base/text.h"
#include "formats/scenario/mesh.h"
#include "formats/scenario/tasks/arguments.h"
#include "formats/scenario/tasks/tasks.h"
#include "formats/scenario/tasks/words.h"
#include "graph/graph_builder.h"

namespace rehearse::detail {
namespace tasks {

template <>
inline constexpr std::string_view noun_for<NodeId> = "node";
template <>
inline constexpr std::string_view noun_for<PlacementId> = "placement";

namespace {

template <class T>
T element_of(Value value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (const auto number = script::as_number(value)) return static_cast<T>(*number);
  } else if (const auto integer = script::as_integer(value)) {
    return static_cast<T>(*integer);
  }
  fail("a tensor of {} cannot hold {}", name_of(dtype_of<T>()), script::a_type(value));
}

// A number is a scalar. A list holds all the elements of `type`, row by row.
Tensor tensor_at(const Call& call, std::size_t parameter, TensorType type) {
  check_type(type);
  const bool is_scalar = script::as_number(call[parameter]).has_value();
  const script::Values items = is_scalar ? script::Values({call[parameter]}, &call.heap)
                                         : items_at(call, parameter, "a number or a flat list");
  if (is_scalar) type.shape.clear();
  if (std::ssize(items) != type.count()) {
    fail("{} has {}, but its shape needs {}", call.subject(parameter), counted(items.size(), "element"),
         with_commas(type.count()));
  }
  Tensor tensor(TensorType{widened(type.dtype), type.shape});
  with_element_type(tensor.dtype(), [&]<class T>(T) {
    std::ranges::transform(items, tensor.values<T>().begin(), element_of<T>);
  });
  return cast_tensor(tensor, type.dtype);
}

// The calls of the script under `reference: graph:`. Each makes exactly the node that it names, so a stored
// file keeps its meaning however gradients or conversions come to be derived.
class GraphHost {
 public:
  GraphHost(const script::Script& script, const Setting& setting, std::uint32_t steps,
            std::uint32_t microbatches)
      : rank_count_(setting.rank_count),
        runner_(script, setting),
        builder_(rank_count_, steps, microbatches) {
    runner_.define("placement(ranks)", [this](const Call& call) { return placement(call); });
    define_node("feed(name, shape, dtype=, *, layout=, init=, on, phase=, serves=)", 5,
                [this](const Call& call) { return feed(call); });
    define_node("reader(name, shape, dtype=, *, layout=, on, phase=, serves=)", 4, [this](const Call& call) {
      return builder_.reader(std::string(call.text(0)), type_at(call, 1), layout_at(call, 3));
    });
    define_node("variable(name, shape, dtype=, *, layout=, init=, on, phase=, serves=)", 5,
                [this](const Call& call) { return variable(call); });
    define_node("constant(value, shape, dtype=, *, on, phase=, serves=)", 3,
                [this](const Call& call) { return constant(call); });
    define_node("op(name, *operands, attributes=, on, phase=, serves=)", 2,
                [this](const Call& call) { return op(call); });
    define_node("move(x, *, layout=, on, phase=, serves=)", 2, [this](const Call& call) {
      const auto operand = held_at<NodeId>(call, 0);
      return call.has(1) ? builder_.to(operand, layout_at(call, 1)) : builder_.here(operand);
    });
    define_node("accumulate(x, *, on, phase=, serves=)", 1,
                [this](const Call& call) { return builder_.accumulate(held_at<NodeId>(call, 0)); });
    runner_.define("fetch(name, x)", [this](const Call& call) {
      builder_.context.location = call.site.location;
      builder_.fetch(std::string(call.text(0)), held_at<NodeId>(call, 1));
      return script::None{};
    });
    runner_.define("update(variable, value)", [this](const Call& call) {
      builder_.update(held_at<NodeId>(call, 0), held_at<NodeId>(call, 1));
      return script::None{};
    });
  }

  NamedGraph run() && {
    runner_.run();
    Graph graph = std::move(builder_).finish();
    for (auto& [node, value] : examples_) {
      if (auto* const input = std::get_if<Graph::Input>(&graph.nodes[node].work))
        input->value = std::move(value);
    }
    return {std::move(graph), std::move(names_)};
  }

 private:
  // The parameters after `on` are `phase` and `serves`.
  void define_node(std::string_view declaration, std::size_t on,
                   std::function<NodeId(const Call&)> function) {
    runner_.define(declaration, [this, on, make = std::move(function)](const Call& call) {
      builder_.context = {held_at<PlacementId>(call, on), call.site.location,
                          choice_at(call, on + 1, pass_names, "phase", Graph::Pass::forward),
                          call.has(on + 2) ? held_at<NodeId>(call, on + 2) : none<NodeId>};
      call.heap.budget.spend_keeping(sizeof(Graph::Node));
      const NodeId node = make(call);
      if (!call.site.variable.empty()) names_.insert_or_assign(std::string(call.site.variable), node);
      return handle(call, node);
    });
  }

  static Layout layout_at(const Call& call, std::size_t parameter) {
    return call.has(parameter) ? layout_of(call.heap, call[parameter]) : Layout{};
  }

  Value placement(const Call& call) {
    return handle(call, builder_.placement(placement_at(call, rank_count_)));
  }

  NodeId feed(const Call& call) {
    const TensorType type = type_at(call, 1);
    const NodeId node = builder_.feed(std::string(call.text(0)), type, layout_at(call, 3));
    if (!call.has(4)) return node;
    examples_[node] = tensor_at(call, 4, type);
    if (examples_[node].type() != type) call.refuse(4, "a flat list, since its shape has axes");
    return node;
  }

  NodeId variable(const Call& call) {
    const TensorType type = type_at(call, 1);
    return builder_.variable(std::string(call.text(0)), type,
                             call.has(4) ? std::optional(tensor_at(call, 4, type)) : std::nullopt,
                             layout_at(call, 3));
  }

  NodeId constant(const Call& call) {
    const TensorType type = type_at(call, 1);
    Tensor value = tensor_at(call, 0, type);
    if (value.type() != type) call.refuse(0, "a flat list, since its shape has axes");
    return builder_.constant(std::move(value));
  }

  NodeId op(const Call& call) {
    std::vector<NodeId> operands;
    for (std::size_t i = 0; i < call.rest().size(); ++i) operands.push_back(held_at<NodeId>(call, 5 + i));
    call.heap.budget.spend_keeping(operands.size() * sizeof(NodeId));
    return builder_.apply(operator_at(call, 0), std::move(operands));
  }

  std::uint32_t rank_count_;
  Runner runner_;
  GraphBuilder builder_;
  std::map<NodeId, Tensor> examples_;  // What feeds hold unless they are fed.
  std::map<std::string, NodeId, std::less<>> names_;
};

}  // namespace
}  // namespace tasks

NamedGraph read_reference_graph(const script::Script& script, const Setting& setting, std::uint32_t steps,
                                std::uint32_t microbatches) {
  return tasks::GraphHost(script, setting, steps, microbatches).run();
}

}  // namespace rehearse::detail
