#include "record/log/code_places.h"

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <iterator>
#include <map>
#include <memory>
#include <optional>

#include "base/source.h"
#include "plan/quoted_lines.h"
#include "record/log/debug_info.h"

namespace rehearse::detail::call_log {
namespace {

namespace fs = std::filesystem;

using Pieces = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Pieces starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

bool contains_any(std::string_view text, Pieces pieces) {
  return std::ranges::any_of(pieces, [&](std::string_view piece) { return text.find(piece) != text.npos; });
}

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

FrameOwner owner_of_object(std::string_view path) {
  const std::string_view name = file_name_of(path);
  const bool is_runtime = starts_with_any(
      name, {"ld-linux", "linux-vdso", "libc.so", "libc-2", "libm.so", "libpthread", "libgcc_s", "libstdc++",
             "libc++", "libasan", "libtsan", "libgfortran", "libifcore", "libgomp", "libomp.", "libiomp",
             "libpython", "python3", "libffi."});
  const bool is_communication =
      starts_with_any(name, {"libmpi.", "libmpi_mpifh", "libmpi_usempi", "libmpi_cxx", "libmpich",
                             "libmpifort", "libmpicxx", "libopen-pal", "libopen-rte", "libpmix", "libucp.",
                             "libucs.", "libuct.", "mca_", "libcuda.", "libcudart.", "libnccl."}) &&
      contains_any(name, {".so"});
  if (is_runtime || is_communication) return FrameOwner::plumbing;
  if (!contains_any(name, {".so"})) return FrameOwner::user;
  // Python's frames say more than the addresses in an installed extension.
  if (contains_any(path, {"-packages/", "/lib/python3", "/mpi4py/"})) return FrameOwner::plumbing;
  return starts_with_any(path, {"/lib", "/usr/lib", "/usr/local/cuda"}) ? FrameOwner::library
                                                                        : FrameOwner::user;
}

bool is_launch_stub(const DebugInfo::Line& line) { return line.file.ends_with(".cudafe1.stub.c"); }

FrameOwner owner_of_line(const DebugInfo::Line& line) {
  if (line.file.empty() || line.number == 0 || line.number > QuotedLines::most_lines ||
      is_launch_stub(line) ||
      contains_any(line.file, {"/include/c++/", "/lib/gcc/", "/lib/clang/", "/ompi/mpi/cxx/",
                               "/include/cuda_runtime", "/include/crt/", "-linux-gnu/bits/"}))
    return FrameOwner::plumbing;
  return starts_with_any(line.file, {"/usr/include/", "/usr/lib/", "/usr/local/include/", "/usr/local/cuda"})
             ? FrameOwner::library
             : FrameOwner::user;
}

// For code that is linked into the user's own files.
FrameOwner owner_of_symbol(std::string_view symbol) {
  if (starts_with_any(symbol, {"_ZN3MPI", "_ZNK3MPI", "__cudart", "libcudart_static"}) ||
      contains_any(symbol, {"__device_stub_", "cudaLaunchKernel"}))
    return FrameOwner::plumbing;
  return starts_with_any(symbol, {"_ZSt", "_ZNSt", "_ZNKSt", "_ZN9__gnu_cxx"}) ? FrameOwner::library
                                                                               : FrameOwner::user;
}

// Without its parameters.
std::string function_named(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> plain(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr,
      std::free);
  if (!plain) return symbol;
  std::string name = plain.get();
  int depth = 0;
  for (std::size_t at = name.rfind(')') + 1; at-- > 0;) {
    depth += name[at] == ')' ? 1 : name[at] == '(' ? -1 : 0;
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

// Of an instruction's lines it takes the innermost that is the user's, or else a library's.
CodePlace place_among(const std::vector<DebugInfo::Line>& lines) {
  CodePlace place;
  std::string stub;
  for (const DebugInfo::Line& line : lines) {
    const bool is_kernels = !stub.empty() && !is_launch_stub(line);
    stub = is_launch_stub(line) ? line.function : "";
    if (const FrameOwner owner = owner_of_line(line); owner < place.owner && !is_kernels)
      place = {line.file, line.number, line.function, owner};
  }
  place.launch_stub = stub;
  return place;
}

CodePlace look_up(DebugInfo& info, const std::string& object, std::uint64_t address) {
  const std::vector<DebugInfo::Line> lines = info.lines_at(address);
  const std::string symbol = info.symbol_at(address);
  CodePlace place;
  if (std::ranges::any_of(lines, [](const DebugInfo::Line& line) { return line.number > 0; })) {
    place = place_among(lines);
    if (place.function.empty()) place.function = function_named(symbol);
  } else if (symbol != "_start" && !(symbol.empty() && info.is_in_entry(address))) {
    place = {fmt::format("{}+{:#x}", file_name_of(object), address), 0, function_named(symbol),
             owner_of_symbol(symbol)};
  }
  place.owner = std::max(place.owner, owner_of_object(object));
  return place;
}

struct KnownObject {
  std::optional<DebugInfo> info;
  std::map<std::uint64_t, CodePlace> places;
};

// What has been read from each file.
template <class Contents>
class ReadFiles {
 public:
  Contents& operator[](const std::string& path) {
    const auto [known, is_new] = files_.try_emplace(path);
    if (is_new) known->second.stamp = stamp_of(path);
    return known->second.contents;
  }

  void forget_changed() {
    std::erase_if(files_, [](const auto& file) { return file.second.stamp != stamp_of(file.first); });
  }

 private:
  using Stamp = std::pair<fs::file_time_type, std::uintmax_t>;
  struct File {
    Stamp stamp;
    Contents contents;
  };

  static Stamp stamp_of(const std::string& path) {
    std::error_code missing;
    return {fs::last_write_time(path, missing), fs::file_size(path, missing)};
  }

  std::map<std::string, File> files_;
};

struct KnownFiles {
  std::mutex mutex;
  ReadFiles<KnownObject> objects;
  ReadFiles<std::optional<Source>> sources;
};

KnownFiles& known_files() {
  static KnownFiles files;
  return files;
}

std::string text_of_source(const std::string& path) {
  constexpr std::uintmax_t most_bytes = std::uintmax_t{64} << 20U;
  std::error_code not_a_file;
  if (fs::file_size(path, not_a_file) > most_bytes || not_a_file) return {};
  std::ifstream file(path, std::ios::binary);
  std::string text(std::istreambuf_iterator<char>(file), {});
  std::erase(text, '\r');
  return text;
}

}  // namespace

CodePlaces::CodePlaces() : lock_(known_files().mutex) {
  std::error_code removed;
  folder_ = fs::current_path(removed) / "";
  known_files().objects.forget_changed();
  known_files().sources.forget_changed();
}

const CodePlace& CodePlaces::at(const std::string& object, std::uint64_t address) {
  auto& [info, places] = known_files().objects[object];
  const auto [known, is_new] = places.try_emplace(address);
  if (is_new && owner_of_object(object) != FrameOwner::plumbing)
    known->second = look_up(info ? *info : info.emplace(object), object, address);
  return known->second;
}

std::string_view CodePlaces::text_of_line(const std::string& file, std::uint32_t line) {
  constexpr std::size_t most_bytes = 1000;
  std::optional<Source>& source = known_files().sources[file];
  if (!source) source.emplace(file, text_of_source(file));
  return source->line(line).substr(0, most_bytes);
}

std::string_view CodePlaces::shown(std::string_view path) const {
  return folder_.size() > 1 && path.starts_with(folder_) ? path.substr(folder_.size()) : path;
}

}  // namespace rehearse::detail::call_log
