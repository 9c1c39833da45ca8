#pragma once

#include <string>

#include "report/explain/snapshot.h"
#include "report/paint.h"

namespace rehearse::detail {

std::string as_text(const Snapshot& snapshot, const Paint& paint);

}  // namespace rehearse::detail
