#pragma once

#include <cstdint>

#include "formats/scenario/setting.h"
#include "graph/graph.h"
#include "script/parse.h"

namespace rehearse::detail {

// Runs a `graph` script once. Throws `InputError` at the line that is at fault.
Graph build_graph(const script::Script& script, const Setting& setting, std::uint32_t steps,
                  std::uint32_t microbatches);

}  // namespace rehearse::detail
