#include <utility>

#include "base/text.h"
#include "script/numbers.h"
#include "script/parser.h"

namespace rehearse::detail::script {
namespace {

[[noreturn]] void refuse_set() { throw Fault{outside_subset("a set", "use a list")}; }

}  // namespace

Expression* Parser::atom() {
  const std::size_t first = next_;
  const Token& token = peek();
  if (token.type == Type::name) return make(first, Name{expect_name(), scope_});
  if (token.type == Type::string || token.type == Type::template_start) return strings();
  if (token.type == Type::number) {
    const auto number = parse_number(token.text);
    if (!number) fail("{} is not an int or a float", ticked(token.text));
    ++next_;
    return make(first, Literal{*number});
  }
  if (accept("None")) return make(first, Literal{None{}});
  if (accept("True") || accept("False")) return make(first, Literal{token.text == "True"});
  if (is_module_ && accept("...")) return make(first, Name{"Ellipsis", scope_});
  if (token.opens_comprehension) return comprehension();
  if (at("(")) return sequence(")");
  if (at("[")) return sequence("]");
  if (at("{")) return mapping();
  refuse_token("a value");
}

Expression* Parser::string_literal(std::size_t first_token, std::string text) {
  const std::string& kept = script_->texts.emplace_back(std::move(text));
  const String* string = &script_->strings.emplace_back(String{kept, character_count(kept)});
  return make(first_token, Literal{string});
}

// Strings that stand side by side are one.
Expression* Parser::strings() {
  const std::size_t first = next_;
  std::string text;
  while (peek().type == Type::string) text += tokens_[next_++].text;
  if (peek().type != Type::template_start) return string_literal(first, std::move(text));
  Template result;
  if (!text.empty()) result.fields.push_back({string_literal(first, std::move(text))});
  while (peek().type == Type::string || peek().type == Type::template_start) {
    if (accept(Type::string)) {
      result.fields.push_back({string_literal(first, tokens_[next_ - 1].text)});
    } else {
      template_fields(result);
    }
  }
  return make(first, std::move(result));
}

void Parser::template_fields(Template& result) {
  const std::size_t first = next_++;
  while (!accept(Type::template_end)) {
    if (accept(Type::string)) {
      const std::string& text = tokens_[next_ - 1].text;
      if (!text.empty()) result.fields.push_back({string_literal(first, text)});
      continue;
    }
    expect("{");
    Template::Field field{expressions()};
    if (peek().type == Type::conversion) {
      if (peek().text != "!r" && peek().text != "!s") throw Fault{outside_subset(ticked(peek().text))};
      field.conversion = tokens_[next_++].text[1];
    }
    if (accept(":")) {
      Template format;
      template_fields(format);
      field.format = make(first, std::move(format));
    }
    expect("}");
    result.fields.push_back(field);
  }
}

Expression* Parser::sequence(std::string_view end) {
  const std::size_t first = next_++;
  Sequence result{.is_list = end == "]"};
  while (!accept(end)) {
    result.items.push_back(starred_expression());
    if (!result.is_list && result.items.size() == 1 && accept(end)) return result.items[0];
    if (!accept(",") && !at(end)) refuse_token(fmt::format("`,` or `{}`", end));
  }
  return make(first, std::move(result));
}

Expression* Parser::mapping() {
  const std::size_t first = next_++;
  Mapping result;
  while (!accept("}")) {
    Expression* key = accept("**") ? nullptr : starred_expression();
    if (key && result.entries.empty() && (at(",") || at("}"))) refuse_set();
    if (key) expect(":");
    result.entries.emplace_back(key, expression());
    if (!accept(",") && !at("}")) refuse_token("`,` or `}`");
  }
  return make(first, std::move(result));
}

Expression* Parser::comprehension() {
  using Result = Comprehension::Result;
  const Budget::Level level(budget_, "the expression");
  const std::size_t first = next_;
  Scope* const outside = scope_;
  Scope* const inside = scope_ = open_scope();
  Comprehension result{at("[") ? Result::list : at("{") ? Result::dict : Result::iterator, inside};
  ++next_;
  result.element = expression();
  if (result.result == Result::dict) {
    if (!accept(":")) refuse_set();
    result.key = std::exchange(result.element, expression());
  }
  if (at(",") || at("="))
    fail("a comprehension takes one value before `for`; put brackets around it or the value");
  do {
    expect("for");
    Comprehension::Loop loop{targets()};
    if (result.loops.empty()) scope_ = outside;
    loop.iterable = logical();
    scope_ = inside;
    while (accept("if")) loop.conditions.push_back(logical());
    result.loops.push_back(std::move(loop));
  } while (at("for"));
  if (at(",")) fail("a generator expression needs brackets of its own here");
  expect(result.result == Result::list ? "]" : result.result == Result::dict ? "}" : ")");
  scope_ = outside;
  return make(first, std::move(result));
}

}  // namespace rehearse::detail::script
