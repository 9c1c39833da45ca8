#pragma once

#include "graph/element.h"

// Attention a few queries at a time, as plain data and arithmetic that any device's kernels can share.
namespace rehearse::detail::element {

// Neighbouring queries of one head, with all the keys and values of that head.
struct AttentionBlock {
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  std::int64_t width = 0;  // Of a query and a key.
  std::int64_t value_width = 0;
  double scale = 1;
  bool is_causal = false;
  std::int64_t position = 0;  // Of the first query among the keys.

  // Where the block begins in each tensor.
  std::int64_t in_queries = 0;
  std::int64_t in_keys = 0;
  std::int64_t in_values = 0;
  std::int64_t in_output = 0;
  std::int64_t in_mask = 0;
  // Each is 0 along an axis that the mask is broadcast on.
  std::int64_t mask_query_stride = 0;
  std::int64_t mask_key_stride = 0;

  constexpr std::int64_t keys_seen_by(std::int64_t query) const {
    return is_causal && position + query < keys ? position + query + 1 : keys;
  }
  constexpr std::int64_t mask_at(std::int64_t query, std::int64_t key) const {
    return in_mask + query * mask_query_stride + key * mask_key_stride;
  }
};

// The whole tensors. At most one of the masks is not null, and `gradient`, which is the output's, is null in
// the forward pass.
template <class T>
struct AttentionOperands {
  const T* gradient;
  const T* queries;
  const T* keys;
  const T* values;
  const bool* allowed;
  const T* bias;

  constexpr T score(const AttentionBlock& block, std::int64_t query, std::int64_t key, T product) const {
    if (key >= block.keys_seen_by(query) || (allowed && !allowed[block.mask_at(query, key)]))
      return -INFINITY;
    return product * static_cast<T>(block.scale) + (bias ? bias[block.mask_at(query, key)] : 0);
  }
};

}  // namespace rehearse::detail::element
