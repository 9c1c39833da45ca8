#pragma once

#include <optional>
#include <string>

#include "base/device.h"

namespace rehearse::detail {

class PlanCache;

// What a scenario or the command line says about the plan cache.
struct GraphFile {
  std::optional<std::string> stem;  // The start of each file's path.
  std::optional<Device> device;     // What a loaded plan runs on.
};

}  // namespace rehearse::detail
