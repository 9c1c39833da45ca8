#pragma once

#include "formats/scenario/tasks/literals.h"
#include "plan/job.h"

namespace rehearse::detail::tasks {

// The names of the groups, of which no two are equal.
using GroupNames = Table<GroupId, std::string>;

// Each writes what one of the readers in tasks.h reads.
void write_tasks(Block block, const Job& job, const GroupNames& groups);
void write_reference_kernels(Block block, const ReferenceProgram& reference);
void write_reference_graph(Block block, const Graph& graph);

}  // namespace rehearse::detail::tasks
