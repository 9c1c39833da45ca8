// Operators whose elements depend on where they lie in the whole tensor.
//
// `arange(start)` counts `count` numbers from a scalar, and a rank is told the position of its `first`.
// `dropout(x, key)` decides on each element by a hash of the key and its position, so it needs no mask, and
// is its own gradient. A rank is told the `whole` shape, and where its part is to `begin`.

#include "graph/operators/positions.h"

#include <fmt/core.h>

#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

TensorType arange_type(const Operator& op, OperandTypes operands) {
  require_shape(operands[0], {}, "the start");
  with_number_type(operands[0].dtype, [&]<class T>(T) { progression_of<T>(op); });
  return {operands[0].dtype, {integer_attribute(op, "count")}};
}

void count_up(const Operator& op, Operands operands, Tensor& result) {
  with_number_type(result.dtype(), [&]<class T>(T) {
    const element::Progression<T> progression = progression_of<T>(op);
    const T start = operands[0]->values<T>()[0];
    std::int64_t i = 0;
    for (T& number : result.values<T>()) number = progression(start, i++);
  });
}

Operator local_arange(const TypedOperator& typed, std::span<const Box>, const Box& result) {
  const std::int64_t first = element::Add{}(integer_attribute(typed.op, "first", 0), result.begin[0]);
  const Operator op = with_attribute(typed.op, "count", result.shape[0]);
  return first == 0 ? op : with_attribute(op, "first", first);
}

struct PartOfWhole {
  Shape whole;
  Shape begin;
};

PartOfWhole dropout_part(const Operator& op, const Shape& part) {
  PartOfWhole place{op.attributes.contains("whole") ? list_attribute(op, "whole") : part,
                    op.attributes.contains("begin") ? list_attribute(op, "begin") : Shape(part.size(), 0)};
  check_type({DType::f32, place.whole});
  if (!lies_within({place.begin, part}, place.whole))
    throw InputError(fmt::format("the shape {} does not fit into {} at {}", text_of(part),
                                 text_of(place.whole), text_of(place.begin)));
  return place;
}

TensorType dropout_type(const Operator& op, OperandTypes operands) {
  if (!is_real(operands[0].dtype))
    throw InputError(fmt::format("it takes real numbers, not {}", name_of(operands[0].dtype)));
  require_dtype(operands[1], DType::i64, "the key");
  if (const double p = real_attribute(op, "p"); p < 0 || p > 1)
    throw InputError(fmt::format("`p` must be from 0 to 1, not {}", p));
  dropout_part(op, operands[0].shape);
  return operands[0];
}

void drop_out(const Operator& op, Operands operands, Tensor& result) {
  const double probability = real_attribute(op, "p");
  const std::uint64_t seed =
      element::seed_of_key(operands[1]->values<std::int64_t>().data(), operands[1]->count());
  with_real_type(result.dtype(), [&]<class T>(T) {
    const T* x = operands[0]->values<T>().data();
    T* y = result.values<T>().data();
    for_each_stretch(result.shape(), std::array{dropout_positions(op, result.shape())},
                     [&](std::int64_t length, const std::array<Spacing, 1> at) {
                       for (std::int64_t i = 0; i < length; ++i)
                         *y++ = element::dropped_out(*x++, probability, seed, at[0][i]);
                     });
  });
}

Signatures dropout_layouts(const TypedOperator& typed, std::int64_t) {
  Signatures signatures;
  for (std::size_t axis = 0; axis < typed.result.shape.size(); ++axis)
    signatures.push_back({{split(axis), copied}, split(axis)});
  return signatures + linear_in(typed, {0});
}

Operator local_dropout(const TypedOperator& typed, std::span<const Box>, const Box& result) {
  if (result.shape == typed.result.shape) return typed.op;
  auto [whole, begin] = dropout_part(typed.op, typed.result.shape);
  std::ranges::transform(begin, result.begin, begin.begin(), std::plus{});
  return with_attribute(with_attribute(typed.op, "whole", whole), "begin", begin);
}

}  // namespace

View operators::dropout_positions(const Operator& op, const Shape& part) {
  const auto [whole, begin] = dropout_part(op, part);
  return view_from(whole, begin);
}

OperatorFamily position_operators() {
  return {{.name = "arange",
           .arity = {1, 1},
           .domain = Domain::numbers,
           .attributes = {"count", "step", "first"},
           .type = arange_type,
           .kernel = count_up,
           .gradient = [](const Backward& back) { return back.apply("sum", {back.gradient}); },
           .layouts =
               [](const TypedOperator&, std::int64_t) {
                 return Signatures{{{copied}, split(0)}};
               },
           .local_form = local_arange},
          {.name = "dropout",
           .arity = {2, 2},
           .attributes = {"p", "whole", "begin"},
           .type = dropout_type,
           .kernel = drop_out,
           .gradient =
               [](const Backward& back) {
                 return back.builder.apply(back.op, {back.gradient, back.operands[1]});
               },
           .layouts = dropout_layouts,
           .local_form = local_dropout}};
}

}  // namespace rehearse::detail
