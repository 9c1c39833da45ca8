#pragma once

#include <string>

#include "formats/scenario/yaml.h"
#include "plan/hardware.h"

namespace rehearse::detail {

// The hardware of a `cluster:` section, and where that stands.
struct WrittenCluster {
  Hardware hardware;
  Place place;
};

// All throw `InputError`. A cluster file holds a version and such a section.
WrittenCluster read_cluster(const yaml::Document& file, const yaml::Node& section);
WrittenCluster read_cluster_file(const SharedSource& source, const Limits& limits);
WrittenCluster read_cluster_file(const std::string& path, const Limits& limits);

// For one node, with three digits to each figure.
std::string cluster_file_text(const Hardware& hardware);

// Times the scenario on the cluster. Lowering it then throws `InputError` if it has more ranks than fit.
void add_cluster(Scenario& scenario, const WrittenCluster& cluster);

}  // namespace rehearse::detail
