#include "report/breakdown.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "checker/costs/breakdown.h"
#include "report/explain/words.h"
#include "report/times.h"

namespace rehearse::detail {
namespace {

constexpr std::array<std::string_view, BytesByUse().size()> use_keys{
    "weights", "gradients", "optimizer_state", "activations", "buffers"};

std::string uses_text(const BytesByUse& bytes) {
  std::vector<std::string> parts;
  for (std::size_t use = 0; use < bytes.size(); ++use) {
    std::string name(use_keys[use]);
    std::ranges::replace(name, '_', ' ');
    if (bytes[use] > 0) parts.push_back(fmt::format("{} of {}", binary_size_text(bytes[use]), name));
  }
  return parts.empty() ? "nothing" : fmt::to_string(fmt::join(parts, ", "));
}

std::string traffic_text(const std::vector<AxisTraffic>& traffic) {
  std::vector<std::string> parts;
  parts.reserve(traffic.size());
  for (const auto& [mesh, axis, bytes] : traffic) {
    parts.push_back(mesh.empty() ? binary_size_text(bytes) + " point to point"
                                 : fmt::format("{} on axis {} of the {} mesh", binary_size_text(bytes), axis,
                                               mesh.size() == 1 ? fmt::format("{}-rank", mesh[0])
                                                                : fmt::to_string(fmt::join(mesh, "x"))));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace

std::string breakdown_text(const Timing& timing, const Paint& paint) {
  const auto& [peaks, traffic, exposed] = *timing.breakdown;
  std::string text;
  const auto add = [&](const std::string& label, const std::string& figures) {
    text += fmt::format("{} {}\n", paint.bold(label + ":"), figures);
  };
  if (!peaks.empty()) {
    const auto rank = std::ranges::max_element(timing.ranks, {}, &Peaks::bytes) - timing.ranks.begin();
    add(fmt::format("peak of rank {}", rank), uses_text(peaks[rank]));
  }
  if (!traffic.empty()) add("most sent by a rank in a step", traffic_text(traffic));
  if (!exposed.empty()) {
    const auto most = std::ranges::max_element(exposed);
    add("exposed communication", fmt::format("at most {}, on rank {}", time_text(*most, timing.is_in_seconds),
                                             most - exposed.begin()));
  }
  return text;
}

void add_breakdown(nlohmann::ordered_json& json, const Timing& timing) {
  const auto& [peaks, traffic, exposed] = *timing.breakdown;
  for (std::size_t rank = 0; rank < peaks.size(); ++rank) {
    auto& uses = json["ranks"][rank]["peak_bytes_by_use"];
    for (std::size_t use = 0; use < use_keys.size(); ++use)
      uses[std::string(use_keys[use])] = peaks[rank][use];
  }
  for (std::size_t rank = 0; rank < exposed.size(); ++rank)
    json["ranks"][rank]["exposed_communication"] = exposed[rank];
  if (!peaks.empty()) json["traffic"] = nlohmann::ordered_json::array();
  for (const auto& [mesh, axis, bytes] : traffic) {
    auto& row = json["traffic"].emplace_back(nlohmann::ordered_json{{"bytes", bytes}});
    if (!mesh.empty()) row.update({{"mesh", mesh}, {"axis", axis}});
  }
}

}  // namespace rehearse::detail
