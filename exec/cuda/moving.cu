// Operators that put elements in other places, and the gradients that put them back.
#include "exec/cuda/launch.h"
#include "graph/attributes.h"
#include "graph/operators/geometry.h"
#include "graph/operators/window.h"

namespace rehearse::detail::cuda {
namespace {

void copy_whole(const Queue& queue, const Operator&, DeviceOperands operands, const DeviceTensor& result) {
  copy_bytes(queue, result.bytes(), operands[0].bytes());
}

// The shape that the view is of is the last operand's.
template <View (*view_for)(const Operator&, const Shape&)>
void read_through(const Queue& queue, const Operator& op, DeviceOperands operands,
                  const DeviceTensor& result) {
  copy_view(queue, result.type.shape, operands[0], view_for(op, operands.back().type.shape), result,
            view_of(result.type.shape));
}

void slice_gradient(const Queue& queue, const Operator& op, DeviceOperands operands,
                    const DeviceTensor& result) {
  const Shape& part = operands[0].type.shape;
  fill_tensor(queue, result, 0);
  copy_view(queue, part, operands[0], view_of(part), result, operators::sliced_view(op, result.type.shape));
}

void concat(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  const std::size_t axis = axis_within(result.type.shape, integer_attribute(op, "axis", 0));
  Shape begin(result.type.shape.size(), 0);
  for (const DeviceTensor& operand : operands) {
    copy_view(queue, operand.type.shape, operand, view_of(operand.type.shape), result,
              view_from(result.type.shape, begin));
    begin[axis] += operand.type.shape[axis];
  }
}

struct Lookup {
  const std::int64_t* indices;
  std::int64_t first;
  std::int64_t rows;
  std::int64_t width;

  constexpr std::int64_t row_of(std::int64_t i) const { return element::Sub{}(indices[i], first); }
};

Lookup lookup_of(const Operator& op, DeviceOperands operands) {
  const Shape& table = operands.back().type.shape;
  return {operands.end()[-2].as<std::int64_t>(), integer_attribute(op, "first", 0), table[0], table[1]};
}

template <class T>
struct EmbeddingItem {
  Lookup lookup;
  const T* table;
  T* output;

  constexpr void operator()(std::int64_t i) const {
    const std::int64_t row = lookup.row_of(i / lookup.width);
    output[i] = row >= 0 && row < lookup.rows ? table[row * lookup.width + i % lookup.width] : T{};
  }
};

void embedding(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  with_stored_type(result.type.dtype, [&]<class T>(T) {
    launch(queue, result.type.count(),
           EmbeddingItem<T>{lookup_of(op, operands), operands[1].as<T>(), result.as<T>()});
  });
}

// Each thread has a column to itself, so the sums need no atomics and always have one order.
template <class T>
struct EmbeddingGradientColumn {
  Lookup lookup;
  std::int64_t lookups;
  const T* gradient;
  T* sums;

  constexpr void operator()(std::int64_t column) const {
    for (std::int64_t i = 0; i < lookups; ++i) {
      const std::int64_t row = lookup.row_of(i);
      if (row >= 0 && row < lookup.rows)
        sums[row * lookup.width + column] += gradient[i * lookup.width + column];
    }
  }
};

void embedding_gradient(const Queue& queue, const Operator& op, DeviceOperands operands,
                        const DeviceTensor& result) {
  fill_tensor(queue, result, 0);
  with_real_type(result.type.dtype, [&]<class T>(T) {
    launch(queue, result.type.shape[1],
           EmbeddingGradientColumn<T>{lookup_of(op, operands), operands[1].type.count(), operands[0].as<T>(),
                                      result.as<T>()});
  });
}

template <class T>
struct UnfoldItem {
  element::Windows windows;
  T padding;
  const T* images;
  T* output;
  constexpr void operator()(std::int64_t i) const { output[i] = windows.unfolded(images, i, padding); }
};

void unfold(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  with_element_type(result.type.dtype, [&]<class T>(T) {
    launch(queue, result.type.count(),
           UnfoldItem<T>{windows_of(op, operands[0].type.shape),
                         element::convert<T>(real_attribute(op, "fill", 0)), operands[0].as<T>(),
                         result.as<T>()});
  });
}

template <class T>
struct UnfoldGradientItem {
  element::Windows windows;
  const T* gradient;
  T* output;
  constexpr void operator()(std::int64_t i) const { output[i] = windows.folded(gradient, i); }
};

void unfold_gradient(const Queue& queue, const Operator& op, DeviceOperands operands,
                     const DeviceTensor& result) {
  with_real_type(result.type.dtype, [&]<class T>(T) {
    launch(queue, result.type.count(),
           UnfoldGradientItem<T>{windows_of(op, result.type.shape), operands[0].as<T>(), result.as<T>()});
  });
}

}  // namespace

void add_moving_kernels(OperatorKernels& kernels) {
  kernels.insert({{"detach", copy_whole},
                  {"reshape", copy_whole},
                  {"permute", read_through<operators::permuted_view>},
                  {"transpose", read_through<operators::permuted_view>},
                  {"slice", read_through<operators::sliced_view>},
                  {"spread", read_through<operators::summed_view>},
                  {"slice_gradient", slice_gradient},
                  {"concat", concat},
                  {"embedding", embedding},
                  {"embedding_gradient", embedding_gradient},
                  {"unfold", unfold},
                  {"unfold_gradient", unfold_gradient}});
}

}  // namespace rehearse::detail::cuda
