#pragma once

#include <fmt/core.h>

#include <set>

#include "formats/models/translation.h"
#include "graph/attributes.h"
#include "graph/functions.h"

namespace rehearse::detail::model {

// One of a model's nodes while it is translated: what it was given, and ways to add to the graph. An input or
// an attribute that the translator never asks for is refused, so that none is silently ignored.
class NodeContext {
 public:
  NodeContext(Translation& translation, const Node& node) : translation_(translation), node_(node) {}

  Translation& translation() { return translation_; }
  GraphBuilder& builder() { return translation_.builder(); }
  std::int64_t opset() const { return translation_.model().opset; }

  std::size_t input_count() const { return node_.inputs.size(); }
  bool has(std::size_t input) const { return input < input_count() && !node_.inputs[input].empty(); }
  NodeId operator[](std::size_t input);
  std::optional<NodeId> optional(std::size_t input);
  std::vector<NodeOrNumber> all_inputs();

  // The values of an input, which must be known by now.
  Shape integers_in(std::size_t input);
  double number_in(std::size_t input);

  // Attributes. Each throws if it is of another kind, or is missing and has no fallback.
  const Attribute* attribute(std::string_view name);
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {});
  double real(std::string_view name, double fallback);
  std::string text(std::string_view name, std::string_view fallback);
  std::optional<Shape> list(std::string_view name);
  // What early opsets give as an attribute, and later ones as an input.
  std::optional<Shape> list(std::string_view name, std::size_t input);
  // The attribute `axis`, as an axis of `x`.
  std::size_t axis(NodeId x, std::optional<std::int64_t> fallback);

  // The translator returns the first output, and gives the others.
  std::size_t output_count() const { return node_.outputs.size(); }
  bool wants(std::size_t output) const { return output < output_count() && !node_.outputs[output].empty(); }
  void give(std::size_t output, NodeId node) { results_[output] = node; }
  std::vector<NodeId> finish(NodeId first_output);

  Shape shape(NodeId node) const { return translation_.graph().nodes[node].type.shape; }
  DType dtype(NodeId node) const { return translation_.graph().nodes[node].type.dtype; }
  bool depends_on_inputs(NodeId node) const;

  // As `call`.
  NodeId apply(std::string name, const std::vector<NodeOrNumber>& operands, Attributes attributes = {});
  NodeId cast(NodeId x, DType to) { return cast_to(builder(), x, to); }
  NodeId reshape(NodeId x, const Shape& to);
  NodeId permute(NodeId x, const Shape& order);
  NodeId slice(NodeId x, std::size_t on, std::int64_t start, std::int64_t stop, std::int64_t step = 1);
  NodeId concat(const std::vector<NodeOrNumber>& parts, std::size_t on);
  // Broadcasts both ways.
  NodeId expand(NodeId x, const Shape& to);
  // Fills the end of an axis with `value`, up to `length`.
  NodeId lengthened(NodeId x, std::size_t on, std::int64_t length, double value);
  // The indices must not be negative.
  NodeId gather(NodeId x, std::size_t on, NodeId indices);

  NodeId constant(Tensor value) { return builder().constant(std::move(value)); }
  NodeId scalar(double value, DType as);
  // `value_at(0)`, `value_at(1)`, ..., as a vector of i64.
  NodeId integers(std::int64_t count, const std::function<std::int64_t(std::int64_t)>& value_at);
  // 0 to `length` - 1, with `axes_after` further axes of length 1.
  NodeId positions(std::int64_t length, std::size_t axes_after = 0);

 private:
  template <class T>
  const T* attribute_as(std::string_view name, std::string_view kind);

  Translation& translation_;
  const Node& node_;
  std::set<std::size_t> asked_inputs_;
  std::set<std::string_view> asked_attributes_;
  std::map<std::size_t, NodeId> results_;
};

// The product of the lengths in [`from`, `to`).
std::int64_t count_between(const Shape& shape, std::size_t from, std::size_t to);

// 0 to `count` - 1.
Shape first_axes(std::size_t count);

inline std::int64_t as_attribute(std::size_t axis) { return static_cast<std::int64_t>(axis); }

using Translators = std::map<std::string, std::function<NodeId(NodeContext&)>, std::less<>>;

// One family a file.
Translators arithmetic_translators();
Translators shape_translators();
Translators indexing_translators();
Translators gathering_translators();
Translators attention_translators();
Translators reduction_translators();
Translators layer_translators();
Translators resampling_translators();

const Translators& translators();

}  // namespace rehearse::detail::model
