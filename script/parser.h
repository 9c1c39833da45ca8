#pragma once

#include "script/lexer.h"
#include "script/syntax.h"

namespace rehearse::detail::script {

// Recursive descent over Python's grammar. Only the parser's own files include this; others use parse.h.
class Parser {
 public:
  Parser(const ScriptText& script_text, const Limits& limits, bool is_module = false);
  std::shared_ptr<const Script> parse(bool is_one_expression) &&;

 private:
  using Type = Token::Type;

  // Tokens and names: parser.cpp
  const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }
  bool at(std::string_view symbol, std::size_t ahead = 0) const;
  bool accept(std::string_view symbol);
  bool accept(Type type);
  void expect(std::string_view symbol);
  std::string_view expect_name();
  [[noreturn]] void refuse_token(std::string_view expected) const;
  [[noreturn]] void refuse(Location location, const std::string& cause) const;
  Location span_from(std::size_t first_token) const;
  Expression* make(std::size_t first_token, Expression::Node node);
  Scope* open_scope();
  void declare_target(const Expression* target, bool may_be_starred = false);
  void resolve_names();

  // Statements: parse_statements.cpp
  void statement(Block& block);
  void simple_statements(Block& block);
  void add(Block& block, std::size_t first_token, Statement::Node node);
  Block suite();
  Statement::Node simple_statement();
  Statement::Node assignment();
  Statement::Node if_statement();
  Statement::Node for_statement();
  Statement::Node with_statement();
  Statement::Node def_statement();
  bool at_items_in_brackets() const;
  Definition& parameters(std::string_view name, std::string_view end);
  Expression* lambda();

  // Operators, from the loosest to the tightest: parse_expressions.cpp
  Expression* tuple_of(Expression* (Parser::*item)());
  Expression* expressions() { return tuple_of(&Parser::starred_expression); }
  Expression* targets();
  Expression* starred_expression();
  Expression* starred_target();
  Expression* expression();
  Expression* logical(bool is_or = true);
  Expression* negation();
  Expression* comparison();
  std::optional<Relation> relation();
  Expression* arithmetic(int loosest = 0);
  Expression* factor();
  Expression* postfix();
  Expression::Node subscript(Expression* container);
  Invocation invocation(Expression* function);

  // Literals and brackets: parse_atoms.cpp
  Expression* atom();
  Expression* string_literal(std::size_t first_token, std::string text);
  Expression* strings();
  void template_fields(Template& result);
  Expression* sequence(std::string_view end);
  Expression* mapping();
  Expression* comprehension();

  // What only a module has: parse_module.cpp
  bool module_statement(Block& block);
  Statement::Node class_statement();
  Expression* module_subscript();
  Expression* subscript_part();

  bool is_module_;
  Budget budget_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  std::shared_ptr<Script> script_;
  Scope* scope_;
  // What encloses the statement at hand, within its function.
  struct Enclosing {
    bool is_function = false;
    std::vector<For*> loops;
  } enclosing_;
};

}  // namespace rehearse::detail::script
