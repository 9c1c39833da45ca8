#pragma once

#include <functional>
#include <vector>

#include "graph/attention.h"
#include "graph/operators.h"

// The attributes of `attention` and `attention_gradient`, in the form that a kernel on any device takes.
namespace rehearse::detail::operators {

// What a kernel gives: the gradient of one of the four operands, or the output itself.
enum class AttentionPart : std::uint8_t { queries, keys, values, mask, output };
AttentionPart attention_part(const Operator& op);

// Goes through all queries in order, at most so many at a time. `operands` are the operator's own.
void for_each_attention_block(const Operator& op, OperandTypes operands, std::int64_t most_queries,
                              const std::function<void(const element::AttentionBlock&)>& action);

// The CPU's kernel of both operators.
void attend(const Operator& op, Operands operands, Tensor& result);

// What a fused kernel would spend on this part. It skips the scores that are not causal.
double attention_operations(const Operator& op, OperandTypes operands);

}  // namespace rehearse::detail::operators
