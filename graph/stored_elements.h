#pragma once

#include "graph/view.h"

namespace rehearse::detail {

// `copy_view` for any dtype, also those of 16 bits.
inline void copy_stored(const Shape& shape, const Tensor& from, const View& from_view, Tensor& to,
                        const View& to_view) {
  if (!is_half(to.dtype())) return copy_view(shape, from, from_view, to, to_view);
  with_half_type(to.dtype(), [&]<class T>(T) {
    const T* const source = from.values<T>().data();
    T* const target = to.values<T>().data();
    for_each_stretch(shape, std::array{from_view, to_view},
                     [&](std::int64_t length, const std::array<Spacing, 2>& at) {
                       for (std::int64_t i = 0; i < length; ++i) target[at[1][i]] = source[at[0][i]];
                     });
  });
}

}  // namespace rehearse::detail
