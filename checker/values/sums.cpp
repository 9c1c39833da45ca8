#include "checker/values/sums.h"

#include <fmt/core.h>
#include <algorithm>
#include <boost/multiprecision/cpp_int.hpp>
#include <cmath>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/hash.h"

namespace rehearse::detail {
namespace {

// Element i of a sum stands for its fingerprint times `generator` to the power i, modulo this prime.
constexpr std::uint64_t prime = (std::uint64_t{1} << 61U) - 1;
constexpr std::uint64_t generator = 0x0123456789ABCDEFU;

std::uint64_t times(std::uint64_t a, std::uint64_t b) {
  return static_cast<std::uint64_t>(static_cast<__uint128_t>(a) * b % prime);
}

std::uint64_t power(std::uint64_t base, std::uint64_t exponent) {
  std::uint64_t result = 1;
  for (; exponent != 0; exponent /= 2, base = times(base, base)) {
    if (exponent % 2 != 0) result = times(result, base);
  }
  return result;
}

std::uint64_t residue(std::int64_t value, std::uint64_t modulus) {
  const auto signed_modulus = static_cast<std::int64_t>(modulus);
  return static_cast<std::uint64_t>((value % signed_modulus + signed_modulus) % signed_modulus);
}

std::uint64_t residue_of_fraction(Fraction fraction) {
  const std::uint64_t numerator = residue(fraction.numerator, prime);
  return fraction.denominator == 1 ? numerator
                                   : times(numerator, power(residue(fraction.denominator, prime), prime - 2));
}

using Rational = boost::multiprecision::cpp_rational;

struct ExactFactor {
  explicit ExactFactor(Fraction fraction = {}) : value(fraction.numerator, fraction.denominator) {}

  void add(const ExactFactor& other) { value += other.value; }
  void multiply(Fraction fraction) { value *= ExactFactor(fraction).value; }
  bool is_zero() const { return value == 0; }

  Rational value;
};

// Exact while it is short. After that its residue tells whether it is 0, and a real number how large it is.
struct ShortFactor {
  explicit ShortFactor(Fraction fraction = {})
      : exact(fraction),
        modular(residue_of_fraction(fraction)),
        real(static_cast<long double>(fraction.numerator) / fraction.denominator) {}

  void add(const ShortFactor& other) {
    modular = (modular + other.modular) % prime;
    real += other.real;
    if (exact && other.exact) exact->add(*other.exact);
    if (!other.exact || is_long()) exact.reset();
  }
  void multiply(Fraction fraction) {
    const ShortFactor other(fraction);
    modular = times(modular, other.modular);
    real *= other.real;
    if (exact) exact->multiply(fraction);
    if (is_long()) exact.reset();
  }
  bool is_long() const {
    return exact && (denominator(exact->value) > INT64_MAX || abs(numerator(exact->value)) > INT64_MAX);
  }
  bool is_zero() const { return exact ? exact->is_zero() : modular == 0; }
  bool is_negative() const { return exact ? exact->value < 0 : real < 0; }
  std::string size() const {
    return exact ? Rational(abs(exact->value)).str() : fmt::format("{:.6g}", std::fabs(real));
  }

  std::optional<ExactFactor> exact;
  std::uint64_t modular;
  long double real;
};

}  // namespace

SumView Sums::atom(AtomId atom) {
  ENSURE(index(atom) < first_stored - 1);
  return {SumId{index(atom) + 1}};
}

Sums::Node Sums::node_of(SumId sum) const {
  if (index(sum) >= first_stored) return nodes_[index(sum) - first_stored];
  if (sum == zero.sum) return {};
  const AtomId atom{index(sum) - 1};
  return {.fingerprint = mix(1, index(atom)) % prime, .atom = atom};
}

SumId Sums::store(const Node& node) {
  ENSURE(nodes_.size() < first_stored);
  nodes_.push_back(node);
  return id_at<SumId>(first_stored + nodes_.size() - 1);
}

SumView Sums::add(SumView a, SumView b) {
  if (a.sum == zero.sum) return b;
  if (b.sum == zero.sum) return a;
  const SumView right = b.advanced(-a.offset);
  const std::uint64_t total = (node_of(a.sum).fingerprint + fingerprint(right)) % prime;
  return {store({.fingerprint = total, .left = a.sum, .right = right}), a.offset};
}

SumView Sums::scale(SumView a, Fraction factor) {
  if (a.sum == zero.sum || factor.numerator == 0) return zero;

  const std::uint64_t product = times(node_of(a.sum).fingerprint, residue_of_fraction(factor));
  return {store({.fingerprint = product, .left = a.sum, .factor = factor}), a.offset};
}

std::uint64_t Sums::fingerprint(SumView view) const {
  const std::uint64_t own = node_of(view.sum).fingerprint;
  return view.offset == 0 || own == 0 ? own : times(own, power(generator, residue(view.offset, prime - 1)));
}

// Opens the newest node first, so that what the two sides share cancels before it is ever opened.
template <class Number, class Visit>
void Sums::subtract(SumView a, SumView b, const Visit& visit) const {
  std::map<std::pair<SumId, std::int64_t>, Number> factors;
  const auto include = [&](SumView view, const Number& factor) {
    if (view.sum != zero.sum) factors[{view.sum, view.offset}].add(factor);
  };
  include(a, Number(Fraction{1, 1}));
  include(b, Number(Fraction{-1, 1}));
  while (!factors.empty()) {
    auto newest = factors.extract(std::prev(factors.end()));
    const auto [sum, offset] = newest.key();
    Number& factor = newest.mapped();
    const Node node = node_of(sum);
    if (factor.is_zero()) continue;
    if (node.atom != none<AtomId>) {
      visit(node.atom, offset, factor);
      continue;
    }
    include(node.right.advanced(offset), factor);
    factor.multiply(node.factor);
    include({node.left, offset}, factor);
  }
}

[[gnu::noinline]] bool Sums::equal(SumView a, SumView b) const {
  if (a.offset == b.offset && node_of(a.sum) == node_of(b.sum)) return true;
  if (fingerprint(a) != fingerprint(b)) return false;
  bool is_anything_left = false;
  subtract<ExactFactor>(a, b, [&](AtomId, std::int64_t, const ExactFactor&) { is_anything_left = true; });
  return !is_anything_left;
}

std::vector<Sums::Addend> Sums::difference(SumView a, SumView b) const {
  std::vector<Addend> addends;
  subtract<ShortFactor>(a, b, [&](AtomId atom, std::int64_t offset, const ShortFactor& factor) {
    addends.push_back({atom, offset, factor.is_negative(), factor.size()});
  });
  std::ranges::reverse(addends);
  return addends;
}

}  // namespace rehearse::detail
