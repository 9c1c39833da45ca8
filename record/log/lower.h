#pragma once

#include <iosfwd>
#include <memory>
#include <optional>
#include <string>

#include "base/limits.h"
#include "plan/job.h"

namespace rehearse::detail::call_log {

// As `open_log` lowers it.
Job lower_log(std::istream& in, const std::string& path, std::optional<Backend> backend,
              const Limits& limits);

// The log is read again for each job, so `in` must be able to seek. `path` is only for messages. A `backend`
// takes the place of every group's own. Both this and lowering throw `InputError` for a bad log.
Scenario open_log(std::shared_ptr<std::istream> in, const std::string& path, std::optional<Backend> backend,
                  const Limits& limits);

}  // namespace rehearse::detail::call_log
