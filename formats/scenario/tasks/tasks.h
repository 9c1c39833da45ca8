#pragma once

#include <map>
#include <string>

#include "formats/scenario/setting.h"
#include "plan/job.h"
#include "script/parse.h"

namespace rehearse::detail {

// A logical graph, with the variable that its script gave to each node. Claims name nodes by those.
struct NamedGraph {
  Graph graph;
  std::map<std::string, NodeId, std::less<>> nodes;
};

// Each runs one script of a `tasks` scenario, and throws `InputError`. With a graph, which may be null, the
// arithmetic is floating. The caller adds the references to the job, and validates it.
NamedGraph read_reference_graph(const script::Script& script, const Setting& setting, std::uint32_t steps,
                                std::uint32_t microbatches);
ReferenceProgram read_reference_kernels(const script::Script& script, const Setting& setting,
                                        const NamedGraph* graph);
Job read_tasks(const script::Script& script, const Setting& setting, const NamedGraph* graph);

}  // namespace rehearse::detail
