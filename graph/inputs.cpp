#include "graph/inputs.h"

#include <fmt/core.h>

#include <cmath>

#include "base/hash.h"
#include "base/text.h"
#include "graph/element.h"
#include "graph/master.h"
#include "graph/operators.h"
#include "graph/operators/selection.h"
#include "graph/view.h"

namespace rehearse::detail {
namespace {

using Role = Graph::Role;

// For each node whose elements serve as labels or indices, what all its uses allow.
Table<NodeId, std::optional<IndexBound>> index_bounds(const Graph& graph) {
  Table<NodeId, std::optional<IndexBound>> bounds(graph.nodes.size());
  const auto tighten = [&](NodeId id, IndexBound bound) {
    const IndexBound old = bounds[id].value_or(bound);
    bounds[id] = {std::min(old.count, bound.count),
                  old.ignored == bound.ignored ? bound.ignored : std::nullopt};
  };
  for (std::size_t position = graph.nodes.size(); position-- > 0;) {
    const auto id = id_at<NodeId>(position);
    const Graph::Node& node = graph.nodes[id];
    bool keeps_values = std::holds_alternative<Graph::Move>(node.work);
    if (const auto* const op = std::get_if<Operator>(&node.work)) {
      const OperatorDefinition& definition = definition_of(op->name);
      keeps_values = definition.rearranges;
      const auto shape_of = [&](std::size_t operand) {
        return graph.nodes[node.operands[operand]].type.shape;
      };
      if (const auto& use = definition.indexing) {
        IndexBound bound{shape_of(use->indexed)[use->axis]};
        if (op->attributes.contains("ignore_index")) bound.ignored = integer_attribute(*op, "ignore_index");
        tighten(node.operands[use->indices], bound);
      } else if (op->name == "gather") {
        tighten(node.operands[1], {operators::gathering_of(*op, shape_of(0)).held.length});
      }
    }
    if (keeps_values && bounds[id])
      for (const NodeId operand : node.operands) tighten(operand, *bounds[id]);
  }
  return bounds;
}

// Reals are uniform with variance 1, divided by the fan-in for a variable, so that a product with it keeps
// its size. Uniform numbers need no library function whose rounding could differ between machines.
double amplitude_of(Role role, const Shape& shape) {
  const bool has_fan_in = role == Role::variable && !shape.empty();
  const std::int64_t fan_in = has_fan_in ? shape[shape.size() > 1 ? shape.size() - 2 : 0] : 1;
  return std::sqrt(3 / static_cast<double>(std::max<std::int64_t>(fan_in, 1)));
}

template <class T>
T random_element(std::uint64_t bits, double amplitude, std::uint64_t bound) {
  if constexpr (element::is_floating<T>) {
    return element::convert<T>(amplitude * (static_cast<double>(bits >> 11U) * 0x1p-52 - 1));
  } else {
    return static_cast<T>(bits % bound);
  }
}

void check_indices(const std::string& name, const Tensor& value, std::optional<IndexBound> bound) {
  if (!bound) return;
  for (const std::int64_t element : value.values<std::int64_t>()) {
    if ((element < 0 || element >= bound->count) && element != bound->ignored)
      throw InputError(fmt::format("{} holds {}, but serves as labels or indices from 0 to {}", ticked(name),
                                   element, bound->count - 1));
  }
}

}  // namespace

GraphInputs::GraphInputs(const Graph& graph, std::uint64_t seed, GivenTensors given) {
  const auto bounds = index_bounds(graph);
  for (const NodeId id : graph.nodes.ids()) {
    if (const auto* const input = std::get_if<Graph::Input>(&graph.nodes[id].work))
      entries_.emplace(input->name, Entry{input->role, whole_type(graph, id), input->value,
                                          mix(seed, hash_bytes(input->name)), bounds[id]});
  }
  for (auto& named : given) give(named.first, std::move(named.second));
}

void GraphInputs::give(const std::string& name, Tensor value) {
  const auto can_be_given = [](const Entry& one) {
    return one.role == Role::feed || one.role == Role::variable;
  };
  const auto found = entries_.find(name);
  if (found != entries_.end() && found->second.role == Role::reader)
    throw InputError(fmt::format("{} is a reader, which makes its own data and cannot be fed", ticked(name)));
  if (found == entries_.end() || !can_be_given(found->second)) {
    std::vector<std::string_view> known;
    for (const auto& [other, one] : entries_)
      if (can_be_given(one)) known.push_back(other);
    throw InputError(
        fmt::format("the graph has no feed or variable named {}{}", ticked(name), suggestion(name, known)));
  }
  Entry& target = found->second;
  if (value.shape() != target.type.shape)
    throw InputError(fmt::format("{} is declared with shape {}, but the tensor given for it has shape {}",
                                 ticked(name), text_of(target.type.shape), text_of(value.shape())));
  if (is_half(target.type.dtype) && value.dtype() == DType::f32)
    value = cast_tensor(value, target.type.dtype);
  if (value.dtype() != target.type.dtype)
    throw InputError(fmt::format("{} is declared with dtype {}, but the tensor given for it has dtype {}",
                                 ticked(name), name_of(target.type.dtype), name_of(value.dtype())));
  check_indices(name, value, target.index_bound);
  target.value = std::move(value);
}

void GraphInputs::give_by_step(const std::string& name, std::vector<Tensor> values) {
  Entry& target = entries_.at(name);
  for (const Tensor& value : values) {
    ENSURE(value.type() == target.type);
    check_indices(name, value, target.index_bound);
  }
  target.by_step = std::move(values);
}

const TensorType* GraphInputs::find(std::string_view name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second.type;
}

const GraphInputs::Entry& GraphInputs::entry(std::string_view name) const {
  const auto found = entries_.find(name);
  ENSURE(found != entries_.end());
  return found->second;
}

void GraphInputs::read(std::string_view name, std::uint64_t step, const Box& box, Tensor& part) const {
  const Entry& input = entry(name);
  ENSURE(lies_within(box, input.type.shape));
  ENSURE(part.dtype() == input.type.dtype && part.count() == element_count(box.shape));
  const View source = view_from(input.type.shape, box.begin);
  if (input.value || !input.by_step.empty()) {
    const Tensor& given =
        input.by_step.empty() ? *input.value : input.by_step.at(input.role == Role::variable ? 0 : step);
    const bool fills = given.shape().empty();
    copy_view(box.shape, given, fills ? broadcast_view({}, box.shape.size()) : source, part,
              view_of(box.shape));
    return;
  }
  if (name.ends_with(master_suffix) && part.dtype() == DType::f32) {
    const std::string_view weight = name.substr(0, name.size() - master_suffix.size());
    const TensorType* const type = find(weight);
    if (type != nullptr && is_half(type->dtype) && type->shape == input.type.shape) {
      Tensor rounded(TensorType{type->dtype, box.shape});
      read(weight, step, box, rounded);
      return cast_into(rounded, part);
    }
  }
  const std::uint64_t seed = mix(input.seed, input.role == Role::variable ? 0 : step);
  const double amplitude = amplitude_of(input.role, input.type.shape);
  const std::int64_t usual_bound = part.dtype() == DType::boolean ? 2 : 10;
  const auto bound = std::max<std::uint64_t>(input.index_bound ? input.index_bound->count : usual_bound, 1);
  with_stored_type(part.dtype(), [&]<class T>(T) {
    T* next = part.values<T>().data();
    for_each_stretch(box.shape, std::array{source},
                     [&](std::int64_t length, const std::array<Spacing, 1>& at) {
                       for (std::int64_t i = 0; i < length; ++i)
                         *next++ = random_element<T>(mix(seed, at[0][i]), amplitude, bound);
                     });
  });
}

Tensor GraphInputs::whole(std::string_view name, std::uint64_t step) const {
  Tensor value(entry(name).type);
  read(name, step, whole_box(value.shape()), value);
  return value;
}

}  // namespace rehearse::detail
