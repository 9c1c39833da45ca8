#include "commands/host_data.h"

#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "base/hash.h"
#include "checker/values/outputs.h"
#include "commands/traces.h"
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

void write_fetch_files(const std::string& folder, const Plan& plan, const Fetches& fetches) {
  for (const Rank rank : fetches.ids()) {
    // By task rather than by time, so that repeated fetches of a name get the same numbers in every run.
    std::multimap<TaskId, const Fetched*> in_order;
    for (const Fetched& fetched : fetches[rank]) in_order.emplace(fetched.task, &fetched);
    std::map<std::string, int> uses;
    for (const auto& [task, fetched] : in_order) {
      std::string stem = fmt::format("{}.rank{}.step{}", file_safe(name_fetched_by(plan, rank, task)),
                                     index(rank), fetched->step);
      if (const int use = ++uses[stem]; use > 1) stem += fmt::format(".{}", use);
      write_npy(fmt::format("{}/{}.npy", folder, stem), fetched->value);
    }
  }
}

}  // namespace

void make_folder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw InputError(fmt::format("{}: cannot make this folder: {}", folder, error.message()));
}

TraceInputs read_inputs(const JobOptions& options) {
  TraceInputs inputs{options.seed, options.run.tensors};
  for (const auto& [name, file] : options.run.feeds) {
    require_different_files(file, options.trace_path);
    inputs.given[name] =
        (file.ends_with(".pb") ? read_onnx_tensor : read_npy)(file, options.read.limits.tensor_bytes);
  }
  return inputs;
}

ReadOptions with_feeds(const JobOptions& options) {
  ReadOptions read = options.read;
  read.feeds = [&options] { return read_inputs(options).given; };
  return read;
}

void deliver(const Plan& plan, const Fetches& fetches, const RunOptions& options) {
  if (options.out_folder) write_fetch_files(*options.out_folder, plan, fetches);
  if (options.on_fetches) options.on_fetches(plan, fetches);
}

}  // namespace rehearse::detail
