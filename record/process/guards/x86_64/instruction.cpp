#include "record/process/guards/x86_64/instruction.h"

#include <algorithm>
#include <cstring>

#include "record/process/guards/x86_64/vector_reads.h"

namespace rehearse::detail::recorder::guards {
namespace {

constexpr greg_t write_fault = 0x2;  // In a page fault's error code.
constexpr unsigned movs = 0xa4;      // Opcodes, without the bit for the elements' size.
constexpr unsigned stos = 0xaa;

// These name memory without using its value. `or $0` is how compilers write a fence.
bool only_names_memory(const Decoded& decoded) {
  const ZydisMnemonic mnemonic = decoded.head.mnemonic;
  const ZydisDecodedOperand& source = decoded.all_operands[1];
  return mnemonic == ZYDIS_MNEMONIC_CLFLUSH || mnemonic == ZYDIS_MNEMONIC_CLFLUSHOPT ||
         mnemonic == ZYDIS_MNEMONIC_CLWB ||
         (mnemonic == ZYDIS_MNEMONIC_OR && source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
          source.imm.value.u == 0);
}

bool repeats_upwards(const Decoded& decoded, const ucontext_t& context) {
  const auto opcode = decoded.head.opcode & ~1U;
  return (decoded.head.attributes & ZYDIS_ATTRIB_HAS_REP) != 0 && (opcode == movs || opcode == stos) &&
         (decoded.head.attributes & ZYDIS_ATTRIB_HAS_SEGMENT) == 0 && decoded.head.address_width == 64 &&
         (context.uc_mcontext.gregs[REG_EFL] & direction_flag) == 0;
}

bool is_masked(const Decoded& decoded) {
  const ZydisRegister mask = decoded.head.avx.mask.reg;
  return (mask > ZYDIS_REGISTER_K0 && mask <= ZYDIS_REGISTER_K7) ||
         std::strstr(ZydisMnemonicGetString(decoded.head.mnemonic), "maskmov") != nullptr;
}

bool is_wholly_forbidden(const Touch& touch) {
  for (std::uint64_t offset = 0; offset < touch.length; ++offset)
    if (!is_forbidden({touch.address + offset, 1, touch.is_write})) return false;
  return true;
}

}  // namespace

Instruction::Instruction(const ucontext_t& context, std::uintptr_t fault_address)
    : decoded_(context.uc_mcontext.gregs[REG_RIP]) {
  if (only_names_memory(decoded_)) return;
  is_long_repeat_ = repeats_upwards(decoded_, context);
  const greg_t* registers = context.uc_mcontext.gregs;
  for (const ZydisDecodedOperand& operand : decoded_.operands()) {
    if (!is_in_memory(operand) || touch_count_ == touches_.size()) continue;
    Touch& touch = touches_[touch_count_++] = MemoryOperand(decoded_, operand).touch(registers);
    if (is_long_repeat_) touch.length *= registers[REG_RCX];
  }
  const auto has_fault = [&](const Touch& touch) { return fault_address - touch.address < touch.length; };
  if (std::ranges::any_of(touches(), has_fault)) return;
  // As in a gather, whose addresses are in a vector.
  touches_[0] = {fault_address, 1, (context.uc_mcontext.gregs[REG_ERR] & write_fault) != 0};
  touch_count_ = 1;
}

Touch Instruction::surely_used_part(const Touch& touch) const {
  if (is_long_repeat_ || touch.length == 1) return touch;
  if (!touch.is_write && is_in_string_function(decoded_))
    return {touch.address, reads_first_byte_of_argument(decoded_) ? 1U : 0U, false};
  const bool may_skip_lanes = is_masked(decoded_) || (!touch.is_write && may_discard_lanes(decoded_));
  return !may_skip_lanes || is_wholly_forbidden(touch) ? touch : Touch{};
}

void Instruction::run_repeat(ucontext_t& context) const {
  greg_t* registers = context.uc_mcontext.gregs;
  const std::uint64_t element = decoded_.all_operands[0].size / 8U;
  const std::uint64_t length = element * registers[REG_RCX];
  char* to = pointer_to<char>(registers[REG_RDI]);
  const bool is_copy = (decoded_.head.opcode & ~1U) == movs;
  const char* from =
      is_copy ? pointer_to<char>(registers[REG_RSI]) : reinterpret_cast<char*>(&registers[REG_RAX]);
  if (is_copy && (to <= from || to >= from + length)) {
    std::memmove(to, from, length);
  } else if (!is_copy && element == 1) {
    std::memset(to, *from, length);
  } else {
    for (std::uint64_t done = 0; done < length; done += element)
      std::memmove(to + done, from + (is_copy ? done : 0), element);
  }
  registers[REG_RDI] += static_cast<greg_t>(length);
  registers[REG_RSI] += static_cast<greg_t>(is_copy ? length : 0);
  registers[REG_RCX] = 0;
  registers[REG_RIP] += decoded_.head.length;
}

}  // namespace rehearse::detail::recorder::guards
