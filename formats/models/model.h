#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/source.h"
#include "graph/graph.h"

// A network as its file describes it, whatever the format. Operators and their attributes have ONNX's names
// and meanings, but any name may stand here: only lowering (`formats/models/lower.h`) needs to know them.
namespace rehearse::detail::model {

// Throws `InputError` if the file turns out to be damaged.
using Loader = std::function<Tensor()>;
// The same for an input, whose sizes the user may have chosen.
using Example = std::function<Tensor(const TensorType&)>;

class NodeContext;

struct Dimension {
  std::optional<std::int64_t> length;  // With a symbol, it is the length unless the user says otherwise.
  std::string symbol;
};

struct Input {
  std::string name;
  DType dtype = DType::f32;
  std::optional<std::vector<Dimension>> shape;  // Without it, only a fed tensor can tell.
  Example example;                              // Its value unless it is fed. Without it, that is random.
};

// Its elements are read only when they are needed, so a model of any size can be checked.
struct Weight {
  std::string name;
  TensorType type;
  Loader load;
};

using Attribute =
    std::variant<std::int64_t, double, std::string, std::vector<std::int64_t>, std::vector<double>, Tensor>;

struct Node {
  std::string op;
  std::string name;  // It may be empty, and need not be unique.
  std::map<std::string, Attribute, std::less<>> attributes;
  std::vector<std::string> inputs;  // An empty name is an optional input or output that is left out.
  std::vector<std::string> outputs;
  Location location;                              // In `Model::source`.
  std::function<NodeId(NodeContext&)> translate;  // For an operator that is not ONNX's.
  std::string scope;  // Its layer, such as `layers.3.self_attn`, if the file tells.
};

struct ImportedModel {
  SharedSource source;  // What findings quote. For a binary file it is a listing, with a line for each node.
  std::int64_t opset = 18;  // The version of ONNX's operators that the nodes follow.
  std::vector<Input> inputs;
  std::vector<Weight> weights;
  std::vector<Node> nodes;  // Each comes after those that it reads.
  std::vector<std::string> outputs;
  std::vector<Input> stated;  // What the file says about the nodes' outputs. Only mining relies on it.
};

}  // namespace rehearse::detail::model
