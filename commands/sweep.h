#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "formats/read_options.h"
#include "report/results.h"

namespace rehearse::detail {

// The values through which one of a scenario's params goes, as typed.
struct Sweep {
  std::string name;
  std::vector<std::string> values;
};

// Reads `A..B`, which includes both ends, or a list such as `2,4,8`. Throws `InputError`.
Sweep sweep_of(const std::string& name, const std::string& values);

// Does the job for each setting, the last sweep varying fastest, or once if there are none. The result is
// that of the first setting with the worst verdict, with a table of all. The job is told whether an earlier
// setting has failed, since the files that one wrote must stay.
template <class JobResult>
JobResult swept(std::span<const Sweep> sweeps, const ReadOptions& read,
                const std::function<JobResult(const ReadOptions&, bool has_failed)>& job);

}  // namespace rehearse::detail
