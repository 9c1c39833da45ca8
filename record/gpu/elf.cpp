#include "record/gpu/elf.h"

#include <algorithm>

namespace rehearse::detail::gpu {
namespace {

std::string_view text_at(std::string_view table, std::size_t offset) {
  const std::string_view rest = bytes_at(table, offset, table.size());
  return rest.substr(0, rest.find('\0'));
}

}  // namespace

ElfFile::ElfFile(std::string_view bytes) : bytes_(bytes) {
  const auto header = value_at<Elf64_Ehdr>(bytes, 0);
  if (!bytes.starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64) return;
  for (std::size_t i = 0; i < header.e_shnum; ++i)
    sections_.push_back(value_at<Elf64_Shdr>(bytes, header.e_shoff + i * header.e_shentsize));
  section_names_ = contents_of(header.e_shstrndx);
}

std::string_view ElfFile::contents_of(std::size_t section) const {
  if (section >= sections_.size()) return {};
  return bytes_at(bytes_, sections_[section].sh_offset, sections_[section].sh_size);
}

std::string_view ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(
      sections_, name, [&](const Elf64_Shdr& header) { return text_at(section_names_, header.sh_name); });
  return contents_of(static_cast<std::size_t>(found - sections_.begin()));
}

std::vector<ElfFile::Function> ElfFile::functions_that_begin_with(
    std::initializer_list<std::string_view> prefixes) const {
  std::vector<Function> functions;
  const auto table = std::ranges::find(sections_, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
  if (table == sections_.end()) return functions;
  const std::string_view symbols = bytes_at(bytes_, table->sh_offset, table->sh_size);
  const std::string_view names = contents_of(table->sh_link);
  for (std::size_t offset = 0; offset < symbols.size(); offset += sizeof(Elf64_Sym)) {
    const auto symbol = value_at<Elf64_Sym>(symbols, offset);
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    const std::string_view name = text_at(names, symbol.st_name);
    if (std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); }))
      functions.push_back({name, symbol.st_value, symbol.st_size});
  }
  return functions;
}

}  // namespace rehearse::detail::gpu
