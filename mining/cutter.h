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

  // Shapes are known only up to the model's first node that cannot be translated. Past that, this says why.
  std::optional<std::string> obstacle_to(const Nodes& nodes) const;
  // A `graph` in two stages. With an obstacle it is a `program` of opaque kernels, which has only the wiring.
  std::string scenario_for(const Nodes& nodes) const;

 private:
  Boundary boundary_of(const Nodes& nodes) const;
  void translate_prefix(const Limits& limits);
  void cut_before(std::size_t node, const std::string& cause);

  const model::ImportedModel& model_;
  std::unordered_map<std::string_view, std::size_t> last_readers_;
  model::ImportedModel prefix_;
  std::string obstacle_;
  model::Bindings bindings_;
  std::optional<model::Translation> translation_;
};

}  // namespace rehearse::detail::mining
