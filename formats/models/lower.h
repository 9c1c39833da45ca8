#pragma once

#include "formats/models/arrangement.h"
#include "formats/read_options.h"
#include "plan/job.h"

namespace rehearse::detail::model {

// Whether the variables that the graph uses are within the limit, as they must be for any number to be
// computed.
bool variables_fit(const Graph& graph, const Limit& tensor_bytes);

// The model as a logical graph whose outputs are whole on each rank of the last stage. Weights that together
// are past `limits.tensor_bytes` are not read, since nothing could compute with them. Throws `InputError`.
Graph lower(const ImportedModel& model, const Bindings& bindings, const Arrangement& arrangement,
            const Limits& limits);

// A model that is given without a scenario: one stage for each rank. The params are its symbols and `ranks`.
Scenario bare_scenario(const ImportedModel& model, const ReadOptions& options);

}  // namespace rehearse::detail::model
