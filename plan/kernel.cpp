#include "plan/kernel.h"

#include <cmath>

#include "base/error.h"

namespace rehearse::detail {

Fraction simplest_fraction(double value) {
  const long double size = std::fabs(value);
  if (size == 0) return {};
  ENSURE(size >= 1e-15 && size <= 1e15);
  const long double tolerance = size >= 1e-3L ? 1e-12L : size * 1e-15L;
  // Each convergent of the continued fraction is nearer than any fraction with a smaller denominator.
  Fraction before{0, 1};
  Fraction best{1, 0};
  long double rest = size;
  while (true) {
    const long double whole = std::floor(rest);
    if (whole * static_cast<long double>(best.denominator) > 4e18L) break;
    const auto term = static_cast<std::int64_t>(whole);
    before = std::exchange(
        best, {term * best.numerator + before.numerator, term * best.denominator + before.denominator});
    const long double error = std::fabs(static_cast<long double>(best.numerator) / best.denominator - size);
    if (error <= std::fmax(tolerance, size * 1e-16L) || rest == whole) break;
    rest = 1 / (rest - whole);
  }
  return {value < 0 ? -best.numerator : best.numerator, best.denominator};
}

}  // namespace rehearse::detail
