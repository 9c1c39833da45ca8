#pragma once

#include "formats/scenario/form.h"
#include "graph/graph.h"

namespace rehearse::detail {

struct SourcedGraph {
  Graph graph;
  SharedSource source;  // The file that its nodes' locations are in.
  std::vector<Finding> warnings;
};

// For the forms that give a logical graph: reads the keys that tell the compiler what to do, and then the
// graph.
Lowering compiling(const ScenarioFile& file, const Setting& setting, std::string_view form,
                   const std::function<SourcedGraph()>& read_graph);

}  // namespace rehearse::detail
