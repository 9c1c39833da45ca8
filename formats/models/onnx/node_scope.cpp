#include "formats/models/onnx/node_scope.h"

#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <cctype>
#include <vector>

namespace rehearse::detail {
namespace {

// The field is found by its number, since ONNX's library knows it only from version 1.16 on.
std::string node_metadata(const onnx::NodeProto& node, std::string_view key) {
  constexpr int metadata_props = 9;
  google::protobuf::UnknownFieldSet fields;
  if (!fields.ParseFromString(node.SerializeAsString())) return "";
  for (int position = 0; position < fields.field_count(); ++position) {
    const google::protobuf::UnknownField& field = fields.field(position);
    onnx::StringStringEntryProto entry;
    if (field.number() == metadata_props &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED &&
        entry.ParseFromString(field.length_delimited()) && entry.key() == key)
      return entry.value();
  }
  return "";
}

// The pieces of `text` that a `mark` ends.
std::vector<std::string_view> pieces_before(std::string_view text, char mark) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = text.find(mark); end != std::string_view::npos; end = text.find(mark)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  return pieces;
}

// TorchDynamo lists the modules from the outside in, and then the node: ['', 'layers.3', 'layers.3.mlp',
// 'linear'].
std::string innermost_module(std::string_view list) {
  const std::vector<std::string_view> pieces = pieces_before(list, '\'');
  return pieces.size() < 4 ? "" : std::string(pieces[pieces.size() - 3]);
}

// Other exporters name a node by its path. PyTorch's repeats a container's name, as in
// /layer1/layer1.0/conv/Conv.
std::string dotted_folders(std::string_view path) {
  const std::vector<std::string_view> folders = pieces_before(path, '/');
  std::string scope;
  for (std::size_t i = 0; i < folders.size(); ++i) {
    if (folders[i].empty() ||
        (i + 1 < folders.size() && folders[i + 1].starts_with(std::string(folders[i]) + ".")))
      continue;
    if (!scope.empty()) scope += '.';
    scope += folders[i];
  }
  return scope;
}

}  // namespace

// Every task of the layer carries its name, so that is kept short and plain.
std::string scope_of_node(const onnx::NodeProto& node) {
  constexpr std::size_t most_characters = 128;
  const std::string modules = node_metadata(node, "pkg.torch.onnx.name_scopes");
  std::string scope = modules.empty() ? dotted_folders(node.name()) : innermost_module(modules);
  scope.erase(0, scope.size() - std::min(scope.size(), most_characters));
  std::ranges::replace_if(
      scope, [](unsigned char c) { return c != '.' && (c > 127 || std::isalnum(c) == 0); }, '_');
  return scope;
}

}  // namespace rehearse::detail
