#include "mining/sample_text.h"

#include <algorithm>

#include "base/error.h"
#include "base/overloaded.h"
#include "base/text.h"
#include "formats/models/graphnet/term.h"
#include "script/parse.h"

namespace rehearse::detail::mining {
namespace {

using Form = StatementText::Form;

std::size_t offset_in(const Source& source, Location location) {
  std::string_view rest = source.line(location.line);
  for (std::uint32_t column = 1; column < location.column && !rest.empty(); ++column)
    rest.remove_prefix(std::max<std::size_t>(character_length(rest), 1));
  return rest.data() - source.text().data();
}

std::string_view without_end(std::string_view text) {
  return text.substr(0, text.find_last_not_of(" \t\n;") + 1);
}

// Up to the first line end or semicolon outside brackets, strings and comments.
std::string_view statement_at(std::string_view rest) {
  int depth = 0;
  std::size_t at = 0;
  for (; at < rest.size(); ++at) {
    const char c = rest[at];
    if (depth == 0 && (c == '\n' || c == ';' || c == '#')) break;
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (c == ')' || c == ']' || c == '}') --depth;
    if (c == '\\') ++at;
    if (c == '#') at = std::min(rest.find('\n', at), rest.size());
    if (c == '"' || c == '\'')
      for (++at; at < rest.size() && rest[at] != c; ++at) at += rest[at] == '\\' ? 1 : 0;
  }
  return without_end(rest.substr(0, at));
}

// Of the kinds of expression that a traced `forward` may have.
std::vector<const script::Expression*> parts_of(const script::Expression& expression) {
  using namespace script;
  std::vector<const Expression*> parts;
  std::visit(
      Overloaded{[&](const script::Sequence& node) { parts.assign(node.items.begin(), node.items.end()); },
                 [&](const Starred& node) { parts = {node.operand}; },
                 [&](const Unary& node) { parts = {node.operand}; },
                 [&](const Not& node) { parts = {node.operand}; },
                 [&](const Member& node) { parts = {node.owner}; },
                 [&](const Binary& node) {
                   parts = {node.left, node.right};
                 },
                 [&](const Logical& node) {
                   parts = {node.left, node.right};
                 },
                 [&](const Index& node) {
                   parts = {node.container, node.index};
                 },
                 [&](const Slice& node) {
                   parts = {node.sequence, node.bounds[0], node.bounds[1], node.bounds[2]};
                 },
                 [&](const Mapping& node) {
                   for (const auto& entry : node.entries) parts.push_back(entry.second);
                 },
                 [&](const Comparison& node) {
                   parts = {node.first};
                   for (const auto& link : node.links) parts.push_back(link.second);
                 },
                 [&](const Invocation& node) {
                   parts = {node.function};
                   parts.insert(parts.end(), node.positional.begin(), node.positional.end());
                   for (const auto& keyword : node.keywords) parts.push_back(keyword.second);
                 },
                 [](const auto&) {}},
      expression.node);
  std::erase(parts, nullptr);
  return parts;
}

Form form_of_value(const script::Expression& value) {
  if (std::holds_alternative<script::Name>(value.node)) return Form::alias;
  if (const auto constant = graphnet::constant_in(value); constant && constant->is_none())
    return Form::release;
  const auto* const item = std::get_if<script::Index>(&value.node);
  const auto position = item ? graphnet::constant_in(*item->index) : std::nullopt;
  return position && position->is_whole() && std::holds_alternative<script::Name>(item->container->node)
             ? Form::item
             : Form::assignment;
}

class StatementReader {
 public:
  explicit StatementReader(const Source& source) : source_(source) {}

  ForwardText run(const script::Definition& definition, std::string_view imports) && {
    forward_.imports = imports;
    for (const script::Parameter& parameter : definition.signature.parameters)
      if (parameter.name != "self")
        makers_[forward_.parameters.emplace_back(parameter.name)] = Variable::parameter;
    for (const script::Statement* statement : definition.body) {
      StatementText& text = forward_.statements.emplace_back(StatementText{
          statement->location,
          statement_at(std::string_view(source_.text()).substr(offset_in(source_, statement->location)))});
      std::visit([&](const auto& node) { read(node, text); }, statement->node);
      for (const std::string& name : text.assigns) makers_[name] = forward_.statements.size() - 1;
      if (text.form == Form::result) break;
    }
    return std::move(forward_);
  }

 private:
  void read(const script::Assign& assign, StatementText& text) {
    text.form = form_of_value(*assign.value);
    for (const script::Expression* target : assign.targets) note_target(*target, text);
    note_reads(*assign.value, text);
    if (text.form == Form::alias && text.reads.empty()) text.form = Form::assignment;
  }
  void read(const script::Update& update, StatementText& text) {
    text.form = Form::write;
    note_reads(*update.binary, text);
  }
  void read(const script::Return& statement, StatementText& text) {
    text.form = statement.value ? Form::result : Form::release;
    if (statement.value) note_reads(*statement.value, text);
  }
  static void read(const auto& /*statement*/, StatementText& text) { text.form = Form::release; }

  void note_target(const script::Expression& target, StatementText& text) {
    if (const auto* const name = std::get_if<script::Name>(&target.node)) {
      text.assigns.emplace_back(name->text);
    } else if (const auto* const several = std::get_if<script::Sequence>(&target.node)) {
      text.form = Form::assignment;
      for (const script::Expression* item : several->items) note_target(*item, text);
    } else {
      text.form = Form::write;
      note_reads(target, text);
    }
  }

  void note_reads(const script::Expression& expression, StatementText& text) {
    const auto* const name = std::get_if<script::Name>(&expression.node);
    if (const auto maker = name ? makers_.find(name->text) : makers_.end(); maker != makers_.end())
      text.reads.push_back({maker->second, maker->first});
    for (const script::Expression* part : parts_of(expression)) note_reads(*part, text);
  }

  const Source& source_;
  ForwardText forward_;
  std::map<std::string, std::size_t, std::less<>> makers_;
};

void note_field(const graphnet::Binding& field, std::string& name, MetaText& meta) {
  if (!field.value) return;
  const std::string word = graphnet::constant_in(*field.value).value_or(graphnet::Term{}).text;
  if (field.name == "name") name = word;
  if (field.name == "dtype") meta.dtype = word;
  if (field.name == "device") meta.device = word;
  if (field.name != "shape") return;
  for (const script::Expression* length : parts_of(*field.value))
    meta.shape.push_back(graphnet::constant_in(*length).value_or(graphnet::Term{}).integer);
}

}  // namespace

ForwardText forward_text(const SharedSource& source, const Limits& limits) {
  const auto module = script::parse_module(source, limits);
  for (const script::Statement* statement : module->body) {
    const script::Definition* const owner = graphnet::binding_in(*statement).definition;
    if (!owner) continue;
    const std::string_view before =
        std::string_view(source->text()).substr(0, offset_in(*source, {statement->location.line, 1}));
    for (const script::Statement* member : owner->body) {
      const graphnet::Binding method = graphnet::binding_in(*member);
      if (method.name == "forward" && method.definition)
        return StatementReader(*source).run(*method.definition, without_end(before));
    }
  }
  UNREACHABLE();
}

std::map<std::string, MetaText> meta_texts(const SharedSource& source, const Limits& limits) {
  const auto module = script::parse_module(source, limits);
  const std::string_view text = source->text();
  std::map<std::string, MetaText> classes;
  for (const script::Statement* statement : module->body) {
    const script::Definition* const definition = graphnet::binding_in(*statement).definition;
    if (!definition || definition->body.empty()) continue;
    const std::size_t begin = offset_in(*source, {statement->location.line, 1});
    const std::size_t last = offset_in(*source, definition->body.back()->location);
    MetaText meta{text.substr(begin, last - begin + statement_at(text.substr(last)).size())};
    std::string name;
    for (const script::Statement* field : definition->body)
      note_field(graphnet::binding_in(*field), name, meta);
    classes.insert_or_assign(name, std::move(meta));
  }
  return classes;
}

}  // namespace rehearse::detail::mining
