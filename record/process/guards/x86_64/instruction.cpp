#include "record/process/guards/x86_64/instruction.h"

#include <pthread.h>

#include <algorithm>
#include <cstring>

#include "record/process/guards/x86_64/vector_reads.h"

namespace rehearse::detail::recorder::guards {
namespace {

constexpr greg_t direction_flag = 0x400;
constexpr greg_t write_fault = 0x2;  // In a page fault's error code.
constexpr unsigned movs = 0xa4;      // Opcodes, without the bit for the elements' size.
constexpr unsigned stos = 0xaa;

constinit ZydisDecoder decoder{};

std::uint64_t value_of(ZydisRegister name, const Decoded& decoded, const ucontext_t& context) {
  static constexpr std::array by_number{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                        REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                        REG_R12, REG_R13, REG_R14, REG_R15};
  if (name == ZYDIS_REGISTER_RIP) return decoded.next();
  if (name == ZYDIS_REGISTER_FS) return pthread_self();
  if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15) return 0;
  return context.uc_mcontext.gregs[by_number[name - ZYDIS_REGISTER_RAX]];
}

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

void prepare_decoding() {
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  // The decoder binds its own functions at their first use, for which the loader reads the heap.
  static constexpr std::array<std::uint8_t, 13> samples{0x48, 0x8b, 0x04, 0x08, 0xf3, 0xa4, 0x50,
                                                        0x62, 0xf1, 0x7f, 0x29, 0x7f, 0x00};
  const auto first = reinterpret_cast<std::uintptr_t>(samples.data());
  for (std::uintptr_t code = first; code < first + samples.size();) code = Decoded(code).next();
  find_string_functions();
}

Decoded::Decoded(std::uintptr_t code) : address(code) {
  is_valid = ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, pointer_to(code), ZYDIS_MAX_INSTRUCTION_LENGTH,
                                                 &head, all_operands.data()));
  if (!is_valid) head = {};
}

Instruction::Instruction(const ucontext_t& context, std::uintptr_t fault_address)
    : decoded_(context.uc_mcontext.gregs[REG_RIP]) {
  if (only_names_memory(decoded_)) return;
  is_long_repeat_ = repeats_upwards(decoded_, context);
  for (const ZydisDecodedOperand& operand : decoded_.operands()) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type == ZYDIS_MEMOP_TYPE_MEM &&
        touch_count_ < touches_.size())
      touches_[touch_count_++] = touch_of(operand, context);
  }
  const auto has_fault = [&](const Touch& touch) { return fault_address - touch.address < touch.length; };
  if (std::ranges::any_of(touches(), has_fault)) return;
  // As in a gather, whose addresses are in a vector.
  touches_[0] = {fault_address, 1, (context.uc_mcontext.gregs[REG_ERR] & write_fault) != 0};
  touch_count_ = 1;
}

Touch Instruction::touch_of(const ZydisDecodedOperand& operand, const ucontext_t& context) const {
  const auto value = [&](ZydisRegister name) { return value_of(name, decoded_, context); };
  const auto& memory = operand.mem;
  Touch touch{
      value(memory.segment) + value(memory.base) + value(memory.index) * memory.scale + memory.disp.value,
      operand.size / 8U, (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0};
  const bool is_push = operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && touch.is_write &&
                       memory.base == ZYDIS_REGISTER_RSP;
  if (is_push) touch.address -= touch.length;
  if (is_long_repeat_) touch.length *= value(ZYDIS_REGISTER_RCX);
  return touch;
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
