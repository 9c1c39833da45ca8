#include "base/parallel.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <mutex>

#include "base/time_limit.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

TEST(Parallel, EachPartIsDoneOnce) {
  for (const std::uint32_t threads : {1, 2, 64}) {
    for (const std::size_t count : {0, 1, 1000}) {
      std::vector<int> times(count);
      in_parallel(count, threads, [&](std::size_t i) { ++times[i]; });
      EXPECT_EQ(times, std::vector(count, 1));
    }
  }
}

TEST(Parallel, TheErrorIsThatOfTheLowestPart) {
  const auto work = [](std::size_t i) {
    if (i >= 40) throw InputError(std::to_string(i));
  };
  for (std::uint32_t threads = 1; threads < 64; ++threads)
    EXPECT_EQ(refusal_of([&] { in_parallel(1000, threads, work); }), "40");
}

TEST(Parallel, AWorkerRunsBesideTheCallerAndUnderItsLimits) {
  if (core_count() < 2) GTEST_SKIP() << "there is one core";
  const TimeLimit time_limit(std::optional(3600.0));
  const TimeLimit::Deadline deadline = TimeLimit::deadline();
  std::latch both(2);
  in_parallel(2, 6, [&](std::size_t /*i*/) {
    both.arrive_and_wait();
    EXPECT_EQ(TimeLimit::deadline(), deadline);
    EXPECT_EQ(threads_for(1'000'000), 3U);
  });
}

TEST(Parallel, AnInnerLoopMayRunUnderALock) {
  std::mutex mutex;
  std::atomic<int> parts = 0;
  in_parallel(200, 16, [&](std::size_t /*i*/) {
    const std::scoped_lock lock(mutex);
    in_parallel(8, 4, [&](std::size_t /*j*/) { ++parts; });
  });
  EXPECT_EQ(parts, 1600);
}

}  // namespace
}  // namespace rehearse::detail
