#include "record/process/guards/x86_64/decoding.h"

#include <pthread.h>

namespace rehearse::detail::recorder::guards {
namespace {

constinit ZydisDecoder decoder{};

}  // namespace

void prepare_decoding() {
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  // The decoder binds its own functions at their first use, for which the loader reads the heap.
  static constexpr std::array<std::uint8_t, 13> samples{0x48, 0x8b, 0x04, 0x08, 0xf3, 0xa4, 0x50,
                                                        0x62, 0xf1, 0x7f, 0x29, 0x7f, 0x00};
  const auto first = reinterpret_cast<std::uintptr_t>(samples.data());
  for (std::uintptr_t code = first; code < first + samples.size();) code = Decoded(code).next();
  whole_register(ZYDIS_REGISTER_AL);
}

Decoded::Decoded(std::uintptr_t code) : address(code) {
  is_valid = ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, pointer_to(code), ZYDIS_MAX_INSTRUCTION_LENGTH,
                                                 &head, all_operands.data()));
  if (!is_valid) head = {};
}

ZydisRegister whole_register(ZydisRegister name) {
  return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
}

ZydisRegister whole_register(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? whole_register(operand.reg.value)
                                                     : ZYDIS_REGISTER_NONE;
}

int place_of(ZydisRegister name) {
  static constexpr std::array by_number{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                        REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                        REG_R12, REG_R13, REG_R14, REG_R15};
  return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15 ? by_number[name - ZYDIS_REGISTER_RAX] : -1;
}

MemoryOperand::MemoryOperand(const Decoded& decoded, const ZydisDecodedOperand& operand)
    : offset_(operand.mem.disp.value),
      base_(place_of(operand.mem.base)),
      index_(place_of(operand.mem.index)),
      length_(operand.size / 8U),
      scale_(operand.mem.scale),
      is_threads_own_(operand.mem.segment == ZYDIS_REGISTER_FS),
      is_written_((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) {
  if (operand.mem.base == ZYDIS_REGISTER_RIP) offset_ += decoded.next();
  const bool is_push =
      operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && is_written_ && base_ == REG_RSP;
  if (is_push) offset_ -= length_;
}

Touch MemoryOperand::touch(const greg_t* registers) const {
  std::uintptr_t address = offset_;
  if (base_ >= 0) address += registers[base_];
  if (index_ >= 0) address += static_cast<std::uint64_t>(registers[index_]) * scale_;
  if (is_threads_own_) address += pthread_self();
  return {address, length_, is_written_};
}

}  // namespace rehearse::detail::recorder::guards
