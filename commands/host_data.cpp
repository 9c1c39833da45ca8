#include "commands/host_data.h"

#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "checker/values/outputs.h"
#include "formats/models/onnx/onnx.h"
#include "formats/npy.h"

namespace rehearse::detail {
namespace {

// Escapes as in a URL, so that different names stay different.
std::string file_safe(std::string_view name) {
  constexpr std::size_t longest = 160;  // File systems allow 255 bytes, and the rest of the name needs room.
  std::string safe;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const auto byte = static_cast<unsigned char>(name[at]);
    const bool begins_character = (byte & 0xC0U) != 0x80;
    if (safe.size() >= longest && begins_character) return fmt::format("{}%~{:016x}", safe, hash_bytes(name));
    const bool is_special = byte < ' ' || byte == 0x7F || byte == '/' || byte == '\\' || byte == '%';
    safe += is_special || (at == 0 && byte == '.') ? fmt::format("%{:02X}", byte) : std::string(1, name[at]);
  }
  return safe;
}

// Names the files of one rank's fetches.
class FetchPaths {
 public:
  FetchPaths(const std::string& folder, const Plan& plan, Rank rank)
      : folder_(folder), plan_(plan), rank_(rank) {}

  std::string next(TaskId task, std::uint32_t step) {
    std::string stem =
        fmt::format("{}.rank{}.step{}", file_safe(name_fetched_by(plan_, rank_, task)), index(rank_), step);
    if (const int use = ++uses_[stem]; use > 1) stem += fmt::format(".{}", use);
    return fmt::format("{}/{}.npy", folder_, stem);
  }

 private:
  const std::string& folder_;
  const Plan& plan_;
  Rank rank_;
  std::map<std::string, int> uses_;
};

void write_fetch_files(const std::string& folder, const Plan& plan, const Fetches& fetches) {
  for (const Rank rank : fetches.ids()) {
    // By task rather than by time, so that repeated fetches of a name get the same numbers in every run.
    std::multimap<TaskId, const Fetched*> in_order;
    for (const Fetched& fetched : fetches[rank]) in_order.emplace(fetched.task, &fetched);
    FetchPaths paths(folder, plan, rank);
    for (const auto& [task, fetched] : in_order) write_npy(paths.next(task, fetched->step), fetched->value);
  }
}

}  // namespace

void make_folder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw InputError(fmt::format("{}: cannot make this folder: {}", folder, error.message()));
}

GivenTensors read_feeds(const Feeds& feeds, const Limits& limits) {
  GivenTensors given = feeds.tensors;
  for (const auto& [name, file] : feeds.files)
    given[name] = (file.ends_with(".pb") ? read_onnx_tensor : read_npy)(file, limits.tensor_bytes);
  return given;
}

ReadOptions with_feeds(ReadOptions read, const Feeds& feeds) {
  read.feeds = [&feeds, limits = read.limits] { return read_feeds(feeds, limits); };
  return read;
}

void prepare_delivery(const Plan& plan, const FetchOptions& options) {
  if (!options.folder) return;
  make_folder(*options.folder);
  // Only a file that is there can be lost.
  if (std::error_code unreadable; std::filesystem::is_empty(*options.folder, unreadable)) return;
  for (const Rank rank : plan.ranks.ids()) {
    FetchPaths paths(*options.folder, plan, rank);
    for (const TaskId task : plan.ranks[rank].tasks.ids()) {
      if (!plan.function_if<Fetch>(plan.ranks[rank].tasks[task])) continue;
      for (std::uint32_t step = 0; step < plan.steps; ++step)
        require_replaceable(paths.next(task, step), FileKind::tensor);
    }
  }
}

void deliver(const Plan& plan, const Fetches& fetches, const FetchOptions& options) {
  if (options.folder) write_fetch_files(*options.folder, plan, fetches);
  if (options.on_fetches) options.on_fetches(plan, fetches);
}

}  // namespace rehearse::detail
