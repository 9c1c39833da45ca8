#pragma once

#include <string>

#include "base/limits.h"
#include "formats/models/model.h"

// ONNX's files. All throw `InputError`, naming the file and the cause. Protobuf's headers stay out of this
// one.
namespace rehearse::detail {

// Constants become weights. Side files are opened only when a weight is loaded, and only in the model's
// folder.
model::ImportedModel read_onnx(const std::string& path, const Limits& limits);
model::ImportedModel decode_onnx(const std::string& path, std::string_view bytes, const Limits& limits);

// A `.pb` file of one tensor.
Tensor read_onnx_tensor(const std::string& path, const Limit& tensor_bytes);
Tensor decode_onnx_tensor(const std::string& path, std::string_view bytes, const Limit& tensor_bytes);

}  // namespace rehearse::detail
