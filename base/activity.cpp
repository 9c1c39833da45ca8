#include "base/activity.h"

#include <fmt/core.h>

#include <atomic>

namespace rehearse::detail {
namespace {

constexpr std::uint64_t no_percentage = 101;
std::atomic<const char*> current_activity = "reading";
std::atomic<std::uint64_t> current_percentage = no_percentage;

}  // namespace

void note_activity(const char* what, std::uint64_t done, std::uint64_t total) {
  current_activity.store(what, std::memory_order_relaxed);
  current_percentage.store(total == 0 ? no_percentage : 100 * done / total, std::memory_order_relaxed);
}

std::string activity_text() {
  const char* what = current_activity;
  const std::uint64_t percentage = current_percentage;
  return percentage >= no_percentage ? what : fmt::format("{}, {}%", what, percentage);
}

}  // namespace rehearse::detail
