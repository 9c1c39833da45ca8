#pragma once

#include "formats/models/model.h"

namespace rehearse::detail::model {

// For a model whose file names no layers. A node is in the layer that its weight is named after. One without
// such a weight is in the smallest layer that holds the nearest such nodes before and after it.
void infer_scopes_from_weights(ImportedModel& model);

}  // namespace rehearse::detail::model
