#pragma once

#include <span>
#include <string>

#include "checker/critical_path.h"
#include "report/paint.h"
#include "report/results.h"

namespace rehearse::detail {

// "12.5" in the unit of costs, or "12.5 ms".
std::string time_text(double time, bool is_in_seconds);

// What the path is made of, and a table of its longest legs.
std::string as_text(const CriticalPath& path, bool is_in_seconds, const Paint& paint);

// One of the files that `sim` compares.
struct ComparedFile {
  std::string path;
  SimResult result;
};

// `violated` if any file is, or else `inconclusive` if any is.
Verdict worst_verdict(std::span<const ComparedFile> files);
std::string as_text(std::span<const ComparedFile> files, const Paint& paint);

}  // namespace rehearse::detail
