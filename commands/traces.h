#pragma once

#include <optional>
#include <string>

#include "checker/result.h"
#include "commands/options.h"
#include "formats/trace/trace.h"

namespace rehearse::detail {

// Whether a run with this result is saved at all.
inline bool needs_trace(const Result& result, const TraceOptions& options) {
  return options.is_saved && (options.path || result.verdict == Verdict::violated);
}

// Saves the trace at `path`, or else in the user's cache folder, and returns where. The cache
// drops its oldest traces to stay small, and trouble with it is only a note.
std::optional<std::string> save_trace(const Trace& trace, const std::optional<std::string>& path,
                                      std::vector<std::string>& notes);

// Returns where the file is. Throws `InputError`.
std::string keep_in_cache(const std::string& bytes, std::string_view ending);

// Where a real run keeps its crash log: at `path`, or else in the cache folder. Empty if there is none.
std::string crash_log_path(const std::optional<std::string>& path);

}  // namespace rehearse::detail
