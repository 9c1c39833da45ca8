// Operators that look at whole rows, or add up many elements.
#include "exec/cuda/launch.h"
#include "exec/cuda/row_kernels.h"
#include "graph/operators/geometry.h"
#include "graph/operators/loss.h"
#include "graph/operators/merged_classes.h"
#include "graph/operators/window.h"

namespace rehearse::detail::cuda {
namespace {

template <class T>
struct Divided {
  T* output;
  double divisor;

  template <class Sum>
  constexpr void operator()(std::int64_t i, Sum sum) const {
    output[i] = static_cast<T>(sum / static_cast<Sum>(divisor));
  }
};

template <class T>
struct SummedTerm {
  Walk<1> totals;
  Walk<1> terms;
  const T* operand;
  constexpr T operator()(std::int64_t total, std::int64_t i) const {
    return operand[totals[total][0] + terms[i][0]];
  }
};

void sum(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  const Shape& full = operands[0].type.shape;
  const View summed = operators::summed_view(op, full);
  Shape totals = full;
  Shape terms = full;
  for (std::size_t axis = 0; axis < full.size(); ++axis)
    (summed.strides[axis] == 0 ? totals : terms)[axis] = 1;
  const double divisor =
      op.name == "mean" ? static_cast<double>(integer_attribute(op, "count", element_count(terms))) : 1;
  with_number_type(result.type.dtype, [&]<class T>(T) {
    fold(queue, result.type.count(), element_count(terms),
         std::conditional_t<std::is_floating_point_v<T>, double, T>{},
         SummedTerm<T>{{totals, {view_of(full)}}, {terms, {view_of(full)}}, operands[0].as<T>()},
         Divided<T>{result.as<T>(), divisor});
  });
}

template <class T>
struct LargestItem {
  element::Largest largest;
  const T* operand;
  T* output;
  constexpr void operator()(std::int64_t i) const { output[i] = largest(operand, i); }
};

void amax(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  with_element_type(result.type.dtype, [&]<class T>(T) {
    launch(queue, result.type.count(),
           LargestItem<T>{largest_of(op, operands[0].type.shape), operands[0].as<T>(), result.as<T>()});
  });
}

void softmax(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  const std::size_t axis = axis_within(result.type.shape, integer_attribute(op, "axis", -1));
  const element::Folded folded = operators::fold(result.type.shape, axis, axis + 1);
  with_real_type(result.type.dtype, [&]<class T>(T) {
    launch(queue, folded.rows(),
           element::SoftmaxRow<T>{folded, op.name == "log_softmax", operands[0].as<T>(), result.as<T>()});
  });
}

template <template <class> class Row>
void normalize(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  const Shape& shape = result.type.shape;
  const element::Folded folded =
      operators::fold(shape, axis_within(shape, integer_attribute(op, "axis", -1)), shape.size());
  with_real_type(result.type.dtype, [&]<class T>(T) {
    launch(
        queue, folded.outer,
        Row<T>{folded.length, operators::epsilon_of(op), operands.size() == 2 ? operands[0].as<T>() : nullptr,
               operands.back().as<T>(), result.as<T>()});
  });
}

void reciprocal_roots(const Queue& queue, const Operator&, DeviceOperands operands,
                      const DeviceTensor& result) {
  with_real_type(result.type.dtype,
                 [&]<class T>(T) { map<T>(queue, element::Rsqrt{}, result, operands[0]); });
}

void cumsum(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  const std::size_t axis = axis_within(result.type.shape, integer_attribute(op, "axis", -1));
  const element::Folded folded = operators::fold(result.type.shape, axis, axis + 1);
  with_number_type(result.type.dtype, [&]<class T>(T) {
    launch(queue, folded.rows(),
           element::RunningSumRow<T>{folded, flag_attribute(op, "reverse"), operands[0].as<T>(),
                                     result.as<T>()});
  });
}

template <class T, class Term>
void take_mean(const Queue& queue, const Operator& op, const DeviceTensor& targets, const Term& term,
               const DeviceTensor& result) {
  const auto count = static_cast<double>(integer_attribute(op, "count", targets.type.count()));
  fold(queue, 1, targets.type.count(), 0.0, term, Divided<T>{result.as<T>(), count});
}

template <class T>
struct SquaredError {
  const T* prediction;
  const T* target;
  constexpr double operator()(std::int64_t, std::int64_t i) const {
    return element::Pow{}(double{prediction[i] - target[i]}, 2.0);
  }
};

void mse_loss(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  with_real_type(result.type.dtype, [&]<class T>(T) {
    take_mean<T>(queue, op, operands[1], SquaredError<T>{operands[0].as<T>(), operands[1].as<T>()}, result);
  });
}

template <class T>
struct RowLoss {
  element::CrossEntropyRow<T> rows;
  constexpr double operator()(std::int64_t, std::int64_t row) const { return rows.loss(row); }
};

template <class T>
struct RowSlopes {
  element::CrossEntropyRow<T> rows;
  T* slopes;
  constexpr void operator()(std::int64_t row) const { rows.write_slopes(row, slopes); }
};

void cross_entropy(const Queue& queue, const Operator& op, DeviceOperands operands,
                   const DeviceTensor& result) {
  with_real_type(result.type.dtype, [&]<class T>(T) {
    const element::CrossEntropyRow<T> rows{operators::fold(operands[0].type.shape, 1, 2), operands[0].as<T>(),
                                           operands[1].as<std::int64_t>(), operators::ignored_label_of(op)};
    if (op.name == "cross_entropy") return take_mean<T>(queue, op, operands[1], RowLoss<T>{rows}, result);
    launch(queue, rows.folded.rows(), RowSlopes<T>{rows, result.as<T>()});
  });
}

void merge_classes(const Queue& queue, const Operator& op, DeviceOperands operands,
                   const DeviceTensor& result) {
  const DeviceTensor& logits = operands.end()[-2];
  const operators::ClassMerging merging = operators::class_merging_of(op, logits.type.shape);
  fill_tensor(queue, result, 0);
  with_real_type(result.type.dtype, [&]<class T>(T) {
    for (const element::ClassRange& range : merging.ranges) {
      launch(queue, merging.classes.logits.rows(),
             element::MergeClassesRow<T>{merging.classes, range,
                                         operands.size() == 3 ? operands[0].as<T>() : nullptr, logits.as<T>(),
                                         operands.back().as<std::int64_t>(), result.as<T>()});
    }
  });
}

void stage(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  const Shape& shape = operands[0].type.shape;
  element::Stage item{shape[0],        shape[1], real_attribute(op, "gain"),
                      operands.size(), {},       result.as<double>()};
  std::ranges::transform(operands, item.operands.begin(), &DeviceTensor::as<double>);
  launch(queue, result.type.count(), item);
}

}  // namespace

void add_row_kernels(OperatorKernels& kernels) {
  kernels.insert({{"sum", sum},
                  {"mean", sum},
                  {"amax", amax},
                  {"softmax", softmax},
                  {"log_softmax", softmax},
                  {"layer_norm", normalize<element::LayerNormRow>},
                  {"layer_norm_gradient", normalize<element::LayerNormRow>},
                  {"rms_norm", normalize<element::RmsNormRow>},
                  {"rms_norm_gradient", normalize<element::RmsNormRow>},
                  {"rsqrt", reciprocal_roots},
                  {"cumsum", cumsum},
                  {"mse_loss", mse_loss},
                  {"cross_entropy", cross_entropy},
                  {"cross_entropy_slopes", cross_entropy},
                  {"merge_classes", merge_classes},
                  {"merge_classes_gradient", merge_classes},
                  {"stage_forward", stage},
                  {"stage_input_gradient", stage},
                  {"stage_weight_gradient", stage}});
  add_selection_kernels(kernels);
  add_position_kernels(kernels);
  add_attention_kernels(kernels);
}

}  // namespace rehearse::detail::cuda
