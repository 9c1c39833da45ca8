#include "script/numbers.h"

#include <cctype>
#include <charconv>
#include <cmath>

namespace rehearse::detail::script {
namespace {

void require_divisor(bool is_zero) {
  if (is_zero) fail("division by zero");
}

std::int64_t integer_power(std::int64_t base, std::int64_t exponent) {
  std::int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = checked_multiply(result, base);
    if (exponent > 1) base = checked_multiply(base, base);
  }
  return result;
}

std::int64_t shifted(BinaryOperator direction, std::int64_t number, std::int64_t bits) {
  if (bits < 0) fail("a shift cannot be negative");
  if (direction == BinaryOperator::shift_right) return number >> std::min<std::int64_t>(bits, 63);
  for (; bits > 0 && number != 0; --bits) number = checked_multiply(number, 2);
  return number;
}

// Python divides ints exactly and then rounds once, which floats can match only if they hold the ints.
double exact_float(std::int64_t number) {
  const auto nearest = static_cast<double>(number);
  if (nearest >= 0x1p63 || static_cast<std::int64_t>(nearest) != number)
    fail("{} is too large for `/`; use `//`", number);
  return nearest;
}

double float_power(double base, double exponent) {
  require_divisor(base == 0 && exponent < 0);
  const double result = std::pow(base, exponent);
  if (std::isfinite(base) && std::isfinite(exponent) && !std::isfinite(result)) {
    fail("{} to the power {} is not a finite real number", base, exponent);
  }
  return result;
}

// The remainder takes the sign of the divisor.
double float_modulo(double left, double right) {
  require_divisor(right == 0);
  const double rest = std::fmod(left, right);
  if (rest == 0) return std::copysign(0.0, right);
  return (rest < 0) == (right < 0) ? rest : rest + right;
}

// From the exact remainder, because the floor of a rounded quotient can be one too high.
double float_floor_divide(double left, double right) {
  require_divisor(right == 0);
  const double rest = std::fmod(left, right);
  const double quotient = (left - rest) / right - (rest != 0 && (rest < 0) != (right < 0) ? 1 : 0);
  if (quotient == 0) return std::copysign(0.0, left / right);
  const double whole = std::floor(quotient);
  return quotient - whole > 0.5 ? whole + 1 : whole;
}

// The text as `std::from_chars` takes it, or an empty one if an underscore or a sign is out of place.
std::string without_separators(std::string_view text, int (*is_digit)(int)) {
  const auto digit_at = [&](std::size_t at) {
    return at < text.size() && is_digit(static_cast<unsigned char>(text[at])) != 0;
  };
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '_') {
      plain += text[at];
    } else if (!digit_at(at - 1) || !digit_at(at + 1)) {
      return {};
    }
  }
  return plain;
}

}  // namespace

void refuse_overflow() { fail("the int does not fit in 64 bits"); }

std::int64_t checked_add(std::int64_t left, std::int64_t right) {
  if (__builtin_add_overflow(left, right, &left)) refuse_overflow();
  return left;
}

std::int64_t checked_subtract(std::int64_t left, std::int64_t right) {
  if (__builtin_sub_overflow(left, right, &left)) refuse_overflow();
  return left;
}

std::int64_t checked_multiply(std::int64_t left, std::int64_t right) {
  if (__builtin_mul_overflow(left, right, &left)) refuse_overflow();
  return left;
}

std::int64_t floor_divide(std::int64_t left, std::int64_t right) {
  require_divisor(right == 0);
  if (right == -1) return checked_subtract(0, left);
  return left / right - (left % right != 0 && (left < 0) != (right < 0) ? 1 : 0);
}

std::int64_t floor_modulo(std::int64_t left, std::int64_t right) {
  require_divisor(right == 0);
  const std::int64_t rest = right == -1 ? 0 : left % right;
  return rest != 0 && (rest < 0) != (right < 0) ? rest + right : rest;
}

std::int64_t truncated(double number) {
  if (std::isnan(number) || number < -0x1p63 || number >= 0x1p63) refuse_overflow();
  return static_cast<std::int64_t>(number);
}

std::optional<Value> integer_operation(BinaryOperator operation, std::int64_t left, std::int64_t right) {
  switch (operation) {
    case BinaryOperator::bit_or:
      return left | right;
    case BinaryOperator::bit_xor:
      return left ^ right;
    case BinaryOperator::bit_and:
      return left & right;
    case BinaryOperator::shift_left:
    case BinaryOperator::shift_right:
      return shifted(operation, left, right);
    case BinaryOperator::add:
      return checked_add(left, right);
    case BinaryOperator::subtract:
      return checked_subtract(left, right);
    case BinaryOperator::multiply:
      return checked_multiply(left, right);
    case BinaryOperator::floor_divide:
      return floor_divide(left, right);
    case BinaryOperator::modulo:
      return floor_modulo(left, right);
    case BinaryOperator::divide:
      return float_operation(operation, exact_float(left), exact_float(right));
    case BinaryOperator::power:
      if (right >= 0) return integer_power(left, right);
      [[fallthrough]];
    default:
      return float_operation(operation, static_cast<double>(left), static_cast<double>(right));
  }
}

std::optional<Value> float_operation(BinaryOperator operation, double left, double right) {
  switch (operation) {
    case BinaryOperator::add:
      return left + right;
    case BinaryOperator::subtract:
      return left - right;
    case BinaryOperator::multiply:
      return left * right;
    case BinaryOperator::divide:
      require_divisor(right == 0);
      return left / right;
    case BinaryOperator::floor_divide:
      return float_floor_divide(left, right);
    case BinaryOperator::modulo:
      return float_modulo(left, right);
    case BinaryOperator::power:
      return float_power(left, right);
    default:
      return std::nullopt;
  }
}

std::optional<std::int64_t> parse_integer(std::string_view text, int base) {
  const std::string plain = without_separators(text, std::isalnum);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), number, base);
  if (error == std::errc::invalid_argument || end != plain.data() + plain.size()) return std::nullopt;
  if (error == std::errc::result_out_of_range) refuse_overflow();
  return number;
}

std::optional<double> parse_float(std::string_view text) {
  const std::string plain = without_separators(text, std::isdigit);
  double number = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), number);
  if (error == std::errc::invalid_argument || end != plain.data() + plain.size()) return std::nullopt;
  if (error == std::errc::result_out_of_range) fail("the number is beyond the range of a float");
  return number;
}

std::optional<Value> parse_number(std::string_view text) {
  const std::string_view sign = text.substr(0, text.find_first_of("+-") == 0 ? 1 : 0);
  const std::string_view digits = text.substr(sign.size());
  if (digits.find_first_of("0123456789.") != 0) return std::nullopt;
  if (digits.size() > 2 && digits[0] == '0') {
    const int letter = std::tolower(static_cast<unsigned char>(digits[1]));
    const int base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 0;
    if (base != 0) return parse_integer(fmt::format("{}0{}", sign, digits.substr(2)), base);
  }
  if (digits.find_first_of(".eE") != std::string_view::npos) return parse_float(text);
  const auto number = parse_integer(text);
  if (number.value_or(0) != 0 && digits[0] == '0') fail("a leading 0 could mean octal; leave it out");
  return number;
}

}  // namespace rehearse::detail::script
