#pragma once

#include <vector>

#include "formats/scenario/faults.h"
#include "formats/scenario/form.h"

namespace rehearse::detail {

// The list under `faults`. Every number in it may be an expression of the params.
std::vector<WrittenFault> read_faults(const ScenarioFile& file, const Setting& setting);

}  // namespace rehearse::detail
