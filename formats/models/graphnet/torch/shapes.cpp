// PyTorch's functions that make tensors, or that only move elements. A size is a constant tensor.
#include <fmt/core.h>

#include <numeric>

#include "formats/models/graphnet/arguments.h"

namespace rehearse::detail::graphnet {
namespace {

using model::as_attribute;

std::int64_t position_within(std::int64_t length, std::int64_t position) {
  if (position < -length || position >= length)
    throw InputError(fmt::format("the index {} lies outside an axis of length {}", position, length));
  return position < 0 ? position + length : position;
}

NodeId element_along(model::NodeContext& context, NodeId x, std::size_t axis, std::int64_t position) {
  Shape shape = context.shape(x);
  position = position_within(shape[axis], position);
  shape.erase(shape.begin() + as_attribute(axis));
  return context.reshape(context.slice(x, axis, position, position + 1), shape);
}

NodeId with_new_axis(model::NodeContext& context, NodeId x, std::size_t axis) {
  Shape shape = context.shape(x);
  shape.insert(shape.begin() + as_attribute(axis), 1);
  return context.reshape(x, shape);
}

NodeId unsqueezed(model::NodeContext& context, NodeId x, std::int64_t axis) {
  return with_new_axis(context, x, axis_within(Shape(context.shape(x).size() + 1), axis));
}

bool is_ellipsis(const Term& term) { return term.kind == Term::Kind::word && term.text == "Ellipsis"; }

NodeId sliced_along(const Arguments& call, NodeId x, std::size_t axis, const std::vector<Term>& bounds) {
  const auto bound = [&](std::size_t which, std::int64_t usual) {
    return bounds[which].is_none() ? usual : call.integer_in(bounds[which]);
  };
  Arguments::require(bound(2, 1) > 0, "step");
  return call.context.slice(x, axis, bound(0, 0), bound(1, call.context.shape(x)[axis]), bound(2, 1));
}

NodeId listed_rows(const Arguments& call, const std::vector<Term>& rows) {
  const std::int64_t length = call.shape()[axis_within(call.shape(), 0)];
  return call.context.gather(call.input(), 0, call.context.integers(std::ssize(rows), [&](std::int64_t i) {
    Arguments::require(rows[i].kind == Term::Kind::integer, "index");
    return position_within(length, rows[i].integer);
  }));
}

// Numbers, slices, `None` and `...`, or else one tensor or list of indices.
NodeId torch_getitem(const Arguments& call) {
  model::NodeContext& context = call.context;
  const Term& index = call["index"];
  if (index.is_value()) return call.onnx("Gather", {"input", "index"});
  if (index.has_brackets) return listed_rows(call, index.items);
  const std::vector<Term> parts = index.is_list() ? index.items : std::vector{index};
  const auto consumed =
      std::ranges::count_if(parts, [](const Term& part) { return !part.is_none() && !is_ellipsis(part); });
  const std::int64_t skipped = std::ssize(call.shape()) - consumed;
  if (skipped < 0 || std::ranges::count_if(parts, is_ellipsis) > 1)
    throw InputError(fmt::format("the index does not fit the shape {}", text_of(call.shape())));
  NodeId x = call.input();
  std::size_t axis = 0;
  for (const Term& part : parts) {
    if (part.is_none()) {
      x = with_new_axis(context, x, axis++);
    } else if (is_ellipsis(part)) {
      axis += skipped;
    } else if (part.kind == Term::Kind::slice) {
      x = sliced_along(call, x, axis++, part.items);
    } else {
      Arguments::require(part.kind == Term::Kind::integer ||
                             (part.is_value() && context.shape(call.tensor_in(part)).empty()),
                         "index");
      x = element_along(context, x, axis, call.integer_in(part));
    }
  }
  return x;
}

NodeId torch_flatten(const Arguments& call) {
  Shape shape = call.shape();
  if (shape.empty()) return call.context.reshape(call.input(), {1});
  const std::size_t first = call.axis("start_dim", 0);
  const std::size_t last = call.axis("end_dim", -1);
  Arguments::require(first <= last, "end_dim");
  shape[first] = model::count_between(shape, first, last + 1);
  shape.erase(shape.begin() + as_attribute(first) + 1, shape.begin() + as_attribute(last) + 1);
  return call.context.reshape(call.input(), shape);
}

NodeId torch_squeeze(const Arguments& call) {
  if (!call.has("dim")) return call.onnx("Squeeze", {"input"});
  const std::size_t axis = call.axis("dim");
  return call.shape()[axis] == 1 ? element_along(call.context, call.input(), axis, 0) : call.input();
}

NodeId torch_expand(const Arguments& call) {
  Shape to = call.integers("size");
  std::ranges::replace(to, -1, 1);
  return call.context.expand(call.input(), to);
}

NodeId torch_join(const Arguments& call, bool stacks) {
  Arguments::require(!call["tensors"].items.empty(), "tensors");
  const std::int64_t axis = call.integer("dim", 0);
  std::vector<NodeOrNumber> parts;
  for (const Term& item : call["tensors"].items) {
    const NodeId part = call.tensor_in(item);
    parts.emplace_back(stacks ? unsqueezed(call.context, part, axis) : part);
  }
  return call.context.apply("concat", parts, {{"axis", axis}});
}

// With `sizes`, or else in parts of one size, of which the last may be shorter.
NodeId part_along(const Arguments& call, const Shape& sizes, std::int64_t size) {
  const std::size_t axis = call.axis("dim", 0);
  const std::int64_t length = call.shape()[axis];
  const bool are_in_range =
      std::ranges::all_of(sizes, [&](std::int64_t one) { return one >= 0 && one <= length; });
  if (sizes.empty() ? size < 1 : !are_in_range || std::reduce(sizes.begin(), sizes.end()) != length)
    throw InputError(fmt::format("its parts do not add up to the length {}", length));
  const std::int64_t count = sizes.empty() ? (length - 1) / size + 1 : std::ssize(sizes);
  const std::int64_t named = call.integer("part");
  if (named < -count || named >= count) throw InputError(fmt::format("there is no part {}", named));
  const std::int64_t part = named < 0 ? named + count : named;
  const std::int64_t start = sizes.empty() ? part * size : std::reduce(sizes.begin(), sizes.begin() + part);
  return call.context.slice(call.input(), axis, start, start + (sizes.empty() ? size : sizes[part]));
}

NodeId torch_split(const Arguments& call) {
  return call["size"].is_list() ? part_along(call, call.integers("size"), 0)
                                : part_along(call, {}, call.integer("size"));
}

NodeId torch_chunk(const Arguments& call) {
  Arguments::require(call.integer("chunks") > 0, "chunks");
  return part_along(call, {}, (call.shape()[call.axis("dim", 0)] - 1) / call.integer("chunks") + 1);
}

NodeId torch_size(const Arguments& call) {
  const Shape shape = call.shape();
  return call.context.constant(call.has("dim") ? tensor_of({}, Shape{shape[call.axis("dim")]})
                                               : tensor_of({std::ssize(shape)}, shape));
}

// PyTorch lists both ends of the last axis first.
NodeId torch_pad(const Arguments& call) {
  const Shape given = call.integers("pad");
  const std::size_t axes = call.shape().size();
  Arguments::require(given.size() % 2 == 0 && given.size() <= 2 * axes, "pad");
  Shape pads(2 * axes);
  for (std::size_t i = 0; i < given.size(); ++i) pads[(i % 2 + 1) * axes - 1 - i / 2] = given[i];
  const std::string& mode = call["mode"].text;
  return call.onnx("Pad", {"input"},
                   {{"pads", pads},
                    {"value", call.real("value", 0)},
                    {"mode", mode.empty()          ? "constant"
                             : mode == "replicate" ? "edge"
                             : mode == "circular"  ? "wrap"
                                                   : mode}});
}

NodeId torch_arange(const Arguments& call) {
  const std::int64_t start = call.has("end") ? call.integer("start", 0) : 0;
  const std::int64_t end = call.integer(call.has("end") ? "end" : "start");
  const std::int64_t step = call.integer("step", 1);
  constexpr std::int64_t most = std::int64_t{1} << 48;
  Arguments::require(step > 0 && step < most && -most < start && start <= end && end < most, "step");
  const NodeId range = call.context.integers((end - start + step - 1) / step,
                                             [&](std::int64_t i) { return start + i * step; });
  return call.context.cast(range, call.dtype().value_or(DType::i64));
}

NodeId filled_with(const Arguments& call, double value) {
  return call.context.expand(call.context.scalar(value, call.dtype().value_or(DType::f32)),
                             call.integers("size"));
}

}  // namespace

TorchFunctions torch_shapes() {
  using Call = const Arguments&;
  const TorchFunction reshape{"input *shape|size", [](Call call) {
                                return call.context.reshape(call.input(), call.integers("shape"));
                              }};
  return {
      {"view", reshape},
      {"reshape", reshape},
      {"flatten", {"input start_dim end_dim", torch_flatten}},
      {"squeeze", {"input dim", torch_squeeze}},
      {"unsqueeze",
       {"input dim", [](Call call) { return unsqueezed(call.context, call.input(), call.integer("dim")); }}},
      {"permute",
       {"input *dims", [](Call call) { return call.context.permute(call.input(), call.integers("dims")); }}},
      {"transpose",
       {"input dim0 dim1",
        [](Call call) {
          return call.context.apply("transpose", {call.input()},
                                    {{"axes", Shape{call.integer("dim0"), call.integer("dim1")}}});
        }}},
      {"t", {"input", [](Call call) { return call.context.apply("transpose", {call.input()}); }}},
      {"expand", {"input *size", torch_expand}},
      {"getitem", {"input index", torch_getitem}},
      {"cat", {"tensors dim|axis", [](Call call) { return torch_join(call, false); }}},
      {"concat", {"tensors dim|axis", [](Call call) { return torch_join(call, false); }}},
      {"stack", {"tensors dim", [](Call call) { return torch_join(call, true); }}},
      {"split", {"input size|split_size|split_size_or_sections dim part", torch_split}},
      {"chunk", {"input chunks dim part", torch_chunk}},
      {"unbind",
       {"input dim part",
        [](Call call) {
          return element_along(call.context, call.input(), call.axis("dim", 0), call.integer("part"));
        }}},
      {"pad", {"input pad mode value", torch_pad}},
      {"size", {"input dim", torch_size}},
      {"shape", {"input", torch_size}},
      {"arange", {"start end step dtype", torch_arange}},
      {"zeros", {"*size dtype", [](Call call) { return filled_with(call, 0); }}},
      {"ones", {"*size dtype", [](Call call) { return filled_with(call, 1); }}},
      {"tensor", {"input dtype", [](Call call) {
                    return call.context.cast(call.input(),
                                             call.dtype().value_or(call.context.dtype(call.input())));
                  }}}};
}

}  // namespace rehearse::detail::graphnet
