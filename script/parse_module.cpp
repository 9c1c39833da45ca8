#include "script/parse.h"
#include "script/parser.h"
#include "script/subscript.h"

namespace rehearse::detail::script {

bool Parser::module_statement(Block& block) {
  const std::size_t first = next_;
  if (accept("class")) {
    add(block, first, class_statement());
  } else if (accept("import") || accept("from")) {
    while (!accept(Type::newline) && peek().type != Type::end) ++next_;
  }
  return next_ != first;
}

Statement::Node Parser::class_statement() {
  const std::size_t first = next_;
  const std::string_view name = expect_name();
  Expression* target = make(first, Name{name, scope_});
  if (at("(")) invocation(target);
  Definition& definition = script_->definitions.emplace_back(Definition{{name}});
  definition.body = suite();
  return Assign{{target}, make(first, Lambda{&definition})};
}

Expression* Parser::module_subscript() {
  const std::size_t first = next_;
  Sequence tuple{{subscript_part()}, false};
  if (accept("]")) return tuple.items[0];
  while (accept(",") && !at("]")) tuple.items.push_back(subscript_part());
  expect("]");
  return make(first, std::move(tuple));
}

Expression* Parser::subscript_part() {
  const std::size_t first = next_;
  if (!is_module_ && accept("...")) return make(first, Literal{ellipsis()});
  Slice slice{nullptr, {at(":") ? nullptr : expression()}};
  if (!at(":")) return slice.bounds[0];
  for (std::size_t i = 1; i < slice.bounds.size() && accept(":"); ++i)
    if (!at(":") && !at(",") && !at("]")) slice.bounds[i] = expression();
  return make(first, slice);
}

std::shared_ptr<const Script> parse_module(const SharedSource& source, const Limits& limits) {
  return Parser({source, source->text()}, limits, true).parse(false);
}

}  // namespace rehearse::detail::script
