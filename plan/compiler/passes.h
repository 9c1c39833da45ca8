#pragma once

#include <vector>

#include "plan/compiler/draft.h"

// The passes, in the order in which `compile` runs them. Each is in the file that its comment names.
namespace rehearse::detail::compiler {

struct Stages {
  // Placements with the same ranks are one owner. Owners count from 0 in the order of their first stages.
  Table<Stage, std::uint32_t> owners;
  Table<Stage, PlacementId> placements;
  Table<NodeId, Section> sections;  // Where each node's own work goes.
};

// stages.cpp: a value that moves on to other ranks begins a stage, even if those ranks have had one before.
Stages assign_stages(const Graph& graph, const Table<NodeId, bool>& needed);

// layouts.cpp: the layouts in which each needed node takes its operands and gives its result.
Table<NodeId, MeshSignature> infer_layouts(const Graph& graph, const Table<NodeId, bool>& needed);

// lower.cpp: the tasks and buffers of the nodes, conversions, fetches and updates, as yet in no order.
void lower_nodes(Draft& draft, const Table<NodeId, bool>& needed, const Stages& stages,
                 const Table<NodeId, MeshSignature>& signatures);

// weight_gradients.cpp: where the inputs' gradients need a call before the next weight's gradient is due, a
// weight's gradient is computed during that call. Its reduction then does not hold the call up either.
void put_weight_gradients_behind_calls(Draft& draft);

// overlap.cpp: moves gathers ahead of their uses, and puts off the waits for gradients' reductions.
void overlap_calls(Draft& draft);

// update_order.cpp: updates the variables in the order in which their gradients are made, so that the first
// updates run during the last reductions. Each is written as soon as nothing needs its old value.
void order_updates(Draft& draft);

// dispatch.cpp: puts each operation between a signal from rank 0 and an answer to it.
void dispatch_one_by_one(Draft& draft);

// A stage's F, B, I or W, for the first micro-batch that has not had it yet.
struct Turn {
  Stage stage;
  Verb verb;
};

// named_schedules.cpp and given_schedule.cpp: all the turns of a step, each after those that it needs.
std::vector<Turn> named_turns(NamedSchedule name, const Stages& stages, std::uint32_t microbatches);
std::vector<Finding> schedule_findings(const Schedule& schedule);
std::vector<Turn> fitted_turns(const Schedule& schedule, const Stages& stages, const Graph& graph);

// Each rank's acts of one step, as they come in one order of the whole job.
using Timelines = Table<Rank, std::vector<TaskId>>;

// order.cpp: finds that order and fills the lanes from it. Nothing added later contradicts it, so the first
// act that has not finished can always run, and the plan cannot hang.
Timelines order_acts(Draft& draft, const std::vector<Turn>& turns);

// buffers.cpp: gives each buffer as many slots as that order needs, and the edges that guard them.
void guard_buffers(Draft& draft, const Timelines& timelines);

// activations.cpp: on each rank of each stage, marks one buffer to stand for all that the backward pass
// keeps.
void mark_activations(Draft& draft);

// ticks.cpp: the host's side of each rank, and the ticks that tie a step's inputs and outputs to it.
void add_ticks(Draft& draft);

}  // namespace rehearse::detail::compiler
