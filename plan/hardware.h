#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>

#include "plan/job.h"

namespace rehearse::detail {

// The machines that a timed run imagines. As it is made, it gives every kernel its cost and all else no time.
struct Hardware {
  static constexpr double limitless = std::numeric_limits<double>::infinity();

  // It carries `bandwidth` bytes a second in each direction.
  struct Link {
    double latency = 0;
    double bandwidth = limitless;
  };

  // Ranks fill the nodes in order.
  std::uint32_t nodes = 1;
  std::uint32_t devices_per_node = std::numeric_limits<std::uint32_t>::max();
  Link inside_node;    // Each device has one.
  Link between_nodes;  // Each node has one, which its devices share.

  std::optional<double> compute_rate;  // Operations a second. Without it, an operator takes its cost.
  double memory_bandwidth = limitless;
  double host_bandwidth = limitless;
  std::optional<double> time_unit;  // The seconds in a cost of 1. Without it, all times are in costs.

  // For a schedule, whose own messages are stand-ins.
  double transfer_cost = 0;
  std::optional<std::uint64_t> message_bytes;

  double time_of(double cost) const { return cost * time_unit.value_or(1); }
  std::uint32_t node_of(Rank rank) const { return index(rank) / devices_per_node; }
};

// Lets `amend` change each job of the scenario, and its hardware, which is a new one if it had none.
void amend_hardware(Scenario& scenario, std::function<void(Job&, Hardware&)> amend);

// How long one act of a kernel takes.
double kernel_time(const Hardware& hardware, const Plan& plan, Rank rank, const Compute& compute);

}  // namespace rehearse::detail
