#include "base/quantity.h"

#include <gtest/gtest.h>

namespace rehearse::detail {
namespace {

TEST(Quantity, SizesAndRatesShareTheirUnits) {
  EXPECT_EQ(bytes_in("4096"), 4096U);
  EXPECT_EQ(bytes_in("1.5 MB"), 1'500'000U);
  EXPECT_EQ(bytes_in("80GiB"), 80ULL << 30U);
  EXPECT_EQ(quantity_in("2 KiB/s", Quantity::bandwidth), 2048);
  EXPECT_EQ(quantity_in("8 Gbit/s", Quantity::bandwidth), 1e9);
  EXPECT_EQ(quantity_in("8\u00a0Gbps", Quantity::bandwidth), 1e9);
  for (const char* text : {"", "-1", "nan", "inf", "1e17", "1 GB/s", "1 gb"})
    EXPECT_EQ(bytes_in(text), std::nullopt) << text;
}

TEST(Quantity, OnlyAWaitIsInMinutes) {
  EXPECT_EQ(quantity_in("5m", Quantity::wait), 300);
  EXPECT_EQ(quantity_in("250ms", Quantity::wait), 0.25);
  EXPECT_EQ(quantity_in("5 m", Quantity::time), std::nullopt);
  EXPECT_EQ(quantity_in("5", Quantity::time), std::nullopt);
}

}  // namespace
}  // namespace rehearse::detail
