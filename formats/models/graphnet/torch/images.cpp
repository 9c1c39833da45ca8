// PyTorch's functions that resize images, or cut them into patches.
#include <cmath>

#include "formats/models/graphnet/torch/tools.h"
#include "graph/convolution.h"
#include "graph/element.h"

namespace rehearse::detail::graphnet {
namespace {

// A position that is almost whole decides which element is nearest, so this computes in f32, as PyTorch does.
struct Resizing {
  std::int64_t from;
  std::int64_t to;
  float step;  // Between two results, in elements of the input.
  bool aligns_corners;
  bool is_cubic;
  bool antialiases;

  double reach() const { return (is_cubic ? 2 : 1) * widening(); }
  double widening() const { return antialiases ? std::max(step, 1.0F) : 1; }

  double centre(std::int64_t result) const {
    const auto at = static_cast<float>(result);
    return aligns_corners && !antialiases ? step * at : step * (at + 0.5F) - 0.5F;
  }

  double weight(std::int64_t result, std::int64_t element) const {
    const double distance = std::abs(static_cast<double>(element) - centre(result)) / widening();
    const double a = antialiases ? -0.5 : -0.75;
    if (antialiases && (element < 0 || element >= from)) return 0;
    if (!is_cubic) return std::max(1 - distance, 0.0);
    if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * a : 0;
  }
};

NodeId nearest_along(model::NodeContext& context, NodeId x, std::size_t axis, const Resizing& how,
                     bool is_exact) {
  if (how.to == how.from && !is_exact) return x;
  return context.gather(x, axis, context.integers(how.to, [&](std::int64_t i) {
    if (!is_exact && how.to == 2 * how.from) return i / 2;
    const float at = static_cast<float>(i) + (is_exact ? 0.5F : 0);
    return std::min(element::convert<std::int64_t>(at * how.step), how.from - 1);
  }));
}

// Each result is a weighted mean of a few neighbours. Those past an edge repeat it.
NodeId blended_along(model::NodeContext& context, NodeId x, std::size_t axis, const Resizing& how) {
  if (how.to == how.from && (how.step == 1 || !how.is_cubic)) return x;
  const auto taps = static_cast<std::int64_t>(std::ceil(2 * how.reach()));
  context.translation().charge({DType::f64, {taps, how.to}});
  const auto element_at = [&](std::int64_t tap, std::int64_t result) {
    return static_cast<std::int64_t>(std::floor(how.centre(result) - how.reach())) + 1 + tap;
  };
  std::vector<double> totals(how.to);
  for (std::int64_t i = 0; i < taps * how.to; ++i)
    totals[i % how.to] += how.weight(i % how.to, element_at(i / how.to, i % how.to));
  const NodeId indices = context.integers(taps * how.to, [&](std::int64_t i) {
    return std::clamp<std::int64_t>(element_at(i / how.to, i % how.to), 0, how.from - 1);
  });
  Shape table{taps, how.to};
  const NodeId neighbours = context.gather(x, axis, context.reshape(indices, table));
  table.resize(context.shape(x).size() + 1 - axis, 1);
  const NodeId weights = tabulated(context, {context.dtype(x), table}, [&](std::int64_t i) {
    return how.weight(i % how.to, element_at(i / how.to, i % how.to)) / totals[i % how.to];
  });
  return context.apply("sum", {context.apply("mul", {neighbours, weights})}, {{"axes", as_attribute(axis)}});
}

Resizing resizing_of(const Arguments& call, std::size_t axis, bool is_cubic) {
  const std::size_t count = call.shape().size() - 2;
  Resizing how{call.shape()[axis], 0, 0, call.flag("align_corners"), is_cubic, call.flag("antialias")};
  if (call.has("size") == call.has("scale_factor"))
    throw InputError("it needs either `size` or `scale_factor`");
  double factor = 0;
  if (call.has("size")) {
    how.to = call.per_axis("size", count, {})[axis - 2];
  } else {
    const Term& factors = call["scale_factor"];
    call.require(!factors.is_list() || factors.items.size() == count, "scale_factor");
    factor = call.real_in(factors.is_list() ? factors.items[axis - 2] : factors);
    how.to = element::convert<std::int64_t>(static_cast<double>(how.from) * factor);
  }
  if (how.from < 1 || how.to < 1)
    throw InputError(fmt::format("an axis of length {} cannot be resized to {}", how.from, how.to));
  if (how.aligns_corners) {
    how.step = how.to > 1 ? static_cast<float>(how.from - 1) / static_cast<float>(how.to - 1) : 0;
  } else if (factor > 0 && !call.flag("recompute_scale_factor")) {
    how.step = static_cast<float>(1 / factor);
  } else {
    how.step = static_cast<float>(how.from) / static_cast<float>(how.to);
  }
  return how;
}

NodeId torch_interpolate(const Arguments& call) {
  const std::string mode = call.word("mode", "nearest");
  const bool is_nearest = mode == "nearest" || mode == "nearest-exact";
  call.require(
      is_nearest || mode == "linear" || mode == "bilinear" || mode == "trilinear" || mode == "bicubic",
      "mode");
  call.require(!is_nearest || !call.flag("align_corners"), "align_corners");
  if (call.shape().size() < 3) throw InputError("its input needs a batch, channels and a further axis");
  NodeId x = call.input();
  if (!is_nearest && !is_real(call.context.dtype(x))) throw InputError("only reals can be interpolated");
  for (std::size_t axis = call.shape().size(); axis-- > 2;) {
    const Resizing how = resizing_of(call, axis, mode == "bicubic");
    x = is_nearest ? nearest_along(call.context, x, axis, how, mode != "nearest")
                   : blended_along(call.context, x, axis, how);
  }
  return x;
}

// One of the two elements that a point lies between on one axis. Outside the image its weight is 0.
struct Neighbour {
  NodeId index;
  NodeId weight;
};

std::array<Neighbour, 2> neighbours_of(const Arguments& call, std::int64_t coordinate, std::int64_t length) {
  model::NodeContext& context = call.context;
  const auto last = static_cast<double>(length - 1);
  const NodeId relative = element_along(context, call.tensor("grid"), 3, coordinate);
  const double half_span = (call.flag("align_corners") ? last : last + 1) / 2;
  const NodeId at = context.apply("add", {context.apply("mul", {relative, half_span}), last / 2});
  std::array<Neighbour, 2> both{};
  for (std::size_t side = 0; side < both.size(); ++side) {
    const NodeId place = context.apply("add", {context.apply("floor", {at}), as_attribute(side)});
    const NodeId is_inside =
        context.apply("mul", {context.apply("ge", {place, 0}), context.apply("le", {place, last})});
    const NodeId weight =
        context.apply("sub", {1, context.apply("abs", {context.apply("sub", {at, place})})});
    both[side] = {context.cast(context.apply("where", {is_inside, place, 0}), DType::i64),
                  context.apply("where", {is_inside, weight, 0})};
  }
  return both;
}

NodeId torch_grid_sample(const Arguments& call) {
  model::NodeContext& context = call.context;
  call.require(call.word("mode", "bilinear") == "bilinear", "mode");
  call.require(call.word("padding_mode", "zeros") == "zeros", "padding_mode");
  const Shape images = call.shape();
  const Shape grid = context.shape(call.tensor("grid"));
  if (images.size() != 4 || grid.size() != 4 || grid[0] != images[0] || grid[3] != 2)
    throw InputError(fmt::format("the grid {} does not fit the images {}", text_of(grid), text_of(images)));
  const NodeId pixels = context.reshape(context.permute(call.input(), {0, 2, 3, 1}), {-1, images[1]});
  const NodeId first_rows = context.apply("mul", {context.positions(images[0], 2), images[2]});
  const std::array columns = neighbours_of(call, 0, images[3]);
  std::optional<NodeId> sum;
  for (const Neighbour& row : neighbours_of(call, 1, images[2])) {
    const NodeId start = context.apply("mul", {context.apply("add", {first_rows, row.index}), images[3]});
    for (const Neighbour& column : columns) {
      const NodeId weight = with_new_axis(context, context.apply("mul", {row.weight, column.weight}), 3);
      const NodeId term = context.apply(
          "mul", {context.gather(pixels, 0, context.apply("add", {start, column.index})), weight});
      sum = sum ? context.apply("add", {*sum, term}) : term;
    }
  }
  return context.permute(sum.value(), {0, 3, 1, 2});
}

// [batch, channels, taps, rows, columns]
NodeId patches_of(const Arguments& call, NodeId images) {
  const Shape pads = call.per_axis("padding", 2, {0});
  const Window window{call.per_axis("kernel_size", 2, {}),
                      call.per_axis("stride", 2, {1}),
                      call.per_axis("dilation", 2, {1}),
                      {pads[0], pads[1], pads[0], pads[1]}};
  return windows_in(call.context.builder(), images, window, 0);
}

NodeId torch_unfold(const Arguments& call) {
  const NodeId patches = patches_of(call, call.input());
  const Shape shape = call.context.shape(patches);
  return call.context.reshape(patches, {shape[0], shape[1] * shape[2], shape[3] * shape[4]});
}

// Adding patches to where they were cut from is the gradient of cutting them.
NodeId torch_fold(const Arguments& call) {
  model::NodeContext& context = call.context;
  const Shape shape = call.shape();
  const Shape size = call.per_axis("output_size", 2, {});
  const Shape kernel = call.per_axis("kernel_size", 2, {});
  if (shape.size() != 3) throw InputError("its input must have 3 axes");
  call.require(kernel[0] > 0 && kernel[1] > 0, "kernel_size");
  const NodeId images =
      filled(context, 0,
             {context.dtype(call.input()), {shape[0], shape[1] / kernel[0] / kernel[1], size[0], size[1]}});
  const Graph::Node patches = context.builder().node(patches_of(call, images));
  Attributes window = std::get<Operator>(patches.work).attributes;
  window.erase("fill");
  return context.apply("unfold_gradient", {context.reshape(call.input(), patches.type.shape), images},
                       window);
}

}  // namespace

TorchFunctions torch_images() {
  return {
      {"interpolate",
       {"input size scale_factor mode align_corners recompute_scale_factor antialias", torch_interpolate}},
      {"grid_sample", {"input grid mode padding_mode align_corners", torch_grid_sample}},
      {"unfold", {"input kernel_size dilation padding stride", torch_unfold}},
      {"fold", {"input output_size kernel_size dilation padding stride", torch_fold}},
      {"pixel_shuffle", {"input upscale_factor", [](const Arguments& call) {
                           return call.onnx("DepthToSpace", {"input"},
                                            {{"blocksize", call.integer("upscale_factor")}, {"mode", "CRD"}});
                         }}}};
}

}  // namespace rehearse::detail::graphnet
