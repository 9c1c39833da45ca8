#pragma once

#include <compare>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "base/source.h"
#include "script/budget.h"
#include "script/one_of.h"

namespace rehearse::detail::script {

// What a variable holds before it is assigned, and a parameter that got no argument. Scripts never see it.
struct Unbound {
  bool operator==(const Unbound&) const = default;
};
struct None {
  bool operator==(const None&) const = default;
};
struct String {
  std::string_view text;  // UTF-8.
  std::size_t length;     // In characters.

  bool is_ascii() const { return length == text.size(); }
};
struct Range {
  std::int64_t start;
  std::int64_t stop;
  std::int64_t step;
  std::int64_t length;

  // The product may wrap, but the sum is in range.
  std::int64_t operator[](std::int64_t position) const {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(start) +
                                     static_cast<std::uint64_t>(position) * static_cast<std::uint64_t>(step));
  }
};
struct List;
struct Tuple;
class Dict;
struct View;
class Iterator;
struct Closure;
struct Native;
struct Method;
struct Varying;
class Object;

// Two words, copied freely. What it points to lives until its `Heap` is cleared.
using Value =
    OneOf<Unbound, None, bool, std::int64_t, double, const String*, List*, const Tuple*, Dict*, const View*,
          const Range*, Iterator*, Closure*, const Native*, const Method*, Object*, const Varying*>;
using Values = std::pmr::vector<Value>;
using Text = std::pmr::string;

struct List {
  Values items;
};
struct Tuple {
  Values items;
};
struct Method {
  const Native* function;
  Value self;
};

template <class T>
bool is(const Value& value) {
  return value.holds<T>();
}

// Null unless the value points to a `T`.
template <class T>
T* as(const Value& value) {
  return value.holds<T*>() ? value.get<T*>() : nullptr;
}

// Holds all that one run of a script makes, and charges the budget for it. Nothing is freed or destroyed
// before the run ends, so cycles and deep nests need no care, and what lives here may own no other memory.
class Heap final : public std::pmr::memory_resource {
 public:
  explicit Heap(const Limits& limits);

  template <class T, class... Arguments>
  T* make(Arguments&&... arguments) {
    return new (do_allocate(sizeof(T), alignof(T))) T{std::forward<Arguments>(arguments)...};
  }
  const String* string(std::string_view text);
  List* list(Values items) { return make<List>(std::move(items)); }
  const Tuple* tuple(Values items) { return make<Tuple>(std::move(items)); }
  const Tuple* pair(Value first, Value second) { return tuple(Values({first, second}, this)); }
  void clear() { arena_.release(); }

  Budget budget;

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    budget.spend_keeping(bytes);
    return arena_.allocate(bytes, alignment);
  }
  void do_deallocate(void* /*memory*/, std::size_t /*bytes*/, std::size_t /*alignment*/) override {}
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::vector<std::byte> first_block_;
  std::pmr::monotonic_buffer_resource arena_;
};

enum class BinaryOperator : std::uint8_t {
  bit_or,
  bit_xor,
  bit_and,
  shift_left,
  shift_right,
  add,
  subtract,
  multiply,
  matmul,
  divide,
  floor_divide,
  modulo,
  power
};
enum class UnaryOperator : std::uint8_t { plus, minus, invert };

// Where an expression stands, such as a call of a host's function.
struct CallSite {
  Location location;
  std::uint32_t index = 0;    // Below `Script::site_count()`, for a host's caches.
  bool is_discarded = false;  // It is a statement of its own.
  std::string_view variable;  // The name that its result is directly assigned to, if any.
};

// Of `x[start:stop:step]`. Each is None where it is left out.
struct Bounds {
  Value start;
  Value stop;
  Value step;
};

// A host's own kind of value, made in the `Heap`. Each default says that it has no such ability.
class Object {
 public:
  virtual std::string_view type_name() const = 0;
  // For `with`. `enter` gives the value for `as`.
  virtual std::optional<Value> enter() { return std::nullopt; }
  virtual void exit() {}
  // This object is one of the operands.
  virtual std::optional<Value> binary(BinaryOperator /*operation*/, Value /*left*/, Value /*right*/,
                                      const CallSite& /*site*/) {
    return std::nullopt;
  }
  virtual std::optional<Value> unary(UnaryOperator /*operation*/, const CallSite& /*site*/) {
    return std::nullopt;
  }
  virtual std::optional<Value> attribute(std::string_view /*name*/) { return std::nullopt; }
  // The bounds are as the script gave them, so they may be of any type.
  virtual std::optional<Value> slice(const Bounds& /*bounds*/, const CallSite& /*site*/) {
    return std::nullopt;
  }
  // An object stands for a tensor unless it says otherwise. What a tensor holds is not known while the script
  // runs, so it is neither true nor false, and neither equal nor unequal to another. A mere handle is true,
  // and equal only to itself.
  virtual bool is_handle() const { return false; }

 protected:
  ~Object() = default;
};

// Null unless the value is a host's object of exactly this type.
template <class T>
T* as_object(const Value& value) {
  auto* const object = as<Object>(value);
  return object && typeid(*object) == typeid(T) ? static_cast<T*>(object) : nullptr;
}

// As in "int". Whatever refuses a type names it, so this is where a value that varies splits a run.
std::string_view type_name(Value value);
std::string with_article(std::string_view noun);
std::string a_type(Value value);  // "an int", "None"

bool is_true(Value value);
// As in Python, a bool is an int and an int is a number.
inline std::optional<std::int64_t> as_integer(Value value) {
  return is<bool>(value) ? value.get<bool>() : value.get_if<std::int64_t>();
}
inline std::optional<double> as_number(Value value) {
  const auto integer = as_integer(value);
  return integer ? static_cast<double>(*integer) : value.get_if<double>();
}
std::int64_t integer_for(std::string_view purpose, Value value);
// Of a list or a tuple, else null.
const Values* items_of(Value value);

bool equal(Budget& budget, Value left, Value right);
std::partial_ordering compare(Budget& budget, Value left, Value right);
bool identical(Value left, Value right);
bool are_one_key(Budget& budget, Value left, Value right);
std::uint64_t hash_of(Budget& budget, Value value);

}  // namespace rehearse::detail::script
