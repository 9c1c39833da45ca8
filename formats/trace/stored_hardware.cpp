#include "formats/trace/stored_hardware.h"

#include <cmath>

namespace rehearse::detail {
namespace {

bool is_duration(double time) { return std::isfinite(time) && time >= 0; }
bool is_possible(const Hardware::Link& link) { return is_duration(link.latency) && link.bandwidth > 0; }

bool is_possible(const Hardware& hardware) {
  const double time_unit = hardware.time_unit.value_or(1);
  return hardware.nodes > 0 && hardware.devices_per_node > 0 && is_possible(hardware.inside_node) &&
         is_possible(hardware.between_nodes) && hardware.compute_rate.value_or(1) > 0 &&
         hardware.memory_bandwidth > 0 && hardware.host_bandwidth > 0 && is_duration(time_unit) &&
         time_unit > 0 && is_duration(hardware.transfer_cost);
}

}  // namespace

void fields(Archive& archive, Hardware::Link& link) { archive(link.latency, link.bandwidth); }

void fields(Archive& archive, Hardware& hardware) {
  archive(hardware.nodes, hardware.devices_per_node, hardware.inside_node, hardware.between_nodes,
          hardware.compute_rate, hardware.memory_bandwidth, hardware.host_bandwidth, hardware.time_unit,
          hardware.transfer_cost, hardware.message_bytes);
  if (archive.is_reading() && !is_possible(hardware)) Archive::refuse();
}

}  // namespace rehearse::detail
