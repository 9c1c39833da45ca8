#include "commands/program/executable.h"

#include <elf.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail {
namespace {

bool is_plain_file(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_regular_file(path, missing);
}

bool can_execute(const std::string& path) { return is_plain_file(path) && access(path.c_str(), X_OK) == 0; }

std::string first_line_of(const std::string& path) {
  std::array<char, 256> line{};
  std::ifstream(path, std::ios::binary).getline(line.data(), line.size());
  return line.data();
}

// Whatever lies outside the file reads as empty.
class ElfFile {
 public:
  explicit ElfFile(const std::string& path) : file_(path, std::ios::binary | std::ios::ate) {
    size_ = static_cast<std::uint64_t>(std::max<std::streamoff>(file_.tellg(), 0));
    for (const Elf64_Ehdr& header : table<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr))) header_ = header;
  }

  bool is_of_64_bits() const { return header_.e_ident[EI_CLASS] == ELFCLASS64; }

  // Empty if it is linked statically.
  std::string loader() {
    for (const Elf64_Phdr& segment :
         table<Elf64_Phdr>(header_.e_phoff, header_.e_phnum * sizeof(Elf64_Phdr))) {
      if (segment.p_type != PT_INTERP) continue;
      const std::vector<char> path = table<char>(segment.p_offset, segment.p_filesz);
      return {path.begin(), std::ranges::find(path, '\0')};
    }
    return {};
  }

  bool defines(const std::string& name) {
    const auto sections = table<Elf64_Shdr>(header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr));
    const std::string_view ended(name.c_str(), name.size() + 1);
    for (const Elf64_Shdr& section : sections) {
      if ((section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM) ||
          section.sh_link >= sections.size())
        continue;
      const auto bytes = table<char>(sections[section.sh_link].sh_offset, sections[section.sh_link].sh_size);
      const std::string_view names(bytes.data(), bytes.size());
      for (const Elf64_Sym& symbol : table<Elf64_Sym>(section.sh_offset, section.sh_size)) {
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_name < names.size() &&
            names.substr(symbol.st_name).starts_with(ended))
          return true;
      }
    }
    return false;
  }

 private:
  template <class T>
  std::vector<T> table(std::uint64_t offset, std::uint64_t bytes) {
    if (offset > size_ || bytes > size_ - offset) return {};
    std::vector<T> items(bytes / sizeof(T));
    file_.seekg(static_cast<std::streamoff>(offset));
    file_.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(items.size() * sizeof(T)));
    return items;
  }

  std::ifstream file_;
  std::uint64_t size_ = 0;
  Elf64_Ehdr header_{};
};

// As `ldd` prints them. The program does not run.
std::string libraries_of(const std::string& loader, const std::string& path) {
  const std::string command = fmt::format("LD_TRACE_LOADED_OBJECTS=1 {} {} 2>/dev/null", shell_word(loader),
                                          shell_word(std::filesystem::canonical(path).string()));
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> pipe(popen(command.c_str(), "re"), pclose);
  if (!pipe) throw MachineError("cannot start " + loader);
  std::string text;
  for (int byte = 0; (byte = std::fgetc(pipe.get())) != EOF;) text += static_cast<char>(byte);
  return text;
}

// MPICH's and Cray's have several names. The others, such as libmpi_cxx, only lead to it.
bool is_mpi_itself(std::string_view library) {
  constexpr std::array<std::string_view, 7> starts{"libmpi.so",    "libmpich.so", "libmpi_abi.so",
                                                   "libmpi_cray",  "libmpi_gnu",  "libmpi_intel",
                                                   "libmpi_ibm.so"};
  return std::ranges::any_of(starts, [&](std::string_view start) { return library.starts_with(start); });
}

std::optional<std::string> mpi_library_of(const std::string& name, const std::string& path) {
  ElfFile file(path);
  if (!file.is_of_64_bits()) throw InputError(name + ": only a 64-bit program can be recorded");
  const std::string loader = file.loader();
  if (loader.empty())
    throw InputError(name +
                     ": it is linked statically, so its calls cannot be seen; link it without -static");
  std::optional<std::string> mpi;
  std::istringstream lines(libraries_of(loader, path));
  for (std::string library, rest; lines >> library && std::getline(lines, rest);) {
    // The recorder itself stands in for the driver.
    if (rest == " => not found" && library != "libcuda.so.1") {
      throw InputError(fmt::format("{}: it needs {}, which the loader cannot find; add its folder to {}",
                                   name, library, "LD_LIBRARY_PATH"));
    }
    if (!mpi && is_mpi_itself(library) && rest.starts_with(" => "))
      mpi = rest.substr(4, rest.rfind(" (") - 4);
  }
  if (!mpi && file.defines("PMPI_Init")) {
    throw InputError(
        name + ": its MPI is linked statically, so its calls cannot be seen; link it to the shared library");
  }
  return mpi;
}

}  // namespace

std::optional<std::string> find_in_path(const std::string& name) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path ? path : "/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string candidate = std::filesystem::path(folder.empty() ? "." : folder) / name;
    if (can_execute(candidate)) return candidate;
  }
  return std::nullopt;
}

Executable find_executable(const std::string& name) {
  const bool is_bare = name.find('/') == std::string::npos;
  const std::string path = is_bare ? find_in_path(name).value_or("./" + name) : name;
  if (name.empty() || access(path.c_str(), F_OK) != 0) {
    throw InputError(fmt::format("{}: there is no such program{}", name,
                                 is_bare ? " in PATH or in the working folder" : ""));
  }
  if (!is_plain_file(path)) throw InputError(name + ": that is not a file");
  if (!can_execute(path)) throw InputError(name + ": it is not executable");
  return {path, first_line_of(path).starts_with(ELFMAG) ? mpi_library_of(name, path) : std::nullopt};
}

bool is_python_script(const std::string& name) {
  if (name.ends_with(".py")) return true;
  if (!is_plain_file(name)) return false;
  const std::string line = first_line_of(name);
  if (line.starts_with("#!")) return line.find("python") != std::string::npos;
  constexpr std::array<std::string_view, 7> of_sources{".c", ".cc", ".cpp", ".cu", ".f", ".f90", ".sh"};
  return !line.starts_with(ELFMAG) &&
         std::ranges::none_of(of_sources, [&](std::string_view ending) { return name.ends_with(ending); });
}

}  // namespace rehearse::detail
