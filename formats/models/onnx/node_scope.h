#pragma once

#include <onnx/onnx_pb.h>

#include <string>

namespace rehearse::detail {

// The layer that an exporter made the node for, such as `layers.3.self_attn`. It is empty if the file does
// not tell.
std::string scope_of_node(const onnx::NodeProto& node);

}  // namespace rehearse::detail
