#pragma once

#include <cblas.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <type_traits>

namespace rehearse::detail::operators {

// A matrix in row-major order, with no gaps between its rows.
template <class T>
struct Matrix {
  const T* elements;
  std::int64_t rows;
  std::int64_t columns;
  bool is_transposed = false;  // Then it is stored with `columns` rows.

  Matrix transposed() const { return {elements, columns, rows, !is_transposed}; }
};

// result = factor * left * right + kept * result, for lengths that `blasint` holds.
template <class T>
void multiply_matrices(const Matrix<T>& left, const Matrix<T>& right, T* result, T factor = 1, T kept = 0) {
  // The ranks already take the cores, and more threads would change the rounding.
  static std::once_flag once;
  std::call_once(once, openblas_set_num_threads, 1);

  const auto size = [](std::int64_t length) { return static_cast<blasint>(length); };
  // BLAS refuses a stride of 0, even for no elements.
  const auto stride = [&](const Matrix<T>& matrix) {
    return std::max<blasint>(size(matrix.is_transposed ? matrix.rows : matrix.columns), 1);
  };
  const auto call = [&](auto gemm) {
    gemm(CblasRowMajor, left.is_transposed ? CblasTrans : CblasNoTrans,
         right.is_transposed ? CblasTrans : CblasNoTrans, size(left.rows), size(right.columns),
         size(left.columns), factor, left.elements, stride(left), right.elements, stride(right), kept, result,
         std::max<blasint>(size(right.columns), 1));
  };
  if constexpr (std::is_same_v<T, float>) {
    call(cblas_sgemm);
  } else {
    call(cblas_dgemm);
  }
}

}  // namespace rehearse::detail::operators
