#pragma once

#include <Zydis/Decoder.h>
#include <ucontext.h>

#include <array>

#include "record/process/guards/watcher.h"

namespace rehearse::detail::recorder::guards {

constexpr greg_t direction_flag = 0x400;

// Call it once, outside any handler.
void prepare_decoding();

struct Decoded {
  explicit Decoded(std::uintptr_t code);

  std::span<const ZydisDecodedOperand> operands() const {
    return std::span(all_operands).first(head.operand_count);
  }
  std::uintptr_t next() const { return address + head.length; }

  std::uintptr_t address;
  bool is_valid = false;
  ZydisDecodedInstruction head;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> all_operands;
};

// The widest register that holds this one, such as RAX for AL.
ZydisRegister whole_register(ZydisRegister name);
ZydisRegister whole_register(const ZydisDecodedOperand& operand);
// Its place in a context's `gregs`. It is -1 unless that is one of the sixteen general registers.
int place_of(ZydisRegister name);

// This leaves out the operand of a `lea`, and that of a gather.
inline bool is_in_memory(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type == ZYDIS_MEMOP_TYPE_MEM;
}

class MemoryOperand {
 public:
  MemoryOperand() = default;
  MemoryOperand(const Decoded& decoded, const ZydisDecodedOperand& operand);

  Touch touch(const greg_t* registers) const;

 private:
  std::uint64_t offset_ = 0;
  int base_ = -1;
  int index_ = -1;
  std::uint16_t length_ = 0;
  std::uint8_t scale_ = 0;
  bool is_threads_own_ = false;
  bool is_written_ = false;
};

}  // namespace rehearse::detail::recorder::guards
