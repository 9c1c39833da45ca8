#pragma once

#include <array>
#include <cstdint>

#include "graph/tensor.h"

namespace rehearse::detail {

// Says where the element with given indices lies in a tensor's storage. Boxes, broadcasts, transposes and
// slices are all views, so one loop serves them.
struct View {
  std::int64_t offset = 0;
  Shape strides;
};

View view_of(const Shape& shape);
View view_from(const Shape& shape, const Shape& begin);
// `shape` stretched to `axes` axes as NumPy broadcasts it.
View broadcast_view(const Shape& shape, std::size_t axes);

// Evenly spaced elements of one view.
struct Spacing {
  std::int64_t first = 0;
  std::int64_t step = 0;

  constexpr std::int64_t operator[](std::int64_t position) const { return first + position * step; }
};

// Walks the indices of `shape` in row-major order, and calls `action(length, spacings)` for each stretch
// that is evenly spaced in all the views.
template <std::size_t N, class Action>
void for_each_stretch(const Shape& shape, const std::array<View, N>& views, const Action& action) {
  if (element_count(shape) == 0) return;
  std::array<Spacing, N> spacings;
  for (std::size_t v = 0; v < N; ++v) spacings[v].first = views[v].offset;

  std::int64_t length = 1;
  std::size_t outer_axes = shape.size();
  for (; outer_axes > 0; --outer_axes) {
    const std::size_t axis = outer_axes - 1;
    bool joins = true;
    for (std::size_t v = 0; v < N && shape[axis] > 1; ++v) {
      if (length == 1) spacings[v].step = views[v].strides[axis];
      joins = joins && views[v].strides[axis] == spacings[v].step * length;
    }
    if (!joins) break;
    length *= shape[axis];
  }

  Shape indices(outer_axes, 0);
  for (std::int64_t left = element_count(shape); left > 0; left -= length) {
    action(length, spacings);
    for (std::size_t axis = outer_axes; axis-- > 0;) {
      const std::int64_t moved = indices[axis] + 1 < shape[axis] ? 1 : -indices[axis];
      indices[axis] += moved;
      for (std::size_t v = 0; v < N; ++v) spacings[v].first += moved * views[v].strides[axis];
      if (moved == 1) break;
    }
  }
}

void copy_view(const Shape& shape, const Tensor& from, View from_view, Tensor& to, View to_view);

}  // namespace rehearse::detail
