#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/models/translation.h"

namespace rehearse::detail::mining {

// One occurrence of a pattern: the positions of its nodes in their model, ascending.
using Nodes = std::vector<std::uint32_t>;

// The values through which an occurrence meets the rest of its model.
struct Boundary {
  std::vector<std::string_view> inputs;  // Weights too.
  std::vector<std::string_view> outputs;
};

// Cuts occurrences out of one model, as scenarios.
class SubgraphCutter {
 public:
  // A symbol that has no size here, and no example, is given a small one.
  SubgraphCutter(const model::ImportedModel& model, const model::Sizes& sizes, const Limits& limits);
  SubgraphCutter(const SubgraphCutter&) = delete;
  SubgraphCutter& operator=(const SubgraphCutter&) = delete;

  // It is null if not even the inputs' shapes are known.
  const model::Translation* translation() const { return translation_ ? &*translation_ : nullptr; }
  Boundary boundary_of(const Nodes& nodes) const;

  // Why the nodes make no graph, as when one of them could not be translated.
  std::optional<std::string> obstacle_to(const Nodes& nodes) const;
  // A `graph` in two stages. With an obstacle it is a `program` of opaque kernels, which has only the wiring.
  std::string scenario_for(const Nodes& nodes) const;

 private:
  model::ImportedModel model_;  // With a length for every axis of its inputs.
  std::unordered_map<std::string_view, std::size_t> last_readers_;
  std::string obstacle_;  // To the whole translation.
  model::Bindings bindings_;
  std::optional<model::Translation> translation_;
};

}  // namespace rehearse::detail::mining
