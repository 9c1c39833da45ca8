#include "script/parser.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail::script {
namespace {

// Python that is left out on purpose, with what to write instead.
constexpr std::array<std::pair<std::string_view, std::string_view>, 16> left_out{{
    {"while", "use `for` over a range, with `break`"},
    {"import", "a script uses only its built-in calls"},
    {"from", "a script uses only its built-in calls"},
    {"class", "use a dict"},
    {"try", ""},
    {"except", ""},
    {"finally", ""},
    {"raise", "use `assert`"},
    {"global", "return the value, or keep it in a list or a dict"},
    {"nonlocal", "return the value, or keep it in a list or a dict"},
    {"del", "use `pop` for an item and `x = None` for a buffer"},
    {"yield", "return a list"},
    {"async", ""},
    {"await", ""},
    {":=", "assign on a line of its own"},
    {"...", "use `pass`"},
}};

std::string description_of(const Token& token) {
  switch (token.type) {
    case Token::Type::string:
    case Token::Type::template_start:
      return "a string";
    case Token::Type::newline:
      return "the end of the line";
    case Token::Type::dedent:
      return "a line that is indented less";
    case Token::Type::end:
      return "the end of the script";
    default:
      return ticked(token.text);
  }
}

}  // namespace

Parser::Parser(const ScriptText& script_text, const Limits& limits, bool is_module)
    : is_module_(is_module),
      budget_(limits),
      tokens_(tokenize(script_text, budget_)),
      script_(std::make_shared<Script>()),
      scope_(&script_->scopes.emplace_back()) {
  script_->source = script_text.source;
}

std::shared_ptr<const Script> Parser::parse(bool is_one_expression) && {
  try {
    if (is_one_expression) {
      add(script_->body, 0, Return{expressions()});
      if (!accept(Type::newline) || peek().type != Type::end) refuse_token("the end of the expression");
    }
    while (peek().type != Type::end) statement(script_->body);
    resolve_names();
  } catch (const Fault& fault) {
    refuse(peek().location, fault.cause);
  }
  return std::move(script_);
}

bool Parser::at(std::string_view symbol, std::size_t ahead) const {
  return peek(ahead).type == Type::symbol && peek(ahead).text == symbol;
}

bool Parser::accept(std::string_view symbol) { return at(symbol) && accept(Type::symbol); }

bool Parser::accept(Type type) {
  if (peek().type != type) return false;
  ++next_;
  return true;
}

void Parser::expect(std::string_view symbol) {
  if (!accept(symbol)) refuse_token(ticked(symbol));
}

std::string_view Parser::expect_name() {
  if (peek().type != Type::name) refuse_token("a name");
  return script_->texts.emplace_back(tokens_[next_++].text);
}

void Parser::refuse_token(std::string_view expected) const {
  for (const auto& [symbol, hint] : left_out) {
    if (at(symbol)) throw Fault{outside_subset(ticked(symbol), hint)};
  }
  if (peek().type == Type::indent) fail("unexpected indentation");
  fail("expected {}, but found {}", expected, description_of(peek()));
}

void Parser::refuse(Location location, const std::string& cause) const {
  throw InputError({script_->source, location}, cause);
}

// From that token to the last one read, or to the end of its line.
Location Parser::span_from(std::size_t first_token) const {
  Location span = tokens_[first_token].location;
  const auto read = std::span(tokens_).subspan(first_token, next_ - first_token);
  const auto end = std::ranges::partition_point(
      read, [&](const Token& token) { return token.location.line <= span.line; });
  if (end != read.begin()) span.width = (end - 1)->location.column + (end - 1)->location.width - span.column;
  return span;
}

Expression* Parser::make(std::size_t first_token, Expression::Node node) {
  const CallSite site{span_from(first_token), static_cast<std::uint32_t>(script_->site_count())};
  return &script_->expressions.emplace_back(Expression{std::move(node), site});
}

// The caller enters it when it is ready, since defaults and a first iterable belong outside.
Scope* Parser::open_scope() {
  scope_->has_inner_scopes = true;
  return &script_->scopes.emplace_back(Scope{.parent = scope_});
}

void Parser::declare_target(const Expression* target, bool may_be_starred) {
  const Expression::Node& node = target->node;
  if (const auto* name = std::get_if<Name>(&node)) {
    scope_->declare(name->text);
  } else if (const auto* starred = std::get_if<Starred>(&node); starred && may_be_starred) {
    declare_target(starred->operand);
  } else if (const auto* sequence = std::get_if<Sequence>(&node)) {
    bool has_star = false;
    for (const Expression* item : sequence->items) {
      declare_target(item, !has_star);
      has_star = has_star || std::holds_alternative<Starred>(item->node);
    }
  } else if (!std::holds_alternative<Index>(node) && !std::holds_alternative<Slice>(node) && !is_module_) {
    refuse(target->site.location,
           "cannot assign to this; a target is a name, an item, a slice or a tuple of them");
  }
}

// Only now, because a name is local to a whole function if any line of it assigns the name.
void Parser::resolve_names() {
  for (Expression& expression : script_->expressions) {
    Name* name = std::get_if<Name>(&expression.node);
    if (!name) continue;
    const Scope* scope = name->scope;
    for (; scope->parent && !scope->slots.contains(name->text); scope = scope->parent) ++name->hops;
    name->slot = scope->parent ? scope->slots.at(name->text) : script_->scopes.front().declare(name->text);
  }
}

std::shared_ptr<const Script> parse_script(const ScriptText& script_text, const Limits& limits) {
  return Parser(script_text, limits).parse(false);
}

std::shared_ptr<const Script> parse_expression(const ScriptText& script_text, const Limits& limits) {
  return Parser(script_text, limits).parse(true);
}

}  // namespace rehearse::detail::script
