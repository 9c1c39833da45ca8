#pragma once

#include "graph/operators/rules.h"

// What the operators over logits and labels share.
namespace rehearse::detail::operators {

// As in PyTorch, the classes lie along axis 1 of the logits, and the labels have all their other axes.
constexpr std::size_t class_axis = 1;

void check_logits_and_labels(const TensorType& logits, const TensorType& labels);
element::IgnoredLabel ignored_label_of(const Operator& op);
// The logits, the labels and a result like the logits, split alike on each axis of the labels.
Signatures row_splits(const Shape& labels);

}  // namespace rehearse::detail::operators
