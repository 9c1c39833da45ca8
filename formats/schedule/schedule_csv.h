#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "formats/read_options.h"
#include "plan/job.h"
#include "plan/schedule/schedule.h"

namespace rehearse::detail {

struct ParsedSchedule {
  Schedule schedule;
  std::vector<Finding> warnings;  // One for each habit of the file that PyTorch's own reader refuses.
};

// All read a PyTorch pipeline schedule in either of its forms, and throw `InputError` at a cell that cannot
// be read safely.
ParsedSchedule parse_schedule(const DecodedText& text, const Limits& limits);
Scenario read_schedule(const std::string& path, const ReadOptions& options);
Scenario read_schedule(const DecodedText& text, const ReadOptions& options);

}  // namespace rehearse::detail
