#include "mining/sample_variables.h"

#include <set>

#include "formats/models/graphnet/call.h"

namespace rehearse::detail::mining {
namespace {

constexpr std::string_view single_precision = "torch.float32";

// The real dtype that a statement asks for by name.
std::string_view named_real_dtype(const StatementText& statement) {
  using Spellings = std::pair<std::string_view, std::array<std::string_view, 3>>;
  for (const auto& [dtype, spellings] :
       {Spellings{"torch.float16", {"torch.float16", "torch.half", ".half()"}},
        Spellings{"torch.bfloat16", {"torch.bfloat16", ".bfloat16()", ".bfloat16()"}},
        Spellings{single_precision, {"torch.float", ".float()", ".float()"}}}) {
    if (std::ranges::any_of(spellings, [&](std::string_view words) { return statement.mentions(words); }))
      return dtype;
  }
  return "";
}

}  // namespace

SampleVariables::SampleVariables(const model::Translation& translation, const ForwardText& forward,
                                 const std::map<std::string, MetaText>& metas)
    : translation_(translation), forward_(forward) {
  std::vector<const model::Node*> last_nodes(forward.statements.size());
  for (const model::Node& node : translation.model().nodes)
    if (const std::optional<std::size_t> position = statement_of(node)) last_nodes[*position] = &node;
  for (std::size_t position = 0; position < forward.statements.size(); ++position)
    for (const Variable& read : forward.statements[position].reads) facts_[read].readers.push_back(position);
  for (const std::string& name : forward.parameters)
    if (const auto meta = metas.find(name); meta != metas.end()) learn_parameter(name, meta->second);
  for (std::size_t position = 0; position < forward.statements.size(); ++position)
    learn(position, last_nodes[position]);
}

std::optional<std::size_t> SampleVariables::statement_of(const model::Node& node) const {
  const Location end{node.location.line, node.location.column, std::numeric_limits<std::uint32_t>::max()};
  const auto next = std::ranges::upper_bound(forward_.statements, end, {}, &StatementText::location);
  if (next == forward_.statements.begin()) return std::nullopt;
  return next - forward_.statements.begin() - 1;
}

const SampleVariables::Facts& SampleVariables::facts_of(const Variable& variable) const {
  static const Facts nothing;
  const auto found = facts_.find(variable);
  return found == facts_.end() ? nothing : found->second;
}

const std::vector<std::size_t>& SampleVariables::readers_of(const Variable& variable) const {
  return facts_of(variable).readers;
}

SampleVariables::Kind SampleVariables::kind_of(const Variable& variable) const {
  return facts_of(variable).kind;
}

std::optional<NodeId> SampleVariables::node_of(const Variable& variable, std::size_t before) const {
  const std::map<std::size_t, NodeId>& values = facts_of(variable).values;
  const auto later = values.upper_bound(before);
  return later == values.begin() ? std::nullopt : std::optional(std::prev(later)->second);
}

std::string SampleVariables::dtype_of(const Variable& variable, DType computed) const {
  if (!is_real(computed)) return computed == DType::i64 ? "torch.int64" : "torch.bool";
  if (computed == DType::f64) return "torch.float64";
  const std::string& narrow = facts_of(variable).real_dtype;
  return narrow.ends_with("16") ? narrow : std::string(single_precision);
}

std::optional<NodeId> SampleVariables::translated(const std::string& value) const {
  const auto found = translation_.values().find(value);
  return found == translation_.values().end() ? std::nullopt : std::optional(found->second);
}

void SampleVariables::learn_parameter(const std::string& name, const MetaText& meta) {
  Facts& facts = facts_[{Variable::parameter, name}];
  const bool is_size = meta.shape.empty() && name.size() > 1 && name.starts_with('s') &&
                       name.find_first_not_of("0123456789", 1) == std::string::npos;
  facts.kind = is_size ? Kind::number : Kind::tensor;
  if (meta.dtype.find("float") != std::string::npos) facts.real_dtype = meta.dtype;
  if (const std::optional<NodeId> node = translated(name)) facts.values[0] = *node;
}

void SampleVariables::learn(std::size_t position, const model::Node* last_node) {
  const StatementText& statement = forward_.statements[position];
  const std::optional<NodeId> node = last_node ? translated(last_node->outputs[0]) : std::nullopt;
  if (statement.form == StatementText::Form::write && node && !statement.reads.empty()) {
    // A write to a part of a part, as in `a[0][1] = b`, ends in a node of another type.
    std::map<std::size_t, NodeId>& values = facts_[statement.reads[0]].values;
    const auto& nodes = translation_.graph().nodes;
    if (!values.empty() && nodes[values.begin()->second].type == nodes[*node].type)
      values[position + 1] = *node;
  }
  if (statement.assigns.size() != 1) return;
  Facts& made = facts_[{position, statement.assigns[0]}];
  if (statement.form == StatementText::Form::alias) {
    made.kind = kind_of(statement.reads[0]);
    made.real_dtype = facts_of(statement.reads[0]).real_dtype;
    if (const std::optional<NodeId> same = node_of(statement.reads[0], position)) made.values[0] = *same;
  } else if (last_node && last_node->name == statement.assigns[0]) {
    made.kind = kind_made_by(statement, *last_node, made);
    if (node) made.values[0] = *node;
    if (made.kind == Kind::parts ||
        (made.kind == Kind::tensor && node && is_real(translation_.graph().nodes[*node].type.dtype)))
      made.real_dtype = real_dtype_made_by(statement, *last_node);
  }
}

SampleVariables::Kind SampleVariables::kind_made_by(const StatementText& statement, const model::Node& node,
                                                    const Facts& made) const {
  static const std::set<std::string_view> may_give_parts{"broadcast_tensors", "gru",     "lstm", "max", "min",
                                                         "std_mean",          "var_mean"};
  const auto is_number = [&](const Variable& read) { return kind_of(read) == Kind::number; };
  const auto takes_item = [&](std::size_t reader) {
    return forward_.statements[reader].form == StatementText::Form::item;
  };
  if (graphnet::gives_number(node.op, /*takes_tensor=*/true) ||
      (std::ranges::all_of(statement.reads, is_number) &&
       (!statement.mentions("torch.") || statement.mentions("torch.sym_"))))
    return Kind::number;
  return graphnet::gives_parts({node.op}) || (may_give_parts.contains(node.op) && !made.readers.empty() &&
                                              std::ranges::all_of(made.readers, takes_item))
             ? Kind::parts
             : Kind::tensor;
}

// As in PyTorch, a tensor without axes decides only if there is no other.
std::string SampleVariables::real_dtype_made_by(const StatementText& statement,
                                                const model::Node& node) const {
  if (const std::string_view named = named_real_dtype(statement); !named.empty()) return std::string(named);
  if ((node.op == "type_as" || node.op == "to") && statement.reads.size() == 2)
    return facts_of(statement.reads[1]).real_dtype;
  std::array<std::set<std::string>, 2> by_axes;
  for (const Variable& read : statement.reads) {
    const Facts& facts = facts_of(read);
    const bool is_scalar = !facts.values.empty() && facts.kind == Kind::tensor &&
                           translation_.graph().nodes[facts.values.begin()->second].type.shape.empty();
    if (!facts.real_dtype.empty()) by_axes[is_scalar ? 1 : 0].insert(facts.real_dtype);
  }
  const std::set<std::string>& deciding = by_axes[by_axes[0].empty() ? 1 : 0];
  return deciding.size() == 1 ? *deciding.begin() : std::string(single_precision);
}

}  // namespace rehearse::detail::mining
