#include "graph/tensor.h"

#include <fmt/core.h>

#include "graph/element.h"
#include "graph/view.h"

namespace rehearse::detail {

void check_type(const TensorType& type) {
  constexpr std::size_t most_axes = 32;
  constexpr std::int64_t most_elements = std::int64_t{1} << 48;
  if (type.dtype > DType::bf16)
    throw InputError(
        fmt::format("a tensor must be f32, f64, bf16, f16, i64 or bool, not {}", name_of(type.dtype)));
  if (type.shape.size() > most_axes)
    throw InputError(fmt::format("a shape may have {} axes, not {}", most_axes, type.shape.size()));
  // An empty axis counts as 1 here, so that the strides of the others cannot overflow either.
  std::int64_t room = most_elements;
  for (const std::int64_t length : type.shape) {
    if (length < 0) throw InputError(fmt::format("the shape {} has a negative length", text_of(type.shape)));
    room /= std::max<std::int64_t>(length, 1);
    if (room == 0) throw InputError(fmt::format("the shape {} is too large", text_of(type.shape)));
  }
}

double Tensor::number_at(std::int64_t position) const {
  return with_element_type(dtype(), [&]<class T>(T) { return static_cast<double>(values<T>()[position]); });
}

void cast_into(const Tensor& from, Tensor& to) {
  ENSURE(from.count() == to.count());
  with_stored_type(from.dtype(), [&]<class From>(From) {
    with_stored_type(to.dtype(), [&]<class To>(To) {
      std::ranges::transform(from.values<From>(), to.values<To>().begin(),
                             [](From x) { return element::convert<To>(x); });
    });
  });
}

Tensor cast_tensor(const Tensor& tensor, DType dtype) {
  Tensor result(TensorType{dtype, tensor.shape()});
  cast_into(tensor, result);
  return result;
}

void fill(Tensor& tensor, double value) {
  with_stored_type(tensor.dtype(),
                   [&]<class T>(T) { std::ranges::fill(tensor.values<T>(), element::convert<T>(value)); });
}

void add_to(Tensor& sum, const Tensor& addend) {
  ENSURE(sum.type() == addend.type());
  with_stored_type(sum.dtype(), [&]<class T>(T) {
    const std::span<T> sums = sum.values<T>();
    std::ranges::transform(sums, addend.values<T>(), sums.begin(), element::Add{});
  });
}

Box whole_box(const Shape& shape) { return {Shape(shape.size(), 0), shape}; }

bool lies_within(const Box& box, const Shape& shape) {
  if (box.begin.size() != shape.size() || box.shape.size() != shape.size()) return false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (box.begin[axis] < 0 || box.shape[axis] < 0) return false;
    if (box.shape[axis] > shape[axis] - box.begin[axis]) return false;
  }
  return true;
}

Box intersection(const Box& first, const Box& second) {
  ENSURE(first.shape.size() == second.shape.size());
  Box shared = first;
  for (std::size_t axis = 0; axis < first.shape.size(); ++axis) {
    const std::int64_t end =
        std::min(first.begin[axis] + first.shape[axis], second.begin[axis] + second.shape[axis]);
    shared.begin[axis] = std::max(first.begin[axis], second.begin[axis]);
    shared.shape[axis] = std::max<std::int64_t>(end - shared.begin[axis], 0);
  }
  return shared;
}

void copy_box(const Tensor& from, const Box& box, Tensor& to, const Shape& to_begin) {
  if (element_count(box.shape) == 0) return;
  ENSURE(lies_within(box, from.shape()) && lies_within({to_begin, box.shape}, to.shape()));
  copy_view(box.shape, from, view_from(from.shape(), box.begin), to, view_from(to.shape(), to_begin));
}

Tensor read_box(const Tensor& whole, const Box& box) {
  Tensor part(TensorType{whole.dtype(), box.shape});
  copy_box(whole, box, part, Shape(box.shape.size(), 0));
  return part;
}

void write_box(Tensor& whole, const Box& box, const Tensor& part) {
  ENSURE(part.shape() == box.shape);
  copy_box(part, whole_box(box.shape), whole, box.begin);
}

}  // namespace rehearse::detail
