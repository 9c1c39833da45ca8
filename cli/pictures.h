#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "commands/options.h"
#include "report/results.h"

namespace rehearse::detail {

struct PictureOptions {
  std::optional<std::string> report_path;
  std::optional<std::string> perfetto_path;
  bool timeline = false;
  bool is_sweep = false;  // It has many runs, and its table says more than the timeline of one.
};

// These flags, and then `--report`, `--perfetto` and `--timeline`.
std::vector<Flag> with_pictures(PictureOptions& pictures, std::vector<Flag> flags);

// Asks the job for a timeline if one will be shown.
DrawOptions drawing_for(const PictureOptions& pictures, const Arguments& arguments);

// Writes the pictures that were asked for, and prints the result. Returns the exit status.
template <class JobResult>
int present(const JobResult& result, const PictureOptions& pictures, const Arguments& arguments);

}  // namespace rehearse::detail
