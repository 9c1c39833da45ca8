#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <utility>
#include <vector>

namespace rehearse {

enum class DType : std::uint8_t { f32, f64, i64, boolean, f16, bf16 };

template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, std::int64_t> ||
                  std::same_as<T, bool>;

template <Element T>
inline constexpr DType dtype_of = std::same_as<T, float>    ? DType::f32
                                  : std::same_as<T, double> ? DType::f64
                                  : std::same_as<T, bool>   ? DType::boolean
                                                            : DType::i64;

// No axes is a scalar. An axis may have length 0.
using Shape = std::vector<std::int64_t>;

struct TensorType {
  DType dtype = DType::f32;
  Shape shape{};

  bool operator==(const TensorType&) const = default;
};

// Elements in row-major order.
//
//   const Tensor x({2, 2}, std::vector<float>{1, 2, 3, 4});
class Tensor {
 public:
  // All zeros.
  explicit Tensor(TensorType type = {});
  template <Element T>
  Tensor(Shape shape, const std::vector<T>& elements) : Tensor(TensorType{dtype_of<T>, std::move(shape)}) {
    require_count(elements.size());
    std::copy(elements.begin(), elements.end(), values<T>().begin());
  }
  // Reals are between 0.25 and 1.25 in size, clear of a kink at 0, and integers are 0, 1 or 2.
  static Tensor random(const TensorType& type, std::uint64_t seed = 0);

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }

  // A copy with each element cast. This is the way to and from f16 and bf16, which have no C++ type.
  Tensor to(DType dtype) const;

  // Both throw unless `T` is the dtype's.
  template <Element T>
  std::span<T> values() {
    require_dtype(dtype_of<T>);
    return {reinterpret_cast<T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  template <Element T>
  std::span<const T> values() const {
    require_dtype(dtype_of<T>);
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

  // Bit for bit.
  bool operator==(const Tensor&) const = default;

 private:
  friend struct Internals;
  void require_count(std::size_t count) const;
  void require_dtype(DType asked) const;

  TensorType type_;
  std::vector<std::byte> bytes_;
};

std::ostream& operator<<(std::ostream& stream, DType dtype);
std::ostream& operator<<(std::ostream& stream, const TensorType& type);
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace rehearse
