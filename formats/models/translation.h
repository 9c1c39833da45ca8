#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/limits.h"
#include "formats/models/model.h"
#include "graph/graph_builder.h"
#include "graph/inputs.h"

namespace rehearse::detail::model {

using Sizes = std::map<std::string, std::int64_t, std::less<>>;

// What the user says about a model's inputs.
struct Bindings {
  Sizes sizes;  // Of symbols.
  GivenTensors feeds;
};

// A model as a graph of the whole batch on one rank, in which every shape is a number. No weight is read and
// nothing is computed until some shape depends on it.
class Translation {
 public:
  // With `go_on`, a node that cannot be translated is left out. Its outputs become feeds if the model states
  // their types, and otherwise the nodes that read them are left out too.
  enum class AtFault : std::uint8_t { refuse, go_on };

  // Both must outlive it. Throws `InputError`, at the node that is at fault.
  Translation(const ImportedModel& model, const Bindings& bindings, const Limits& limits,
              AtFault at_fault = AtFault::refuse);

  // Why each node that was left out was, by its position.
  const std::map<std::size_t, std::string>& obstacles() const { return obstacles_; }

  const ImportedModel& model() const { return model_; }
  const Graph& graph() const { return builder_.graph(); }
  GraphBuilder& builder() { return builder_; }

  // The inputs, the weights that are used, and all the nodes' outputs.
  const std::map<std::string, NodeId, std::less<>>& values() const { return values_; }
  NodeId value_named(const std::string& name);

  // The model's node for which a node was made, by position.
  std::size_t maker_of(NodeId node) const { return makers_[node]; }
  // "the Conv node `stem`"
  std::string describe(std::size_t maker) const;

  // Computes a node now. The inputs that it depends on must be fed.
  const Tensor& known(NodeId node);
  const Tensor* known_already(NodeId node) const;
  // Whether `known` has used this input, so that it may no longer change.
  bool is_fixed(NodeId input) const { return known_.contains(input); }
  // The value of an input or a weight, unless it is fed or random.
  std::optional<Tensor> stored_value(const std::string& name) const;
  const Tensor* fed_value(std::string_view name) const;

  // Counts a tensor that reading is about to make against the limit.
  void charge(const TensorType& type);

 private:
  void declare_inputs();
  NodeId declare_weight(const Weight& weight);
  void translate_node(const Node& node);
  void try_node(std::size_t position);
  std::optional<std::string> translate_or_tell_why(std::size_t position);
  void define(const std::string& name, NodeId node);
  Tensor compute(NodeId node);

  const ImportedModel& model_;
  const Bindings& bindings_;
  Limit room_;
  std::uint64_t charged_ = 0;
  GraphBuilder builder_{1};
  std::map<std::string, NodeId, std::less<>> values_;
  std::map<std::string_view, const Weight*> weights_;
  std::map<std::string_view, Loader> loaders_;
  Table<NodeId, std::size_t> makers_;
  std::map<NodeId, Tensor> known_;
  std::map<std::size_t, std::string> obstacles_;
  std::map<std::string_view, const Input*> stated_;
  std::map<std::string_view, std::size_t> lost_;  // Values without a node, with their makers.
};

bool is_known_operator(const Node& node);

std::vector<std::string_view> supported_operators();

// Throws one error that lists all the model's operators that cannot be translated.
void require_known_operators(const ImportedModel& model);

}  // namespace rehearse::detail::model
