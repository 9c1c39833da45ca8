// Attention, one head at a time. Of the scores, only three numbers for each query are ever stored. Each
// thread has a row of the result to itself, so the sums need no atomics and always have one order.
#include <limits>

#include "exec/cuda/launch.h"
#include "exec/cuda/row_kernels.h"
#include "graph/operators/attention.h"

namespace rehearse::detail::cuda {
namespace {

using operators::AttentionPart;

struct QuerySummary {
  double largest;     // Of its scores.
  double total;       // Of exp(score - largest). It is 0 if the query may see no key.
  double mean_slope;  // The gradient of its weights, averaged by those weights.
};

template <class T>
struct Scores {
  element::AttentionBlock block;
  element::AttentionOperands<T> operands;
  QuerySummary* summaries;

  static constexpr double dot(const T* left, const T* right, std::int64_t length) {
    double sum = 0;
    for (std::int64_t i = 0; i < length; ++i) sum += double{left[i]} * right[i];
    return sum;
  }

  constexpr const T* query_row(std::int64_t query) const {
    return operands.queries + block.in_queries + query * block.width;
  }
  constexpr const T* key_row(std::int64_t key) const {
    return operands.keys + block.in_keys + key * block.width;
  }
  constexpr const T* value_row(std::int64_t key) const {
    return operands.values + block.in_values + key * block.value_width;
  }
  constexpr const T* gradient_row(std::int64_t query) const {
    return operands.gradient + block.in_output + query * block.value_width;
  }

  constexpr double score(std::int64_t query, std::int64_t key) const {
    return operands.score(block, query, key,
                          static_cast<T>(dot(query_row(query), key_row(key), block.width)));
  }
  constexpr double weight(std::int64_t query, std::int64_t key) const {
    const QuerySummary& summary = summaries[query];
    return summary.total == 0 ? 0 : std::exp(score(query, key) - summary.largest) / summary.total;
  }
  constexpr double weight_slope(std::int64_t query, std::int64_t key) const {
    return dot(gradient_row(query), value_row(key), block.value_width);
  }
  constexpr double score_slope(std::int64_t query, std::int64_t key) const {
    return weight(query, key) * (weight_slope(query, key) - summaries[query].mean_slope);
  }
};

template <class T>
struct SummarizeQuery {
  Scores<T> scores;
  bool needs_slopes;

  constexpr void operator()(std::int64_t query) const {
    QuerySummary summary{std::numeric_limits<double>::lowest(), 0, 0};
    for (std::int64_t key = 0; key < scores.block.keys_seen_by(query); ++key) {
      const double score = scores.score(query, key);
      if (score > summary.largest) {
        const double shrinking = std::exp(summary.largest - score);
        summary = {score, summary.total * shrinking, summary.mean_slope * shrinking};
      }
      const double power = std::exp(score - summary.largest);
      summary.total += power;
      if (needs_slopes) summary.mean_slope += power * scores.weight_slope(query, key);
    }
    if (summary.total != 0) summary.mean_slope /= summary.total;
    scores.summaries[query] = summary;
  }
};

template <class T>
constexpr void add_multiple(T* sums, double factor, const T* row, std::int64_t length) {
  for (std::int64_t i = 0; i < length; ++i) sums[i] += static_cast<T>(factor * row[i]);
}

// Of the output, or of the queries' gradient.
template <class T>
struct AttendFromQuery {
  Scores<T> scores;
  bool is_output;
  T* result;

  constexpr void operator()(std::int64_t query) const {
    const element::AttentionBlock& block = scores.block;
    for (std::int64_t key = 0; key < block.keys_seen_by(query); ++key) {
      if (is_output) {
        add_multiple(result + block.in_output + query * block.value_width, scores.weight(query, key),
                     scores.value_row(key), block.value_width);
      } else {
        add_multiple(result + block.in_queries + query * block.width,
                     block.scale * scores.score_slope(query, key), scores.key_row(key), block.width);
      }
    }
  }
};

// Of the gradient of the keys, the values or the mask. A mask that all keys share has one thread for them
// all.
template <class T>
struct AttendFromKey {
  Scores<T> scores;
  AttentionPart part;
  std::int64_t keys_each;
  T* result;

  constexpr void operator()(std::int64_t thread) const {
    for (std::int64_t key = thread * keys_each; key < (thread + 1) * keys_each; ++key)
      for (std::int64_t query = 0; query < scores.block.queries; ++query)
        if (key < scores.block.keys_seen_by(query)) add(query, key);
  }

  constexpr void add(std::int64_t query, std::int64_t key) const {
    const element::AttentionBlock& block = scores.block;
    if (part == AttentionPart::values) {
      add_multiple(result + block.in_values + key * block.value_width, scores.weight(query, key),
                   scores.gradient_row(query), block.value_width);
    } else if (part == AttentionPart::keys) {
      add_multiple(result + block.in_keys + key * block.width, block.scale * scores.score_slope(query, key),
                   scores.query_row(query), block.width);
    } else {
      result[block.mask_at(query, key)] += static_cast<T>(scores.score_slope(query, key));
    }
  }
};

template <class T>
void attend_in_block(const Queue& queue, const Scores<T>& scores, AttentionPart part, T* result) {
  const element::AttentionBlock& block = scores.block;
  if (block.keys == 0) return;
  launch(queue, block.queries,
         SummarizeQuery<T>{scores, part != AttentionPart::output && part != AttentionPart::values});
  if (part == AttentionPart::output || part == AttentionPart::queries)
    return launch(queue, block.queries, AttendFromQuery<T>{scores, part == AttentionPart::output, result});
  const std::int64_t keys_each = part == AttentionPart::mask && block.mask_key_stride == 0 ? block.keys : 1;
  launch(queue, block.keys / keys_each, AttendFromKey<T>{scores, part, keys_each, result});
}

void attend(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  constexpr std::int64_t block_queries = 1 << 16;
  static_assert(block_queries * sizeof(QuerySummary) < Queue::workspace_bytes);
  const AttentionPart part = operators::attention_part(op);
  const DeviceOperands forward = operands.subspan(part == AttentionPart::output ? 0 : 1);
  std::vector<TensorType> types(operands.size());
  std::ranges::transform(operands, types.begin(), &DeviceTensor::type);
  const bool has_mask = forward.size() > static_cast<std::size_t>(AttentionPart::mask);
  const bool is_boolean = forward.back().type.dtype == DType::boolean;
  fill_tensor(queue, result, 0);
  with_real_type(result.type.dtype, [&]<class T>(T) {
    const element::AttentionOperands<T> pointers{
        part == AttentionPart::output ? nullptr : operands[0].as<T>(),
        forward[0].as<T>(),
        forward[1].as<T>(),
        forward[2].as<T>(),
        is_boolean ? forward.back().as<bool>() : nullptr,
        has_mask && !is_boolean ? forward.back().as<T>() : nullptr};
    operators::for_each_attention_block(op, types, block_queries, [&](const element::AttentionBlock& block) {
      attend_in_block<T>(queue, {block, pointers, reinterpret_cast<QuerySummary*>(queue.workspace)}, part,
                         result.as<T>());
    });
  });
}

}  // namespace

void add_attention_kernels(OperatorKernels& kernels) {
  kernels.insert({{"attention", attend}, {"attention_gradient", attend}});
}

}  // namespace rehearse::detail::cuda
