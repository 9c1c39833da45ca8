#include <algorithm>

#include "base/id.h"
#include "script/parser.h"

namespace rehearse::detail::script {
namespace {

// For each of `binary_symbols` but `**`, which binds tighter than a sign on its left.
constexpr std::array<int, 12> precedences{0, 1, 2, 3, 3, 4, 4, 5, 5, 5, 5, 5};
constexpr std::array<std::string_view, 7> relation_symbols{"==", "!=", "<", "<=", ">", ">=", "in"};

}  // namespace

// One item, or with a comma a tuple of them.
Expression* Parser::tuple_of(Expression* (Parser::*item)()) {
  const std::size_t first = next_;
  Sequence tuple{{(this->*item)()}, false};
  if (!at(",")) return tuple.items[0];
  constexpr std::array<std::string_view, 6> ends{"=", ":", ";", "]", "}", "in"};
  while (accept(",") && peek().type != Type::newline &&
         std::ranges::none_of(ends, [&](std::string_view end) { return at(end); })) {
    tuple.items.push_back((this->*item)());
  }
  return make(first, std::move(tuple));
}

// What stands between `for` and `in`.
Expression* Parser::targets() {
  Expression* result = tuple_of(&Parser::starred_target);
  declare_target(result);
  expect("in");
  return result;
}

Expression* Parser::starred_expression() {
  const std::size_t first = next_;
  return accept("*") ? make(first, Starred{expression()}) : expression();
}

Expression* Parser::starred_target() {
  const Budget::Level level(budget_, "the target");
  const std::size_t first = next_;
  return accept("*") ? make(first, Starred{postfix()}) : postfix();
}

Expression* Parser::expression() {
  const Budget::Level level(budget_, "the expression");
  if (at("lambda")) return lambda();
  const std::size_t first = next_;
  Expression* if_true = logical();
  if (!accept("if")) return if_true;
  Expression* condition = logical();
  expect("else");
  return make(first, Conditional{condition, if_true, expression()});
}

Expression* Parser::logical(bool is_or) {
  const std::size_t first = next_;
  const auto operand = [&] { return is_or ? logical(false) : negation(); };
  Expression* left = operand();
  while (accept(is_or ? "or" : "and")) left = make(first, Logical{is_or, left, operand()});
  return left;
}

Expression* Parser::negation() {
  const std::size_t first = next_;
  if (!accept("not")) return comparison();
  const Budget::Level level(budget_, "the expression");
  return make(first, Not{negation()});
}

Expression* Parser::comparison() {
  const std::size_t first = next_;
  Comparison result{arithmetic()};
  while (const auto found = relation()) result.links.emplace_back(*found, arithmetic());
  return result.links.empty() ? result.first : make(first, std::move(result));
}

std::optional<Relation> Parser::relation() {
  for (std::size_t i = 0; i < relation_symbols.size(); ++i) {
    if (accept(relation_symbols[i])) return id_at<Relation>(i);
  }
  if (accept("is")) return accept("not") ? Relation::is_not : Relation::is;
  if (!accept("not")) return std::nullopt;
  expect("in");
  return Relation::not_in;
}

Expression* Parser::arithmetic(int loosest) {
  const std::size_t first = next_;
  Expression* left = factor();
  while (peek().type == Type::symbol) {
    const auto found =
        static_cast<std::size_t>(std::ranges::find(binary_symbols, peek().text) - binary_symbols.begin());
    if (found >= precedences.size() || precedences[found] < loosest) break;
    ++next_;
    left = make(first, Binary{id_at<BinaryOperator>(found), left, arithmetic(precedences[found] + 1)});
  }
  return left;
}

Expression* Parser::factor() {
  const std::size_t first = next_;
  const auto operand = [&] {
    const Budget::Level level(budget_, "the expression");
    return factor();
  };
  for (std::size_t i = 0; i < unary_symbols.size(); ++i) {
    if (accept(unary_symbols[i])) return make(first, Unary{id_at<UnaryOperator>(i), operand()});
  }
  Expression* base = postfix();
  return accept("**") ? make(first, Binary{BinaryOperator::power, base, operand()}) : base;
}

Expression* Parser::postfix() {
  const std::size_t first = next_;
  Expression* result = atom();
  while (true) {
    if (at("(")) {
      result = make(first, invocation(result));
    } else if (accept("[")) {
      result = make(first, subscript(result));
    } else if (accept(".")) {
      result = make(first, Member{result, expect_name()});
    } else {
      return result;
    }
  }
}

Expression::Node Parser::subscript(Expression* container) {
  Expression* const index = module_subscript();
  const auto* const slice = std::get_if<Slice>(&index->node);
  if (slice && !slice->sequence && !is_module_) return Slice{container, slice->bounds};
  return Index{container, index};
}

Invocation Parser::invocation(Expression* function) {
  if (peek().opens_comprehension) return {function, {comprehension()}};
  Invocation result{function};
  expect("(");
  while (!accept(")")) {
    if (accept("**")) {
      result.keywords.emplace_back("", expression());
    } else if (peek().type == Type::name && at("=", 1)) {
      const std::string_view name = expect_name();
      expect("=");
      result.keywords.emplace_back(name, expression());
    } else {
      if (!result.keywords.empty() && !at("*"))
        fail("a positional argument cannot follow a keyword argument");
      result.positional.push_back(starred_expression());
    }
    if (!accept(",") && !at(")")) refuse_token("`,` or `)`");
  }
  return result;
}

}  // namespace rehearse::detail::script
