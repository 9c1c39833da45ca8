#pragma once

#include "formats/models/graphnet/arguments.h"

// What several families of PyTorch's functions share.
namespace rehearse::detail::graphnet {

using model::as_attribute;

// A negative position counts from the end. Both throw for one that lies outside.
std::int64_t position_within(std::int64_t length, std::int64_t position);
std::int64_t part_among(const Arguments& call, std::int64_t count);

NodeId element_along(model::NodeContext& context, NodeId x, std::size_t axis, std::int64_t position);
NodeId with_new_axis(model::NodeContext& context, NodeId x, std::size_t axis);
// With first axes of length 1, so that it has at least `count`.
NodeId with_axes(model::NodeContext& context, NodeId x, std::size_t count);
NodeId moved_axis(model::NodeContext& context, NodeId x, std::size_t from, std::size_t to);
// Unlike `NodeContext::expand`, it throws unless the result has this very shape.
NodeId broadcast_to(model::NodeContext& context, NodeId x, const Shape& shape);
NodeId filled(model::NodeContext& context, double value, const TensorType& type);
// A constant that counts against the limit before it is made.
NodeId tabulated(model::NodeContext& context, const TensorType& type,
                 const std::function<double(std::int64_t)>& value_at);
// PyTorch's `linear`.
NodeId projected(model::NodeContext& context, NodeId x, NodeId weight, std::optional<NodeId> bias);

// The argument `input`, converted to `dtype` if that is given.
NodeId in_dtype(const Arguments& call);

// The argument `index` of `getitem` or `setitem`.
struct Selection {
  NodeId view;                    // Of `input`, through the numbers, the slices and `None`.
  std::vector<std::size_t> axes;  // Those of `view` that tensors index.
  std::vector<NodeId> indices;    // For each of them. None is negative, and they broadcast together.
  Shape picked;                   // The shape that they broadcast to.

  // Where the axes of `picked` lie in the result.
  std::size_t place() const { return axes.back() - axes.front() + 1 == axes.size() ? axes.front() : 0; }
};
Selection selection_of(const Arguments& call);
// Whether `index` holds a tensor or a list, so that the result is no view.
bool picks_copies(const Arguments& call);
// Orders that bring the indexed axes of the view, or the picked axes of the result, to the front.
Shape indexed_axes_first(const Selection& selection, std::size_t view_axes);
Shape picked_axes_first(const Selection& selection, std::size_t result_axes);
Shape inverse_order(const Shape& order);
// Positions among the elements of the indexed axes.
NodeId flat_indices(model::NodeContext& context, const Selection& selection);

// What `base` holds once `value` is written to `view`, which slices, reshapes and permutations made of it.
NodeId written_back(model::NodeContext& context, NodeId base, NodeId view, NodeId value);

// Throws if the call is inside a `vmap`, and would take that loop's axes for others.
void require_mappable(const Arguments& arguments, const TorchCall& call, const TorchFunction& function);

}  // namespace rehearse::detail::graphnet
