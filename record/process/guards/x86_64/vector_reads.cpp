#include "record/process/guards/x86_64/vector_reads.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unwind.h>

#include <algorithm>
#include <bitset>
#include <string_view>

namespace rehearse::detail::recorder::guards {
namespace {

constinit std::uintptr_t copier = 0;  // The `memmove` that the C library has picked for this processor.
constinit std::array<const void*, 2> string_libraries{};

const void* object_with(std::uintptr_t code) {
  dl_find_object found;
  return _dl_find_object(pointer_to(code), &found) == 0 ? found.dlfo_map_start : nullptr;
}

std::uintptr_t entry_of_function(const Decoded& decoded) {
  return reinterpret_cast<std::uintptr_t>(_Unwind_FindEnclosingFunction(pointer_to(decoded.next())));
}

std::optional<std::size_t> vector_number(const ZydisDecodedOperand& operand) {
  const ZydisRegister whole = whole_register(operand);
  if (whole < ZYDIS_REGISTER_ZMM0 || whole > ZYDIS_REGISTER_ZMM31) return std::nullopt;
  return whole - ZYDIS_REGISTER_ZMM0;
}

bool is_written_operand(const ZydisDecodedOperand& operand) {
  return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
}

const ZydisDecodedOperand& memory_operand(const Decoded& load) {
  return *std::ranges::find(load.operands(), ZYDIS_OPERAND_TYPE_MEMORY, &ZydisDecodedOperand::type);
}

bool has_in_name(const Decoded& decoded, std::initializer_list<std::string_view> parts) {
  const std::string_view name = ZydisMnemonicGetString(decoded.head.mnemonic);
  return std::ranges::any_of(parts, [&](std::string_view part) { return name.find(part) != name.npos; });
}

bool moves_whole_vector(const Decoded& decoded) {
  return has_in_name(decoded, {"movap", "movup", "movdq", "movntp", "movntdq", "lddqu"});
}

bool computes_with_every_lane(const Decoded& decoded) {
  const std::string_view name = ZydisMnemonicGetString(decoded.head.mnemonic);
  const bool is_integer = name.starts_with("p") || name.starts_with("vp");
  const bool is_scalar = !is_integer && (name.ends_with("sd") || name.ends_with("ss") ||
                                         has_in_name(decoded, {"cvtts", "cvts"}));
  return !is_scalar && !has_in_name(decoded, {"muludq", "muldq"}) &&
         has_in_name(decoded, {"add", "sub", "mul", "div", "min", "max", "sqrt", "cmp", "xor"});
}

}  // namespace

void find_string_functions() {
  copier = reinterpret_cast<std::uintptr_t>(dlsym(RTLD_NEXT, "memmove"));
  string_libraries = {object_with(copier), object_with(getauxval(AT_BASE))};
}

bool is_in_string_function(const Decoded& load) {
  const void* object = object_with(load.address);
  if (!object || std::ranges::count(string_libraries, object) == 0) return false;
  // One form of it is only an entry, which jumps into the next.
  constexpr std::uintptr_t most_entry_bytes = 512;
  return entry_of_function(load) - copier >= most_entry_bytes &&
         std::ranges::any_of(load.operands(),
                             [](const auto& operand) { return vector_number(operand).has_value(); });
}

bool reads_first_byte_of_argument(const Decoded& load) {
  constexpr std::uintptr_t most_prologue_bytes = 256;
  const auto& memory = memory_operand(load).mem;
  std::uintptr_t code = entry_of_function(load);
  if ((memory.base != ZYDIS_REGISTER_RDI && memory.base != ZYDIS_REGISTER_RSI) ||
      memory.index != ZYDIS_REGISTER_NONE || memory.disp.value != 0 ||
      load.address - code > most_prologue_bytes)
    return false;
  while (code < load.address) {
    const Decoded before(code);
    const auto changes_pointer = [&](const ZydisDecodedOperand& operand) {
      return whole_register(operand) == memory.base && is_written_operand(operand);
    };
    if (!before.is_valid || std::ranges::any_of(before.operands(), changes_pointer)) return false;
    code = before.next();
  }
  return true;
}

bool may_discard_lanes(const Decoded& load) {
  const auto target = vector_number(load.all_operands[0]);
  const bool is_in_copier = object_with(load.address) == string_libraries[0];
  if (!target || memory_operand(load).size < 128 || is_in_copier) return false;
  if (!moves_whole_vector(load)) return !computes_with_every_lane(load);
  // What happens first to the loaded value, or to a copy of it, decides.
  std::bitset<32> holders;
  holders.set(*target);
  const auto holds = [&](const ZydisDecodedOperand& operand) {
    const auto number = vector_number(operand);
    return number && holders[*number];
  };
  constexpr int lookahead = 32;
  Decoded use = load;
  for (int count = 0; count < lookahead && holders.any(); ++count) {
    use = Decoded(use.next());
    const ZydisInstructionCategory category = use.head.meta.category;
    if (!use.is_valid || category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_UNCOND_BR ||
        category == ZYDIS_CATEGORY_CALL)
      break;
    if (std::ranges::none_of(use.operands(), holds)) continue;
    if (!moves_whole_vector(use)) return !computes_with_every_lane(use);
    const auto copy = vector_number(use.all_operands[0]);
    if (!copy) return false;
    holders[*copy] = holds(use.all_operands[use.head.operand_count_visible - 1]);
  }
  return true;
}

}  // namespace rehearse::detail::recorder::guards
