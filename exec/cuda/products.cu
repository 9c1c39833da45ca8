// Matrix products: reals on cuBLAS, which has none for 64-bit integers.
#include "exec/cuda/launch.h"
#include "graph/attributes.h"

namespace rehearse::detail::cuda {
namespace {

// One matrix of a batch lies at `matrices[at * rows * columns]`.
struct Factor {
  Factor(const DeviceTensor& tensor, bool transposed)
      : is_transposed(transposed),
        rows(tensor.type.shape.end()[transposed ? -1 : -2]),
        columns(tensor.type.shape.end()[transposed ? -2 : -1]) {}

  constexpr std::int64_t position(std::int64_t at, std::int64_t row, std::int64_t column) const {
    return at * rows * columns + (is_transposed ? column * rows + row : row * columns + column);
  }

  bool is_transposed;
  std::int64_t rows;
  std::int64_t columns;
};

struct IntegerProductItem {
  Walk<2> batch;
  Factor a;
  Factor b;
  const std::int64_t* left;
  const std::int64_t* right;
  std::int64_t* product;

  constexpr void operator()(std::int64_t i) const {
    const auto at = batch[i / (a.rows * b.columns)];
    std::int64_t sum = 0;
    for (std::int64_t k = 0; k < a.columns; ++k)
      sum = element::Add{}(sum, element::Mul{}(left[a.position(at[0], i / b.columns % a.rows, k)],
                                               right[b.position(at[1], k, i % b.columns)]));
    product[i] = sum;
  }
};

template <class T>
constexpr cudaDataType data_type = std::is_same_v<T, F16>     ? CUDA_R_16F
                                   : std::is_same_v<T, BF16>  ? CUDA_R_16BF
                                   : std::is_same_v<T, float> ? CUDA_R_32F
                                                              : CUDA_R_64F;

// cuBLAS is column-major, where the product of our matrices is that of the same two the other way round.
template <class T>
void multiply(const Queue& queue, const Factor& a, const T* left, const Factor& b, const T* right, T* product,
              std::int64_t count, const std::array<Spacing, 2>& at) {
  const element::Wide<T> one = 1;
  const element::Wide<T> zero = 0;
  const auto operation = [](const Factor& factor) {
    return factor.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  const auto width = [](const Factor& factor) {
    return static_cast<int>(factor.is_transposed ? factor.rows : factor.columns);
  };
  require(cublasGemmStridedBatchedEx(
              queue.blas, operation(b), operation(a), static_cast<int>(b.columns), static_cast<int>(a.rows),
              static_cast<int>(a.columns), &one, right + b.position(at[1].first, 0, 0), data_type<T>,
              width(b), b.position(at[1].step, 0, 0), left + a.position(at[0].first, 0, 0), data_type<T>,
              width(a), a.position(at[0].step, 0, 0), &zero, product, data_type<T>,
              static_cast<int>(b.columns), a.rows * b.columns, static_cast<int>(count),
              std::is_same_v<T, double> ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
          "multiply matrices");
}

void matmul(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  const Factor a(operands[0], flag_attribute(op, "transpose_a"));
  const Factor b(operands[1], flag_attribute(op, "transpose_b"));
  if (a.columns == 0) return fill_tensor(queue, result, 0);
  const auto batch_of = [](const DeviceTensor& tensor) {
    return Shape(tensor.type.shape.begin(), tensor.type.shape.end() - 2);
  };
  const Shape batch = batch_of(result);
  const std::array views{broadcast_view(batch_of(operands[0]), batch.size()),
                         broadcast_view(batch_of(operands[1]), batch.size())};
  if (result.type.dtype == DType::i64) {
    return launch(queue, result.type.count(),
                  IntegerProductItem{{batch, views},
                                     a,
                                     b,
                                     operands[0].as<std::int64_t>(),
                                     operands[1].as<std::int64_t>(),
                                     result.as<std::int64_t>()});
  }
  // Choosing a stream forgets the workspace, and without one cuBLAS may allocate.
  require(cublasSetStream(queue.blas, queue.stream), "choose a stream");
  require(cublasSetWorkspace(queue.blas, queue.workspace, Queue::workspace_bytes), "take a workspace");
  const auto multiply_all = [&]<class T>(T) {
    T* product = result.as<T>();
    for_each_stretch(batch, views, [&](std::int64_t count, const std::array<Spacing, 2>& at) {
      multiply(queue, a, operands[0].as<T>(), b, operands[1].as<T>(),
               std::exchange(product, product + count * a.rows * b.columns), count, at);
    });
  };
  if (is_half(result.type.dtype)) return with_half_type(result.type.dtype, multiply_all);
  with_real_type(result.type.dtype, multiply_all);
}

}  // namespace

void add_product_kernels(OperatorKernels& kernels) { kernels["matmul"] = matmul; }

}  // namespace rehearse::detail::cuda
