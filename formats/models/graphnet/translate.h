#pragma once

#include <functional>

#include "formats/models/graphnet/call.h"
#include "formats/models/operators/node_context.h"

namespace rehearse::detail::graphnet {

// Null if the function is not supported.
std::function<NodeId(model::NodeContext&)> translator_for(TorchCall call);

}  // namespace rehearse::detail::graphnet
