#include "record/gpu/kernels/parameters.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>

#include "record/gpu/elf.h"

namespace rehearse::detail::gpu {
namespace {

// Empty for a name that is not mangled.
std::string demangled(const char* mangled) {
  if (!std::string_view(mangled).starts_with("_Z")) return {};
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), &std::free);
  return plain ? plain.get() : "";
}

void erase_all(std::string& text, std::string_view noise) {
  for (std::size_t at = text.find(noise); at != std::string::npos; at = text.find(noise, at))
    text.erase(at, noise.size());
}

// The types within the last brackets of "void f<int>(float const*, S<1, 2>)", without their qualifiers.
std::optional<std::vector<std::string>> types_in(std::string signature) {
  if (!signature.ends_with(')')) return std::nullopt;
  for (const std::string_view qualifier : {" const", " volatile", " restrict"})
    erase_all(signature, qualifier);
  std::vector<std::string> types;
  std::size_t end = signature.size() - 1;
  for (std::size_t at = end, depth = 0; at-- > 0;) {
    const char c = signature[at];
    if (depth == 0 && (c == ',' || c == '(')) {
      const std::size_t first = at + (c == ',' ? 2 : 1);
      if (first < end) types.insert(types.begin(), signature.substr(first, end - first));
      if (c == '(') return types;
      end = at;
    } else if (c == ')' || c == '>') {
      ++depth;
    } else if (c == '(' || c == '<') {
      --depth;
    }
  }
  return std::nullopt;
}

// No bytes for a type that is not built in.
Parameter parameter_of(std::string_view type) {
  static const auto& sizes = *new std::map<std::string_view, std::size_t>{
      {"bool", 1},   {"char", 1},           {"signed char", 1}, {"unsigned char", 1},
      {"short", 2},  {"unsigned short", 2}, {"__half", 2},      {"__nv_bfloat16", 2},
      {"int", 4},    {"unsigned int", 4},   {"float", 4},       {"double", 8},
      {"long", 8},   {"unsigned long", 8},  {"long long", 8},   {"unsigned long long", 8},
      {"float2", 8}, {"float4", 16},        {"double2", 16}};
  const bool is_pointer = type.ends_with('*');
  if (is_pointer) type.remove_suffix(1);
  const auto known = sizes.find(type);
  if (!is_pointer) return {known == sizes.end() ? 0 : known->second};
  // Programs keep anything in raw bytes, and addresses in long integers.
  return {sizeof(void*), known != sizes.end() && !type.ends_with("char") && !type.ends_with("long")};
}

// A section `.nv.info.KERNEL` is a list of attributes: a form, a name, and two bytes that are either the
// value or, in the fourth form, its size.
std::optional<std::vector<std::size_t>> sizes_in_attributes(std::string_view attributes) {
  constexpr char sized_form = 4;
  constexpr char one_parameter = 0x17;
  constexpr char bytes_of_all = 0x19;
  std::vector<std::size_t> sizes;
  std::size_t end = 0;
  std::size_t stated_end = 0;
  for (std::size_t at = 0; at + 4 <= attributes.size();) {
    const auto value = value_at<std::uint16_t>(attributes, at + 2);
    if (attributes[at + 1] == bytes_of_all) stated_end = value;
    if (attributes[at] == sized_form && attributes[at + 1] == one_parameter) {
      const std::size_t position = value_at<std::uint16_t>(attributes, at + 8);
      sizes.resize(std::max(sizes.size(), position + 1));
      sizes[position] = value_at<std::uint32_t>(attributes, at + 12) >> 18U;
      end = std::max(end, value_at<std::uint16_t>(attributes, at + 10) + sizes[position]);
    }
    at += 4 + (attributes[at] == sized_form ? value : 0);
  }
  // Otherwise some are described in a form that is not read here.
  if (end != stated_end || sizes.empty() || std::ranges::count(sizes, 0) > 0) return std::nullopt;
  return sizes;
}

// The code for one target.
struct FatEntry {
  bool is_ptx;
  bool is_compressed;
  int architecture;
  std::string_view code;
};

// After its own header a fat binary has an entry for each target, which is a header and the code.
std::vector<FatEntry> entries_of(std::string_view fat_binary) {
  std::vector<FatEntry> entries;
  for (std::size_t at = value_at<std::uint16_t>(fat_binary, 6); at < fat_binary.size();) {
    const auto header = value_at<std::uint32_t>(fat_binary, at + 4);
    const std::string_view code =
        bytes_at(fat_binary, at + header, value_at<std::uint64_t>(fat_binary, at + 8));
    if (code.empty()) break;
    entries.push_back({.is_ptx = value_at<std::uint16_t>(fat_binary, at) == 1,
                       .is_compressed = value_at<std::uint32_t>(fat_binary, at + 16) != 0,
                       .architecture = value_at<int>(fat_binary, at + 28),
                       .code = code});
    at += header + code.size();
  }
  return entries;
}

// Code that is compressed, or PTX, is no ELF file and tells nothing.
std::optional<std::vector<std::size_t>> sizes_in_code(const std::string& kernel,
                                                      std::string_view fat_binary) {
  for (const FatEntry& entry : entries_of(fat_binary)) {
    if (entry.is_compressed) continue;
    if (auto sizes = sizes_in_attributes(ElfFile(entry.code).section(".nv.info." + kernel))) return sizes;
  }
  return std::nullopt;
}

}  // namespace

std::string plain_name_of(const char* mangled) {
  std::string name = demangled(mangled);
  if (name.empty()) return mangled;
  if (name.starts_with("void ")) name.erase(0, name.find(' ') + 1);
  erase_all(name, "(anonymous namespace)::");
  return name.substr(0, name.find_first_of("<("));
}

std::optional<std::vector<Parameter>> parameters_of(const char* mangled, std::string_view fat_binary) {
  const std::optional<std::vector<std::string>> types = types_in(demangled(mangled));
  std::vector<Parameter> parameters;
  for (const std::string& type : types.value_or(std::vector<std::string>{}))
    parameters.push_back(parameter_of(type));
  if (types && std::ranges::count(parameters, 0, &Parameter::bytes) == 0) return parameters;
  const std::optional<std::vector<std::size_t>> sizes = sizes_in_code(mangled, fat_binary);
  if (!sizes) return std::nullopt;
  if (parameters.size() != sizes->size()) parameters.assign(sizes->size(), {});
  for (std::size_t i = 0; i < parameters.size(); ++i) parameters[i].bytes = (*sizes)[i];
  return parameters;
}

// Machine code may be for a later architecture than the source was compiled for, but PTX never is.
std::optional<int> architecture_of(std::string_view fat_binary) {
  const std::vector<FatEntry> entries = entries_of(fat_binary);
  if (entries.empty()) return std::nullopt;
  const auto ptx = std::ranges::find(entries, true, &FatEntry::is_ptx);
  return (ptx == entries.end() ? entries[0] : *ptx).architecture;
}

std::string_view fat_binary_in(const void* wrapper) {
  struct Wrapper {
    std::uint32_t magic;
    std::uint32_t version;
    const char* bytes;
  };
  const auto* given = static_cast<const Wrapper*>(wrapper);
  if (!given || given->magic != 0x466243B1 || !given->bytes) return {};
  const std::string_view header(given->bytes, 16);
  if (value_at<std::uint32_t>(header, 0) != 0xBA55ED50) return {};
  return {given->bytes, value_at<std::uint16_t>(header, 6) + value_at<std::uint64_t>(header, 8)};
}

}  // namespace rehearse::detail::gpu
