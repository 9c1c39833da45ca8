#include "plan/kernel.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "base/error.h"

namespace rehearse::detail {

namespace {

constexpr long double largest_denominator = 4e18L;

// A fraction, and how many digits it takes to write.
struct Spelling {
  Fraction fraction;
  long double digits;
};

long double error_of(Fraction fraction, long double size) {
  return std::fabs(static_cast<long double>(fraction.numerator) / fraction.denominator - size);
}

// Each convergent of the continued fraction is nearer than any fraction with a smaller denominator.
void add_convergents(long double size, std::vector<Spelling>& spellings) {
  Fraction before{0, 1};
  Fraction last{1, 0};
  for (long double rest = size, whole = std::floor(rest);
       whole * last.denominator + before.denominator <= largest_denominator; whole = std::floor(rest)) {
    const auto term = static_cast<std::int64_t>(whole);
    before = std::exchange(
        last, {term * last.numerator + before.numerator, term * last.denominator + before.denominator});
    spellings.push_back(
        {last, std::log10(std::fmax(static_cast<long double>(last.numerator) * last.denominator, 1))});
    if (error_of(last, size) <= size * 1e-16L || rest == whole) return;
    rest = 1 / (rest - whole);
  }
}

void add_decimals(long double size, std::vector<Spelling>& spellings) {
  for (std::int64_t scale = 1; size * scale < 1e15L; scale *= 10) {
    const std::int64_t digits = std::llround(size * scale);
    const std::int64_t common = std::gcd(digits, scale);
    if (digits > 0)
      spellings.push_back({{digits / common, scale / common}, std::log10(static_cast<long double>(digits))});
    if (10.0L * scale > largest_denominator) return;
  }
}

}  // namespace

Fraction simplest_fraction(double value) {
  const long double size = std::fabs(value);
  if (size == 0) return {};
  ENSURE(size >= 1e-15 && size <= 1e15);
  const long double tolerance = std::clamp(1e-12L, size * 1e-16L, size * 1e-7L);
  const auto is_near = [&](const Spelling& spelling) {
    return error_of(spelling.fraction, size) <= tolerance;
  };
  std::vector<Spelling> spellings;
  add_convergents(size, spellings);
  // A number with no short form gets the first that is near, which rounding in its last digits seldom
  // changes.
  const auto first_near = std::ranges::find_if(spellings, is_near);
  Fraction best = (first_near == spellings.end() ? spellings.back() : *first_near).fraction;
  add_decimals(size, spellings);
  // A spelling that agrees with the number in many more digits than it has is no accident.
  long double most_digits_to_spare = 3;
  for (const Spelling& spelling : spellings) {
    const long double agreeing = -std::log10(std::fmax(error_of(spelling.fraction, size) / size, 1e-16L));
    if (!is_near(spelling) || agreeing - spelling.digits <= most_digits_to_spare) continue;
    most_digits_to_spare = agreeing - spelling.digits;
    best = spelling.fraction;
  }
  return {value < 0 ? -best.numerator : best.numerator, best.denominator};
}

}  // namespace rehearse::detail
