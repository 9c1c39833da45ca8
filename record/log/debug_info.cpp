#include "record/log/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

namespace rehearse::detail::call_log {
namespace {

// A stretch of the code of a unit, of a function or of an inlined call.
struct CodeStretch {
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  Dwarf_Die entry{};

  bool holds(Dwarf_Addr address) const { return begin <= address && address < end; }
};

void add_stretches(Dwarf_Die entry, std::vector<CodeStretch>& stretches) {
  CodeStretch stretch{.entry = entry};
  Dwarf_Addr base = 0;
  for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&entry, at, &base, &stretch.begin, &stretch.end)) > 0;) {
    if (stretch.begin != 0) stretches.push_back(stretch);  // At 0 is what the linker has thrown away.
  }
}

// Each comes after those within it. libdw's own search misses Fortran's inner procedures.
std::vector<CodeStretch> functions_in(Dwarf_Die unit) {
  std::vector<CodeStretch> functions;
  std::vector<Dwarf_Die> pending{unit};
  while (!pending.empty()) {
    Dwarf_Die entry = pending.back();
    pending.pop_back();
    const int tag = dwarf_tag(&entry);
    if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) add_stretches(entry, functions);
    Dwarf_Die child;
    for (int status = dwarf_child(&entry, &child); status == 0; status = dwarf_siblingof(&child, &child))
      pending.push_back(child);
  }
  std::ranges::reverse(functions);
  return functions;
}

const char* text_in(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return text ? text : "";
}

Dwarf_Word number_in(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number);
  return number;
}

std::string path_in(Dwarf_Die unit, const char* file) {
  if (!file) return {};
  return (std::filesystem::path(text_in(unit, DW_AT_comp_dir)) / file).lexically_normal();
}

// Unlike libdw's standard search, this one never asks a server.
constexpr Dwfl_Callbacks local_search{.find_debuginfo = dwfl_build_id_find_debuginfo};

}  // namespace

struct DebugInfo::Contents {
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session{dwfl_begin(&local_search), dwfl_end};
  Dwfl_Module* module = nullptr;
  Dwarf_Addr bias = 0;
  std::vector<CodeStretch> units;  // libdw's own search needs a table that clang does not write.
  std::map<Dwarf_Off, std::vector<CodeStretch>> functions_by_unit;

  const std::vector<CodeStretch>& functions_of(Dwarf_Die unit) {
    const auto [known, is_new] = functions_by_unit.try_emplace(dwarf_dieoffset(&unit));
    if (is_new) {
      Dwarf_Die split{};  // With -gsplit-dwarf the entries are in another file.
      dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
      known->second = functions_in(split.addr ? split : unit);
    }
    return known->second;
  }
};

DebugInfo::DebugInfo(const std::string& path) : contents_(std::make_unique<Contents>()) {
  Dwfl* const session = contents_->session.get();
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return;
  contents_->module = dwfl_report_elf(session, path.c_str(), path.c_str(), file, 0, true);
  if (!contents_->module) {
    close(file);
    return;
  }
  dwfl_report_end(session, nullptr, nullptr);
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(contents_->module, unit, &contents_->bias));)
    add_stretches(*unit, contents_->units);
}

DebugInfo::~DebugInfo() = default;

std::vector<DebugInfo::Line> DebugInfo::lines_at(std::uint64_t address) {
  const Dwarf_Addr at = address - contents_->bias;
  const auto holds_it = [&](const CodeStretch& stretch) { return stretch.holds(at); };
  const auto found = std::ranges::find_if(contents_->units, holds_it);
  if (found == contents_->units.end()) return {};
  Dwarf_Die unit = found->entry;
  Dwarf_Line* const row = dwarf_getsrc_die(&unit, at);
  int number = 0;
  Dwarf_Files* files = nullptr;
  if (!row || dwarf_lineno(row, &number) != 0 || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};

  std::vector<Line> lines{
      {path_in(unit, dwarf_linesrc(row, nullptr, nullptr)), static_cast<std::uint32_t>(number)}};
  for (const CodeStretch& function : contents_->functions_of(unit)) {
    if (!holds_it(function)) continue;
    Dwarf_Die entry = function.entry;
    lines.back().function = text_in(entry, DW_AT_name);
    if (dwarf_tag(&entry) == DW_TAG_subprogram) break;
    lines.push_back({path_in(unit, dwarf_filesrc(files, number_in(entry, DW_AT_call_file), nullptr, nullptr)),
                     static_cast<std::uint32_t>(number_in(entry, DW_AT_call_line))});
  }
  return lines;
}

std::string DebugInfo::symbol_at(std::uint64_t address) const {
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name =
      dwfl_module_addrinfo(contents_->module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  return name && offset < symbol.st_size ? name : "";
}

bool DebugInfo::is_in_entry(std::uint64_t address) const {
  constexpr std::uint64_t entry_bytes = 48;
  GElf_Addr bias = 0;
  GElf_Ehdr header{};
  return gelf_getehdr(dwfl_module_getelf(contents_->module, &bias), &header) && header.e_entry != 0 &&
         address - header.e_entry < entry_bytes;
}

}  // namespace rehearse::detail::call_log
