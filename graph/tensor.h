#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "base/error.h"
#include "graph/half.h"
#include "graph/tensor_type.h"

namespace rehearse::detail {

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) return DType::f32;
  if constexpr (std::is_same_v<T, double>) return DType::f64;
  if constexpr (std::is_same_v<T, std::int64_t>) return DType::i64;
  if constexpr (std::is_same_v<T, bool>) return DType::boolean;
  if constexpr (std::is_same_v<T, F16>) return DType::f16;
  if constexpr (std::is_same_v<T, BF16>) return DType::bf16;
}

// Each calls `action` with a zero of the dtype's C++ type. The first is for reals of 16 bits, the second for
// all reals, the third also for i64, and the fourth also for bool.
//
// An action that returns nothing is a kernel. It is not compiled for 16 bits, and must not be given them:
// `OperatorDefinition::evaluate` widens them first.
template <class Action>
auto with_half_type(DType dtype, const Action& action) {
  ENSURE(is_half(dtype));
  return dtype == DType::f16 ? action(F16{}) : action(BF16{});
}
template <class Action>
auto with_real_type(DType dtype, const Action& action) {
  if constexpr (!std::is_void_v<decltype(action(float{}))>) {
    if (is_half(dtype)) return with_half_type(dtype, action);
  }
  ENSURE(dtype == DType::f32 || dtype == DType::f64);
  return dtype == DType::f32 ? action(float{}) : action(double{});
}
template <class Action>
auto with_number_type(DType dtype, const Action& action) {
  return dtype == DType::i64 ? action(std::int64_t{}) : with_real_type(dtype, action);
}
template <class Action>
auto with_element_type(DType dtype, const Action& action) {
  return dtype == DType::boolean ? action(bool{}) : with_number_type(dtype, action);
}
// For any dtype of a tensor, with an action that only moves or converts elements.
template <class Action>
auto with_stored_type(DType dtype, const Action& action) {
  return is_half(dtype) ? with_half_type(dtype, action) : with_element_type(dtype, action);
}

// Throws unless operators can compute on this type and its size is far from overflowing.
void check_type(const TensorType& type);

// A type and its elements, in row-major order.
class Tensor {
 public:
  Tensor() : Tensor(TensorType{}) {}
  // All zeros.
  explicit Tensor(TensorType type) : type_(std::move(type)), bytes_(type_.bytes()) {}

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  std::int64_t count() const { return type_.count(); }
  bool empty() const { return bytes_.empty(); }

  std::span<std::byte> bytes() { return bytes_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  template <class T>
  std::span<T> values() {
    ENSURE(dtype() == dtype_of<T>());
    return {reinterpret_cast<T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  template <class T>
  std::span<const T> values() const {
    ENSURE(dtype() == dtype_of<T>());
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  // One element of any dtype. It is slow, and meant for messages and tests.
  double number_at(std::int64_t position) const;

  // Bit for bit.
  bool operator==(const Tensor&) const = default;

 private:
  TensorType type_;
  std::vector<std::byte> bytes_;
};

template <class T>
Tensor tensor_of(Shape shape, const std::vector<T>& values) {
  Tensor tensor(TensorType{dtype_of<T>(), std::move(shape)});
  ENSURE(tensor.values<T>().size() == values.size());
  std::copy(values.begin(), values.end(), tensor.values<T>().begin());
  return tensor;
}

// Casts each element, for two tensors of one count.
void cast_into(const Tensor& from, Tensor& to);
Tensor cast_tensor(const Tensor& tensor, DType dtype);

void fill(Tensor& tensor, double value);
// For two tensors of one type. Booleans add as `or`.
void add_to(Tensor& sum, const Tensor& addend);

Box whole_box(const Shape& shape);
// Whether `box` has the axes of `shape` and lies inside it.
bool lies_within(const Box& box, const Shape& shape);
// What two boxes share, which may have no elements.
Box intersection(const Box& first, const Box& second);

// Copies `box` of `from` to the box of the same shape that starts at `to_begin` in `to`.
void copy_box(const Tensor& from, const Box& box, Tensor& to, const Shape& to_begin);
Tensor read_box(const Tensor& whole, const Box& box);
void write_box(Tensor& whole, const Box& box, const Tensor& part);

}  // namespace rehearse::detail
