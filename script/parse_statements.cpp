#include <algorithm>
#include <utility>

#include "base/text.h"
#include "script/parser.h"

namespace rehearse::detail::script {

void Parser::add(Block& block, std::size_t first_token, Statement::Node node) {
  block.push_back(
      &script_->statements.emplace_back(Statement{std::move(node), tokens_[first_token].location}));
}

void Parser::statement(Block& block) {
  const std::size_t first = next_;
  if (is_module_ && module_statement(block)) return;
  if (at("@")) throw Fault{outside_subset("a decorator")};
  if (accept("if")) return add(block, first, if_statement());
  if (accept("for")) return add(block, first, for_statement());
  if (accept("with")) return add(block, first, with_statement());
  if (accept("def")) return add(block, first, def_statement());
  simple_statements(block);
}

void Parser::simple_statements(Block& block) {
  const std::size_t line_start = next_;
  do {
    const std::size_t first = next_;
    add(block, first, simple_statement());
  } while (accept(";") && peek().type != Type::newline);
  if (accept(Type::newline)) return;
  if (const Token& first = tokens_[line_start]; first.type == Type::name && first.text == "match") {
    refuse(first.location, outside_subset("`match`", "use `if` and `elif`"));
  }
  refuse_token("the end of the line");
}

Block Parser::suite() {
  const Budget::Level level(budget_, "the block");
  expect(":");
  Block block;
  if (!accept(Type::newline)) {
    simple_statements(block);
    return block;
  }
  if (!accept(Type::indent)) refuse_token("an indented block");
  while (!accept(Type::dedent)) statement(block);
  return block;
}

Statement::Node Parser::simple_statement() {
  if ((at("break") || at("continue")) && enclosing_.loops.empty())
    fail("`{}` is outside any loop", peek().text);
  if (at("return") && !enclosing_.is_function) fail("`return` is outside any function");
  if (accept("pass")) return Jump{Flow::onward};
  if (accept("continue")) return Jump{Flow::next_turn};
  if (accept("break")) {
    enclosing_.loops.back()->can_end_early = true;
    return Jump{Flow::leave_loop};
  }
  if (accept("return")) {
    for (For* loop : enclosing_.loops) loop->can_end_early = true;
    return Return{peek().type == Type::newline || at(";") ? nullptr : expressions()};
  }
  if (accept("assert")) return Assert{expression(), accept(",") ? expression() : nullptr};
  return assignment();
}

Statement::Node Parser::assignment() {
  const std::size_t first = next_;
  Assign result{.value = expressions()};
  const std::string_view symbol = peek().type == Type::symbol ? std::string_view(peek().text) : "";
  const auto* const operation = std::ranges::find(binary_symbols, symbol.substr(0, symbol.size() - 1));
  if (symbol.ends_with('=') && operation != binary_symbols.end()) {
    if (std::holds_alternative<Sequence>(result.value->node)) fail("`{}` takes one target", symbol);
    declare_target(result.value);
    ++next_;
    return Update{make(first, Binary{id_at<BinaryOperator>(operation - binary_symbols.begin()), result.value,
                                     expressions()})};
  }
  if (std::holds_alternative<Name>(result.value->node) && accept(":")) {
    expression();  // An annotation has no effect.
    if (!at("=")) refuse_token("`=` after the annotation");
  }
  while (accept("=")) {
    declare_target(result.value);
    result.targets.push_back(std::exchange(result.value, expressions()));
  }
  result.value->site.is_discarded = result.targets.empty();
  if (const auto* name = result.targets.empty() ? nullptr : std::get_if<Name>(&result.targets[0]->node)) {
    result.value->site.variable = name->text;
  }
  return result;
}

Statement::Node Parser::if_statement() {
  If result;
  do {
    Expression* condition = expression();
    result.branches.emplace_back(condition, suite());
  } while (accept("elif"));
  if (accept("else")) result.otherwise = suite();
  return result;
}

Statement::Node Parser::for_statement() {
  For result{.target = targets(), .iterable = expressions()};
  enclosing_.loops.push_back(&result);
  result.body = suite();
  enclosing_.loops.pop_back();
  if (accept("else")) result.otherwise = suite();
  return result;
}

// As in `with (a as b, c):`, where the brackets make no tuple.
bool Parser::at_items_in_brackets() const {
  if (!at("(")) return false;
  std::size_t ahead = 1;
  for (int depth = 1; depth > 0; ++ahead) depth += at("(", ahead) ? 1 : at(")", ahead) ? -1 : 0;
  return at(":", ahead);
}

Statement::Node Parser::with_statement() {
  With result;
  const bool in_brackets = at_items_in_brackets() && accept("(");
  do {
    Expression* manager = expression();
    Expression* target = accept("as") ? postfix() : nullptr;
    if (target) declare_target(target);
    result.items.emplace_back(manager, target);
  } while (accept(",") && !at(")"));
  if (in_brackets) expect(")");
  result.body = suite();
  return result;
}

Statement::Node Parser::def_statement() {
  const std::size_t first = next_;
  const std::string_view name = expect_name();
  Expression* target = make(first, Name{name, scope_});
  declare_target(target);
  Scope* const outside = scope_;
  expect("(");
  Definition& definition = parameters(name, ")");
  if (accept("->")) expression();
  Enclosing enclosing = std::exchange(enclosing_, {.is_function = true});
  definition.body = suite();
  enclosing_ = std::move(enclosing);
  scope_ = outside;
  return Assign{{target}, make(first, Lambda{&definition})};
}

Expression* Parser::lambda() {
  const std::size_t first = next_;
  Scope* const outside = scope_;
  expect("lambda");
  Definition& definition = parameters("lambda", ":");
  add(definition.body, first, Return{expression()});
  scope_ = outside;
  return make(first, Lambda{&definition});
}

// Reads through `end`, and then enters the function's scope.
Definition& Parser::parameters(std::string_view name, std::string_view end) {
  Definition& definition = script_->definitions.emplace_back(Definition{{name}});
  Signature& signature = definition.signature;
  Scope* const scope = open_scope();
  std::vector<std::string_view> collectors;
  const auto annotated_name = [&] {
    const std::string_view parameter = expect_name();
    if (end != ":" && accept(":")) expression();
    return parameter;
  };
  bool is_positional = true;
  while (!at(end) && !signature.takes_keywords) {
    if (at("/")) throw Fault{outside_subset("`/` among parameters")};
    if (accept("**")) {
      signature.takes_keywords = true;
      collectors.push_back(annotated_name());
    } else if (is_positional && accept("*")) {
      is_positional = false;
      signature.takes_rest = !at(",");
      if (signature.takes_rest) collectors.push_back(annotated_name());
    } else {
      const bool needs_default = is_positional && !definition.defaults.empty() && definition.defaults.back();
      const std::string_view parameter = annotated_name();
      if (needs_default && !at("="))
        fail("{} needs a default, as the parameter before it has one", ticked(parameter));
      definition.defaults.push_back(accept("=") ? expression() : nullptr);
      signature.parameters.push_back({parameter, definition.defaults.back() != nullptr});
      scope->declare(parameter);
      if (is_positional) ++signature.positional_count;
    }
    if (!accept(",")) break;
  }
  for (const std::string_view collector : collectors) scope->declare(collector);
  if (scope->slots.size() < signature.parameters.size() + collectors.size())
    fail("two parameters have one name");
  expect(end);
  definition.scope = scope_ = scope;
  return definition;
}

}  // namespace rehearse::detail::script
