#include "formats/scenario/cluster.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "base/quantity.h"
#include "base/text.h"

namespace rehearse::detail {
namespace {

constexpr double usual_time_unit = 1e-3;

// A map whose keys are all known.
class ClusterSection {
 public:
  ClusterSection(const yaml::Document& file, const yaml::Node& node, std::string name,
                 std::initializer_list<std::string_view> keys)
      : file_(file), node_(node), name_(std::move(name)) {
    if (node.type != yaml::Node::Type::map) {
      std::vector<std::string> names;
      for (const std::string_view key : keys) names.push_back(ticked(key));
      file.refuse(node, name_, "a map with " + listed(names));
    }
    for (const auto& [key, value] : node.entries) {
      if (std::ranges::find(keys, key->text) != keys.end()) continue;
      if (key->text.find_first_of("0123456789") == 0)
        file.refuse(*key, "a comma ends a value here; write a fraction with a point, as in `2.5`");
      file.refuse(*key,
                  fmt::format("{} has no key {}{}", name_, ticked(key->text), suggestion(key->text, keys)));
    }
  }

  const yaml::Node* find(std::string_view key) const {
    const auto entry =
        std::ranges::find(node_.entries, key, [](auto both) -> auto& { return both.key->text; });
    return entry == node_.entries.end() ? nullptr : entry->value;
  }

  const yaml::Node& at(std::string_view key) const {
    const yaml::Node* value = find(key);
    if (!value) file_.refuse(node_, fmt::format("{} needs `{}`", name_, key));
    return *value;
  }

  std::uint32_t count(std::string_view key) const {
    const std::string& text = at(key).text;
    std::uint32_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size() || text.starts_with('0'))
      file_.refuse(at(key), ticked(key), "a whole number from 1 to 4294967295");
    return number;
  }

  // The bounds keep every time finite.
  double time(std::string_view key, bool may_be_zero) const {
    const std::optional<double> seconds = quantity_in(at(key).text, Quantity::time);
    if (!seconds || *seconds > 1e6 || (*seconds == 0 && !may_be_zero)) {
      file_.refuse(at(key), ticked(key),
                   fmt::format("a time such as `5 us` or `1.5 ms`, {} and up to 1e6 s",
                               may_be_zero ? "from 0" : "above 0"));
    }
    return *seconds;
  }

  double rate(std::string_view key, Quantity quantity) const {
    const std::optional<double> rate = quantity_in(at(key).text, quantity);
    if (!rate || *rate < 1) {
      file_.refuse(at(key), ticked(key),
                   quantity == Quantity::bandwidth
                       ? "a rate such as `25 GB/s` or `400 Gbit/s`, of 1 B/s or more"
                       : "a rate such as `300 TFLOP/s`, of 1 FLOP/s or more");
    }
    return *rate;
  }

  // One that no rank can use may be left out.
  Hardware::Link link(std::string_view key, bool is_used) const {
    if (!is_used && !find(key)) return {};
    const ClusterSection link(file_, at(key), ticked(key), {"latency", "bandwidth"});
    return {link.time("latency", true), link.rate("bandwidth", Quantity::bandwidth)};
  }

 private:
  const yaml::Document& file_;
  const yaml::Node& node_;
  std::string name_;
};

}  // namespace

WrittenCluster read_cluster(const yaml::Document& file, const yaml::Node& section) {
  const ClusterSection cluster(file, section, "`cluster`",
                               {"nodes", "devices_per_node", "compute_rate", "inside_node", "between_nodes",
                                "memory_bandwidth", "host_bandwidth", "time_unit"});
  Hardware hardware{.nodes = cluster.count("nodes"), .devices_per_node = cluster.count("devices_per_node")};
  hardware.compute_rate = cluster.rate("compute_rate", Quantity::compute_rate);
  hardware.inside_node = cluster.link("inside_node", hardware.devices_per_node > 1);
  hardware.between_nodes = cluster.link("between_nodes", hardware.nodes > 1);
  if (cluster.find("memory_bandwidth"))
    hardware.memory_bandwidth = cluster.rate("memory_bandwidth", Quantity::bandwidth);
  if (cluster.find("host_bandwidth"))
    hardware.host_bandwidth = cluster.rate("host_bandwidth", Quantity::bandwidth);
  hardware.time_unit = cluster.find("time_unit") ? cluster.time("time_unit", false) : usual_time_unit;
  return {hardware, file.place_of(cluster.at("nodes"))};
}

WrittenCluster read_cluster_file(const SharedSource& source, const Limits& limits) {
  const yaml::Document file(source, limits);
  // Before the keys, since a later version may have others.
  for (const auto& [key, value] : file.root().entries) {
    if (key->text == "version" && value->text != "1")
      file.refuse(*value,
                  fmt::format("unknown version {}; this program reads version 1", ticked(value->text)));
  }
  const ClusterSection top(file, file.root(), "a cluster file", {"version", "cluster"});
  if (!top.find("version")) file.refuse(file.root(), "a cluster file needs `version: 1`");
  return read_cluster(file, top.at("cluster"));
}

WrittenCluster read_cluster_file(const std::string& path, const Limits& limits) {
  return read_cluster_file(decode_text(path, read_file(path, limits.file_bytes)).source, limits);
}

std::string cluster_file_text(const Hardware& hardware) {
  constexpr int digits = 3;
  return fmt::format(R"(version: 1
cluster:
  nodes: 1
  devices_per_node: {}
  compute_rate: {}
  memory_bandwidth: {}
  inside_node: {{latency: {}, bandwidth: {}}}
)",
                     hardware.devices_per_node,
                     quantity_text(hardware.compute_rate.value(), Quantity::compute_rate, digits),
                     quantity_text(hardware.memory_bandwidth, Quantity::bandwidth, digits),
                     quantity_text(hardware.inside_node.latency, Quantity::time, digits),
                     quantity_text(hardware.inside_node.bandwidth, Quantity::bandwidth, digits));
}

void add_cluster(Scenario& scenario, const WrittenCluster& cluster) {
  amend_hardware(scenario, [cluster](const Job& job, Hardware& hardware) {
    hardware = cluster.hardware;
    if (job.plan.ranks.size() > std::uint64_t{hardware.nodes} * hardware.devices_per_node) {
      throw InputError(
          cluster.place,
          fmt::format("the job has {}, but the cluster has {} of {}", counted(job.plan.ranks.size(), "rank"),
                      counted(hardware.nodes, "node"), counted(hardware.devices_per_node, "device")));
    }
  });
}

}  // namespace rehearse::detail
