// Matrix products over the last two axes, with the axes before them broadcast.

#include <fmt/core.h>

#include "graph/element.h"
#include "graph/operators/blas.h"
#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

// An operand, seen as a batch of matrices after its transposition.
struct Matrices {
  const Shape& shape;
  bool transposed;

  std::size_t row_axis() const { return shape.size() - (transposed ? 1 : 2); }
  std::size_t column_axis() const { return shape.size() - (transposed ? 2 : 1); }
  std::int64_t rows() const { return shape[row_axis()]; }
  std::int64_t columns() const { return shape[column_axis()]; }
  Shape batch() const { return {shape.begin(), shape.end() - 2}; }
};

std::array<Matrices, 2> factors_of(const Operator& op, const Shape& left, const Shape& right) {
  return {{{left, flag_attribute(op, "transpose_a")}, {right, flag_attribute(op, "transpose_b")}}};
}

TensorType matmul_type(const Operator& op, OperandTypes operands) {
  const auto [a, b] = factors_of(op, operands[0].shape, operands[1].shape);
  const auto refuse = [&](const std::string& cause) {
    throw InputError(fmt::format("the shapes {} and {} cannot be multiplied: {}", text_of(operands[0].shape),
                                 text_of(operands[1].shape), cause));
  };
  if (a.shape.size() < 2 || b.shape.size() < 2) refuse("each needs at least two axes");
  if (a.columns() != b.rows())
    refuse(fmt::format("the first has {} columns and the second {} rows", a.columns(), b.rows()));
  if (std::max({a.rows(), a.columns(), b.columns()}) > std::numeric_limits<blasint>::max())
    refuse("an axis is too long for BLAS");
  Shape shape = broadcast_shape(a.batch(), b.batch());
  shape.insert(shape.end(), {a.rows(), b.columns()});
  return {operands[0].dtype, shape};
}

template <class T>
void multiply(const Matrices& a, const T* left, const Matrices& b, const T* right, T* product) {
  multiply_matrices<T>({left, a.rows(), a.columns(), a.transposed},
                       {right, b.rows(), b.columns(), b.transposed}, product);
}

// BLAS has no integers.
void multiply(const Matrices& a, const std::int64_t* left, const Matrices& b, const std::int64_t* right,
              std::int64_t* product) {
  for (std::int64_t row = 0; row < a.rows(); ++row) {
    const Spacing across = a.transposed ? Spacing{row, a.rows()} : Spacing{row * a.columns(), 1};
    for (std::int64_t column = 0; column < b.columns(); ++column, ++product) {
      const Spacing down = b.transposed ? Spacing{column * b.rows(), 1} : Spacing{column, b.columns()};
      *product = 0;
      for (std::int64_t i = 0; i < a.columns(); ++i)
        *product = element::Add{}(*product, element::Mul{}(left[across[i]], right[down[i]]));
    }
  }
}

void matmul(const Operator& op, Operands operands, Tensor& result) {
  const std::array factors = factors_of(op, operands[0]->shape(), operands[1]->shape());
  const Matrices& a = factors[0];
  const Matrices& b = factors[1];
  if (a.columns() == 0) return fill(result, 0);
  const Shape batch = Matrices{result.shape(), false}.batch();
  const std::array views{broadcast_view(a.batch(), batch.size()), broadcast_view(b.batch(), batch.size())};
  with_number_type(result.dtype(), [&]<class T>(T) {
    T* product = result.values<T>().data();
    for_each_stretch(batch, views, [&](std::int64_t length, const std::array<Spacing, 2>& at) {
      for (std::int64_t i = 0; i < length; ++i, product += a.rows() * b.columns())
        multiply(a, &operands[0]->values<T>()[at[0][i] * a.rows() * a.columns()], b,
                 &operands[1]->values<T>()[at[1][i] * b.rows() * b.columns()], product);
    });
  });
}

NodeId matmul_gradient(const Backward& back) {
  struct Factor {
    NodeId node;
    bool transposed;
  };
  const std::array transposed{flag_attribute(back.op, "transpose_a"), flag_attribute(back.op, "transpose_b")};
  // The result's gradient takes the wanted operand's place, and the other operand is transposed.
  std::array factors{Factor{back.operands[0], !transposed[0]}, Factor{back.operands[1], !transposed[1]}};
  factors[back.wanted] = {back.gradient, false};
  if (transposed[back.wanted])
    factors = {{{factors[1].node, !factors[1].transposed}, {factors[0].node, !factors[0].transposed}}};
  Attributes attributes;
  if (factors[0].transposed) attributes["transpose_a"] = 1;
  if (factors[1].transposed) attributes["transpose_b"] = 1;
  return back.unbroadcast(back.apply("matmul", {factors[0].node, factors[1].node}, attributes));
}

Signatures matmul_layouts(const TypedOperator& typed, std::int64_t) {
  const auto [a, b] = factors_of(typed.op, typed.operands[0].shape, typed.operands[1].shape);
  const Matrices product{typed.result.shape, false};
  return elementwise_splits(typed, product.row_axis(), product.shape.size()) +
         AxisSignature{{split(a.row_axis()), copied}, split(product.row_axis())} +
         AxisSignature{{copied, split(b.column_axis())}, split(product.column_axis())} +
         AxisSignature{{split(a.column_axis()), split(b.row_axis())}, addends} + linear_in(typed, {0}) +
         linear_in(typed, {1});
}

}  // namespace

OperatorFamily matmul_operators() {
  return {{.name = "matmul",
           .arity = {2, 2},
           .domain = Domain::numbers,
           .attributes = {"transpose_a", "transpose_b"},
           .type = matmul_type,
           .kernel = matmul,
           .gradient = matmul_gradient,
           .layouts = matmul_layouts}};
}

}  // namespace rehearse::detail
