#pragma once

#include "record/process/guards/x86_64/decoding.h"

// Runs single instructions of the program in a signal's handler, on the registers of its context. The
// processor runs a copy of each, so only jumps are imitated. All of this needs a `Standstill`.
namespace rehearse::detail::recorder::guards {

class Copy {
 public:
  // The copy of the instruction at an address, whose next 15 bytes can be read. It lasts until the next call.
  static const Copy& of(std::uintptr_t address, std::int64_t& cost_ns);

  // Otherwise it may raise a signal or enter the kernel, or is too rare to matter.
  bool can_run(const ucontext_t& context) const;
  std::span<const MemoryOperand> memory() const { return {memory_.data(), memory_count_}; }
  // Its memory must be accessible.
  void run(ucontext_t& context, std::int64_t& cost_ns) const;

 private:
  enum class Kind : std::uint8_t { refused, idle, plain, vector, branch, jump, call, leave_function };

  static Kind kind_of_instruction(const Decoded& decoded);
  void translate(std::uintptr_t address, std::uint8_t* code);
  bool write_code(const Decoded& decoded);
  greg_t target(const greg_t* registers) const;

  std::uintptr_t address_ = 0;
  std::array<std::uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> bytes_{};
  std::uint8_t length_ = 0;
  Kind kind_ = Kind::refused;
  std::uint8_t condition_ = 0;
  std::uint8_t memory_count_ = 0;
  std::array<MemoryOperand, 2> memory_;
  std::uint8_t* code_ = nullptr;
  int borrowed_register_ = -1;  // It stands in for %rip in the copy's address.
  // Without either, a jump's target is in its first memory operand.
  std::uintptr_t fixed_target_ = 0;
  int target_register_ = -1;
};

}  // namespace rehearse::detail::recorder::guards
