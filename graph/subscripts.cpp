#include "graph/subscripts.h"

#include <fmt/core.h>

#include <numeric>

#include "base/overloaded.h"
#include "graph/composites.h"
#include "graph/operators.h"

namespace rehearse::detail {
namespace {

void check_index(std::int64_t position, std::int64_t length) {
  if (position < -length || position >= length)
    throw InputError(fmt::format("the index {} is out of range for an axis of length {}", position, length));
}

class Subscripting {
 public:
  Subscripting(GraphBuilder& builder, NodeId x) : builder_(builder), x_(x), whole_(shape_of(x)) {}

  NodeId run(std::span<const Subscript> subscripts) && {
    const auto count_of = [&]<class Kind>(Kind) {
      return std::ranges::count_if(subscripts,
                                   [](const Subscript& one) { return std::holds_alternative<Kind>(one); });
    };
    const std::int64_t named = std::ssize(subscripts) - count_of(NewAxis{}) - count_of(OtherAxes{});
    if (count_of(OtherAxes{}) > 1) throw InputError("`...` may stand only once among the indices");
    if (named > std::ssize(whole_))
      throw InputError(fmt::format("the shape {} has too few axes for {} indices", text_of(whole_), named));
    for (const Subscript& subscript : subscripts) {
      std::visit(Overloaded{[&](std::int64_t position) { pick(position); },
                            [&](const AxisSlice& slice) { cut(slice); }, [&](NewAxis) { kept_.push_back(1); },
                            [&](OtherAxes) { keep(std::ssize(whole_) - named); },
                            [&](NodeId indices) { look_up_later(indices); }},
                 subscript);
    }
    keep(std::ssize(whole_) - axis_);
    x_ = in_shape(x_, kept_);
    return indices_.empty() ? x_ : looked_up();
  }

 private:
  Shape shape_of(NodeId node) const { return builder_.node(node).type.shape; }

  NodeId in_shape(NodeId node, const Shape& shape) {
    return shape == shape_of(node) ? node : builder_.apply({"reshape", {{"shape", shape}}}, {node});
  }
  NodeId in_order(NodeId node, const Shape& axes) {
    return std::ranges::is_sorted(axes) ? node : builder_.apply({"permute", {{"axes", axes}}}, {node});
  }

  void keep(std::int64_t count) {
    for (; count > 0; --count) kept_.push_back(whole_[axis_++]);
  }

  void cut(const AxisSlice& slice) {
    Operator op{"slice", {{"axis", axis_}}};
    if (slice.start) op.attributes["start"] = *slice.start;
    if (slice.stop) op.attributes["stop"] = *slice.stop;
    if (slice.step) op.attributes["step"] = *slice.step;
    const TensorType type = builder_.node(x_).type;
    if (slice.step.value_or(1) < 0 || result_type(op, {&type, 1}) != type) x_ = builder_.apply(op, {x_});
    kept_.push_back(shape_of(x_)[axis_++]);
  }

  void pick(std::int64_t position) {
    check_index(position, whole_[axis_]);
    cut({position, position == -1 ? std::nullopt : std::optional(position + 1)});
    kept_.pop_back();
  }

  void look_up_later(NodeId indices) {
    const DType dtype = builder_.node(indices).type.dtype;
    if (dtype == DType::boolean)
      throw InputError(
          "a mask cannot index a tensor, because the shape would depend on its values; use `where`");
    if (dtype != DType::i64)
      throw InputError(fmt::format("indices must have dtype i64, not {}", name_of(dtype)));
    indices_.push_back(counted_from_start(indices, whole_[axis_]));
    indexed_axes_.push_back(std::ssize(kept_));
    keep(1);
  }

  // An input that serves as indices is kept in range as it is made or fed, but only if nothing is computed
  // from it on the way.
  NodeId counted_from_start(NodeId indices, std::int64_t length) {
    const Graph::Node* source = &builder_.node(indices);
    for (; source->operands.size() == 1; source = &builder_.node(source->operands[0])) {
      const auto* const op = std::get_if<Operator>(&source->work);
      if (op != nullptr && !definition_of(op->name).rearranges) break;
    }
    const auto* const input = std::get_if<Graph::Input>(&source->work);
    if (input != nullptr && !input->value) return indices;
    if (input != nullptr && source == &builder_.node(indices)) {
      const std::span<const std::int64_t> known = input->value->values<std::int64_t>();
      for (const std::int64_t position : known) check_index(position, length);
      if (std::ranges::none_of(known, [](std::int64_t position) { return position < 0; })) return indices;
    }
    const NodeId is_negative = builder_.apply({"lt", {{"right", 0}}}, {indices});
    return builder_.apply({"where"},
                          {is_negative, builder_.apply({"add", {{"right", length}}}, {indices}), indices});
  }

  // The row of each element, if the indexed axes are made into one. Each tensor of indices goes through a
  // table of its own, so that it is kept in range for its own axis.
  NodeId joint_indices() {
    if (indices_.size() == 1) return indices_[0];
    NodeId sum = none<NodeId>;
    std::int64_t stride = 1;
    for (std::size_t i = indices_.size(); i-- > 0;) {
      const std::int64_t length = kept_[indexed_axes_[i]];
      const NodeId table = in_shape(integer_range(builder_, 0, length * stride, stride), {length, 1});
      const NodeId rows =
          in_shape(builder_.apply({"embedding"}, {indices_[i], table}), shape_of(indices_[i]));
      sum = sum == none<NodeId> ? rows : builder_.apply({"add"}, {rows, sum});
      stride *= std::max<std::int64_t>(length, 1);
    }
    return sum;
  }

  // The indices' axes take the place of the indexed ones if those are neighbours, and else come first.
  NodeId looked_up() {
    Shape order = indexed_axes_;
    Shape others;
    std::int64_t row_count = 1;
    for (std::int64_t axis = 0; axis < std::ssize(kept_); ++axis) {
      if (std::ranges::count(indexed_axes_, axis) > 0) {
        row_count *= kept_[axis];
      } else {
        order.push_back(axis);
        others.push_back(kept_[axis]);
      }
    }
    const NodeId rows = joint_indices();
    const NodeId table = in_shape(in_order(x_, order), {row_count, element_count(others)});
    Shape shape = shape_of(rows);
    const std::int64_t index_axes = std::ssize(shape);
    shape.insert(shape.end(), others.begin(), others.end());
    const NodeId result = in_shape(builder_.apply({"embedding"}, {rows, table}), shape);

    Shape back(shape.size());
    std::iota(back.begin(), back.end(), 0);
    if (indexed_axes_.back() - indexed_axes_.front() + 1 == std::ssize(indexed_axes_))
      std::rotate(back.begin(), back.begin() + index_axes, back.begin() + index_axes + indexed_axes_.front());
    return in_order(result, back);
  }

  GraphBuilder& builder_;
  NodeId x_;
  const Shape whole_;
  std::int64_t axis_ = 0;  // The next of `whole_`.
  Shape kept_;             // The shape before tensors of indices are applied.
  std::vector<NodeId> indices_;
  Shape indexed_axes_;  // Of `kept_`.
};

}  // namespace

NodeId subscripted(GraphBuilder& builder, NodeId x, std::span<const Subscript> subscripts) {
  return Subscripting(builder, x).run(subscripts);
}

}  // namespace rehearse::detail
