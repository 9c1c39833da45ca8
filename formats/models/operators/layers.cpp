// ONNX's products, convolutions, pools and normalisations.

#include <cmath>
#include <numeric>

#include "formats/models/operators/node_context.h"
#include "graph/convolution.h"
#include "graph/operators/window.h"

namespace rehearse::detail::model {
namespace {

NodeId times(Site& site, NodeId x, double factor) {
  return factor == 1 ? x : site.cast(site.apply("mul", {x, factor}), site.dtype(x));
}

NodeId translate_gemm(Site& site) {
  if (site.shape(site[0]).size() != 2 || site.shape(site[1]).size() != 2)
    throw InputError("it takes two matrices");
  site.attribute("broadcast");  // Before opset 7, it allowed what is now the rule.
  const NodeId product =
      site.apply("matmul", {site[0], site[1]},
                 {{"transpose_a", site.integer("transA", 0)}, {"transpose_b", site.integer("transB", 0)}});
  const NodeId scaled = times(site, product, site.real("alpha", 1));
  const double beta = site.real("beta", 1);
  return site.has(2) ? site.apply("add", {scaled, times(site, site[2], beta)}) : scaled;
}

// Pads so that there is a place for every stride's worth of elements. An odd element goes at one end.
Shape even_pads(const Window& window, const Shape& images, bool is_longer_at_end) {
  const std::size_t count = window.size.size();
  // The operator checks the lists, for lengths that any window fits.
  Operator probe{"unfold", {{"size", window.size}}};
  if (!window.strides.empty()) probe.attributes["strides"] = window.strides;
  if (!window.dilations.empty()) probe.attributes["dilations"] = window.dilations;
  const element::Windows checked = windows_of(probe, Shape(images.size(), std::int64_t{1} << 48));
  const std::array axes{checked.z, checked.y, checked.x};
  Shape pads(2 * count);
  for (std::size_t number = 0; number < count; ++number) {
    const element::WindowAxis& axis = axes[3 - count + number];
    const std::int64_t length = images[images.size() - count + number];
    const std::int64_t places = (length + axis.stride - 1) / axis.stride;
    const std::int64_t total =
        std::max<std::int64_t>((places - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1 - length, 0);
    pads[number] = is_longer_at_end ? total / 2 : total - total / 2;
    pads[count + number] = total - pads[number];
  }
  return pads;
}

Window window_of(Site& site, const Shape& usual_size = {}) {
  constexpr std::array<std::string_view, 4> modes{"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
  Window window{site.list("kernel_shape").value_or(usual_size), site.list("strides").value_or(Shape{}),
                site.list("dilations").value_or(Shape{}), site.list("pads").value_or(Shape{}),
                site.integer("ceil_mode", 0) != 0};
  const std::size_t mode = position_among(modes, site.text("auto_pad", "NOTSET"), "value of `auto_pad`", {});
  if (mode > 0) window.pads = mode == 1 ? Shape{} : even_pads(window, site.shape(site[0]), mode == 2);
  return window;
}

NodeId translate_conv(Site& site) {
  const Shape filters = site.shape(site[1]);
  const Shape size(filters.begin() + std::min<std::ptrdiff_t>(2, std::ssize(filters)), filters.end());
  const Window window = window_of(site, size);
  if (window.size != size || window.rounds_up)
    throw InputError(fmt::format("its window does not fit the weight's shape {}", text_of(filters)));
  return convolution(site.builder(), site[0], site[1], site.optional(2), window, site.integer("group", 1));
}

// Each element's position in the flattened tensor, whose image axes may be stored in reverse.
NodeId flat_positions(Site& site, Shape shape, bool reverses) {
  Shape order = first_axes(shape.size());
  if (reverses) {
    std::reverse(shape.begin() + 2, shape.end());
    std::reverse(order.begin() + 2, order.end());
  }
  return site.permute(site.reshape(site.positions(element_count(shape)), shape), order);
}

NodeId translate_max_pool(Site& site) {
  const NodeId x = site[0];
  const Window window = window_of(site);
  const bool reverses = site.integer("storage_order", 0) != 0;
  const NodeId values = windows_in(site.builder(), x, window, -double{INFINITY});
  const NodeId maxima = site.apply("amax", {values}, {{"axis", 2}});
  if (!site.wants(1)) return maxima;
  // The first maximum has the largest negated position.
  const NodeId negated = site.apply("neg", {flat_positions(site, site.shape(x), reverses)});
  const NodeId wins =
      site.apply("eq", {values, site.apply("amax", {values}, {{"axis", 2}, {"keepdims", 1}})});
  const NodeId candidates =
      site.apply("where", {wins, windows_in(site.builder(), negated, window, -double{INFINITY}), -INT64_MAX});
  site.give(1, site.apply("neg", {site.apply("amax", {candidates}, {{"axis", 2}})}));
  return maxima;
}

NodeId translate_average_pool(Site& site) {
  return average_pool(site.builder(), site[0], window_of(site), site.integer("count_include_pad", 0) != 0);
}

struct Moments {
  NodeId mean;
  NodeId variance;
};

// They keep the axes, at length 1.
Moments moments_of(Site& site, NodeId x, const Shape& axes) {
  const Attributes over{{"axes", axes}, {"keepdims", 1}};
  const NodeId mean = site.apply("mean", {x}, over);
  return {mean, site.apply("mean", {site.apply("pow", {site.apply("sub", {x, mean}), 2})}, over)};
}

NodeId translate_batch_norm(Site& site) {
  const NodeId x = site[0];
  ChannelStatistics statistics{site[3], site[4], site[1], site[2]};
  const double momentum = site.real("momentum", 0.9);
  if (site.integer("spatial", 1) != 1 || site.integer("is_test", 1) != 1)
    throw InputError("this form is not supported");
  if (site.integer("training_mode", 0) != 0) {
    Shape axes = first_axes(site.shape(x).size());
    std::erase(axes, 1);
    const Moments batch = moments_of(site, x, axes);
    statistics.mean = site.reshape(batch.mean, {-1});
    statistics.variance = site.reshape(batch.variance, {-1});
    site.give(
        1, site.apply("add", {times(site, site[3], momentum), times(site, statistics.mean, 1 - momentum)}));
    site.give(2, site.apply("add", {times(site, site[4], momentum),
                                    times(site, statistics.variance, 1 - momentum)}));
  }
  return batch_norm(site.builder(), x, statistics, site.real("epsilon", 1e-5));
}

NodeId standardized(Site& site, NodeId x, std::size_t axis) {
  site.attribute("stash_type");  // The statistics are always kept in f64.
  return site.apply("layer_norm", {x}, {{"axis", as_attribute(axis)}, {"eps", site.real("epsilon", 1e-5)}});
}

NodeId translate_layer_norm(Site& site) {
  const NodeId x = site[0];
  const std::size_t axis = site.axis(x, -1);
  if (site.wants(1) || site.wants(2)) {
    Shape axes(site.shape(x).size() - axis);
    std::iota(axes.begin(), axes.end(), axis);
    const Moments rows = moments_of(site, x, axes);
    site.give(1, rows.mean);
    site.give(2, site.apply("pow", {site.apply("add", {rows.variance, site.real("epsilon", 1e-5)}), -0.5}));
  }
  const NodeId scaled = site.apply("mul", {standardized(site, x, axis), site[1]});
  return site.has(2) ? site.apply("add", {scaled, site[2]}) : scaled;
}

NodeId translate_instance_norm(Site& site) {
  const NodeId x = site[0];
  const NodeId scaled = site.apply("mul", {standardized(site, x, 2), by_channel(site.builder(), site[1], x)});
  return site.apply("add", {scaled, by_channel(site.builder(), site[2], x)});
}

// The window slides over the channels, so all later axes are joined into one that it does not span.
NodeId translate_local_response(Site& site) {
  const NodeId x = site[0];
  const Shape shape = site.shape(x);
  const std::int64_t size = std::max<std::int64_t>(site.integer("size"), 0);
  const Shape planes{shape[axis_within(shape, 0)], 1, shape[axis_within(shape, 1)],
                     count_between(shape, 2, shape.size())};
  const Window window{.size = {size, 1}, .pads = {(size - 1) / 2, 0, size / 2, 0}};
  const NodeId squares = site.reshape(site.apply("mul", {x, x}), planes);
  const NodeId means = site.reshape(average_pool(site.builder(), squares, window, true), shape);
  const NodeId base = site.apply("add", {times(site, means, site.real("alpha", 1e-4)), site.real("bias", 1)});
  return site.apply("div", {x, site.apply("pow", {base, site.real("beta", 0.75)})});
}

}  // namespace

Translators layer_translators() {
  return {{"MatMul",
           [](Site& site) {
             return site.apply("matmul", {site[0], site[1]});
           }},
          {"Gemm", translate_gemm},
          {"Conv", translate_conv},
          {"MaxPool", translate_max_pool},
          {"AveragePool", translate_average_pool},
          {"BatchNormalization", translate_batch_norm},
          {"LayerNormalization", translate_layer_norm},
          {"InstanceNormalization", translate_instance_norm},
          {"LRN", translate_local_response}};
}

}  // namespace rehearse::detail::model
