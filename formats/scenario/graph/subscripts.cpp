// What stands between the brackets of a tensor.
#include "formats/scenario/graph/host.h"
#include "script/subscript.h"

namespace rehearse::detail::graph_script {
namespace {

AxisSlice axis_slice_of(const script::Bounds& bounds) {
  const auto bound = [](Value value) -> std::optional<std::int64_t> {
    if (script::is<script::None>(value)) return std::nullopt;
    return script::integer_for("a slice's bound", value);
  };
  return {bound(bounds.start), bound(bounds.stop), bound(bounds.step)};
}

}  // namespace

void Host::define_subscripts() {
  define_method("__getitem__(x, index)", [this](const Call& call) {
    const auto* const tuple = script::as<const script::Tuple>(call[1]);
    const script::Values items = tuple ? tuple->items : script::Values({call[1]}, &heap_);
    std::vector<Subscript> subscripts;
    subscripts.reserve(items.size());
    for (const Value& item : items) subscripts.push_back(subscript_of(item));
    return tensor(subscripted(builder_, node_at(call, 0), subscripts));
  });
}

Subscript Host::subscript_of(Value item) {
  if (script::is<std::int64_t>(item)) return item.get<std::int64_t>();
  if (script::is<script::None>(item)) return NewAxis{};
  if (script::as_object<script::EllipsisObject>(item)) return OtherAxes{};
  if (const auto* const part = script::as_object<script::SliceObject>(item))
    return axis_slice_of(part->bounds);
  if (const auto* const indices = script::as_object<TensorObject>(item)) return indices->node;
  if (const std::optional<Shape> listed = integers_in(heap_, item))
    return builder_.constant(tensor_of({std::ssize(*listed)}, *listed));
  fail("a tensor's index must be an int, a slice, None, `...`, a list of ints or a tensor, not {}",
       script::a_type(item));
}

std::optional<Value> Host::TensorObject::slice(const script::Bounds& bounds, const script::CallSite& site) {
  const Subscript subscript = axis_slice_of(bounds);
  return host.at(site, [&] { return host.tensor(subscripted(host.builder_, node, {&subscript, 1})); });
}

}  // namespace rehearse::detail::graph_script
