#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "base/random.h"
#include "plan/plan.h"

namespace rehearse::detail {
namespace {

using testing::ElementsAre;

// Each byte as its allocation and its offset there, in order.
std::vector<std::pair<BufferId, std::uint64_t>> bytes_in(std::span<const ByteRange> ranges) {
  std::vector<std::pair<BufferId, std::uint64_t>> bytes;
  for (const ByteRange& range : ranges) {
    for (std::uint64_t byte = 0; byte < range.bytes(); ++byte)
      bytes.emplace_back(range.allocation, range.begin_of(byte / range.length) + byte % range.length);
  }
  return bytes;
}

TEST(ByteRanges, MergingAndTakingPartsKeepEveryByteInItsPlace) {
  Random random(1);
  const auto any_range = [&] {
    return ByteRange{BufferId{random.below(2)}, 1 + random.below(3), random.below(9), random.below(4),
                     random.below(6)};
  };
  int parts = 0;
  for (int round = 0; round < 5000; ++round) {
    std::vector<ByteRange> given;
    std::vector<ByteRange> view;
    for (std::uint32_t left = 1 + random.below(3); left > 0; --left)
      append_range(view, given.emplace_back(any_range()));
    const auto whole = bytes_in(given);
    ASSERT_EQ(bytes_in(view), whole);

    const ByteRange part = any_range();
    if (part.end() > whole.size()) continue;
    std::vector<ByteRange> taken;
    append_part(taken, view, part);
    auto expected = bytes_in({&part, 1});
    for (auto& byte : expected) byte = whole[byte.second];
    ASSERT_EQ(bytes_in(taken), expected);
    ++parts;
  }
  EXPECT_GT(parts, 500);
}

TEST(ByteRanges, AColumnIsOneRange) {
  std::vector<ByteRange> column;
  for (std::uint64_t row = 0; row < 100; ++row) append_range(column, {.offset = 8 + 64 * row, .length = 4});
  EXPECT_THAT(column, ElementsAre(ByteRange{.count = 100, .offset = 8, .length = 4, .stride = 64}));
}

TEST(Members, KeepTheirOrder) {
  const Members members({Rank{5}, Rank{1}, Rank{3}});
  EXPECT_THAT(members.ascending(), ElementsAre(Rank{1}, Rank{3}, Rank{5}));
  for (std::size_t position = 0; position < members.size(); ++position)
    EXPECT_EQ(members.position_of(members[position]), position);
  EXPECT_FALSE(members.contains(Rank{2}));
}

TEST(Fractions, AConstantAndItsComplementAddUpToOne) {
  std::int64_t scale = 1;
  for (int nines = 1; nines <= 9; ++nines) {
    scale *= 10;
    const double nearly_one = static_cast<double>(scale - 1) / static_cast<double>(scale);
    EXPECT_EQ(simplest_fraction(nearly_one), (Fraction{scale - 1, scale}));
    EXPECT_EQ(simplest_fraction(1 - nearly_one), (Fraction{1, scale}));
  }
}

TEST(Fractions, AQuotientOfTwoCountsIsExact) {
  for (const std::int64_t count : {3, 7, 1023, 99'999, 100'001, 1'000'003, 30'000'001}) {
    for (const std::int64_t part : {1, 2, 1000}) {
      const std::int64_t common = std::gcd(part, count);
      EXPECT_EQ(simplest_fraction(static_cast<double>(part) / static_cast<double>(count)),
                (Fraction{part / common, count / common}));
    }
  }
}

TEST(Fractions, RoundingChangesNothingAndADigitDoes) {
  EXPECT_EQ(simplest_fraction(0.1 + 0.2), (Fraction{3, 10}));
  EXPECT_EQ(simplest_fraction(-1e-13), (Fraction{-1, 10'000'000'000'000}));
  EXPECT_EQ(simplest_fraction(1 / std::sqrt(96.0)), simplest_fraction(std::sqrt(1 / 96.0)));
  EXPECT_NE(simplest_fraction(1.001e-13), simplest_fraction(1e-13));
  EXPECT_NE(simplest_fraction(0.99999999), simplest_fraction(0.999999991));
}

}  // namespace

}  // namespace rehearse::detail
