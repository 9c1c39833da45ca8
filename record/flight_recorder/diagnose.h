#pragma once

#include "checker/result.h"
#include "record/flight_recorder/folder.h"
#include "record/flight_recorder/logs.h"

namespace rehearse::detail::dumps {

// `passed` says only that the logged calls agree and have finished.
Result diagnose(const Folder& folder, const Hints& hints, const Limits& limits);

}  // namespace rehearse::detail::dumps
