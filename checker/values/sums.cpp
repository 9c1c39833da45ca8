#include "checker/values/sums.h"

#include <algorithm>
#include <boost/multiprecision/cpp_int.hpp>
#include <map>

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

}  // namespace

Sums::Sums() { nodes_.add({}); }

SumView Sums::atom(AtomId atom) {
  return {nodes_.add({.fingerprint = mix(1, index(atom)) % prime, .atom = atom})};
}

SumView Sums::add(SumView a, SumView b) {
  if (a.sum == zero.sum) return b;
  if (b.sum == zero.sum) return a;
  const SumView right = b.advanced(-a.offset);
  const std::uint64_t total = (nodes_[a.sum].fingerprint + fingerprint(right)) % prime;
  return {nodes_.add({.fingerprint = total, .left = a.sum, .right = right}), a.offset};
}

SumView Sums::scale(SumView a, Fraction factor) {
  if (a.sum == zero.sum || factor.numerator == 0) return zero;
  const std::uint64_t inverse = power(residue(factor.denominator, prime), prime - 2);
  const std::uint64_t product =
      times(nodes_[a.sum].fingerprint, times(residue(factor.numerator, prime), inverse));
  return {nodes_.add({.fingerprint = product, .left = a.sum, .factor = factor}), a.offset};
}

std::uint64_t Sums::fingerprint(SumView view) const {
  const std::uint64_t own = nodes_[view.sum].fingerprint;
  return view.offset == 0 || own == 0 ? own : times(own, power(generator, residue(view.offset, prime - 1)));
}

bool Sums::equal(SumView a, SumView b) const {
  if (a.offset == b.offset && nodes_[a.sum] == nodes_[b.sum]) return true;
  return fingerprint(a) == fingerprint(b) && difference(a, b).empty();
}

// Opens the newest node first, so that what the two sides share cancels before it is ever opened.
std::vector<Sums::Addend> Sums::difference(SumView a, SumView b) const {
  using Rational = boost::multiprecision::cpp_rational;
  std::map<std::pair<SumId, std::int64_t>, Rational> factors;
  const auto include = [&](SumView view, const Rational& factor) {
    if (view.sum != zero.sum) factors[{view.sum, view.offset}] += factor;
  };
  include(a, 1);
  include(b, -1);
  std::vector<Addend> addends;
  while (!factors.empty()) {
    const auto newest = factors.extract(std::prev(factors.end()));
    const auto [sum, offset] = newest.key();
    const Rational& factor = newest.mapped();
    const Node& node = nodes_[sum];
    if (factor == 0) continue;
    if (node.atom != none<AtomId>) {
      addends.push_back({node.atom, offset, factor < 0, Rational(abs(factor)).str()});
      continue;
    }
    include({node.left, offset}, factor * Rational(node.factor.numerator, node.factor.denominator));
    include(node.right.advanced(offset), factor);
  }
  std::ranges::reverse(addends);
  return addends;
}

}  // namespace rehearse::detail
