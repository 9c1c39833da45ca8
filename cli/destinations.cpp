#include "cli/destinations.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "exec/supervisor/launcher.h"

namespace rehearse::detail {
namespace {

namespace fs = std::filesystem;

bool is_given(const Flag& flag) { return flag.output.path && flag.output.path->has_value(); }

// Whether the command makes this folder, as one for its output or on the way to that.
bool will_be_made(const fs::path& folder, const Command& command) {
  const std::string start = fs::path(behind_links(folder)) / "";
  return std::ranges::any_of(command.flags, [&](const Flag& flag) {
    return is_given(flag) && !flag.output.kind &&
           (behind_links(flag.output.path->value()) + "/").starts_with(start);
  });
}

void require_usable(const Flag& flag, const Command& command) {
  const std::string& path = flag.output.path->value();
  if (path.empty())
    throw InputError(
        fmt::format("{} needs the name of a {}", flag.name, flag.output.kind ? "file" : "folder"));
  if (!flag.output.kind) return;
  std::error_code missing;
  if (fs::is_directory(path, missing) || will_be_made(path, command))
    throw InputError(fmt::format("{} {}: that is a folder", flag.name, path));
  const fs::path folder = fs::path(path).parent_path();
  if (!folder.empty() && !fs::is_directory(folder, missing) && !will_be_made(folder, command))
    throw InputError(fmt::format("{} {}: cannot write it, since there is no such folder", flag.name, path));
}

}  // namespace

void reserve_outputs(const Command& command, const Arguments& arguments, FileLedger& ledger) {
  // Only rank 0 writes, and the others may be on machines that lack the folder.
  if (launched_rank().value_or(0) != 0) return;
  for (const std::string& path : arguments.paths) ledger.note_read(path);
  for (const Flag& flag : command.flags) {
    if (!is_given(flag)) continue;
    require_usable(flag, command);
    if (!flag.output.kind) continue;
    ledger.reserve(flag.name, flag.output.path->value(), *flag.output.kind);
    require_replaceable(flag.output.path->value(), *flag.output.kind);
  }
}

}  // namespace rehearse::detail
