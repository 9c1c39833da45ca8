#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/limits.h"

namespace rehearse::detail::script {

// A fault in a script that has no place yet. The parser or the interpreter turns it into an `InputError` at
// the innermost piece of the script that it was working on.
struct Fault {
  std::string cause;
};

[[noreturn]] void throw_fault(fmt::string_view pattern, fmt::format_args arguments);

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  throw_fault(pattern, fmt::make_format_args(arguments...));
}

// "`subject` is not part of the script language", with what to write instead.
std::string outside_subset(std::string_view subject, std::string_view hint = {});

// Bounds a script's time, memory and depth. It belongs to the thread that made it.
class Budget {
 public:
  // So that the limit on steps bounds memory too.
  static constexpr std::uint64_t bytes_per_step = 4;

  // One level of nesting, for as long as it lives.
  class Level {
   public:
    Level(Budget& budget, std::string_view subject);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --budget_.depth_; }

   private:
    Budget& budget_;
  };

  explicit Budget(const Limits& limits);

  void spend(std::uint64_t steps) {
    if (steps > steps_to_next_look_) look_at_limits(steps);
    steps_to_next_look_ -= steps;
  }
  void spend_keeping(std::size_t bytes) { spend(bytes / bytes_per_step); }
  // For work, such as a search, that reads much and makes little.
  void spend_reading(std::size_t bytes) { spend(bytes / 16); }
  // Refuses now what is sure to run out later.
  void require(std::uint64_t steps, std::string_view subject) const {
    if (steps > steps_to_next_look_ + steps_after_it_) run_out(subject);
  }
  // The limit on nesting can be raised, but the stack cannot.
  void check_stack() const {
    if (stack_position() < stack_floor_) fail("the script is nested too deeply to run; split it up");
  }

 private:
  static std::uintptr_t stack_position() {
    return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  }
  // Refuses a script that is out of steps or of time, and else makes room for these steps and some more.
  void look_at_limits(std::uint64_t steps);
  void set_next_look(std::uint64_t steps);
  [[noreturn]] void run_out(std::string_view subject) const;

  Limit steps_;
  Limit nesting_;
  // What is left is in two parts, so that a step costs one comparison and the clock is seldom read.
  std::uint64_t steps_to_next_look_ = 0;
  std::uint64_t steps_after_it_;
  std::uint64_t depth_ = 0;
  std::uintptr_t stack_floor_;
};

}  // namespace rehearse::detail::script
