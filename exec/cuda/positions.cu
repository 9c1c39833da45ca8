// Operators whose elements depend on where they lie in the whole tensor.
#include "exec/cuda/launch.h"
#include "exec/cuda/row_kernels.h"
#include "graph/operators/positions.h"

namespace rehearse::detail::cuda {
namespace {

template <class T>
struct ArangeItem {
  element::Progression<T> progression;
  const T* start;
  T* output;
  constexpr void operator()(std::int64_t i) const { output[i] = progression(*start, i); }
};

void arange(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  with_number_type(result.type.dtype, [&]<class T>(T) {
    launch(queue, result.type.count(),
           ArangeItem<T>{operators::progression_of<T>(op), operands[0].as<T>(), result.as<T>()});
  });
}

struct HashKey {
  const std::int64_t* key;
  std::int64_t length;
  std::uint64_t* seed;
  constexpr void operator()(std::int64_t) const { *seed = element::seed_of_key(key, length); }
};

template <class T>
struct DropoutItem {
  Walk<1> positions;
  double probability;
  const std::uint64_t* seed;
  const T* x;
  T* y;

  constexpr void operator()(std::int64_t i) const {
    y[i] = element::dropped_out(x[i], probability, *seed, positions[i][0]);
  }
};

void dropout(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  auto* const seed = reinterpret_cast<std::uint64_t*>(queue.workspace);
  launch(queue, 1, HashKey{operands[1].as<std::int64_t>(), operands[1].type.count(), seed});
  const Shape& shape = result.type.shape;
  with_real_type(result.type.dtype, [&]<class T>(T) {
    launch(queue, result.type.count(),
           DropoutItem<T>{{shape, {operators::dropout_positions(op, shape)}},
                          real_attribute(op, "p"),
                          seed,
                          operands[0].as<T>(),
                          result.as<T>()});
  });
}

void expand(const Queue& queue, const Operator&, DeviceOperands operands, const DeviceTensor& result) {
  const Shape& shape = result.type.shape;
  copy_view(queue, shape, operands[0], broadcast_view(operands[0].type.shape, shape.size()), result,
            view_of(shape));
}

}  // namespace

void add_position_kernels(OperatorKernels& kernels) {
  kernels.insert({{"arange", arange}, {"dropout", dropout}, {"expand", expand}});
}

}  // namespace rehearse::detail::cuda
