// `merge_classes(logits, labels)` gives logits over a few classes that have the same cross entropy, if every
// label is taken to be 0. Class 0 has the label's logit, and each further class has the log-sum-exp of the
// other logits in one range of the classes.
//
// No range crosses a cut into `parts`, or into a divisor of that. So a rank that holds only some classes
// writes its own ranges and leaves zeros in the rest, and no maximum has to pass between ranks. Such a rank
// is told its `first` class and the count of all `classes`.

#include "graph/operators/merged_classes.h"

#include <fmt/core.h>

#include <set>

#include "graph/operators/loss.h"
#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

// Several mesh axes may cut the classes in turn, and uneven cuts then fall elsewhere than one cut's would.
void add_nested_cuts(std::int64_t begin, std::int64_t length, std::int64_t parts,
                     std::set<std::array<std::int64_t, 3>>& seen) {
  if (length == 0 || !seen.insert({begin, length, parts}).second) return;
  for (std::int64_t outer = 2; outer <= parts; ++outer) {
    for (std::int64_t part = 0; parts % outer == 0 && part < outer; ++part) {
      const Box box = box_held({length}, {split(0)}, {outer}, static_cast<std::size_t>(part));
      add_nested_cuts(begin + box.begin[0], box.shape[0], parts / outer, seen);
    }
  }
}

// Where each range begins, and then the count of the classes.
Shape class_cuts(std::int64_t classes, std::int64_t parts) {
  std::set<std::int64_t> cuts{0, classes};
  if (classes % parts == 0) {
    for (std::int64_t part = 1; part < parts; ++part) cuts.insert(classes / parts * part);
  } else {
    std::set<std::array<std::int64_t, 3>> seen;
    add_nested_cuts(0, classes, parts, seen);
    for (const auto& piece : seen) cuts.insert(piece[0]);
  }
  return {cuts.begin(), cuts.end()};
}

// The `dtype` may keep the merged logits of 16-bit ones in f32.
DType merging_dtype(const Operator& op, const TensorType& logits) {
  const DType dtype = op.attributes.contains("dtype") ? dtype_attribute(op, "dtype") : logits.dtype;
  if (widened(dtype) != logits.dtype)
    throw InputError(fmt::format("logits in {} cannot give {}", name_of(logits.dtype), name_of(dtype)));
  return dtype;
}

TensorType merged_type(const Operator& op, OperandTypes operands) {
  check_logits_and_labels(operands[0], operands[1]);
  TensorType type{merging_dtype(op, operands[0]), operands[0].shape};
  type.shape[class_axis] = class_merging_of(op, operands[0].shape).classes.merged.length;
  return type;
}

TensorType merged_gradient_type(const Operator& op, OperandTypes operands) {
  const TensorType merged = merged_type(op, operands.subspan(1));
  require_dtype(operands[0], operands[1].dtype, "the gradient");
  require_shape(operands[0], merged.shape, "the gradient");
  return {merged.dtype, operands[1].shape};
}

// The gradient's first operand is the gradient of the merged logits.
void merge_classes(const Operator& op, Operands operands, Tensor& result) {
  const Tensor& logits = *operands.end()[-2];
  const ClassMerging merging = class_merging_of(op, logits.shape());
  fill(result, 0);
  with_real_type(result.dtype(), [&]<class T>(T) {
    for (const element::ClassRange& range : merging.ranges) {
      const element::MergeClassesRow<T> write_row{
          merging.classes,
          range,
          operands.size() == 3 ? operands[0]->values<T>().data() : nullptr,
          logits.values<T>().data(),
          operands.back()->values<std::int64_t>().data(),
          result.values<T>().data()};
      for (std::int64_t row = 0; row < merging.classes.logits.rows(); ++row) write_row(row);
    }
  });
}

NodeId merged_gradient(const Backward& back) {
  Attributes attributes = back.op.attributes;
  if (attributes.contains("dtype"))
    attributes["dtype"] = std::string(name_of(back.builder.node(back.operand()).type.dtype));
  return back.apply("merge_classes_gradient", {back.gradient, back.operands[0], back.operands[1]},
                    attributes);
}

bool follows_class_cut(const Operator& op, std::int64_t parts) {
  return !op.attributes.contains("classes") && integer_attribute(op, "parts") % parts == 0;
}

Signatures merged_layouts(const TypedOperator& typed, std::int64_t parts) {
  Signatures signatures = row_splits(typed.operands[1].shape);
  if (follows_class_cut(typed.op, parts)) signatures.push_back({{split(class_axis), copied}, addends});
  return signatures;
}

Signatures merged_gradient_layouts(const TypedOperator& typed, std::int64_t parts) {
  Signatures signatures = row_splits(typed.operands[2].shape);
  for (AxisSignature& signature : signatures)
    signature.operands.insert(signature.operands.begin(), signature.result);
  if (follows_class_cut(typed.op, parts))
    signatures.push_back({{copied, split(class_axis), copied}, split(class_axis)});
  return signatures + linear_in(typed, {0});
}

Operator local_classes(const TypedOperator& typed, std::span<const Box> operands, const Box&) {
  const Box& held = operands.end()[-2];
  const std::int64_t classes = typed.operands.end()[-2].shape[class_axis];
  if (held.shape[class_axis] == classes) return typed.op;
  return with_attribute(with_attribute(typed.op, "classes", classes), "first", held.begin[class_axis]);
}

}  // namespace

ClassMerging operators::class_merging_of(const Operator& op, const Shape& logits) {
  const Folded held = fold(logits, class_axis, class_axis + 1);
  const std::int64_t parts = integer_attribute(op, "parts");
  const std::int64_t classes = integer_attribute(op, "classes", held.length);
  const std::int64_t first = integer_attribute(op, "first", 0);
  if (parts < 1 || parts > most_class_parts)
    throw InputError(fmt::format("`parts` must be from 1 to {}, not {}", most_class_parts, parts));
  check_type({DType::f32, {classes}});
  const Shape cuts = class_cuts(classes, parts);
  if (!std::ranges::binary_search(cuts, first) || !std::ranges::binary_search(cuts, first + held.length))
    throw InputError(fmt::format("{} classes from {} on are no part of {} that are cut into {}", held.length,
                                 first, classes, parts));
  ClassMerging merging{
      {held, {held.outer, std::ssize(cuts), held.inner}, first, classes, ignored_label_of(op)}};
  for (std::int64_t i = 1; i < std::ssize(cuts); ++i)
    if (cuts[i - 1] >= first && cuts[i] <= first + held.length)
      merging.ranges.push_back({cuts[i - 1] - first, cuts[i] - first, i});
  return merging;
}

OperatorFamily merged_class_operators() {
  const std::vector<std::string> attributes{"parts", "ignore_index", "dtype", "classes", "first"};
  return {{.name = "merge_classes",
           .arity = {2, 2},
           .attributes = attributes,
           .type = merged_type,
           .kernel = merge_classes,
           .gradient = merged_gradient,
           .layouts = merged_layouts,
           .local_form = local_classes,
           .indexing = {{.indices = 1, .indexed = 0, .axis = class_axis}}},
          {.name = "merge_classes_gradient",
           .arity = {3, 3},
           .attributes = attributes,
           .type = merged_gradient_type,
           .kernel = merge_classes,
           .layouts = merged_gradient_layouts,
           .local_form = local_classes}};
}

}  // namespace rehearse::detail
