#include "formats/models/onnx/onnx.h"

#include <fmt/core.h>
#include <onnx/onnx_pb.h>

#include <charconv>
#include <set>

#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/models/element_types.h"
#include "formats/models/onnx/listing.h"
#include "formats/models/onnx/node_scope.h"
#include "formats/models/onnx/side_file.h"
#include "formats/npy.h"

namespace rehearse::detail {
namespace {

// Later opsets may give an operator another meaning.
constexpr std::int64_t latest_opset = 29;

// A model's file is mostly tensors, and its shapes are needed even when no tensor fits.
Limit larger_limit(const Limits& limits) {
  return std::ranges::max(limits.file_bytes, limits.tensor_bytes, {}, &Limit::most);
}

// Runs `action`, and puts `subject` before the cause of its error.
template <class Action>
auto concerning(const std::string& subject, const Action& action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", subject, error.cause()));
  }
}

void parse_message(google::protobuf::MessageLite& message, std::string_view bytes, std::string_view noun) {
  if (bytes.starts_with("version https://git-lfs"))
    throw InputError("it is a Git LFS pointer; fetch the file with `git lfs pull`");
  if (bytes.size() > INT32_MAX)
    throw InputError("it is past protobuf's limit of 2 GiB; keep weights in side files");
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    throw InputError(fmt::format("it is damaged, or is not an ONNX {}", noun));
}

TensorType type_of_proto(const onnx::TensorProto& proto) {
  TensorType type{model::element_type(proto.data_type()).dtype, {proto.dims().begin(), proto.dims().end()}};
  check_type(type);
  return type;
}

std::string side_bytes(const onnx::TensorProto& proto, const std::string& path, std::uint64_t needed) {
  SideFile file;
  std::uint64_t length = needed;
  for (const auto& entry : proto.external_data()) {
    const std::string& text = entry.value();
    if (entry.key() == "location") file.location = text;
    if (entry.key() != "offset" && entry.key() != "length") continue;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(),
                                              entry.key() == "offset" ? file.offset : length);
    if (error != std::errc() || end != text.data() + text.size())
      throw InputError(
          fmt::format("its {} in the side file is {}, not a whole number", entry.key(), ticked(text)));
  }
  if (length != needed)
    throw InputError(fmt::format("it needs {}, but is given {} of its side file", counted(needed, "byte"),
                                 with_commas(length)));
  return read_side_file(path, file, length);
}

// The lists hold narrow types in wide fields, and the low bytes come first.
std::string listed_bytes(const onnx::TensorProto& proto, const model::ElementType& element) {
  const auto packed = [&](const auto& values) {
    std::string bytes;
    for (const auto value : values)
      bytes.append(reinterpret_cast<const char*>(&value), std::min(element.stored_bytes, sizeof value));
    return bytes;
  };
  switch (proto.data_type()) {
    case onnx::TensorProto::FLOAT:
      return packed(proto.float_data());
    case onnx::TensorProto::DOUBLE:
      return packed(proto.double_data());
    case onnx::TensorProto::INT64:
      return packed(proto.int64_data());
    case onnx::TensorProto::UINT32:
    case onnx::TensorProto::UINT64:
      return packed(proto.uint64_data());
    default:
      return packed(proto.int32_data());
  }
}

// A bfloat16 is the upper half of an f32.
std::string widened_brain_floats(std::string_view halves) {
  std::string wide(2 * halves.size(), '\0');
  for (std::size_t at = 0; at < halves.size(); at += 2) halves.copy(&wide[2 * at + 2], 2, at);
  return wide;
}

Tensor tensor_in(const onnx::TensorProto& proto, const std::string& path, const Limit& tensor_bytes) {
  const TensorType type = type_of_proto(proto);
  const model::ElementType element = model::element_type(proto.data_type());
  if (type.bytes() > tensor_bytes.most) throw InputError(tensor_bytes.refusal("it"));
  const std::uint64_t needed = type.count() * element.stored_bytes;
  const bool is_aside = proto.data_location() == onnx::TensorProto::EXTERNAL;
  const std::string gathered = is_aside ? side_bytes(proto, path, needed) : listed_bytes(proto, element);
  const std::string_view bytes = !is_aside && proto.has_raw_data() ? proto.raw_data() : gathered;
  if (bytes.size() != needed)
    throw InputError(fmt::format("the shape {} needs {} of data, but it has {}", text_of(type.shape),
                                 counted(needed, "byte"), with_commas(bytes.size())));
  if (element.code == "bf") return decode_elements("f4", type.shape, widened_brain_floats(bytes));
  return decode_elements(element.code, type.shape, bytes);
}

bool is_default_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

model::Input input_from(const onnx::ValueInfoProto& proto) {
  if (!proto.type().has_tensor_type()) throw InputError("only tensors are supported");
  const onnx::TypeProto::Tensor& type = proto.type().tensor_type();
  model::Input input{proto.name(), model::element_type(type.elem_type()).dtype};
  if (!type.has_shape()) return input;
  std::vector<model::Dimension>& shape = input.shape.emplace();
  for (const auto& axis : type.shape().dim()) {
    // Some exporters write -1 for an open size.
    const bool is_stated = axis.has_dim_value() && axis.dim_value() >= 0;
    shape.push_back({is_stated ? std::optional(axis.dim_value()) : std::nullopt, axis.dim_param()});
  }
  return input;
}

class OnnxReader {
 public:
  OnnxReader(std::string path, std::string_view bytes, const Limits& limits)
      : path_(std::move(path)), limits_(limits) {
    parse_message(*proto_, bytes, "model");
    if (!proto_->has_graph()) throw InputError("it is not an ONNX model: it has no graph");
  }

  model::ImportedModel run() && {
    const onnx::GraphProto& graph = proto_->graph();
    read_opset();
    if (graph.sparse_initializer_size() > 0) throw InputError("sparse weights are not supported");
    std::set<std::string_view> weight_names;
    for (const onnx::TensorProto& weight : graph.initializer()) {
      add_weight(weight.name(), weight);
      weight_names.insert(weight.name());
    }
    // Before IR 4, the weights are listed as inputs too.
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (!weight_names.contains(input.name()))
        model_.inputs.push_back(
            concerning("the input " + ticked(input.name()), [&] { return input_from(input); }));
    }
    for (const onnx::NodeProto& node : graph.node()) add_node(node);
    for (const onnx::ValueInfoProto& output : graph.output()) model_.outputs.push_back(output.name());
    for (const auto* const list : {&graph.value_info(), &graph.output()})
      for (const onnx::ValueInfoProto& value : *list) note_stated(value);
    model_.source = std::move(listing_).finish(path_);
    return std::move(model_);
  }

 private:
  void read_opset() {
    const auto& sets = proto_->opset_import();
    const auto found = std::find_if(sets.begin(), sets.end(),
                                    [](const auto& set) { return is_default_domain(set.domain()); });
    model_.opset = found == sets.end() ? 1 : found->version();
    if (model_.opset < 1 || model_.opset > latest_opset)
      throw InputError(
          fmt::format("its opset is {}, but this version reads those up to {}", model_.opset, latest_opset));
  }

  void note_stated(const onnx::ValueInfoProto& value) {
    if (model::is_supported_element_type(value.type().tensor_type().elem_type()))
      model_.stated.push_back(input_from(value));
  }

  // The loader keeps the whole message alive.
  void add_weight(const std::string& name, const onnx::TensorProto& tensor) {
    const std::string subject = "the weight " + ticked(name);
    model_.weights.push_back({name, concerning(subject, [&] { return type_of_proto(tensor); }),
                              [held = std::shared_ptr<const onnx::TensorProto>(proto_, &tensor), subject,
                               path = path_, limit = larger_limit(limits_)] {
                                return concerning(subject, [&] { return tensor_in(*held, path, limit); });
                              }});
  }

  // A graph or another kind that no supported operator takes becomes a remark, so that the node can still be
  // named.
  model::Attribute attribute_from(const onnx::AttributeProto& proto) const {
    switch (proto.type()) {
      case onnx::AttributeProto::INT:
        return proto.i();
      case onnx::AttributeProto::FLOAT:
        return double{proto.f()};
      case onnx::AttributeProto::STRING:
        return proto.s();
      case onnx::AttributeProto::INTS:
        return Shape(proto.ints().begin(), proto.ints().end());
      case onnx::AttributeProto::FLOATS:
        return std::vector<double>(proto.floats().begin(), proto.floats().end());
      case onnx::AttributeProto::TENSOR:
        return concerning("the attribute " + ticked(proto.name()),
                          [&] { return tensor_in(proto.t(), path_, limits_.file_bytes); });
      default:
        return fmt::format("<{:016x}>", hash_bytes(proto.SerializeAsString()));
    }
  }

  void add_node(const onnx::NodeProto& proto) {
    model::Node node{
        .op = is_default_domain(proto.domain()) ? proto.op_type() : proto.domain() + "." + proto.op_type(),
        .name = proto.name(),
        .inputs = {proto.input().begin(), proto.input().end()},
        .outputs = {proto.output().begin(), proto.output().end()}};
    node.location = listing_.add(node);
    if (node.op == "Constant" && node.outputs.size() == 1 && proto.attribute_size() == 1 &&
        proto.attribute(0).has_t())
      return add_weight(node.outputs[0], proto.attribute(0).t());
    for (const onnx::AttributeProto& attribute : proto.attribute())
      node.attributes[attribute.name()] = attribute_from(attribute);
    node.scope = scope_of_node(proto);
    model_.nodes.push_back(std::move(node));
  }

  std::string path_;
  const Limits& limits_;
  std::shared_ptr<onnx::ModelProto> proto_ = std::make_shared<onnx::ModelProto>();
  Listing listing_;
  model::ImportedModel model_;
};

}  // namespace

model::ImportedModel read_onnx(const std::string& path, const Limits& limits) {
  return decode_onnx(path, read_file(path, larger_limit(limits)), limits);
}

model::ImportedModel decode_onnx(const std::string& path, std::string_view bytes, const Limits& limits) {
  return concerning(path, [&] { return OnnxReader(path, bytes, limits).run(); });
}

Tensor read_onnx_tensor(const std::string& path, const Limit& tensor_bytes) {
  return decode_onnx_tensor(path, read_file(path, tensor_bytes), tensor_bytes);
}

Tensor decode_onnx_tensor(const std::string& path, std::string_view bytes, const Limit& tensor_bytes) {
  return concerning(path, [&] {
    onnx::TensorProto proto;
    parse_message(proto, bytes, "tensor");
    if (proto.data_type() == 0) throw InputError("it is not an ONNX tensor: it has no element type");
    return tensor_in(proto, path, tensor_bytes);
  });
}

}  // namespace rehearse::detail
