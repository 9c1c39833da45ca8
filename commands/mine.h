#pragma once

#include <string>

#include "formats/read_options.h"
#include "mining/options.h"
#include "report/mining_summary.h"

namespace rehearse::detail {

// Writes the recurring subgraphs of a model, or of all the models under a folder, as scenarios and as models
// in `out`. A model of a tree that cannot be read is left out, with a note.
MiningSummary mine(const std::string& path, const std::string& out, const MiningOptions& options,
                   const ReadOptions& read);

}  // namespace rehearse::detail
