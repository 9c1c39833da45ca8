#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "script/value.h"

namespace rehearse::detail::script {

// Python's ints have no bound. Ours have 64 bits, so a result beyond them is refused and never wrapped.
[[noreturn]] void refuse_overflow();
std::int64_t checked_add(std::int64_t left, std::int64_t right);
std::int64_t checked_subtract(std::int64_t left, std::int64_t right);
std::int64_t checked_multiply(std::int64_t left, std::int64_t right);
std::int64_t floor_divide(std::int64_t left, std::int64_t right);
std::int64_t floor_modulo(std::int64_t left, std::int64_t right);
std::int64_t truncated(double number);

// Both give nothing for an operator that does not apply.
std::optional<Value> integer_operation(BinaryOperator operation, std::int64_t left, std::int64_t right);
std::optional<Value> float_operation(BinaryOperator operation, double left, double right);

// As Python's `int` and `float` read them: with a sign, and with single underscores between digits.
std::optional<std::int64_t> parse_integer(std::string_view text, int base = 10);
std::optional<double> parse_float(std::string_view text);
// An int or a float as a script spells it, such as `0x1f` or `1e-3`, with or without a sign.
std::optional<Value> parse_number(std::string_view text);

}  // namespace rehearse::detail::script
