#pragma once

#include <span>
#include <string_view>

#include "formats/models/operators/node_context.h"

namespace rehearse::detail::model {

// Einstein summation, as in ONNX and PyTorch. It becomes matrix products that join no axes but the summed
// ones, so every axis of the result can be split.
NodeId einsum(NodeContext& context, std::string_view equation, std::span<const NodeId> operands);

}  // namespace rehearse::detail::model
