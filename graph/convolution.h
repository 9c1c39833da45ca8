#pragma once

#include <optional>

#include "graph/graph_builder.h"

// The layers of convolutional networks, on [batch, channels, one to three more axes]. They are made of
// `unfold` and simpler operators, whose gradients and layouts they inherit.
namespace rehearse::detail {

// An empty list stands for ones, or for no padding.
struct Window {
  Shape size;
  Shape strides;
  Shape dilations;
  Shape pads;              // Before each axis, then after each.
  bool rounds_up = false;  // Whether a last window may reach past the padding: PyTorch's `ceil_mode`.
};

// The weight is [out, in / groups, size], and gives the window its size.
NodeId convolution(GraphBuilder& builder, NodeId x, NodeId weight, std::optional<NodeId> bias, Window window,
                   std::int64_t groups = 1);

// [batch, channels, taps, places], with `fill` in the padding.
NodeId windows_in(GraphBuilder& builder, NodeId x, const Window& window, double fill);

NodeId max_pool(GraphBuilder& builder, NodeId x, const Window& window);
NodeId average_pool(GraphBuilder& builder, NodeId x, const Window& window, bool counts_padding);

// One number for each channel.
struct ChannelStatistics {
  NodeId mean;
  NodeId variance;
  std::optional<NodeId> weight;
  std::optional<NodeId> bias;
};

// As at inference: the statistics are given.
NodeId batch_norm(GraphBuilder& builder, NodeId x, const ChannelStatistics& statistics, double eps);

// A vector with a number for each channel of `x`, shaped to broadcast against it.
NodeId by_channel(GraphBuilder& builder, NodeId vector, NodeId x);

}  // namespace rehearse::detail
