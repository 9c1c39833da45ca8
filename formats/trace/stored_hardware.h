#pragma once

#include "formats/trace/archive.h"
#include "plan/hardware.h"

namespace rehearse::detail {

// Reading refuses figures that no cluster file can give, such as a negative latency.
void fields(Archive& archive, Hardware& hardware);

}  // namespace rehearse::detail
