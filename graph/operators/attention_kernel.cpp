// Attention on the CPU. Only the scores of one block of queries exist at a time.

#include "graph/operators/attention.h"
#include "graph/operators/blas.h"
#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;
using element::AttentionBlock;

template <class T>
class Attending {
 public:
  Attending(const element::AttentionOperands<T>& operands, AttentionPart part, T* result)
      : operands_(operands), part_(part), result_(result) {}

  // Adds the block's share to the result.
  void operator()(const AttentionBlock& block) {
    const std::int64_t seen = block.keys_seen_by(block.queries - 1);
    const Matrix<T> queries{operands_.queries + block.in_queries, block.queries, block.width};
    const Matrix<T> keys{operands_.keys + block.in_keys, seen, block.width};
    const Matrix<T> values{operands_.values + block.in_values, seen, block.value_width};
    const Matrix<T> weights = weigh(block, queries, keys);
    if (part_ == AttentionPart::output) return add_product(weights, values, block.in_output, 1);

    const Matrix<T> gradient{operands_.gradient + block.in_output, block.queries, block.value_width};
    if (part_ == AttentionPart::values)
      return add_product(weights.transposed(), gradient, block.in_values, 1);
    const Matrix<T> slopes = score_slopes(gradient, values);
    if (part_ == AttentionPart::queries) return add_product(slopes, keys, block.in_queries, block.scale);
    if (part_ == AttentionPart::keys)
      return add_product(slopes.transposed(), queries, block.in_keys, block.scale);
    for (std::int64_t query = 0; query < block.queries; ++query)
      for (std::int64_t key = 0; key < seen; ++key)
        result_[block.mask_at(query, key)] += slopes_[query * seen + key];
  }

 private:
  void add_product(const Matrix<T>& left, const Matrix<T>& right, std::int64_t at, double factor) {
    multiply_matrices<T>(left, right, result_ + at, static_cast<T>(factor), 1);
  }

  // The softmax of each query's scores. A query that may see no key gets zeros, as in PyTorch.
  Matrix<T> weigh(const AttentionBlock& block, const Matrix<T>& queries, const Matrix<T>& keys) {
    weights_.assign(queries.rows * keys.rows, 0);
    multiply_matrices(queries, keys.transposed(), weights_.data());
    for (std::int64_t query = 0; query < queries.rows; ++query) {
      const std::span<T> row = std::span(weights_).subspan(query * keys.rows, keys.rows);
      T largest = std::numeric_limits<T>::lowest();
      for (std::int64_t key = 0; key < keys.rows; ++key)
        largest = std::max(largest, row[key] = operands_.score(block, query, key, row[key]));
      double total = 0;
      for (T& weight : row) total += weight = std::exp(weight - largest);
      const auto factor = static_cast<T>(total == 0 ? 0 : 1 / total);
      for (T& weight : row) weight *= factor;
    }
    return {weights_.data(), queries.rows, keys.rows};
  }

  // The gradient of the scores.
  Matrix<T> score_slopes(const Matrix<T>& gradient, const Matrix<T>& values) {
    slopes_.assign(weights_.size(), 0);
    multiply_matrices(gradient, values.transposed(), slopes_.data());
    for (std::int64_t query = 0; query < gradient.rows; ++query) {
      const std::int64_t first = query * values.rows;
      double mean = 0;
      for (std::int64_t i = first; i < first + values.rows; ++i) mean += double{weights_[i]} * slopes_[i];
      for (std::int64_t i = first; i < first + values.rows; ++i)
        slopes_[i] = static_cast<T>(weights_[i] * (slopes_[i] - mean));
    }
    return {slopes_.data(), gradient.rows, values.rows};
  }

  element::AttentionOperands<T> operands_;
  AttentionPart part_;
  T* result_;
  std::vector<T> weights_;
  std::vector<T> slopes_;
};

}  // namespace

void operators::attend(const Operator& op, Operands operands, Tensor& result) {
  constexpr std::int64_t block_queries = 64;
  const AttentionPart part = attention_part(op);
  const Operands forward = operands.subspan(part == AttentionPart::output ? 0 : 1);
  std::vector<TensorType> types(operands.size());
  std::ranges::transform(operands, types.begin(), &Tensor::type);
  const Tensor* const mask = forward.size() > index(AttentionPart::mask) ? forward.back() : nullptr;
  const bool is_boolean = mask != nullptr && mask->dtype() == DType::boolean;
  fill(result, 0);
  with_real_type(result.dtype(), [&]<class T>(T) {
    const element::AttentionOperands<T> pointers{
        .gradient = part == AttentionPart::output ? nullptr : operands[0]->values<T>().data(),
        .queries = forward[0]->values<T>().data(),
        .keys = forward[1]->values<T>().data(),
        .values = forward[2]->values<T>().data(),
        .allowed = is_boolean ? mask->values<bool>().data() : nullptr,
        .bias = mask != nullptr && !is_boolean ? mask->values<T>().data() : nullptr};
    for_each_attention_block(op, types, block_queries,
                             Attending<T>(pointers, part, result.values<T>().data()));
  });
}

}  // namespace rehearse::detail
