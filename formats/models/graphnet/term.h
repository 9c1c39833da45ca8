#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/tensor_type.h"
#include "script/syntax.h"

namespace rehearse::detail::graphnet {

// A value in a sample's Python, as far as reading can tell.
struct Term {
  enum class Kind : std::uint8_t {
    none,
    boolean,
    integer,
    real,
    word,   // A string, or a name from outside such as `torch.float32`.
    value,  // What `text` names: an argument of `forward`, or the result of a call.
    list,
    slice,
  };

  Kind kind = Kind::none;
  std::int64_t integer = 0;
  double real = 0;  // Of any number.
  std::string text;
  std::vector<Term> items;
  bool has_brackets = false;      // Of a list: it is no tuple, which matters in an index.
  bool is_python_number = false;  // Of a value: it is no tensor, but a number or a tuple of them.
  bool is_batched = false;        // Of a value: it is inside a `vmap`, and has that loop's axes.

  bool is_none() const { return kind == Kind::none; }
  bool is_whole() const { return kind == Kind::boolean || kind == Kind::integer; }
  bool is_number() const { return is_whole() || kind == Kind::real; }
  bool is_value() const { return kind == Kind::value; }
  bool is_list() const { return kind == Kind::list; }
};

inline Term integer_term(std::int64_t integer) {
  return {Term::Kind::integer, integer, static_cast<double>(integer)};
}
inline Term real_term(double real) { return {.kind = Term::Kind::real, .real = real}; }
inline Term word_term(std::string word) { return {.kind = Term::Kind::word, .text = std::move(word)}; }
inline Term value_term(std::string name) { return {.kind = Term::Kind::value, .text = std::move(name)}; }
inline Term list_term(std::vector<Term> items) {
  return {.kind = Term::Kind::list, .items = std::move(items)};
}

// A string, `None` or a number, which may be written as `-inf` or `float("nan")`.
std::optional<Term> constant_in(const script::Expression& expression);

// Of a name such as `torch.float16`. Narrow types widen to those that operators compute on.
std::optional<DType> dtype_for(std::string_view name);

// What a statement such as `NAME = VALUE`, `def NAME` or `class NAME` binds. Else the name is empty.
struct Binding {
  std::string_view name;
  const script::Expression* value = nullptr;
  const script::Definition* definition = nullptr;
};
Binding binding_in(const script::Statement& statement);

}  // namespace rehearse::detail::graphnet
