// Sums and means over `axes`, or over all axes without that attribute. `spread` is their transpose: it
// repeats its first operand along the axes that were summed, up to the shape of its second. `cumsum` gives
// the running sums along `axis`, from the end if `reverse`.

#include <fmt/core.h>

#include "graph/element.h"
#include "graph/operators/geometry.h"
#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

class Reduction {
 public:
  Reduction(const Operator& op, const Shape& full)
      : full_(full), keeps_axes_(flag_attribute(op, "keepdims")), is_summed_(full.size(), true) {
    if (!op.attributes.contains("axes")) return;
    is_summed_.flip();
    for (const std::int64_t named : list_attribute(op, "axes")) {
      const std::size_t axis = axis_within(full, named);
      if (is_summed_[axis]) throw InputError(fmt::format("axis {} is named twice", axis));
      is_summed_[axis] = true;
    }
  }

  Shape reduced_shape() const { return shape_with(keeps_axes_); }
  // Leads from each element of the full shape to the sum that it belongs to.
  View reduced_view() const { return broadcast_view(shape_with(true), full_.size()); }

  std::int64_t terms() const {
    std::int64_t count = 1;
    for (std::size_t axis = 0; axis < full_.size(); ++axis) count *= is_summed_[axis] ? full_[axis] : 1;
    return count;
  }

  // How the reduced tensor lies when the full one is split on `axis`.
  AxisLayout reduced_layout(std::size_t axis, AxisLayout if_summed) const {
    if (is_summed_[axis]) return if_summed;
    const auto end = is_summed_.begin() + static_cast<std::ptrdiff_t>(axis);
    return split(keeps_axes_ ? axis : std::count(is_summed_.begin(), end, false));
  }

 private:
  Shape shape_with(bool summed_axes) const {
    Shape shape;
    for (std::size_t axis = 0; axis < full_.size(); ++axis)
      if (summed_axes || !is_summed_[axis]) shape.push_back(is_summed_[axis] ? 1 : full_[axis]);
    return shape;
  }

  const Shape& full_;
  bool keeps_axes_;
  std::vector<bool> is_summed_;
};

// Sums of f32 are kept in f64, so that they hardly depend on the order of their terms.
template <class T>
void add_up(const Reduction& reduction, const Tensor& terms, Tensor& result, double divisor) {
  using Sum = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  std::vector<Sum> sums(result.count());
  const T* term = terms.values<T>().data();
  const std::array views{reduction.reduced_view()};
  for_each_stretch(terms.shape(), views, [&](std::int64_t length, const std::array<Spacing, 1> at) {
    for (std::int64_t i = 0; i < length; ++i) sums[at[0][i]] = element::Add{}(sums[at[0][i]], Sum{*term++});
  });
  std::ranges::transform(sums, result.values<T>().begin(),
                         [&](Sum sum) { return static_cast<T>(sum / static_cast<Sum>(divisor)); });
}

// A rank that holds only some of a mean's terms is told the whole `count`.
double divisor_of(const Operator& op, const Reduction& reduction) {
  return op.name == "mean" ? static_cast<double>(integer_attribute(op, "count", reduction.terms())) : 1;
}

TensorType reduced_type(const Operator& op, OperandTypes operands) {
  const Reduction reduction(op, operands[0].shape);
  divisor_of(op, reduction);
  return {operands[0].dtype, reduction.reduced_shape()};
}

void reduce(const Operator& op, Operands operands, Tensor& result) {
  const Reduction reduction(op, operands[0]->shape());
  with_number_type(result.dtype(), [&]<class T>(T) {
    add_up<T>(reduction, *operands[0], result, divisor_of(op, reduction));
  });
}

NodeId reduction_gradient(const Backward& back) {
  const double divisor = divisor_of(back.op, Reduction(back.op, back.shape(back.operand())));
  const NodeId share = divisor > 1 ? back.scaled(back.gradient, 1 / divisor) : back.gradient;
  Attributes attributes = back.op.attributes;
  attributes.erase("count");
  return back.apply("spread", {share, back.operand()}, attributes);
}

Signatures reduction_layouts(const TypedOperator& typed, std::int64_t) {
  const Reduction reduction(typed.op, typed.operands[0].shape);
  Signatures signatures;
  for (std::size_t axis = 0; axis < typed.operands[0].shape.size(); ++axis)
    signatures.push_back({{split(axis)}, reduction.reduced_layout(axis, addends)});
  return signatures + linear_in_all(typed);
}

Operator local_mean(const TypedOperator& typed, std::span<const Box>, const Box&) {
  const std::int64_t terms = Reduction(typed.op, typed.operands[0].shape).terms();
  return with_attribute(typed.op, "count", integer_attribute(typed.op, "count", terms));
}

TensorType spread_type(const Operator& op, OperandTypes operands) {
  require_shape(operands[0], Reduction(op, operands[1].shape).reduced_shape(), "the sums");
  return operands[1];
}

void spread(const Operator& op, Operands operands, Tensor& result) {
  const Shape& full = result.shape();
  copy_view(full, *operands[0], Reduction(op, full).reduced_view(), result, view_of(full));
}

// Only the second operand's shape matters, and an addend has the whole shape.
Signatures spread_layouts(const TypedOperator& typed, std::int64_t) {
  const Reduction reduction(typed.op, typed.result.shape);
  Signatures signatures;
  for (std::size_t axis = 0; axis < typed.result.shape.size(); ++axis)
    signatures.push_back({{reduction.reduced_layout(axis, copied), split(axis)}, split(axis)});
  return signatures + AxisSignature{{copied, addends}, copied} + linear_in(typed, {0}) + linear_in_all(typed);
}

std::size_t running_axis(const Operator& op, const Shape& shape) {
  return axis_within(shape, integer_attribute(op, "axis", -1));
}

TensorType cumsum_type(const Operator& op, OperandTypes operands) {
  running_axis(op, operands[0].shape);
  flag_attribute(op, "reverse");
  return operands[0];
}

void running_sums(const Operator& op, Operands operands, Tensor& result) {
  const std::size_t axis = running_axis(op, result.shape());
  const Folded folded = fold(result.shape(), axis, axis + 1);
  with_number_type(result.dtype(), [&]<class T>(T) {
    const element::RunningSumRow<T> write_row{folded, flag_attribute(op, "reverse"),
                                              operands[0]->values<T>().data(), result.values<T>().data()};
    for (std::int64_t row = 0; row < folded.rows(); ++row) write_row(row);
  });
}

NodeId cumsum_gradient(const Backward& back) {
  const std::int64_t reverse = flag_attribute(back.op, "reverse") ? 0 : 1;
  return back.builder.apply(with_attribute(back.op, "reverse", reverse), {back.gradient});
}

Signatures cumsum_layouts(const TypedOperator& typed, std::int64_t) {
  const std::size_t axis = running_axis(typed.op, typed.result.shape);
  return elementwise_splits(typed, axis, axis + 1) + linear_in_all(typed);
}

}  // namespace

View operators::summed_view(const Operator& op, const Shape& full) {
  return Reduction(op, full).reduced_view();
}

OperatorFamily reduction_operators() {
  return {{.name = "sum",
           .arity = {1, 1},
           .domain = Domain::numbers,
           .attributes = {"axes", "keepdims"},
           .type = reduced_type,
           .kernel = reduce,
           .gradient = reduction_gradient,
           .layouts = reduction_layouts},
          {.name = "mean",
           .arity = {1, 1},
           .domain = Domain::reals,
           .attributes = {"axes", "keepdims", "count"},
           .type = reduced_type,
           .kernel = reduce,
           .gradient = reduction_gradient,
           .layouts = reduction_layouts,
           .local_form = local_mean},
          {.name = "spread",
           .arity = {2, 2},
           .domain = Domain::any,
           .attributes = {"axes", "keepdims"},
           .type = spread_type,
           .kernel = spread,
           .layouts = spread_layouts},
          {.name = "cumsum",
           .arity = {1, 1},
           .domain = Domain::numbers,
           .attributes = {"axis", "reverse"},
           .type = cumsum_type,
           .kernel = running_sums,
           .gradient = cumsum_gradient,
           .layouts = cumsum_layouts}};
}

}  // namespace rehearse::detail
