#include "record/flight_recorder/folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/parallel.h"
#include "record/flight_recorder/file_names.h"
#include "record/flight_recorder/reconcile.h"

namespace rehearse::detail::dumps {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view digits = "0123456789";

struct Candidate {
  std::filesystem::path path;
  std::optional<Dump> dump;
  std::string refusal;    // Empty for a file that has no number or no bytes.
  bool is_alien = false;  // It does not even begin like a dump.

  std::string name() const { return path.filename().string(); }
  std::string pattern() const {
    std::string text = name();
    std::erase_if(text, [](char c) { return digits.find(c) != std::string_view::npos; });
    return text;
  }
};

std::vector<Candidate> files_in(const std::string& folder) {
  std::vector<Candidate> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (entry->is_regular_file(ignored)) files.push_back({entry->path()});
  }
  if (error)
    throw InputError(fmt::format("{}: cannot list this as a folder of dumps: {}", folder, error.message()));
  std::ranges::sort(files, {}, &Candidate::path);
  return files;
}

// Editors and PowerShell put a byte order mark before JSON that they save, or make it UTF-16.
bool is_marked_json(std::string_view head) {
  if (!head.starts_with("\xEF\xBB\xBF") && !head.starts_with("\xFF\xFE") && !head.starts_with("\xFE\xFF"))
    return false;
  const std::size_t start = head.find_first_not_of("\xEF\xBB\xBF\xFF\xFE\0 \t\r\n"sv);
  return start != std::string_view::npos && head[start] == '{';
}

void read_candidate(Candidate& file, const Limits& limits) {
  if (file.name().find_first_of(digits) == std::string::npos) return;
  // A checkpoint or a core file may lie beside the dumps, and is not worth loading.
  std::ifstream stream(file.path, std::ios::binary);
  const int first = (stream >> std::ws).peek();
  if (stream.is_open() && first == EOF) return;  // Its rank died as it began to write.
  std::array<char, 64> head{};
  stream.read(head.data(), head.size());
  const bool is_marked = is_marked_json({head.data(), head.size()});
  file.is_alien = stream.is_open() && first != 0x80 && first != '{' && !is_marked;
  try {
    if (file.is_alien) throw InputError("this is neither a pickle nor JSON");
    std::string bytes = read_file(file.path, limits.file_bytes);
    if (is_marked) bytes = decode_text(file.path, bytes).source->text();
    Dump dump = decode_dump(bytes, limits);
    dump.path = file.path;
    file.dump = std::move(dump);
  } catch (const InputError& error) {
    const std::string prefix = file.path.string() + ": ";
    file.refusal = std::string_view(error.what()).starts_with(prefix) ? error.what() : prefix + error.what();
  }
}

[[noreturn]] void refuse_without_dumps(const std::string& path, const std::vector<Candidate>& files) {
  const bool is_packed = std::ranges::any_of(files, [](const Candidate& file) {
    std::string ending = file.path.extension();
    std::ranges::transform(ending, ending.begin(),
                           [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
    return ending == ".gz" || ending == ".tar" || ending == ".tgz" || ending == ".zip";
  });
  const auto alien = std::ranges::find_if(files, &Candidate::is_alien);
  throw InputError(fmt::format(
      "{}: no file here is a Flight Recorder dump with its rank in its name{}", path,
      is_packed              ? "; unpack the archives first"
      : alien != files.end() ? fmt::format("; {} begins as neither a pickle nor JSON does", alien->name())
                             : ""));
}

}  // namespace

Folder read_folder(const std::string& path, const Limits& limits, std::uint32_t threads) {
  std::vector<Candidate> files = files_in(path);
  in_parallel(files.size(), threads, [&](std::size_t i) { read_candidate(files[i], limits); });
  std::set<std::string> patterns;
  for (const Candidate& file : files) {
    if (file.dump) patterns.insert(file.pattern());
  }
  Folder folder;
  for (Candidate& file : files) {
    if (!file.refusal.empty() && (patterns.empty() ? !file.is_alien : patterns.contains(file.pattern())))
      throw InputError(file.refusal);
    if (file.dump) {
      folder.dumps.push_back(*std::move(file.dump));
    } else {
      folder.ignored.push_back(file.name());
    }
  }
  if (folder.dumps.empty()) refuse_without_dumps(path, files);
  assign_ranks(folder.dumps, limits.ranks);
  reconcile(folder.dumps);
  return folder;
}

}  // namespace rehearse::detail::dumps
