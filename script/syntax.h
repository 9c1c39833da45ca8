#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "script/call.h"
#include "script/value.h"

namespace rehearse::detail::script {

enum class Relation : std::uint8_t {
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal,
  in,
  not_in,
  is,
  is_not
};

// In the order of their enumerators.
constexpr std::array<std::string_view, 13> binary_symbols{"|", "^", "&", "<<", ">>", "+", "-",
                                                          "*", "@", "/", "//", "%",  "**"};
constexpr std::array<std::string_view, 3> unary_symbols{"+", "-", "~"};

struct Expression;
struct Statement;
using Block = std::vector<const Statement*>;

// The variables of the script as a whole, of a function or of a comprehension.
struct Scope {
  Scope* parent = nullptr;
  std::map<std::string_view, std::uint32_t> slots;
  bool has_inner_scopes = false;

  std::uint32_t declare(std::string_view name) {
    return slots.try_emplace(name, static_cast<std::uint32_t>(slots.size())).first->second;
  }
};

struct Definition {
  Signature signature;
  std::vector<Expression*> defaults;  // For each parameter, or null.
  // Its first slots are the parameters, then `*rest` and `**keywords`.
  const Scope* scope = nullptr;
  Block body;
};

struct Literal {
  Value value;
};
struct Name {
  std::string_view text;
  const Scope* scope;      // Where it is used.
  std::uint32_t hops = 0;  // From there out to the scope that holds it.
  std::uint32_t slot = 0;
};
// An f-string, or the format of one of its fields.
struct Template {
  struct Field {
    Expression* value;
    char conversion = 0;
    Expression* format = nullptr;
  };
  std::vector<Field> fields;
};
struct Starred {
  Expression* operand;
};
struct Sequence {
  std::vector<Expression*> items;
  bool is_list;
};
struct Mapping {
  std::vector<std::pair<Expression*, Expression*>> entries;  // `**other` has no key.
};
struct Comprehension {
  enum class Result : std::uint8_t { list, dict, iterator };
  struct Loop {
    Expression* target;
    Expression* iterable;
    std::vector<Expression*> conditions;
  };
  Result result;
  const Scope* scope;
  Expression* key = nullptr;
  Expression* element = nullptr;
  std::vector<Loop> loops;
};
struct Unary {
  UnaryOperator operation;
  Expression* operand;
};
struct Not {
  Expression* operand;
};
struct Binary {
  BinaryOperator operation;
  Expression* left;
  Expression* right;
};
struct Logical {
  bool is_or;
  Expression* left;
  Expression* right;
};
struct Comparison {
  Expression* first;
  std::vector<std::pair<Relation, Expression*>> links;
};
struct Conditional {
  Expression* condition;
  Expression* if_true;
  Expression* if_false;
};
struct Index {
  Expression* container;
  Expression* index;
};
struct Slice {
  Expression* sequence;
  std::array<Expression*, 3> bounds;  // Null where one is left out.
};
struct Member {
  Expression* owner;
  std::string_view name;
};
struct Invocation {
  Expression* function;
  std::vector<Expression*> positional;
  std::vector<std::pair<std::string_view, Expression*>> keywords;  // `**other` has no name.
};
struct Lambda {
  const Definition* definition;
};

struct Expression {
  using Node =
      std::variant<Literal, Name, Template, Starred, Sequence, Mapping, Comprehension, Unary, Not, Binary,
                   Logical, Comparison, Conditional, Index, Slice, Member, Invocation, Lambda>;
  Node node;
  CallSite site;
};

// A `def` assigns a `Lambda`, and an expression that stands alone has no targets.
struct Assign {
  std::vector<Expression*> targets;
  Expression* value;
};
// `left += right`
struct Update {
  Expression* binary;
};
struct If {
  std::vector<std::pair<Expression*, Block>> branches;
  Block otherwise;
};
struct For {
  Expression* target;
  Expression* iterable;
  Block body;
  Block otherwise;
  bool can_end_early = false;
};
struct With {
  std::vector<std::pair<Expression*, Expression*>> items;  // Each with its target, or null.
  Block body;
};
struct Assert {
  Expression* condition;
  Expression* message;
};
struct Return {
  Expression* value;
};
enum class Flow : std::uint8_t { onward, next_turn, leave_loop, leave_function };
// `pass`, `continue` or `break`
struct Jump {
  Flow flow;
};

struct Statement {
  using Node = std::variant<Assign, Update, If, For, With, Assert, Return, Jump>;
  Node node;
  Location location;
};

// Parsed once and then only read, so any number of interpreters can share it. Its parts point to each other.
struct Script {
  SharedSource source;
  Block body;
  std::deque<Scope> scopes;  // The first holds the globals, and every name that nothing assigns.
  std::deque<Expression> expressions;
  std::deque<Statement> statements;
  std::deque<Definition> definitions;
  std::deque<std::string> texts;
  std::deque<String> strings;

  std::size_t site_count() const { return expressions.size(); }
};

}  // namespace rehearse::detail::script
