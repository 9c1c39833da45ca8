#pragma once

#include <elf.h>

#include <cstring>
#include <string_view>
#include <vector>

namespace rehearse::detail::gpu {

// The value at that offset, or zeros if the bytes end before it does.
template <class T>
T value_at(std::string_view bytes, std::size_t offset) {
  T value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset)
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

// Those of the bytes that there are.
inline std::string_view bytes_at(std::string_view bytes, std::size_t offset, std::size_t size) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

// A program, a library or a GPU's code, in memory. Bytes that are no 64-bit ELF file have no sections.
class ElfFile {
 public:
  struct Function {
    std::string_view name;
    std::uint64_t address = 0;
    std::uint64_t size = 0;
  };

  explicit ElfFile(std::string_view bytes);

  // Empty if there is none.
  std::string_view section(std::string_view name) const;
  // From the full table of symbols, which a stripped file lacks.
  std::vector<Function> functions_that_begin_with(std::initializer_list<std::string_view> prefixes) const;

 private:
  std::string_view contents_of(std::size_t section) const;

  std::string_view bytes_;
  std::vector<Elf64_Shdr> sections_;
  std::string_view section_names_;
};

}  // namespace rehearse::detail::gpu
