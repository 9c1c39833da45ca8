#include <gtest/gtest.h>

#include <bit>
#include <map>

#include "base/hash.h"
#include "base/random.h"
#include "checker/values/contents.h"
#include "checker/values/term_store.h"
#include "checker/values/term_text.h"

namespace rehearse::detail {
namespace {

// The same operations on numbers. Inputs are random and halves are exact, so equal numbers mean equal terms.
struct Pair {
  TermId term;
  std::vector<double> numbers;
};

// An opaque function, of whose result each element depends on all of the argument.
Pair applied(TermStore& terms, const Pair& argument) {
  std::uint64_t seed = 0;
  for (const double number : argument.numbers) seed = mix(seed, std::bit_cast<std::uint64_t>(number + 0.0));
  Random random(seed);
  Pair result{terms.apply(terms.symbol("F", "F"), {&argument.term, 1}, 4)};
  for (int i = 0; i < 4; ++i) result.numbers.push_back(random.below(1U << 24U));
  return result;
}

Pair combine(TermStore& terms, Random& random, const Pair& a, const Pair& b) {
  Pair result = a;
  switch (random.below(6)) {
    case 4:
      return applied(terms, a);
    case 5: {  // As a kernel that accumulates does it.
      const Pair addend = applied(terms, b);
      for (std::size_t i = 0; i < 4; ++i) result.numbers[i] += addend.numbers[i];
      return {terms.add(a.term, addend.term), result.numbers};
    }
    case 0:
      for (std::size_t i = 0; i < 4; ++i) result.numbers[i] += b.numbers[i];
      return {terms.add(a.term, b.term), result.numbers};
    case 1: {
      const Fraction factor = random.below(2) == 0 ? Fraction{-1, 1} : Fraction{1, 2};
      for (double& number : result.numbers)
        number *= static_cast<double>(factor.numerator) / static_cast<double>(factor.denominator);
      return {terms.scale(a.term, factor), result.numbers};
    }
    default: {
      const std::uint32_t first = 2 * random.below(2);
      const std::uint32_t second = 2 * random.below(2);
      return {terms.concat(std::vector{terms.slice(a.term, first, 2), terms.slice(b.term, second, 2)}),
              {a.numbers[first], a.numbers[first + 1], b.numbers[second], b.numbers[second + 1]}};
    }
  }
}

TEST(Terms, AreEqualExactlyWhenTheirNumbersAre) {
  int coincidences = 0;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    TermStore terms(Limits{}.tasks);
    std::vector<Pair> pool;
    for (const char* name : {"x", "y"}) {
      Pair& input = pool.emplace_back(Pair{terms.input(terms.symbol(name, name), 4)});
      for (int i = 0; i < 4; ++i) input.numbers.push_back(random.below(1U << 24U));
    }
    std::map<std::vector<double>, TermId> by_numbers;
    std::map<TermId, std::vector<double>> by_term;
    for (int made = 0; made < 60; ++made) {
      const auto any = [&] { return pool[random.below(static_cast<std::uint32_t>(pool.size()))]; };
      const Pair a = any();
      const Pair pair = combine(terms, random, a, any());
      const auto [known, is_new] = by_numbers.try_emplace(pair.numbers, pair.term);
      ASSERT_EQ(known->second, pair.term) << text_of(terms, pair.term);
      ASSERT_EQ(by_term.try_emplace(pair.term, pair.numbers).first->second, pair.numbers);
      coincidences += is_new ? 0 : 1;
      pool.push_back(pair);
    }
  }
  EXPECT_GT(coincidences, 200);
}

// These terms are made without a search, and must be found again all the same.
TEST(Terms, ResultsAndTheirSumsAreFoundInAnyOtherForm) {
  TermStore terms(Limits{}.tasks);
  const TermId x = terms.input(terms.symbol("x", "x"), 2);
  const auto result = [&](const char* name) { return terms.apply(terms.symbol(name, name), {&x, 1}, 2); };
  const auto minus = [&](TermId a, TermId b) { return terms.add(a, terms.scale(b, {-1, 1})); };
  const TermId f = result("F");
  const TermId sum = terms.add(f, result("G"));
  EXPECT_EQ(minus(sum, f), result("G"));
  const TermId h = result("H");
  const TermId other_sum = terms.add(h, result("I"));
  EXPECT_EQ(terms.add(result("I"), h), other_sum);

  const TermId nothing = minus(x, x);
  const TermId j = result("J");
  EXPECT_EQ(terms.add(nothing, j), j);
  const TermId k = result("K");
  EXPECT_EQ(terms.concat(std::vector{terms.slice(k, 0, 1), terms.slice(k, 1, 1)}), k);
  const TermId l = result("L");
  EXPECT_EQ(terms.scale(l, {1, 1}), l);

  const TermId m = result("M");
  EXPECT_EQ(terms.slice(x, 0, 2), x);  // A search between a result and its sum.
  const TermId late_sum = terms.add(x, m);
  EXPECT_EQ(minus(late_sum, x), m);
  const TermId unwritten = terms.poison(PoisonId{1}, 2);
  EXPECT_EQ(terms.add(unwritten, result("N")), unwritten);
}

TEST(Terms, EveryArgumentOfALongListCounts) {
  TermStore terms(Limits{}.tasks);
  const TermId x = terms.input(terms.symbol("x", "x"), 1);
  const TermId y = terms.input(terms.symbol("y", "y"), 1);
  const SymbolId function = terms.symbol("F", "F");
  std::map<TermId, std::vector<TermId>> lists;
  for (std::size_t length = 1; length <= 7; ++length) {
    for (std::size_t odd = 0; odd < length; ++odd) {
      std::vector arguments(length, x);
      arguments[odd] = y;
      EXPECT_TRUE(lists.try_emplace(terms.apply(function, arguments, 1), arguments).second);
    }
  }
  for (const auto& [term, arguments] : lists) EXPECT_EQ(terms.apply(function, arguments, 1), term);
}

TEST(Terms, FactorsStayExactFarPastSixtyFourBits) {
  TermStore terms(Limits{}.tasks);
  const TermId x = terms.input(terms.symbol("x", "x"), 1);
  TermId scaled = x;
  for (int i = 0; i < 100; ++i) scaled = terms.scale(scaled, {9, 10});
  EXPECT_NE(scaled, x);
  for (int i = 0; i < 50; ++i) scaled = terms.scale(scaled, {100, 81});
  EXPECT_EQ(scaled, x);
}

TEST(Terms, EqualFingerprintsProveNothing) {
  TermStore terms(Limits{}.tasks);
  const TermId x = terms.input(terms.symbol("x", "x"), 1);
  EXPECT_NE(terms.scale(x, {std::int64_t{1} << 61U, 1}), x);  // The factor is 1 modulo the prime.
}

TEST(Terms, UnwrittenMemorySpoilsOnlyWhatDependsOnIt) {
  TermStore terms(Limits{}.tasks);
  const TermId x = terms.input(terms.symbol("x", "x"), 2);
  const TermId half = terms.concat(std::vector{x, terms.poison(PoisonId{1}, 2)});
  EXPECT_EQ(terms.slice(half, 0, 2), x);
  EXPECT_EQ(terms.poison_of(terms.scale(half, {0, 1})), PoisonId{1});
  EXPECT_EQ(terms.poison_of(terms.apply(terms.symbol("F", "F"), std::vector{half}, 1)), PoisonId{1});
}

TEST(Fractions, AreTheSimplestNearby) {
  EXPECT_EQ(simplest_fraction(0.1), (Fraction{1, 10}));
  EXPECT_EQ(simplest_fraction(-0.333333333333), (Fraction{-1, 3}));
  EXPECT_EQ(simplest_fraction(1e-13), (Fraction{1, 10'000'000'000'000}));
  EXPECT_EQ(simplest_fraction(65536), (Fraction{65536, 1}));
}

TEST(Contents, DoNotDependOnHowTheyWereCut) {
  const Contents whole{patch_of(NodeId{0}, whole_box({4, 4}), 0, 1)};
  const auto assembled = [&](const std::vector<std::pair<Box, Shape>>& pieces) {
    Contents contents;
    for (const auto& [from, to] : pieces) add_moved(contents, whole, from, to);
    return contents;
  };
  const Box top{{0, 0}, {1, 4}};
  const Box left{{1, 0}, {3, 2}};
  const Box right{{1, 2}, {3, 2}};
  EXPECT_TRUE(hold_the_same(whole, assembled({{right, {1, 2}}, {top, {0, 0}}, {left, {1, 0}}})));
  EXPECT_FALSE(hold_the_same(whole, assembled({{right, {1, 0}}, {top, {0, 0}}, {left, {1, 2}}})));
  EXPECT_FALSE(hold_the_same(whole, assembled({{right, {1, 2}}, {top, {0, 0}}, {right, {1, 2}}})));
  EXPECT_FALSE(hold_the_same(whole, assembled({{right, {1, 2}}, {left, {1, 0}}})));
}

}  // namespace
}  // namespace rehearse::detail
