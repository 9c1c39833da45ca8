#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/data/opaque.h"

namespace rehearse::detail {

// `fill_from_seed`, for elements of any size but 16 bits.
inline void fill_wide_from_seed(Arithmetic arithmetic, Tensor& tensor, std::uint64_t seed) {
  with_element_type(tensor.dtype(), [&]<class T>(T) {
    std::int64_t position = 0;
    for (T& value : tensor.values<T>())
      value = seeded_element<T>(seed, position++, arithmetic == Arithmetic::modular);
  });
}

// One act of an opaque kernel on the CPU. It has read every operand by the time it writes, so its result may
// be one of them. No tensor may have elements of 16 bits.
class OpaqueAct {
 public:
  OpaqueAct(std::string_view name, Tensor& result)
      : result_(result), seed_(opaque_seed(name, result.bytes().size())) {}

  void read(const Tensor& operand) {
    std::uint64_t hash = 0;
    with_element_type(operand.dtype(), [&]<class T>(T) {
      std::int64_t position = 0;
      for (const T value : operand.values<T>()) hash += element_hash(value, position++);
    });
    seed_ = mix(seed_, hash);
  }

  void write(Arithmetic arithmetic) const { fill_wide_from_seed(arithmetic, result_, seed_); }

 private:
  Tensor& result_;
  std::uint64_t seed_;
};

}  // namespace rehearse::detail
