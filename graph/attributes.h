#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "graph/operator.h"
#include "graph/tensor_type.h"

namespace rehearse::detail {

using Attributes = decltype(Operator::attributes);

// Null if the operator has no such attribute.
const Attribute* find_attribute(const Operator& op, std::string_view name);

// Each throws if the attribute is of another kind, or is missing and has no fallback. An integer serves as
// a real, and as a list of one.
std::int64_t integer_attribute(const Operator& op, std::string_view name,
                               std::optional<std::int64_t> fallback = {});
double real_attribute(const Operator& op, std::string_view name, std::optional<double> fallback = {});
Shape list_attribute(const Operator& op, std::string_view name);
DType dtype_attribute(const Operator& op, std::string_view name);
bool flag_attribute(const Operator& op, std::string_view name);  // False if missing.

// An axis of `shape`, counted from the end if it is negative. Throws if there is none.
std::size_t axis_within(const Shape& shape, std::int64_t axis);

Operator with_attribute(Operator op, const std::string& name, Attribute value);

}  // namespace rehearse::detail
