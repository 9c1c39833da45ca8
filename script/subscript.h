#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "script/interpreter.h"

// Brackets and comparisons on a host's objects, which take them as Python's special methods.
namespace rehearse::detail::script {

// The `a:b` of `x[0, a:b]`.
struct SliceObject final : Object {
  explicit SliceObject(const Bounds& given) : bounds(given) {}
  std::string_view type_name() const override { return "slice"; }

  Bounds bounds;
};

struct EllipsisObject final : Object {
  std::string_view type_name() const override { return "ellipsis"; }
};

inline Value ellipsis() {
  static EllipsisObject instance;
  return static_cast<Object*>(&instance);
}

// Nothing unless `owner` is an object with such a method.
inline std::optional<Value> ask_object(Interpreter& interpreter, Value owner, std::string_view method,
                                       Value argument, const CallSite& site) {
  auto* const object = as<Object>(owner);
  const std::optional<Value> function = object ? object->attribute(method) : std::nullopt;
  if (!function) return std::nullopt;
  return interpreter.call(*function, {&argument, 1}, site);
}

// Only with a number or another object, so that `x == None` keeps its meaning.
inline std::optional<Value> compared_by_object(Interpreter& interpreter, Relation relation, Value left,
                                               Value right, const CallSite& site) {
  constexpr std::array<std::string_view, 6> methods{"__eq__", "__ne__", "__lt__",
                                                    "__le__", "__gt__", "__ge__"};
  constexpr std::array<std::string_view, 6> mirrored{"__eq__", "__ne__", "__gt__",
                                                     "__ge__", "__lt__", "__le__"};
  const auto position = static_cast<std::size_t>(relation);
  if (position >= methods.size()) return std::nullopt;
  if (as_number(left)) return ask_object(interpreter, right, mirrored[position], left, site);
  if (!as_number(right) && !is<Object*>(right)) return std::nullopt;
  return ask_object(interpreter, left, methods[position], right, site);
}

}  // namespace rehearse::detail::script
