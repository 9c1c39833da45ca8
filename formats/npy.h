#pragma once

#include <string>

#include "base/limits.h"
#include "graph/tensor.h"

// NumPy's `.npy` files.
namespace rehearse::detail {

// Reads versions 1 to 3, in either byte order and in C or Fortran order. Narrower integers become i64 and
// float16 becomes f32. Throws, naming the file and the cause, for anything else.
Tensor read_npy(const std::string& path, const Limit& tensor_bytes);

Tensor decode_npy(const std::string& path, std::string_view bytes, const Limit& tensor_bytes);
// Little-endian elements with one of NumPy's codes, such as `f2`. There must be as many as the shape has.
Tensor decode_elements(std::string_view code, const Shape& shape, std::string_view bytes);

// Writes the bytes that `numpy.save` would. NumPy has no bf16, so that is written as f32.
void write_npy(const std::string& path, const Tensor& tensor);

}  // namespace rehearse::detail
