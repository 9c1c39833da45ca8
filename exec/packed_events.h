#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "runtime/event.h"

namespace rehearse::detail {

// A rank's events, each as its distance from the one before. Tasks that run one after another are mostly
// neighbours in the plan, so an event usually takes one byte.
class PackedEvents {
 public:
  // Seven bits of a number, the lowest first, and a bit that says that more follow. It is no `std::byte`,
  // since after a write of one the compiler must read everything again.
  enum class Digit : std::uint8_t {};

  PackedEvents() = default;
  // From another's `digits`. Nothing may be added to it.
  explicit PackedEvents(std::vector<Digit> digits) : digits_(std::move(digits)) {}

  void add(Event event) {
    const std::int64_t word = 2 * std::int64_t{index(event.task)} + index(event.phase);
    const std::int64_t distance = word - std::exchange(last_word_, word);
    auto rest = static_cast<std::uint64_t>(distance < 0 ? -2 * distance - 1 : 2 * distance);
    for (; rest >= base; rest /= base) [[unlikely]]
      digits_.push_back(id_at<Digit>(base + rest % base));
    digits_.push_back(id_at<Digit>(rest));
  }

  void append_to(std::vector<Event>& events) const {
    std::int64_t word = 0;
    std::int64_t number = 0;
    std::int64_t weight = 1;
    for (const Digit digit : digits_) {
      number += index(digit) % base * weight;
      weight *= base;
      if (index(digit) >= base) continue;
      word += number % 2 == 0 ? number / 2 : -(number + 1) / 2;
      events.push_back({id_at<TaskId>(word / 2), id_at<Phase>(word % 2)});
      number = 0;
      weight = 1;
    }
  }

  bool empty() const { return digits_.empty(); }
  std::span<const Digit> digits() const { return digits_; }

 private:
  static constexpr std::uint32_t base = 0x80;

  std::vector<Digit> digits_;
  std::int64_t last_word_ = 0;
};

}  // namespace rehearse::detail
