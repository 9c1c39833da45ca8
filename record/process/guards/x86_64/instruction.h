#pragma once

#include <ucontext.h>

#include <array>

#include "record/process/guards/x86_64/decoding.h"

namespace rehearse::detail::recorder::guards {

// The instruction that has faulted at an address.
class Instruction {
 public:
  Instruction(const ucontext_t& context, std::uintptr_t fault_address);

  // The bytes that it may reach.
  std::span<const Touch> touches() const { return std::span(touches_).first(touch_count_); }
  // Vector code loads more than it uses, and masks some of what it stores. It needs a hold.
  Touch surely_used_part(const Touch& touch) const;

  // A `rep movs` or `rep stos`, which would trap after each element if it were stepped.
  bool is_long_repeat() const { return is_long_repeat_; }
  // It needs a hold.
  void run_repeat(ucontext_t& context) const;

 private:
  Decoded decoded_;
  std::array<Touch, 2> touches_;
  std::size_t touch_count_ = 0;
  bool is_long_repeat_ = false;
};

}  // namespace rehearse::detail::recorder::guards
