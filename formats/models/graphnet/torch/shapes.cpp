// PyTorch's functions that only move or repeat elements.
#include <fmt/core.h>

#include <numeric>

#include "formats/models/graphnet/torch/tools.h"

namespace rehearse::detail::graphnet {
namespace {

NodeId unsqueezed(model::NodeContext& context, NodeId x, std::int64_t axis) {
  return with_new_axis(context, x, axis_within(Shape(context.shape(x).size() + 1), axis));
}

NodeId torch_flatten(const Arguments& call) {
  Shape shape = call.shape();
  if (shape.empty()) return call.context.reshape(call.input(), {1});
  const std::size_t first = call.axis("start_dim", 0);
  const std::size_t last = call.axis("end_dim", -1);
  call.require(first <= last, "end_dim");
  shape[first] = model::count_between(shape, first, last + 1);
  shape.erase(shape.begin() + as_attribute(first) + 1, shape.begin() + as_attribute(last) + 1);
  return call.context.reshape(call.input(), shape);
}

NodeId torch_unflatten(const Arguments& call) {
  Shape shape = call.shape();
  const Shape sizes = call.integers("sizes");
  const std::size_t axis = call.axis("dim");
  shape.insert(shape.erase(shape.begin() + as_attribute(axis)), sizes.begin(), sizes.end());
  return call.context.reshape(call.input(), shape);
}

NodeId torch_squeeze(const Arguments& call) {
  if (!call.has("dim") || call.shape().empty()) return call.onnx("Squeeze", {"input"});
  Shape shape = call.shape();
  for (const std::int64_t named : call.integers("dim"))
    if (std::int64_t& length = shape[axis_within(shape, named)]; length == 1) length = -1;
  std::erase(shape, -1);
  return call.context.reshape(call.input(), shape);
}

NodeId torch_transpose(const Arguments& call) {
  return call.context.apply("transpose", {call.input()},
                            {{"axes", Shape{call.integer("dim0", -2), call.integer("dim1", -1)}}});
}

NodeId torch_expand(const Arguments& call) {
  const Shape from = call.shape();
  Shape to = call.integers("size");
  for (std::size_t back = 1; back <= std::min(from.size(), to.size()); ++back)
    if (to[to.size() - back] == -1) to[to.size() - back] = from[from.size() - back];
  return broadcast_to(call.context, call.input(), to);
}

// Each element, or else the whole axis, comes `times` times in a row.
NodeId repeated(model::NodeContext& context, NodeId x, std::size_t axis, std::int64_t times,
                bool by_element) {
  if (times == 1) return x;
  const std::size_t copies_axis = by_element ? axis + 1 : axis;
  Shape shape = context.shape(x);
  Shape copies = shape;
  copies.insert(copies.begin() + as_attribute(copies_axis), times);
  const NodeId all = broadcast_to(context, with_new_axis(context, x, copies_axis), copies);
  shape[axis] *= times;
  return context.reshape(all, shape);
}

NodeId torch_repeat(const Arguments& call) {
  const Shape times = call.integers("repeats");
  NodeId x = with_axes(call.context, call.input(), times.size());
  const std::size_t first = call.context.shape(x).size() - times.size();
  for (std::size_t i = 0; i < times.size(); ++i) x = repeated(call.context, x, first + i, times[i], false);
  return x;
}

NodeId torch_repeat_interleave(const Arguments& call) {
  model::NodeContext& context = call.context;
  const NodeId x = call.has("dim") ? call.input() : context.reshape(call.input(), {-1});
  const std::size_t axis = call.has("dim") ? call.axis("dim") : 0;
  const Shape times = call.integers("repeats");
  if (times.size() == 1) return repeated(context, x, axis, times[0], true);
  const auto is_count = [](std::int64_t one) { return one >= 0 && one < std::int64_t{1} << 32; };
  call.require(std::ssize(times) == context.shape(x)[axis] && std::ranges::all_of(times, is_count),
               "repeats");
  Shape ends(times.size());
  std::partial_sum(times.begin(), times.end(), ends.begin());
  return context.gather(x, axis, context.integers(ends.empty() ? 0 : ends.back(), [&](std::int64_t i) {
    return std::ranges::upper_bound(ends, i) - ends.begin();
  }));
}

NodeId torch_roll(const Arguments& call) {
  model::NodeContext& context = call.context;
  const Shape shifts = call.integers("shifts");
  const Shape axes = call.has("dims") ? call.integers("dims") : Shape{0};
  call.require(shifts.size() == axes.size(), "shifts");
  NodeId x = call.has("dims") ? call.input() : context.reshape(call.input(), {-1});
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::size_t axis = axis_within(context.shape(x), axes[i]);
    const std::int64_t length = context.shape(x)[axis];
    const std::int64_t cut = length == 0 ? 0 : (length - shifts[i] % length) % length;
    if (cut > 0)
      x = context.concat({context.slice(x, axis, cut, length), context.slice(x, axis, 0, cut)}, axis);
  }
  return context.reshape(x, call.shape());
}

NodeId torch_flip(const Arguments& call) {
  NodeId x = call.input();
  for (const std::int64_t axis : call.integers("dims"))
    x = call.context.slice(x, axis_within(call.shape(), axis), -1, INT64_MIN, -1);
  return x;
}

NodeId torch_stack(const Arguments& call) {
  const std::int64_t axis = call.integer("dim", 0);
  std::vector<NodeOrNumber> parts;
  for (const NodeId part : call.tensors("tensors")) parts.emplace_back(unsqueezed(call.context, part, axis));
  return call.context.apply("concat", parts, {{"axis", axis}});
}

// An empty vector joins tensors of any shape.
NodeId torch_cat(const Arguments& call) {
  const std::vector<NodeId> all = call.tensors("tensors");
  std::vector<NodeOrNumber> parts;
  for (const NodeId part : all)
    if (call.context.shape(part) != Shape{0}) parts.emplace_back(part);
  if (parts.empty()) return all[0];
  const NodeId joined = call.context.apply("concat", parts, {{"axis", call.integer("dim", 0)}});
  const auto is_wider = [&](NodeId part) {
    return is_real(call.context.dtype(part)) && !is_real(call.context.dtype(joined));
  };
  const auto wider = std::ranges::find_if(all, is_wider);
  return wider == all.end() ? joined : call.context.cast(joined, call.context.dtype(*wider));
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
  const std::int64_t part = part_among(call, count);
  const std::int64_t start = sizes.empty() ? part * size : std::reduce(sizes.begin(), sizes.begin() + part);
  return call.context.slice(call.input(), axis, start, start + (sizes.empty() ? size : sizes[part]));
}

NodeId torch_split(const Arguments& call) {
  return call["size"].is_list() ? part_along(call, call.integers("size"), 0)
                                : part_along(call, {}, call.integer("size"));
}

NodeId torch_chunk(const Arguments& call) {
  call.require(call.integer("chunks") > 0, "chunks");
  return part_along(call, {}, (call.shape()[call.axis("dim", 0)] - 1) / call.integer("chunks") + 1);
}

// Into so many parts, of which the first may be longer, or else at these positions.
NodeId torch_tensor_split(const Arguments& call) {
  const std::size_t axis = call.axis("dim", 0);
  const std::int64_t length = call.shape()[axis];
  const Term& sections = call["sections"];
  if (sections.is_list() || (sections.is_value() && !call.context.shape(call.tensor("sections")).empty())) {
    const Shape cuts = call.integers("sections");
    const std::int64_t part = part_among(call, std::ssize(cuts) + 1);
    return call.context.slice(call.input(), axis, part == 0 ? 0 : cuts[part - 1],
                              part == std::ssize(cuts) ? length : cuts[part]);
  }
  const std::int64_t count = call.integer("sections");
  call.require(count > 0, "sections");
  const auto start_of = [&](std::int64_t part) {
    return part * (length / count) + std::min(part, length % count);
  };
  const std::int64_t part = part_among(call, count);
  return call.context.slice(call.input(), axis, start_of(part), start_of(part + 1));
}

NodeId torch_narrow(const Arguments& call) {
  const std::size_t axis = call.axis("dim");
  const std::int64_t whole = call.shape()[axis];
  const std::int64_t start =
      call.integer("start") == whole ? whole : position_within(whole, call.integer("start"));
  const std::int64_t length = call.integer("length");
  call.require(length >= 0 && length <= whole - start, "length");
  return call.context.slice(call.input(), axis, start, start + length);
}

NodeId torch_meshgrid(const Arguments& call) {
  model::NodeContext& context = call.context;
  const std::vector<NodeId> vectors = call.tensors("tensors");
  const std::string indexing = call.word("indexing", "ij");
  call.require(indexing == "ij" || indexing == "xy", "indexing");
  const auto axis_of = [&](std::size_t i) {
    return indexing == "xy" && vectors.size() > 1 && i < 2 ? 1 - i : i;
  };
  Shape grid(vectors.size());
  for (std::size_t i = 0; i < vectors.size(); ++i)
    grid[axis_of(i)] = element_count(context.shape(vectors[i]));
  const std::size_t part = part_among(call, std::ssize(vectors));
  Shape line(grid.size(), 1);
  line[axis_of(part)] = grid[axis_of(part)];
  return context.expand(context.reshape(vectors[part], line), grid);
}

// The windows' elements go on a new last axis.
NodeId torch_windows(const Arguments& call) {
  model::NodeContext& context = call.context;
  const std::size_t axis = call.axis("dimension");
  const std::int64_t length = call.shape()[axis];
  const std::int64_t size = call.integer("size");
  const std::int64_t step = call.integer("step");
  call.require(size >= 0 && size <= length, "size");
  call.require(step > 0, "step");
  const NodeId starts = context.apply("mul", {context.positions((length - size) / step + 1, 1), step});
  const NodeId windows =
      context.gather(call.input(), axis, context.apply("add", {starts, context.positions(size)}));
  return moved_axis(context, windows, axis + 1, call.shape().size());
}

// PyTorch lists both ends of the last axis first.
NodeId torch_pad(const Arguments& call) {
  const Shape given = call.integers("pad");
  const std::size_t axes = call.shape().size();
  call.require(given.size() % 2 == 0 && given.size() <= 2 * axes, "pad");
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

}  // namespace

TorchFunctions torch_shapes() {
  using Call = const Arguments&;
  const TorchFunction reshape{"input *shape|size", [](Call call) {
                                return call.context.reshape(call.input(), call.integers("shape"));
                              }};
  const TorchFunction reshape_as{
      "input other",
      [](Call call) { return call.context.reshape(call.input(), call.context.shape(call.tensor("other"))); }};
  const TorchFunction reversed{"input",
                               [](Call call) { return call.context.apply("transpose", {call.input()}); }};
  const TorchFunction cat{"tensors dim|axis", torch_cat};
  const TorchFunction split{"input size|split_size|split_size_or_sections|split_sizes dim part", torch_split};
  return {
      {"view", reshape},
      {"reshape", reshape},
      {"view_as", reshape_as},
      {"reshape_as", reshape_as},
      {"flatten", {"input start_dim end_dim", torch_flatten}},
      {"unflatten", {"input dim sizes", torch_unflatten}},
      {"squeeze", {"input dim|axis", torch_squeeze}},
      {"unsqueeze",
       {"input dim|axis",
        [](Call call) { return unsqueezed(call.context, call.input(), call.integer("dim")); }}},
      {"permute",
       {"input *dims", [](Call call) { return call.context.permute(call.input(), call.integers("dims")); }}},
      {"transpose", {"input dim0 dim1", torch_transpose}},
      {"swapaxes", {"input dim0|axis0 dim1|axis1", torch_transpose}},
      {"mT", {"input", torch_transpose}},
      {"t", reversed},
      {"T", reversed},
      {"movedim",
       {"input source destination",
        [](Call call) {
          return moved_axis(call.context, call.input(), call.axis("source"), call.axis("destination"));
        }}},
      {"expand", {"input *size", torch_expand}},
      {"broadcast_to", {"input *size", torch_expand}},
      {"expand_as",
       {"input other",
        [](Call call) {
          return broadcast_to(call.context, call.input(), call.context.shape(call.tensor("other")));
        }}},
      {"repeat", {"input *repeats", torch_repeat}},
      {"tile", {"input *repeats|dims", torch_repeat}},
      {"repeat_interleave", {"input repeats dim output_size", torch_repeat_interleave}},
      {"roll", {"input shifts dims", torch_roll}},
      {"flip", {"input *dims", torch_flip}},
      {"cat", cat},
      {"concat", cat},
      {"concatenate", cat},
      {"stack", {"tensors dim|axis", torch_stack}},
      {"split", split},
      {"split_with_sizes", split},
      {"tensor_split", {"input sections|indices|indices_or_sections dim part", torch_tensor_split}},
      {"chunk", {"input chunks dim part", torch_chunk}},
      {"unbind",
       {"input dim part",
        [](Call call) {
          return element_along(call.context, call.input(), call.axis("dim", 0), call.integer("part"));
        }}},
      {"select",
       {"input dim index",
        [](Call call) {
          return element_along(call.context, call.input(), call.axis("dim"), call.integer("index"));
        }}},
      {"narrow", {"input dim start length", torch_narrow}},
      {"meshgrid", {"*tensors indexing part", torch_meshgrid}},
      {"Tensor.unfold", {"input dimension size step", torch_windows}},
      {"pad", {"input pad mode value", torch_pad}}};
}

}  // namespace rehearse::detail::graphnet
