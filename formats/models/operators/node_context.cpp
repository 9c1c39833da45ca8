#include "formats/models/operators/node_context.h"

#include <numeric>

#include "base/text.h"
#include "formats/models/operators/lookups.h"
#include "graph/operators.h"
#include "graph/operators/rules.h"

namespace rehearse::detail::model {

const Translators& translators() {
  static const Translators all = [] {
    Translators joined;
    for (const auto family :
         {arithmetic_translators, shape_translators, indexing_translators, gathering_translators,
          attention_translators, reduction_translators, layer_translators, resampling_translators})
      joined.merge(family());
    return joined;
  }();
  return all;
}

std::int64_t count_between(const Shape& shape, std::size_t from, std::size_t to) {
  std::int64_t count = 1;
  for (std::size_t axis = from; axis < to; ++axis) count *= shape[axis];
  return count;
}

Shape first_axes(std::size_t count) {
  Shape axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

NodeId NodeContext::operator[](std::size_t input) {
  if (!has(input)) throw InputError(fmt::format("its input {} is missing", input + 1));
  asked_inputs_.insert(input);
  return translation_.value_named(node_.inputs[input]);
}

std::optional<NodeId> NodeContext::optional(std::size_t input) {
  return has(input) ? std::optional((*this)[input]) : std::nullopt;
}

std::vector<NodeOrNumber> NodeContext::all_inputs() {
  std::vector<NodeOrNumber> inputs{(*this)[0]};
  for (std::size_t input = 1; input < input_count(); ++input) inputs.emplace_back((*this)[input]);
  return inputs;
}

Shape NodeContext::integers_in(std::size_t input) {
  const Tensor& value = translation_.known((*this)[input]);
  if (value.dtype() != DType::i64)
    throw InputError(
        fmt::format("its input {} must hold integers, not {}", input + 1, name_of(value.dtype())));
  const std::span values = value.values<std::int64_t>();
  return {values.begin(), values.end()};
}

double NodeContext::number_in(std::size_t input) {
  const Tensor& value = translation_.known((*this)[input]);
  if (value.count() != 1)
    throw InputError(
        fmt::format("its input {} must be one number, not {}", input + 1, text_of(value.type())));
  return value.number_at(0);
}

const Attribute* NodeContext::attribute(std::string_view name) {
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) return nullptr;
  asked_attributes_.insert(found->first);
  return &found->second;
}

template <class T>
const T* NodeContext::attribute_as(std::string_view name, std::string_view kind) {
  const Attribute* const found = attribute(name);
  if (found && !std::holds_alternative<T>(*found))
    throw InputError(fmt::format("`{}` must be {}", name, kind));
  return std::get_if<T>(found);
}

std::int64_t NodeContext::integer(std::string_view name, std::optional<std::int64_t> fallback) {
  if (const auto* const found = attribute_as<std::int64_t>(name, "an integer")) return *found;
  if (!fallback) throw InputError(fmt::format("`{}` is missing", name));
  return *fallback;
}

double NodeContext::real(std::string_view name, double fallback) {
  if (const auto* const whole = std::get_if<std::int64_t>(attribute(name)))
    return static_cast<double>(*whole);
  const auto* const found = attribute_as<double>(name, "a number");
  return found ? *found : fallback;
}

std::string NodeContext::text(std::string_view name, std::string_view fallback) {
  const auto* const found = attribute_as<std::string>(name, "a string");
  return found ? *found : std::string(fallback);
}

std::optional<Shape> NodeContext::list(std::string_view name) {
  const auto* const found = attribute_as<Shape>(name, "a list of integers");
  return found ? std::optional(*found) : std::nullopt;
}

std::optional<Shape> NodeContext::list(std::string_view name, std::size_t input) {
  return has(input) ? integers_in(input) : list(name);
}

std::size_t NodeContext::axis(NodeId x, std::optional<std::int64_t> fallback) {
  return axis_within(shape(x), integer("axis", fallback));
}

std::vector<NodeId> NodeContext::finish(NodeId first_output) {
  for (const auto& [name, value] : node_.attributes)
    if (!asked_attributes_.contains(name))
      throw InputError(fmt::format("its attribute {} is not supported", ticked(name)));
  for (std::size_t input = 0; input < input_count(); ++input)
    if (has(input) && !asked_inputs_.contains(input))
      throw InputError(fmt::format("its input {} is not supported", input + 1));
  give(0, first_output);
  std::vector results(output_count(), none<NodeId>);
  for (std::size_t output = 0; output < output_count(); ++output) {
    if (!wants(output)) continue;
    if (!results_.contains(output))
      throw InputError(fmt::format("its output {} is not supported", output + 1));
    results[output] = results_[output];
  }
  return results;
}

bool NodeContext::depends_on_inputs(NodeId node) const {
  return translation_.graph().nodes[node].timing == Graph::Timing::each_microbatch;
}

NodeId NodeContext::apply(std::string name, const std::vector<NodeOrNumber>& operands,
                          Attributes attributes) {
  return call(builder(), {std::move(name), std::move(attributes)}, operands);
}

NodeId NodeContext::reshape(NodeId x, const Shape& to) {
  return to == shape(x) ? x : builder().apply({"reshape", {{"shape", to}}}, {x});
}

NodeId NodeContext::permute(NodeId x, const Shape& order) {
  return order == first_axes(shape(x).size()) ? x : apply("permute", {x}, {{"axes", order}});
}

NodeId NodeContext::slice(NodeId x, std::size_t on, std::int64_t start, std::int64_t stop,
                          std::int64_t step) {
  const NodeId part =
      apply("slice", {x}, {{"axis", as_attribute(on)}, {"start", start}, {"stop", stop}, {"step", step}});
  return step > 0 && shape(part) == shape(x) ? x : part;
}

NodeId NodeContext::concat(const std::vector<NodeOrNumber>& parts, std::size_t on) {
  return parts.size() == 1 ? std::get<NodeId>(parts[0])
                           : apply("concat", parts, {{"axis", as_attribute(on)}});
}

NodeId NodeContext::expand(NodeId x, const Shape& to) {
  check_type({dtype(x), to});
  const Shape both = operators::broadcast_shape(shape(x), to);
  return element_count(both) == element_count(shape(x)) && element_count(both) > 0
             ? reshape(x, both)
             : apply("expand", {x}, {{"shape", both}});
}

NodeId NodeContext::lengthened(NodeId x, std::size_t on, std::int64_t length, double value) {
  Shape rest = shape(x);
  rest[on] = length - rest[on];
  return rest[on] == 0 ? x : concat({x, expand(scalar(value, dtype(x)), rest)}, on);
}

NodeId NodeContext::gather(NodeId x, std::size_t on, NodeId indices) {
  return look_up(*this, x, on, indices);
}

NodeId NodeContext::scalar(double value, DType as) {
  Tensor tensor(TensorType{as, {}});
  fill(tensor, value);
  return constant(std::move(tensor));
}

NodeId NodeContext::integers(std::int64_t count, const std::function<std::int64_t(std::int64_t)>& value_at) {
  const TensorType type{DType::i64, {count}};
  translation_.charge(type);
  Tensor tensor(type);
  std::int64_t position = 0;
  for (std::int64_t& value : tensor.values<std::int64_t>()) value = value_at(position++);
  return constant(std::move(tensor));
}

NodeId NodeContext::positions(std::int64_t length, std::size_t axes_after) {
  Shape column(axes_after + 1, 1);
  column[0] = length;
  return reshape(integers(length, std::identity{}), column);
}

}  // namespace rehearse::detail::model
