#include "formats/cache/plan_cache.h"

#include <fmt/core.h>

#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "formats/cache/plan_file.h"

namespace rehearse::detail {
namespace {

// A pipe would block, and a folder is not ours to replace.
bool is_plain_file_there(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  if (exists(status) && !is_regular_file(status)) throw InputError("it is not a regular file");
  return exists(status);
}

void save_plan_file(const std::string& path, const std::string& bytes) {
  std::error_code ignored;  // Writing gives the better message.
  if (!is_plain_file_there(path))
    std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  write_file(path, bytes, FileKind::cached_plan);
}

}  // namespace

void PlanCache::add_defaults(const GraphFile& scenario) {
  if (!setting_.stem) setting_.stem = scenario.stem;
  if (!setting_.device) setting_.device = scenario.device;
}

Job PlanCache::job_for(const Graph& graph, const CompileOptions& options) {
  if (!setting_.stem) return compile(graph, options);
  const std::scoped_lock lock(mutex_);
  const PlanKey key(graph, options);
  if (!bytes_.empty()) return job_of_plan(decode_plan_file(key, bytes_), graph, options);
  path_ = fmt::format("{}_{:016x}.graph", *setting_.stem, hash_bytes(key.bytes));
  // What the leader throws is no fault of the file.
  std::string saved = leader_ ? leader_() : "";
  try {
    if (leader_ || is_plain_file_there(path_)) {
      if (!leader_) saved = read_cached_file(path_, options.limits.file_bytes);
      Job job = job_of_plan(decode_plan_file(key, saved), graph, options);
      bytes_ = std::move(saved);
      is_hit_ = true;
      return job;
    }
  } catch (const InputError& error) {
    notes_.push_back(fmt::format("the saved plan {} was not used: {}", path_, error.cause()));
  }
  Job job = compile(graph, options);
  bytes_ = encode_plan_file(key, job.plan);
  return job;
}

std::vector<std::string> PlanCache::finish() {
  if (!setting_.stem) return {};
  if (bytes_.empty()) return {"plan cache miss: only a graph or a model is compiled, so nothing was saved"};
  if (is_hit_) return {"plan cache hit: loaded " + path_};
  try {
    save_plan_file(path_, bytes_);
    notes_.push_back("plan cache miss: compiled the plan, and saved it as " + path_);
  } catch (const InputError& error) {
    notes_.push_back("plan cache miss: compiled the plan, but could not save it: " + error.cause());
  }
  return notes_;
}

Job compile_through(PlanCache* cache, const Graph& graph, const CompileOptions& options) {
  return cache ? cache->job_for(graph, options) : compile(graph, options);
}

}  // namespace rehearse::detail
