#include <limits>
#include <string_view>

#include "exec/cuda/halves.h"
#include "exec/cuda/launch.h"

namespace rehearse::detail::cuda {
namespace {

// It ends on a boundary from which cuBLAS is fastest.
std::size_t room_for_copy(const TensorType& type) {
  return is_half(type.dtype) ? (2 * type.bytes() + 255) / 256 * 256 : 0;
}

template <class To>
struct Convert {
  constexpr To operator()(auto x) const { return element::convert<To>(x); }
};

struct ScaledHalf {
  double factor;
  constexpr float operator()(float value) const { return static_cast<float>(value * factor); }
};

struct NotANumber {
  constexpr float operator()() const { return std::numeric_limits<float>::quiet_NaN(); }
};

}  // namespace

bool takes_halves_as_stored(const Operator& op, std::span<const TensorType> operands,
                            const TensorType& result) {
  constexpr std::array<std::string_view, 9> moving{"expand", "detach", "reshape", "permute",  "transpose",
                                                   "slice",  "spread", "concat",  "embedding"};
  const auto is_alike = [&](const TensorType& type) {
    return type.dtype == result.dtype || !is_real(type.dtype);
  };
  return op.name == "cast" ||
         (std::ranges::count(moving, op.name) > 0 && std::ranges::all_of(operands, is_alike));
}

std::size_t room_to_widen(std::span<const TensorType> operands, const TensorType& result) {
  std::size_t size = room_for_copy(result);
  for (const TensorType& operand : operands) size += room_for_copy(operand);
  return size;
}

void compute_widened(const Queue& queue, std::span<std::byte> room, DeviceOperands operands,
                     const DeviceTensor& result,
                     const std::function<void(DeviceOperands, const DeviceTensor&)>& compute) {
  const auto in_room = [&](const TensorType& type) {
    const std::size_t size = room_for_copy(type);
    ENSURE(size <= room.size());
    return DeviceTensor{{DType::f32, type.shape}, std::exchange(room, room.subspan(size)).data()};
  };
  std::vector<DeviceTensor> wide(operands.begin(), operands.end());
  for (std::size_t i = 0; i < wide.size(); ++i)
    if (is_half(wide[i].type.dtype)) cast_elements(queue, operands[i], wide[i] = in_room(operands[i].type));
  if (!is_half(result.type.dtype)) return compute(wide, result);
  const DeviceTensor unrounded = in_room(result.type);
  compute(wide, unrounded);
  cast_elements(queue, unrounded, result);
}

void cast_elements(const Queue& queue, const DeviceTensor& from, const DeviceTensor& to) {
  with_stored_type(from.type.dtype, [&]<class From>(From) {
    with_stored_type(to.type.dtype, [&]<class To>(To) { map<To, From>(queue, Convert<To>{}, to, from); });
  });
}

void add_halves(const Queue& queue, const DeviceTensor& sum, const DeviceTensor& addend) {
  with_half_type(sum.type.dtype, [&]<class T>(T) { map<T>(queue, element::Add{}, sum, sum, addend); });
}

void scale_halves(const Queue& queue, const DeviceTensor& tensor, Fraction factor) {
  const ScaledHalf scaled{static_cast<double>(factor.numerator) / static_cast<double>(factor.denominator)};
  with_half_type(tensor.type.dtype, [&]<class T>(T) { map<T>(queue, scaled, tensor, tensor); });
}

void spoil_halves(const Queue& queue, const DeviceTensor& tensor) {
  with_half_type(tensor.type.dtype, [&]<class T>(T) { map<T>(queue, NotANumber{}, tensor); });
}

}  // namespace rehearse::detail::cuda
