#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/caller_lines.h"

namespace rehearse {

struct planning::LogicalGraph::State {
  Scenario scenario;
  CallerLines lines;  // The first file is the one that the locations of `graph` are in.
  std::shared_ptr<const detail::Graph> graph;
  int ranks = 1;
  std::string backend;
  std::string client;
  std::vector<Node> nodes;
  std::vector<Output> outputs;
  std::vector<Update> updates;
  std::optional<std::uint64_t> seed;
};

// Throws if the graph has no such node.
detail::Claim inner(const planning::Claim& claim, const detail::Graph& graph);

}  // namespace rehearse
