#pragma once

#include "formats/trace/archive.h"
#include "plan/finding.h"

namespace rehearse::detail {

void fields(Archive& archive, Kind& kind);
void fields(Archive& archive, Finding& finding);

}  // namespace rehearse::detail
