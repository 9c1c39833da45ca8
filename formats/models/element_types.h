#pragma once

#include <string_view>

#include "graph/tensor_type.h"

namespace rehearse::detail::model {

// One of ONNX's element types. All integers are held as i64, and reals of 16 bits as f32.
struct ElementType {
  std::string_view code;  // NumPy's, or `bf` for bfloat16.
  std::size_t stored_bytes;
  DType dtype;
};

bool is_supported_element_type(std::int64_t number);
// By ONNX's number. Throws for strings, complex numbers and reals of less than 16 bits.
ElementType element_type(std::int64_t number);

}  // namespace rehearse::detail::model
