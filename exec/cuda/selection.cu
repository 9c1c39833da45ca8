// Operators that choose elements along one axis.
#include "exec/cuda/launch.h"
#include "exec/cuda/row_kernels.h"
#include "graph/operators/selection.h"

namespace rehearse::detail::cuda {
namespace {

template <class T>
struct GatherItem {
  Walk<1> rows;
  element::HeldPositions held;
  const T* x;
  const std::int64_t* indices;
  T* output;

  constexpr void operator()(std::int64_t i) const {
    const std::int64_t offset = held.offset_of(indices[i]);
    output[i] = offset >= 0 ? x[rows[i][0] + offset] : T{};
  }
};

void gather(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  const operators::Gathering gathering = operators::gathering_of(op, operands[0].type.shape);
  with_element_type(result.type.dtype, [&]<class T>(T) {
    launch(queue, result.type.count(),
           GatherItem<T>{{result.type.shape, {gathering.rows}},
                         gathering.held,
                         operands[0].as<T>(),
                         operands[1].as<std::int64_t>(),
                         result.as<T>()});
  });
}

// Each thread has a row to itself, so the sums need no atomics and always have one order.
template <class T>
struct ScatterRow {
  Walk<2> starts;  // Of the row among the indices, and in the result.
  std::int64_t index_count;
  std::int64_t index_stride;
  element::HeldPositions held;
  const T* gradient;
  const std::int64_t* indices;
  T* sums;

  constexpr void operator()(std::int64_t row) const {
    const auto start = starts[row];
    for (std::int64_t i = 0; i < index_count; ++i) {
      const std::int64_t at_index = start[0] + i * index_stride;
      const std::int64_t offset = held.offset_of(indices[at_index]);
      if (offset >= 0) sums[start[1] + offset] += gradient[at_index];
    }
  }
};

void gather_gradient(const Queue& queue, const Operator& op, DeviceOperands operands,
                     const DeviceTensor& result) {
  const operators::Gathering gathering = operators::gathering_of(op, result.type.shape);
  Shape rows = operands[1].type.shape;
  const View indices = view_of(rows);
  const std::int64_t index_count = std::exchange(rows[gathering.axis], 1);
  fill_tensor(queue, result, 0);
  with_real_type(result.type.dtype, [&]<class T>(T) {
    launch(queue, element_count(rows),
           ScatterRow<T>{{rows, {indices, gathering.rows}},
                         index_count,
                         indices.strides[gathering.axis],
                         gathering.held,
                         operands[0].as<T>(),
                         operands[1].as<std::int64_t>(),
                         result.as<T>()});
  });
}

// A thread has no memory to sort in, so it passes over its row once for each index.
template <class T>
struct BestOfRow {
  element::BestOfRows best;
  const T* x;
  std::int64_t* indices;

  constexpr void operator()(std::int64_t row) const {
    const element::Ranking<T> is_better = best.ranking(x, row);
    std::int64_t last = -1;
    for (std::int64_t place = 0; place < best.count; ++place) {
      std::int64_t next = -1;
      for (std::int64_t i = 0; i < best.rows.length; ++i)
        if ((last < 0 || is_better(last, i)) && (next < 0 || is_better(i, next))) next = i;
      indices[best.in_result(row)[place]] = last = next;
    }
  }
};

void best_indices(const Queue& queue, const Operator& op, DeviceOperands operands,
                  const DeviceTensor& result) {
  const element::BestOfRows best = operators::best_of_rows(op, operands[0].type.shape);
  with_element_type(operands[0].type.dtype, [&]<class T>(T) {
    launch(queue, best.rows.rows(), BestOfRow<T>{best, operands[0].as<T>(), result.as<std::int64_t>()});
  });
}

}  // namespace

void add_selection_kernels(OperatorKernels& kernels) {
  kernels.insert({{"gather", gather},
                  {"gather_gradient", gather_gradient},
                  {"topk_indices", best_indices},
                  {"argmax", best_indices},
                  {"argmin", best_indices}});
}

}  // namespace rehearse::detail::cuda
