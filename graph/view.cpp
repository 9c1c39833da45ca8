#include "graph/view.h"

namespace rehearse::detail {

View view_of(const Shape& shape) {
  View view{0, Shape(shape.size(), 1)};
  for (std::size_t axis = shape.size(); axis-- > 1;)
    view.strides[axis - 1] = view.strides[axis] * shape[axis];
  return view;
}

View view_from(const Shape& shape, const Shape& begin) {
  View view = view_of(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) view.offset += begin[axis] * view.strides[axis];
  return view;
}

View broadcast_view(const Shape& shape, std::size_t axes) {
  View view{0, Shape(axes, 0)};
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1) view.strides[axis + axes - shape.size()] = stride;
    stride *= shape[axis];
  }
  return view;
}

void copy_view(const Shape& shape, const Tensor& from, View from_view, Tensor& to, View to_view) {
  const std::array views{std::move(from_view), std::move(to_view)};
  with_stored_type(to.dtype(), [&]<class T>(T) {
    const T* const source = from.values<T>().data();
    T* const target = to.values<T>().data();
    for_each_stretch(shape, views, [&](std::int64_t length, const std::array<Spacing, 2>& at) {
      if (at[0].step == 1 && at[1].step == 1) {
        std::copy_n(source + at[0].first, length, target + at[1].first);
        return;
      }
      for (std::int64_t i = 0; i < length; ++i) target[at[1][i]] = source[at[0][i]];
    });
  });
}

}  // namespace rehearse::detail
