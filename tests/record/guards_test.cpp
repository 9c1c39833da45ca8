#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <random>
#include <set>

#include "record/process/guards/pool.h"
#include "record/process/guards/watches.h"

namespace rehearse::detail::recorder::guards {
namespace {

std::vector<ByteRuns> random_buffer(std::mt19937& random) {
  std::vector<ByteRuns> buffer(1 + random() % 3);
  for (ByteRuns& runs : buffer)
    runs = {1000 + random() % 200, random() % 5, static_cast<std::int64_t>(random() % 41) - 20,
            random() % 12};
  return buffer;
}

std::set<std::uintptr_t> bytes_in(const std::vector<ByteRuns>& buffer) {
  std::set<std::uintptr_t> bytes;
  for (const ByteRuns& runs : buffer)
    for (std::uint64_t byte = 0; byte < runs.count * runs.length; ++byte)
      bytes.insert(runs.address + byte / runs.length * runs.stride + byte % runs.length);
  return bytes;
}

TEST(Guards, FindTheFirstCommonByteAsAListOfAllBytesDoes) {
  std::mt19937 random(1);
  Pool pool;
  int overlaps = 0;
  for (int round = 0; round < 5000; ++round) {
    const auto one = random_buffer(random);
    const auto other = random_buffer(random);
    std::vector<std::uintptr_t> common;
    std::ranges::set_intersection(bytes_in(one), bytes_in(other), std::back_inserter(common));
    const auto expected = common.empty() ? std::nullopt : std::optional(common.front());
    ASSERT_EQ(ByteSet(one, &pool).first_byte_in(ByteSet(other, &pool)), expected) << round;
    overlaps += expected ? 1 : 0;
  }
  EXPECT_GT(overlaps, 1000);
  EXPECT_LT(overlaps, 4000);
}

TEST(Guards, CompareColumnsWithoutWalkingThem) {
  constexpr std::uint64_t rows = 1'000'000'000'000;
  EXPECT_EQ(first_common_byte({0, 8, 64, rows}, {8, 8, 64, rows}), std::nullopt);
  EXPECT_EQ(first_common_byte({0, 8, 64, rows}, {8, 8, 128, rows}), std::nullopt);
  EXPECT_EQ(first_common_byte({0, 8, 64, rows}, Comb::whole(64 * (rows - 1) - 3, 4)), 64 * (rows - 1));
}

TEST(Guards, VisitOnlyTheWatchesNearAnAddress) {
  Pool pool;
  WatchIndex index(&pool);
  std::deque<Watch> watches;
  for (std::uintptr_t address = 0; address < 8000; address += 8)
    index.add(watches.emplace_back(std::array{ByteRuns{address, 8}}, &pool));
  index.add(watches.emplace_back(std::array{ByteRuns{3, 1, 1000, 9}}, &pool));
  const auto near = [&](std::uintptr_t begin, std::uintptr_t end) {
    std::set<std::uintptr_t> found;
    index.for_each_near(begin, end, [&](const Watch& watch) { found.insert(watch.bytes.begin()); });
    return found;
  };
  EXPECT_EQ(near(7007, 7009), (std::set<std::uintptr_t>{3, 7000, 7008}));
  index.remove(watches.back());
  EXPECT_EQ(near(7008, 7016), std::set<std::uintptr_t>{7008});
}

TEST(Guards, SnapshotsShowAChangeOfAnyByteAndOfNoGap) {
  std::vector<char> memory(100'000);
  const auto begin = reinterpret_cast<std::uintptr_t>(memory.data());
  Pool pool;
  const ByteSet bytes(std::array{ByteRuns{begin, 77, 100, 1000}}, &pool);
  Snapshot snapshot(&pool);
  snapshot.take(bytes, size_of(bytes));
  for (std::size_t offset = 0; offset < memory.size(); offset += 997) {
    memory[offset] = 1;
    const auto change = snapshot.first_change(bytes);
    memory[offset] = 0;
    ASSERT_EQ(change.has_value(), offset % 100 < 77) << offset;
    const std::uint64_t slack = offset < Snapshot::copied_bytes ? 1 : 2 * Snapshot::block_bytes;
    EXPECT_LT(begin + offset - change.value_or(begin + offset), slack) << offset;
  }
}

TEST(Guards, GiveANewCallStackItsTurnAfterAnOldOneIsRefused) {
  Budget budget;
  std::uint64_t turns = 0;
  for (; budget.grant(turns, step_ns); ++turns) budget.spend(1'000'000);
  EXPECT_GT(turns, 200U);
  EXPECT_TRUE(budget.grant(0, step_ns));
  EXPECT_TRUE(budget.grant(3, step_ns));
}

}  // namespace
}  // namespace rehearse::detail::recorder::guards
