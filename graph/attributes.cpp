#include "graph/attributes.h"

#include <fmt/core.h>

#include "base/error.h"

namespace rehearse::detail {
namespace {

template <class T>
const T& required(const Attribute* attribute, std::string_view name, std::string_view kind) {
  if (attribute == nullptr) throw InputError(fmt::format("`{}` is missing", name));
  if (!std::holds_alternative<T>(*attribute)) throw InputError(fmt::format("`{}` must be {}", name, kind));
  return std::get<T>(*attribute);
}

}  // namespace

const Attribute* find_attribute(const Operator& op, std::string_view name) {
  const auto found = op.attributes.find(name);
  return found == op.attributes.end() ? nullptr : &found->second;
}

std::int64_t integer_attribute(const Operator& op, std::string_view name,
                               std::optional<std::int64_t> fallback) {
  const Attribute* const attribute = find_attribute(op, name);
  if (attribute == nullptr && fallback) return *fallback;
  return required<std::int64_t>(attribute, name, "an integer");
}

double real_attribute(const Operator& op, std::string_view name, std::optional<double> fallback) {
  const Attribute* const attribute = find_attribute(op, name);
  if (attribute == nullptr && fallback) return *fallback;
  if (const auto* const integer = std::get_if<std::int64_t>(attribute)) return static_cast<double>(*integer);
  return required<double>(attribute, name, "a number");
}

Shape list_attribute(const Operator& op, std::string_view name) {
  const Attribute* const attribute = find_attribute(op, name);
  if (const auto* const integer = std::get_if<std::int64_t>(attribute)) return {*integer};
  return required<Shape>(attribute, name, "a list of integers");
}

DType dtype_attribute(const Operator& op, std::string_view name) {
  const auto& text = required<std::string>(find_attribute(op, name), name, "the name of a dtype");
  return static_cast<DType>(position_among(dtype_names(), text, "dtype", {}));
}

bool flag_attribute(const Operator& op, std::string_view name) { return integer_attribute(op, name, 0) != 0; }

std::size_t axis_within(const Shape& shape, std::int64_t axis) {
  const std::int64_t axes = std::ssize(shape);
  if (axis < -axes || axis >= axes)
    throw InputError(fmt::format("the shape {} has no axis {}", text_of(shape), axis));
  return static_cast<std::size_t>(axis < 0 ? axis + axes : axis);
}

Operator with_attribute(Operator op, const std::string& name, Attribute value) {
  op.attributes.insert_or_assign(name, std::move(value));
  return op;
}

}  // namespace rehearse::detail
