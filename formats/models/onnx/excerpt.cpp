#include "formats/models/onnx/excerpt.h"

#include <fmt/core.h>
#include <onnx/onnx_pb.h>

#include <set>

#include "base/files.h"
#include "base/text.h"

namespace rehearse::detail {
namespace {

// ONNX's numbers for the types that the values have in the file. The translation knows only their wide forms.
using ElementTypes = std::map<std::string, std::int32_t, std::less<>>;

std::int32_t wide_element_type(DType dtype) {
  return dtype == DType::boolean ? onnx::TensorProto::BOOL
         : dtype == DType::i64   ? onnx::TensorProto::INT64
         : dtype == DType::f64   ? onnx::TensorProto::DOUBLE
                                 : onnx::TensorProto::FLOAT;
}

ElementTypes stated_element_types(const onnx::GraphProto& graph) {
  ElementTypes types;
  for (const auto* const list : {&graph.input(), &graph.output(), &graph.value_info()})
    for (const onnx::ValueInfoProto& info : *list)
      if (const std::int32_t type = info.type().tensor_type().elem_type()) types[info.name()] = type;
  for (const onnx::TensorProto& weight : graph.initializer()) types[weight.name()] = weight.data_type();
  return types;
}

// The type that an attribute names, else that of the input which the output takes after.
std::int32_t element_type_made_by(const onnx::NodeProto& node, int output, DType dtype,
                                  const ElementTypes& types, const model::Translation& translation) {
  static const std::set<std::string_view> give_positions{"ArgMax", "ArgMin", "Shape", "Size"};
  const std::string& op = node.op_type();
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == "to" || attribute.name() == "dtype")
      return static_cast<std::int32_t>(attribute.i());
    if (attribute.name() == "value" && attribute.has_t()) return attribute.t().data_type();
  }
  if (give_positions.contains(op) || (output == 1 && (op == "TopK" || op == "MaxPool")))
    return wide_element_type(dtype);
  for (int input = op == "CastLike" ? 1 : op == "OneHot" ? 2 : 0; input < node.input_size(); ++input) {
    const auto type = types.find(node.input(input));
    const auto value = translation.values().find(node.input(input));
    if (type != types.end() && value != translation.values().end() &&
        translation.graph().nodes[value->second].type.dtype == dtype)
      return type->second;
  }
  return wide_element_type(dtype);
}

void describe_value(onnx::ValueInfoProto& info, std::string_view name, std::int32_t element,
                    const Shape& shape) {
  info.set_name(std::string(name));
  onnx::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(element);
  onnx::TensorShapeProto& axes = *type.mutable_shape();
  for (const std::int64_t length : shape) axes.add_dim()->set_dim_value(length);
}

// A narrow constant is stored wide, and cast.
void add_constant(onnx::GraphProto& graph, const std::string& name, std::int32_t element,
                  const Tensor& value) {
  onnx::TensorProto& tensor = *graph.add_initializer();
  tensor.set_data_type(wide_element_type(value.dtype()));
  tensor.set_name(element == tensor.data_type() ? name : name + " (wide)");
  for (const std::int64_t length : value.shape()) tensor.add_dims(length);
  tensor.set_raw_data(std::string(reinterpret_cast<const char*>(value.bytes().data()), value.bytes().size()));
  if (element == tensor.data_type()) return;
  onnx::NodeProto& cast = *graph.add_node();
  cast.set_op_type("Cast");
  cast.add_input(tensor.name());
  cast.add_output(name);
  onnx::AttributeProto& to = *cast.add_attribute();
  to.set_name("to");
  to.set_type(onnx::AttributeProto::INT);
  to.set_i(element);
}

}  // namespace

struct OnnxExcerpts::Whole {
  onnx::ModelProto proto;
  ElementTypes types;
};

OnnxExcerpts::OnnxExcerpts(const std::string& path, const model::Translation& translation,
                           const Limits& limits)
    : translation_(translation), whole_(std::make_unique<Whole>()) {
  const bool is_read = whole_->proto.ParseFromString(
      read_file(path, std::ranges::max(limits.file_bytes, limits.tensor_bytes, {}, &Limit::most)));
  const onnx::GraphProto& graph = whole_->proto.graph();
  const std::vector<model::Node>& nodes = translation.model().nodes;
  if (!is_read || (!nodes.empty() && std::cmp_greater(nodes.back().location.line, graph.node_size())))
    throw InputError(fmt::format("{}: it changed while it was read", path));
  ElementTypes& types = whole_->types = stated_element_types(graph);
  whole_->proto.mutable_graph()->clear_initializer();
  for (const onnx::NodeProto& node : graph.node()) {
    for (int output = 0; output < node.output_size(); ++output) {
      const auto value = translation.values().find(node.output(output));
      if (value == translation.values().end()) continue;
      types.emplace(value->first,
                    element_type_made_by(node, output, translation.graph().nodes[value->second].type.dtype,
                                         types, translation));
    }
  }
}

OnnxExcerpts::~OnnxExcerpts() = default;

std::string OnnxExcerpts::bytes_of(std::span<const std::uint32_t> nodes, std::span<const Given> inputs,
                                   std::span<const std::string_view> outputs) const {
  constexpr std::int64_t first_without_listed_weights = 4;
  onnx::ModelProto part;
  part.set_ir_version(std::max(whole_->proto.ir_version(), first_without_listed_weights));
  part.set_producer_name("rehearse");
  *part.mutable_opset_import() = whole_->proto.opset_import();
  onnx::GraphProto& graph = *part.mutable_graph();
  graph.set_name("subgraph");
  const auto declare = [&](onnx::ValueInfoProto& info, std::string_view name) {
    const auto value = translation_.values().find(name);
    const auto type = whole_->types.find(name);
    if (value == translation_.values().end() || type == whole_->types.end())
      throw InputError(fmt::format("the shape of {} is not known", ticked(name)));
    describe_value(info, name, type->second, translation_.graph().nodes[value->second].type.shape);
  };
  for (const Given& input : inputs) {
    if (input.value) {
      add_constant(graph, input.name, whole_->types.at(input.name), *input.value);
    } else {
      declare(*graph.add_input(), input.name);
    }
  }
  for (const std::uint32_t position : nodes)
    *graph.add_node() =
        whole_->proto.graph().node(static_cast<int>(translation_.model().nodes[position].location.line - 1));
  for (const std::string_view output : outputs) declare(*graph.add_output(), output);
  return part.SerializeAsString();
}

}  // namespace rehearse::detail
