#pragma once

#include "checker/result.h"
#include "dumps/folder.h"
#include "dumps/logs.h"

namespace rehearse::detail::dumps {

// `passed` says only that the logged calls agree and have finished.
Result diagnose(const Folder& folder, const Hints& hints, const Limits& limits);

}  // namespace rehearse::detail::dumps
