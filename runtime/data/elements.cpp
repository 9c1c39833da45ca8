#include "runtime/data/elements.h"

#include <algorithm>
#include <limits>

#include "base/hash.h"
#include "graph/element.h"
#include "graph/widening.h"
#include "runtime/data/opaque_kernel.h"
#include "runtime/data/reduced_pair.h"

namespace rehearse::detail {
namespace {

std::int64_t remainder_of(std::int64_t number) { return (number % modulus + modulus) % modulus; }

// By Fermat's little theorem.
std::int64_t inverse_of(std::int64_t residue) {
  std::int64_t inverse = 1;
  for (std::int64_t exponent = modulus - 2; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) inverse = inverse * residue % modulus;
    residue = residue * residue % modulus;
  }
  return inverse;
}

}  // namespace

std::int64_t residue_of(Fraction fraction) {
  return remainder_of(fraction.numerator) * inverse_of(remainder_of(fraction.denominator)) % modulus;
}

void fill_from_seed(Arithmetic arithmetic, Tensor& tensor, std::uint64_t seed) {
  compute_widened({}, tensor, [&](Operands, Tensor& wide) { fill_wide_from_seed(arithmetic, wide, seed); });
}

void fill_with_garbage(Arithmetic arithmetic, Tensor& tensor, std::uint64_t seed) {
  if (is_real(tensor.dtype())) {
    fill(tensor, std::numeric_limits<double>::quiet_NaN());
  } else {
    fill_from_seed(arithmetic, tensor, seed);
  }
}

void add_to(Arithmetic arithmetic, Tensor& sum, const Tensor& addend) {
  add_to(sum, addend);
  reduce_sums(arithmetic, sum);
}

void scale_by(Arithmetic arithmetic, Tensor& tensor, Fraction factor) {
  if (arithmetic == Arithmetic::modular) {
    const std::int64_t residue = residue_of(factor);
    for (std::int64_t& value : tensor.values<std::int64_t>()) value = value * residue % modulus;
    return;
  }
  const double real = static_cast<double>(factor.numerator) / static_cast<double>(factor.denominator);
  with_stored_type(tensor.dtype(), [&]<class T>(T) {
    for (T& value : tensor.values<T>()) value = element::convert<T>(static_cast<double>(value) * real);
  });
}

void reduce_sums(Arithmetic arithmetic, Tensor& tensor) {
  if (arithmetic != Arithmetic::modular) return;
  for (std::int64_t& value : tensor.values<std::int64_t>()) value = remainder_of(value);
}

void combine_into(Reduction reduction, Tensor& result, const Tensor& other) {
  if (reduction == Reduction::sum || reduction == Reduction::avg) return add_to(result, other);
  with_stored_type(result.dtype(), [&]<class T>(T) {
    std::ranges::transform(result.values<T>(), other.values<T>(), result.values<T>().begin(),
                           [&](T a, T b) { return reduced_pair(reduction, a, b); });
  });
}

void finish_collective(const Plan& plan, Rank rank, const Collective& collective, Tensor& output) {
  if (collective.leaves_output_undefined_on(rank))
    return fill_with_garbage(plan.arithmetic, output, index(rank));
  reduce_sums(plan.arithmetic, output);
  if (collective.reduction == Reduction::avg)
    scale_by(plan.arithmetic, output, {1, std::ssize(plan.group_of(collective.channel).members)});
}

}  // namespace rehearse::detail
