#include "mining/sample_cutter.h"

#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "formats/models/graphnet/call.h"
#include "mining/examples.h"
#include "mining/sha256.h"

namespace rehearse::detail::mining {
namespace {

// These switch a mode that inference does not have, and a cut could part them from their other halves.
bool is_left_out(const StatementText& statement) {
  return statement.form == StatementText::Form::release || statement.mentions("_autocast(") ||
         statement.mentions("_set_grad_enabled(") || statement.mentions("_log_api_usage_once(");
}

int change_in_nesting(const StatementText& statement) {
  return statement.mentions("._vmap_increment_nesting(")   ? 1
         : statement.mentions("._vmap_decrement_nesting(") ? -1
                                                           : 0;
}

struct SampleArgument {
  std::string name;
  Shape shape;
  std::string meta;
};

// The statements from an occurrence's first to its last, and what they need from before.
class Excerpt {
 public:
  using Kind = SampleVariables::Kind;
  using Form = StatementText::Form;

  Excerpt(const model::Translation& translation, const ForwardText& forward,
          const std::map<std::string, MetaText>& metas, const SampleVariables& variables, const Nodes& nodes)
      : translation_(translation), forward_(forward), metas_(metas), variables_(variables) {
    find_range(nodes);
    for (std::size_t position = first_; position <= last_; ++position)
      if (!is_left_out(forward.statements[position])) kept_.insert(position);
    for (const std::size_t position : std::set(kept_)) provide_for(position);
    if (forward.statements[last_].form != Form::result) find_results();
  }

  const std::vector<SampleArgument>& arguments() const { return arguments_; }

  std::string python() const {
    std::string text = fmt::format(
        "{}\n\n\nclass GraphModule(torch.nn.Module):\n    def forward(\n        self,\n", forward_.imports);
    for (const SampleArgument& argument : arguments_)
      text += fmt::format("        {}: torch.Tensor,\n", argument.name);
    text += "    ):\n";
    for (const std::string& line : numbers_) text += fmt::format("        {}\n", line);
    for (const std::size_t position : kept_)
      text += fmt::format("        {}\n", forward_.statements[position].text);
    if (!results_.empty())
      text +=
          fmt::format("        return ({}{})\n", fmt::join(results_, ", "), results_.size() == 1 ? "," : "");
    return text;
  }

 private:
  // A traced `vmap` is kept whole.
  void find_range(const Nodes& nodes) {
    std::set<std::size_t> positions;
    for (const std::uint32_t position : nodes) {
      const model::Node& node = translation_.model().nodes[position];
      const std::optional<std::size_t> statement = variables_.statement_of(node);
      if (statement && node.op != "Identity" && node.op != graphnet::write_through_view)
        positions.insert(*statement);
    }
    if (positions.empty()) throw InputError("it computes no tensor");
    first_ = *positions.begin();
    last_ = *positions.rbegin();
    std::size_t opened = 0;
    int depth = 0;
    for (std::size_t position = 0; position < forward_.statements.size(); ++position) {
      if (depth == 0 && position > last_) break;
      if (depth == 0) opened = position;
      if (position == first_) first_ = opened;
      last_ = std::max(last_, position);
      depth += change_in_nesting(forward_.statements[position]);
    }
  }

  // A tensor becomes an argument and a number a literal. Anything else is made as the model makes it.
  void provide_for(std::size_t position) {
    for (std::vector open{position}; !open.empty();) {
      const StatementText& reader = forward_.statements[open.back()];
      open.pop_back();
      for (const Variable& read : reader.reads) {
        if (read.statement >= first_ && read.statement != Variable::parameter) continue;
        const auto [provided, is_new] = provided_.emplace(read.name, read.statement);
        if (provided->second != read.statement)
          throw InputError(fmt::format("it needs two values that are both named {}", ticked(read.name)));
        if (!is_new || give_outright(read)) continue;
        if (read.statement == Variable::parameter)
          throw InputError(fmt::format("{} is not known", ticked(read.name)));
        if (kept_.insert(read.statement).second) open.push_back(read.statement);
      }
    }
  }

  // Weights keep the names that tell that they are weights.
  bool is_alias_of_parameter(const Variable& variable) const {
    if (variable.statement == Variable::parameter) return false;
    const StatementText& maker = forward_.statements[variable.statement];
    return maker.form == Form::alias && maker.reads[0].statement == Variable::parameter;
  }

  bool give_outright(const Variable& variable) {
    const Kind kind = variables_.kind_of(variable);
    const std::optional<NodeId> node = variables_.node_of(variable, first_);
    if (kind == Kind::number) return node && give_number(variable, *node);
    if (kind != Kind::tensor || is_alias_of_parameter(variable)) return false;
    const auto meta = variable.statement == Variable::parameter ? metas_.find(variable.name) : metas_.end();
    if (meta != metas_.end() && (!node || type_at(*node).shape == meta->second.shape)) {
      arguments_.push_back({variable.name, meta->second.shape, std::string(meta->second.text)});
      return true;
    }
    if (!node) throw InputError(fmt::format("the shape of {} is not known", ticked(variable.name)));
    const std::string dtype =
        meta != metas_.end() ? meta->second.dtype : variables_.dtype_of(variable, type_at(*node).dtype);
    arguments_.push_back({variable.name, type_at(*node).shape, meta_class(variable.name, *node, dtype)});
    return true;
  }

  bool give_number(const Variable& variable, NodeId node) {
    const bool is_fixed = translation_.graph().nodes[node].timing != Graph::Timing::each_microbatch;
    const std::optional<Tensor> value = is_fixed ? example_value(translation_, node) : std::nullopt;
    if (!value || value->dtype() != DType::i64 || value->shape().size() > 1) return false;
    const std::span integers = value->values<std::int64_t>();
    numbers_.push_back(value->shape().empty()
                           ? fmt::format("{} = {}", variable.name, integers[0])
                           : fmt::format("{} = ({}{})", variable.name, fmt::join(integers, ", "),
                                         integers.size() == 1 ? "," : ""));
    return true;
  }

  const TensorType& type_at(NodeId node) const { return translation_.graph().nodes[node].type; }

  // A sample that was traced on a GPU may still have some scalars on the CPU.
  std::string usual_device() const {
    for (const auto& [name, meta] : metas_)
      if (!meta.device.empty() && meta.device != "cpu") return meta.device;
    return "cpu";
  }

  std::string meta_class(const std::string& name, NodeId node, const std::string& dtype) const {
    using Json = nlohmann::json;
    const std::string lines = fmt::format(
        "class Program_weight_tensor_meta_{0}:\nname = \"{0}\"\nshape = {1}\ndtype = {2}\ndevice = {3}\n{4}",
        name, text_of(type_at(node).shape), Json(dtype).dump(), Json(usual_device()).dump(),
        example_fields(translation_, node));
    std::string text;
    for (const char c : lines) text += c == '\n' ? "\n    " : std::string(1, c);
    return text;
  }

  // The tensors that are read later, or not at all. A tuple gives those items that are read later.
  void find_results() {
    std::set<Variable> made;
    for (const std::size_t position : kept_) {
      const StatementText& statement = forward_.statements[position];
      if (position < first_) continue;
      if (statement.form == Form::write && !statement.reads.empty()) made.insert(statement.reads[0]);
      for (const std::string& name : statement.assigns) made.insert({position, name});
    }
    std::vector<Variable> results;
    for (const Variable& variable : made) {
      const std::vector<std::size_t>& readers = variables_.readers_of(variable);
      if (!readers.empty() && readers.back() <= last_ && !is_written_last(variable)) continue;
      if (variables_.kind_of(variable) == Kind::parts) add_items(readers, results);
      if (variables_.kind_of(variable) == Kind::tensor && !is_alias_of_parameter(variable) &&
          (!readers.empty() || variable.statement == last_))
        results.push_back(variable);
    }
    name_results(results);
  }

  bool is_written_last(const Variable& variable) const {
    const StatementText& last = forward_.statements[last_];
    return last.form == Form::write && !last.reads.empty() && last.reads[0] == variable;
  }

  void add_items(const std::vector<std::size_t>& readers, std::vector<Variable>& results) {
    for (const std::size_t reader : readers) {
      const StatementText& statement = forward_.statements[reader];
      if (reader <= last_ || statement.form != Form::item || statement.assigns.size() != 1) continue;
      kept_.insert(reader);
      results.push_back({reader, statement.assigns[0]});
    }
  }

  // GraphNet's runner takes the `argmin` of the first result, which PyTorch refuses for booleans.
  void name_results(std::vector<Variable>& results) {
    if (results.empty()) throw InputError("it computes no tensor");
    const auto is_number = [&](const Variable& result) {
      const std::optional<NodeId> node = variables_.node_of(result, forward_.statements.size());
      return !node || type_at(*node).dtype != DType::boolean;
    };
    std::ranges::stable_partition(results, is_number);
    if (!is_number(results[0])) results_.push_back(results[0].name + ".long()");
    for (const Variable& result : results) results_.push_back(result.name);
  }

  const model::Translation& translation_;
  const ForwardText& forward_;
  const std::map<std::string, MetaText>& metas_;
  const SampleVariables& variables_;
  std::size_t first_ = 0;
  std::size_t last_ = 0;
  std::set<std::size_t> kept_;
  std::map<std::string, std::size_t> provided_;  // The statement that made each name from before.
  std::vector<SampleArgument> arguments_;
  std::vector<std::string> numbers_;
  std::vector<std::string> results_;
};

std::string constraints_for(const std::vector<SampleArgument>& arguments) {
  std::string text =
      "dynamic_dim_constraint_symbols = []\n\ndynamic_dim_constraint_symbol2example_value = {}\n\n"
      "dynamic_dim_constraint_relations = []\n\ndynamic_dim_constraint_input_shapes = [\n";
  for (const SampleArgument& argument : arguments)
    text += fmt::format("    ({}, \"{}\"),\n", text_of(argument.shape), argument.name);
  return text + "]\n";
}

// The whole model's other entries name the passes that were tried on it.
std::string description_for(const std::string& name, const std::string& of_whole) {
  nlohmann::ordered_json description{{"framework", "torch"},
                                     {"num_devices_required", 1},
                                     {"num_nodes_required", 1},
                                     {"dynamic", false},
                                     {"model_name", name}};
  const auto whole = nlohmann::json::parse(of_whole, nullptr, /*allow_exceptions=*/false);
  for (const char* key : {"source", "heuristic_tag"})
    if (whole.contains(key) && whole[key].is_string()) description[key] = whole[key].get<std::string>();
  return description.dump(4) + "\n";
}

}  // namespace

SampleCutter::SampleCutter(const std::string& folder, const model::Translation& translation,
                           const Limits& limits)
    : translation_(translation), forward_(forward_text(translation.model().source, limits)) {
  const auto contents = [&](const char* name) {
    const std::string path = std::filesystem::path(folder) / name;
    std::error_code ignored;
    return std::pair(path, std::filesystem::exists(path, ignored) ? read_file(path, limits.file_bytes) : "");
  };
  for (const char* name : {"input_meta.py", "weight_meta.py"}) {
    const auto [path, bytes] = contents(name);
    metas_.merge(meta_texts(meta_sources_.emplace_back(decode_text(path, bytes).source), limits));
  }
  description_ = contents("graph_net.json").second;
  variables_.emplace(translation, forward_, metas_);
}

Files SampleCutter::files_for(const Nodes& nodes, const std::string& name) const {
  const Excerpt excerpt(translation_, forward_, metas_, *variables_, nodes);
  std::string metas;
  for (const SampleArgument& argument : excerpt.arguments())
    metas += (metas.empty() ? "" : "\n\n") + argument.meta + "\n";
  const std::string python = excerpt.python();
  return {{"model.py", python},
          {"weight_meta.py", metas},
          {"input_meta.py", ""},
          {"input_tensor_constraints.py", constraints_for(excerpt.arguments())},
          {"graph_hash.txt", sha256(python)},
          {"graph_net.json", description_for(name, description_)}};
}

}  // namespace rehearse::detail::mining
