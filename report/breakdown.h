#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "checker/timing.h"
#include "report/paint.h"

namespace rehearse::detail {

// Both are for a timing that has a breakdown. The JSON must have its `ranks` already.
std::string breakdown_text(const Timing& timing, const Paint& paint);
void add_breakdown(nlohmann::ordered_json& json, const Timing& timing);

}  // namespace rehearse::detail
