#pragma once

#include <optional>

#include "formats/models/translation.h"
#include "mining/sample_text.h"

namespace rehearse::detail::mining {

// What the variables of a sample's `forward` hold, as far as its text and its translation tell.
class SampleVariables {
 public:
  enum class Kind : std::uint8_t {
    tensor,
    number,  // Or a tuple of them, such as a shape.
    parts,   // A tuple of tensors.
    other,
  };

  // All must outlive it.
  SampleVariables(const model::Translation& translation, const ForwardText& forward,
                  const std::map<std::string, MetaText>& metas);

  // The statement that a node of the model stands in. A node that reads a symbolic size has none.
  std::optional<std::size_t> statement_of(const model::Node& node) const;
  const std::vector<std::size_t>& readers_of(const Variable& variable) const;

  Kind kind_of(const Variable& variable) const;
  // Its value just before a statement, if that was translated.
  std::optional<NodeId> node_of(const Variable& variable, std::size_t before) const;
  // PyTorch's name. The translation widens reals of 16 bits, but PyTorch refuses to mix them with others.
  std::string dtype_of(const Variable& variable, DType computed) const;

 private:
  struct Facts {
    Kind kind = Kind::other;
    std::string real_dtype;  // Empty unless it is a real.
    std::vector<std::size_t> readers;
    std::map<std::size_t, NodeId> values;  // From which statement on.
  };

  const Facts& facts_of(const Variable& variable) const;
  std::optional<NodeId> translated(const std::string& value) const;
  void learn_parameter(const std::string& name, const MetaText& meta);
  void learn(std::size_t position, const model::Node* last_node);
  Kind kind_made_by(const StatementText& statement, const model::Node& node, const Facts& made) const;
  std::string real_dtype_made_by(const StatementText& statement, const model::Node& node) const;

  const model::Translation& translation_;
  const ForwardText& forward_;
  std::map<Variable, Facts> facts_;
};

}  // namespace rehearse::detail::mining
