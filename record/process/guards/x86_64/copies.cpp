#include "record/process/guards/x86_64/copies.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

// Loads the registers from `gregs` and the vectors from `state` unless that is null, and jumps to `code`,
// which jumps to `rehearse_copy_end`. That stores them again, and returns the flags.
asm(R"(
  .pushsection .text
  .macro rehearse_load name, index
  mov 8 * \index(%rdi), \name
  .endm
  .macro rehearse_store name, index
  mov \name, 8 * \index(%rdi)
  .endm
  .macro rehearse_all_but_rdi move
  .irp number, 8, 9, 10, 11, 12, 13, 14, 15
  \move %r\number, (\number-8)
  .endr
  \move %rsi, 9
  \move %rbp, 10
  \move %rbx, 11
  \move %rdx, 12
  \move %rax, 13
  \move %rcx, 14
  \move %rsp, 15
  .endm
  .macro rehearse_vectors instruction, state
  test \state, \state
  jz 1f
  mov $0xe6, %eax  # SSE, AVX and AVX-512, as far as the frame has room for them.
  and 472(\state), %eax
  xor %edx, %edx
  \instruction (\state)
1:
  .endm

  .p2align 4
rehearse_run_copy:
  .irp name, %rbx, %rbp, %r12, %r13, %r14, %r15, %rdx, %rdi
  push \name
  .endr
  mov %rsp, rehearse_own_stack(%rip)
  mov %rsi, rehearse_spare(%rip)
  mov %rdx, %r8
  rehearse_vectors xrstor64, %r8
  push %rcx
  popf
  rehearse_all_but_rdi rehearse_load
  rehearse_load %rdi, 8
  jmp *rehearse_spare(%rip)
rehearse_copy_end:
  mov %rdi, rehearse_spare(%rip)
  mov rehearse_own_stack(%rip), %rdi
  mov (%rdi), %rdi
  rehearse_all_but_rdi rehearse_store
  mov rehearse_spare(%rip), %rax
  rehearse_store %rax, 8
  mov rehearse_own_stack(%rip), %rsp
  pushf
  pop %rcx
  pop %rdi
  pop %r8
  rehearse_vectors xsave64, %r8
  mov %rcx, %rax
  .irp name, %r15, %r14, %r13, %r12, %rbp, %rbx
  pop \name
  .endr
  ret
  .popsection

  .local rehearse_own_stack, rehearse_spare
  .comm rehearse_own_stack, 8, 8
  .comm rehearse_spare, 8, 8
)");

#pragma GCC visibility push(hidden)
extern "C" {
greg_t rehearse_run_copy(greg_t* gregs, const void* code, void* state, greg_t flags);
extern const char rehearse_copy_end[];
}
#pragma GCC visibility pop

namespace rehearse::detail::recorder::guards {
namespace {

constexpr std::size_t kept_copies = 4096;
constexpr std::size_t code_bytes = 32;
constexpr greg_t arithmetic_flags = 0x8d5;

bool is_met(unsigned condition, greg_t flags) {
  const auto flag = [&](int bit) { return (flags >> bit & 1) != 0; };
  const bool carry = flag(0), parity = flag(2), zero = flag(6), sign = flag(7), overflow = flag(11);
  const bool less = sign != overflow;
  return std::array{overflow, carry, zero, carry || zero, sign, parity, less, less || zero}[condition / 2] !=
         (condition % 2 == 1);
}

// The kernel has saved them with `xsave`, and no arithmetic on them can raise SIGFPE.
bool are_vectors_usable(const ucontext_t& context) {
  constexpr std::uint32_t masked_exceptions = 0x1f80;
  constexpr std::size_t magic_offset = 464;
  const auto* state = context.uc_mcontext.fpregs;
  std::uint32_t magic = 0;
  std::memcpy(&magic, reinterpret_cast<const char*>(state) + magic_offset, sizeof magic);
  return magic == FP_XSTATE_MAGIC1 && (state->mxcsr & masked_exceptions) == masked_exceptions;
}

bool is_ordinary(const ZydisDecodedOperand& operand) {
  if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY)
    return operand.mem.segment != ZYDIS_REGISTER_GS && operand.mem.type != ZYDIS_MEMOP_TYPE_VSIB;
  if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
  const ZydisRegister name = operand.reg.value;
  return place_of(whole_register(name)) >= 0 || name == ZYDIS_REGISTER_RFLAGS || name == ZYDIS_REGISTER_RIP ||
         (name >= ZYDIS_REGISTER_XMM0 && name <= ZYDIS_REGISTER_ZMM31) ||
         (name >= ZYDIS_REGISTER_K0 && name <= ZYDIS_REGISTER_K7);
}

bool is_vector(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && place_of(whole_register(operand)) < 0 &&
         operand.reg.value != ZYDIS_REGISTER_RFLAGS;
}

bool uses_register(const Decoded& decoded, ZydisRegister name) {
  return std::ranges::any_of(decoded.operands(), [&](const ZydisDecodedOperand& operand) {
    return whole_register(operand) == name ||
           (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == name);
  });
}

}  // namespace

Copy::Kind Copy::kind_of_instruction(const Decoded& decoded) {
  const ZydisDecodedInstruction& head = decoded.head;
  if (!decoded.is_valid || head.address_width != 64 || head.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
      !std::ranges::all_of(decoded.operands(), is_ordinary))
    return Kind::refused;
  switch (head.mnemonic) {
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
    case ZYDIS_MNEMONIC_JRCXZ:
    case ZYDIS_MNEMONIC_LOOP:
    case ZYDIS_MNEMONIC_LOOPE:
    case ZYDIS_MNEMONIC_LOOPNE:
    case ZYDIS_MNEMONIC_XBEGIN:
    case ZYDIS_MNEMONIC_XEND:
    case ZYDIS_MNEMONIC_XABORT:
      return Kind::refused;
    // In memory these reach beyond their operand.
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
    case ZYDIS_MNEMONIC_POP:
      return is_in_memory(decoded.all_operands[0]) ? Kind::refused : Kind::plain;
    case ZYDIS_MNEMONIC_LEA:
    case ZYDIS_MNEMONIC_LEAVE:
    case ZYDIS_MNEMONIC_PUSH:
      return Kind::plain;
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_ENDBR64:
      return Kind::idle;
    case ZYDIS_MNEMONIC_JMP:
      return Kind::jump;
    case ZYDIS_MNEMONIC_CALL:
      return Kind::call;
    case ZYDIS_MNEMONIC_RET:
      return head.operand_count_visible == 0 ? Kind::leave_function : Kind::refused;
    default:
      break;
  }
  switch (head.meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
      return Kind::branch;
    case ZYDIS_CATEGORY_PREFETCH:
      return Kind::idle;
    case ZYDIS_CATEGORY_BINARY:
    case ZYDIS_CATEGORY_BITBYTE:
    case ZYDIS_CATEGORY_BMI1:
    case ZYDIS_CATEGORY_BMI2:
    case ZYDIS_CATEGORY_CMOV:
    case ZYDIS_CATEGORY_CONVERT:
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_ROTATE:
    case ZYDIS_CATEGORY_SEMAPHORE:
    case ZYDIS_CATEGORY_SETCC:
    case ZYDIS_CATEGORY_SHIFT:
      return std::ranges::any_of(decoded.operands(), is_vector) ? Kind::vector : Kind::plain;
    case ZYDIS_CATEGORY_AVX:
    case ZYDIS_CATEGORY_AVX2:
    case ZYDIS_CATEGORY_AVX512:
    case ZYDIS_CATEGORY_BROADCAST:
    case ZYDIS_CATEGORY_KMASK:
    case ZYDIS_CATEGORY_LOGICAL_FP:
    case ZYDIS_CATEGORY_SSE:
    case ZYDIS_CATEGORY_VFMA:
      // Those without operands, such as `fxsave`, may use any register.
      return std::ranges::any_of(decoded.operands(), is_vector) || head.mnemonic == ZYDIS_MNEMONIC_VZEROUPPER
                 ? Kind::vector
                 : Kind::refused;
    default:
      return Kind::refused;
  }
}

const Copy& Copy::of(std::uintptr_t address, std::int64_t& cost_ns) {
  static constinit std::array<std::optional<Copy>, kept_copies> copies;
  static void* const code = mmap(nullptr, kept_copies * code_bytes, PROT_READ | PROT_WRITE | PROT_EXEC,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::size_t place = (address + address / kept_copies * 61) % kept_copies;
  Copy& copy = copies[place] ? *copies[place] : copies[place].emplace();
  const bool is_current =
      copy.address_ == address && std::memcmp(copy.bytes_.data(), pointer_to(address), copy.length_) == 0;
  // Where a process may not make code, every copy stays refused.
  if (!is_current && code != MAP_FAILED) {
    copy.translate(address, static_cast<std::uint8_t*>(code) + place * code_bytes);
    cost_ns += translation_ns;
  }
  return copy;
}

void Copy::translate(std::uintptr_t address, std::uint8_t* code) {
  const Decoded decoded(address);
  *this = {};
  address_ = address;
  length_ = decoded.head.length;
  std::memcpy(bytes_.data(), pointer_to(address), length_);
  code_ = code;
  kind_ = kind_of_instruction(decoded);
  if (kind_ == Kind::refused || kind_ == Kind::idle) return;
  for (const ZydisDecodedOperand& operand : decoded.operands())
    if (is_in_memory(operand)) memory_.at(memory_count_++) = MemoryOperand(decoded, operand);
  if (kind_ == Kind::plain || kind_ == Kind::vector) {
    if (!write_code(decoded)) kind_ = Kind::refused;
    return;
  }
  const ZydisDecodedOperand& first = decoded.all_operands[0];
  condition_ = decoded.head.opcode % 16;
  if (first.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) fixed_target_ = decoded.next() + first.imm.value.s;
  target_register_ = place_of(whole_register(first));
}

bool Copy::write_code(const Decoded& decoded) {
  static constexpr std::array<std::uint8_t, 6> jump_to_what_follows{0xff, 0x25};
  const char* end = rehearse_copy_end;
  std::copy_n(bytes_.begin(), length_, code_);
  std::memcpy(std::ranges::copy(jump_to_what_follows, code_ + length_).out, &end, sizeof end);
  if (!uses_register(decoded, ZYDIS_REGISTER_RIP)) return true;
  for (const ZydisRegister name : {ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RBP}) {
    if (uses_register(decoded, name)) continue;
    // `offset(%rip)` becomes `offset(name)`, which is as long.
    std::uint8_t& mode = code_[decoded.head.raw.modrm.offset];
    mode = (mode & 0x38U) | 0x80U | static_cast<unsigned>(name - ZYDIS_REGISTER_RAX);
    borrowed_register_ = place_of(name);
    // A prefix that meant nothing to %rip may pick another register.
    return uses_register(Decoded(reinterpret_cast<std::uintptr_t>(code_)), name);
  }
  return false;
}

bool Copy::can_run(const ucontext_t& context) const {
  return kind_ != Kind::refused && (kind_ != Kind::vector || are_vectors_usable(context));
}

greg_t Copy::target(const greg_t* registers) const {
  if (fixed_target_ != 0) return static_cast<greg_t>(fixed_target_);
  if (target_register_ >= 0) return registers[target_register_];
  greg_t stored = 0;
  std::memcpy(&stored, pointer_to(memory_[0].touch(registers).address), sizeof stored);
  return stored;
}

void Copy::run(ucontext_t& context, std::int64_t& cost_ns) const {
  greg_t* registers = context.uc_mcontext.gregs;
  greg_t& flags = registers[REG_EFL];
  const greg_t next = static_cast<greg_t>(address_) + length_;
  const bool jumps = kind_ == Kind::branch ? is_met(condition_, flags) : kind_ > Kind::branch;
  registers[REG_RIP] = jumps ? target(registers) : next;
  cost_ns += copied_instruction_ns + (kind_ == Kind::vector ? vector_state_ns : 0);
  if (kind_ == Kind::leave_function) registers[REG_RSP] += sizeof next;
  if (kind_ == Kind::call) std::memcpy(pointer_to(registers[REG_RSP] -= sizeof next), &next, sizeof next);
  if (kind_ != Kind::plain && kind_ != Kind::vector) return;
  const greg_t borrowed = borrowed_register_ >= 0 ? std::exchange(registers[borrowed_register_], next) : 0;
  void* state = kind_ == Kind::vector ? context.uc_mcontext.fpregs : nullptr;
  const greg_t new_flags = rehearse_run_copy(registers, code_, state, flags & arithmetic_flags);
  flags = (flags & ~arithmetic_flags) | (new_flags & arithmetic_flags);
  if (borrowed_register_ >= 0) registers[borrowed_register_] = borrowed;
}

}  // namespace rehearse::detail::recorder::guards
