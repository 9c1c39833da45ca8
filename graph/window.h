#pragma once

#include <cstdint>

// Sliding windows and maxima, as plain data and arithmetic that any device's kernels can share.
namespace rehearse::detail::element {

// A window of `taps` elements takes `places` positions along an axis of `length` elements.
struct WindowAxis {
  std::int64_t length = 1;
  std::int64_t taps = 1;
  std::int64_t places = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t padding = 0;  // Before the first element.

  // The element under a tap, or -1 in the padding.
  constexpr std::int64_t element_at(std::int64_t tap, std::int64_t place) const {
    const std::int64_t element = place * stride + tap * dilation - padding;
    return element >= 0 && element < length ? element : -1;
  }

  // The place at which a tap covers an element, or -1 if it never does.
  constexpr std::int64_t place_of(std::int64_t tap, std::int64_t element) const {
    const std::int64_t distance = element + padding - tap * dilation;
    return distance >= 0 && distance % stride == 0 && distance / stride < places ? distance / stride : -1;
  }
};

// Relates images [any, z, y, x] to their windows [any, taps of z, y, x, places of z, y, x]. An image of fewer
// axes leaves the first ones at length 1.
struct Windows {
  WindowAxis z;
  WindowAxis y;
  WindowAxis x;

  // What the `x.places` elements of one row of the windows read.
  struct Row {
    std::int64_t start;  // Of a row of the images, or -1 in the padding.
    std::int64_t tap;    // Along x.
  };

  constexpr Row row(std::int64_t number) const {
    const std::int64_t tap = number / (z.places * y.places);
    const std::int64_t at_y = y.element_at(tap / x.taps % y.taps, number % y.places);
    const std::int64_t at_z = z.element_at(tap / (x.taps * y.taps) % z.taps, number / y.places % z.places);
    const std::int64_t image = tap / (x.taps * y.taps * z.taps);
    return {at_y < 0 || at_z < 0 ? -1 : ((image * z.length + at_z) * y.length + at_y) * x.length,
            tap % x.taps};
  }

  template <class T>
  constexpr T unfolded(const T* images, Row from, std::int64_t place, T fill) const {
    const std::int64_t at_x = x.element_at(from.tap, place);
    return from.start < 0 || at_x < 0 ? fill : images[from.start + at_x];
  }

  // Element `i` of the windows.
  template <class T>
  constexpr T unfolded(const T* images, std::int64_t i, T fill) const {
    return unfolded(images, row(i / x.places), i % x.places, fill);
  }

  // The sum of all the windows' elements that cover element `i` of the images.
  template <class T>
  constexpr T folded(const T* windows, std::int64_t i) const {
    const std::int64_t taps = z.taps * y.taps * x.taps;
    const std::int64_t image = i / (x.length * y.length * z.length);
    T sum = 0;
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const std::int64_t on_x = x.place_of(tap % x.taps, i % x.length);
      const std::int64_t on_y = y.place_of(tap / x.taps % y.taps, i / x.length % y.length);
      const std::int64_t on_z = z.place_of(tap / (x.taps * y.taps), i / (x.length * y.length) % z.length);
      if (on_x >= 0 && on_y >= 0 && on_z >= 0)
        sum += windows[(((image * taps + tap) * z.places + on_z) * y.places + on_y) * x.places + on_x];
    }
    return sum;
  }
};

// Element `i` of the maxima over the middle axis of [any, length, inner]. A NaN wins, and `length` is not 0.
struct Largest {
  std::int64_t length = 1;
  std::int64_t inner = 1;

  template <class T>
  constexpr T operator()(const T* x, std::int64_t i) const {
    x += i / inner * length * inner + i % inner;
    T largest = *x;
    for (std::int64_t at = 1; at < length; ++at) {
      const T next = x[at * inner];
      if (next > largest || next != next) largest = next;  // NOLINT(misc-redundant-expression)
    }
    return largest;
  }
};

}  // namespace rehearse::detail::element
