#include <fmt/core.h>

#include <ostream>

#include "api/internals.h"
#include "base/text.h"
#include "graph/rule_tests.h"

namespace rehearse {

Tensor::Tensor(TensorType type) : type_(std::move(type)) {
  with_public_errors([&] { detail::check_type(inner(type_)); });
  bytes_.resize(inner(type_).bytes());
}

Tensor Tensor::random(const TensorType& type, std::uint64_t seed) {
  with_public_errors([&] { detail::check_type(inner(type)); });
  detail::Random random(seed);
  const detail::TensorType wide{widened(inner(type).dtype), type.shape};
  return Internals::outer(detail::example_tensor(wide, random)).to(type.dtype);
}

Tensor Tensor::to(DType dtype) const {
  with_public_errors([&] { detail::check_type(inner(TensorType{dtype, shape()})); });
  return Internals::outer(cast_tensor(Internals::inner(*this), same_in<detail::DType>(dtype)));
}

void Tensor::require_count(std::size_t count) const {
  const std::int64_t held = detail::element_count(shape());
  if (std::cmp_not_equal(held, count))
    throw InputError(fmt::format("the shape {} holds {}, not {}", detail::text_of(shape()),
                                 detail::counted(held, "element"), count));
}

void Tensor::require_dtype(DType asked) const {
  if (asked != dtype())
    throw InputError(fmt::format("a tensor of {} cannot be read as {}", text_of(inner(type_)),
                                 name_of(same_in<detail::DType>(asked))));
}

Tensor Internals::outer(const detail::Tensor& tensor) {
  Tensor copy(rehearse::outer(tensor.type()));
  std::ranges::copy(tensor.bytes(), copy.bytes_.begin());
  return copy;
}

detail::Tensor Internals::inner(const Tensor& tensor) {
  detail::Tensor copy(rehearse::inner(tensor.type()));
  std::ranges::copy(tensor.bytes_, copy.bytes().begin());
  return copy;
}

std::ostream& operator<<(std::ostream& stream, DType dtype) {
  return stream << name_of(same_in<detail::DType>(dtype));
}

std::ostream& operator<<(std::ostream& stream, const TensorType& type) {
  return stream << text_of(inner(type));
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  constexpr std::size_t most_shown = 32;
  stream << tensor.type() << " {";
  const detail::DType dtype = widened(same_in<detail::DType>(tensor.dtype()));
  const Tensor wide = tensor.to(same_in<DType>(dtype));
  detail::with_element_type(dtype, [&]<class T>(T) {
    const std::span<const T> values = wide.values<T>();
    for (std::size_t i = 0; i < std::min(values.size(), most_shown); ++i)
      stream << fmt::format("{}{}", i == 0 ? "" : ", ", values[i]);
    if (values.size() > most_shown) stream << ", ...";
  });
  return stream << "}";
}

}  // namespace rehearse
