#include "formats/models/element_types.h"

#include <fmt/core.h>

#include <map>

#include "base/error.h"

namespace rehearse::detail::model {
namespace {

const std::map<std::int64_t, ElementType>& element_types() {
  static const std::map<std::int64_t, ElementType> types{
      {1, {"f4", 4, DType::f32}},  {2, {"u1", 1, DType::i64}},     {3, {"i1", 1, DType::i64}},
      {4, {"u2", 2, DType::i64}},  {5, {"i2", 2, DType::i64}},     {6, {"i4", 4, DType::i64}},
      {7, {"i8", 8, DType::i64}},  {9, {"b1", 1, DType::boolean}}, {10, {"f2", 2, DType::f32}},
      {11, {"f8", 8, DType::f64}}, {12, {"u4", 4, DType::i64}},    {13, {"i8", 8, DType::i64}},
      {16, {"bf", 2, DType::f32}}};
  return types;
}

}  // namespace

bool is_supported_element_type(std::int64_t number) { return element_types().contains(number); }

ElementType element_type(std::int64_t number) {
  const auto found = element_types().find(number);
  if (found != element_types().end()) return found->second;
  constexpr std::int64_t string_type = 8;
  throw InputError(number == string_type ? "tensors of strings are not supported"
                                         : fmt::format("ONNX's element type {} is not supported", number));
}

}  // namespace rehearse::detail::model
