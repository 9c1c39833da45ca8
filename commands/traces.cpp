#include "commands/traces.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/file_ledger.h"
#include "base/files.h"
#include "base/hash.h"
#include "commands/stored_findings.h"

namespace rehearse::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_cached_traces = 200;
constexpr std::uintmax_t most_cached_bytes = 256U << 20U;

fs::path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache && fs::path(cache).is_absolute()) return fs::path(cache) / "rehearse" / "traces";
  const char* home = std::getenv("HOME");
  if (home && fs::path(home).is_absolute()) return fs::path(home) / ".cache" / "rehearse" / "traces";
  throw InputError("neither XDG_CACHE_HOME nor HOME is set");
}

// Another process may be pruning too, so a file that has gone is no error.
void prune(const fs::path& folder, const fs::path& kept) {
  std::error_code gone;
  std::vector<std::pair<fs::file_time_type, fs::path>> traces;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, gone)) {
    const fs::path ending = entry.path().extension();
    if (ending == ".trace" || ending == ".yaml" || ending == ".csv")
      traces.emplace_back(entry.last_write_time(gone), entry.path());
  }
  std::ranges::sort(traces, std::greater{});
  std::uintmax_t bytes = 0;
  for (std::size_t i = 0; i < traces.size(); ++i) {
    const fs::path& path = traces[i].second;
    const std::uintmax_t size = fs::file_size(path, gone);
    bytes += gone ? 0 : size;
    if (path != kept && (i >= most_cached_traces || bytes > most_cached_bytes)) fs::remove(path, gone);
  }
}

}  // namespace

std::string keep_in_cache(const std::string& bytes, std::string_view ending) {
  const fs::path folder = cache_folder();
  std::error_code ignored;  // Writing gives the better message.
  fs::create_directories(folder, ignored);
  const fs::path path = folder / fmt::format("{:012x}{}", hash_bytes(bytes) >> 16U, ending);
  // A run that repeats a cached trace makes that very file, which is then an input.
  if (fs::file_size(path, ignored) == bytes.size() && read_cached_file(path, {bytes.size()}) == bytes) {
    fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  } else {
    write_file(path, bytes, FileKind::internal);
  }
  prune(folder, path);
  return path.string();
}

std::optional<std::string> save_trace(const Trace& trace, const std::optional<std::string>& path,
                                      std::vector<std::string>& notes) {
  const std::string bytes = trace_bytes(trace);
  if (path) {
    write_file(*path, bytes, FileKind::trace);
    return path;
  }
  try {
    return keep_in_cache(bytes, ".trace");
  } catch (const InputError& error) {
    notes.push_back(fmt::format("no trace was saved, so name a file with --trace: {}", error.what()));
    return std::nullopt;
  }
}

std::string crash_log_path(const std::optional<std::string>& path) try {
  if (path) return behind_links(*path);
  const fs::path folder = cache_folder();
  fs::create_directories(folder);
  const auto now = static_cast<std::uint64_t>(fs::file_time_type::clock::now().time_since_epoch().count());
  const fs::path own = folder / fmt::format("{:012x}.trace", mix(getpid(), now) >> 16U);
  prune(folder, own);
  return own.string();
} catch (const std::runtime_error&) {
  return {};
}

}  // namespace rehearse::detail
