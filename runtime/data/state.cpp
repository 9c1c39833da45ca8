#include "runtime/data/state.h"

#include <map>
#include <string_view>

#include "graph/updates.h"
#include "runtime/access.h"

namespace rehearse::detail {
namespace {

class AddendFinder {
 public:
  AddendFinder(const Plan& plan, Rank rank)
      : plan_(plan), own_(plan.ranks[rank]), writers_(own_.buffers.size()) {
    for (const Task& task : own_.tasks) {
      for_each_access(own_, task, [&](const Access& access) {
        if (access.use != Use::read) writers_[access.buffer].push_back(&task);
      });
    }
  }

  // None if the plan updates the variable in another way, or frees or reuses the addend's buffer.
  BufferId find(BufferId variable, const Increment& increment) const {
    const Task* writer = kernel_that_writes(variable);
    // The count ends a cycle of copies.
    for (std::size_t left = own_.tasks.size(); writer && plan_.function_if<Copy>(*writer) && left > 0; --left)
      writer = kernel_that_writes(own_.inputs_of(std::get<Compute>(writer->work))[0]);
    const Operator* op = writer ? plan_.function_if<Operator>(*writer) : nullptr;
    if (!op || *op != *increment.op) return none<BufferId>;
    const auto inputs = own_.inputs_of(std::get<Compute>(writer->work));
    if (inputs.size() != 2 || inputs[1 - increment.position] != variable) return none<BufferId>;
    const BufferId addend = inputs[increment.position];
    const Buffer& buffer = own_.buffers[addend];
    const bool lasts =
        writers_[addend].size() == 1 && buffer.rate == 1 && buffer.initially == Initially::unwritten;
    return lasts && buffer.type == own_.buffers[variable].type ? addend : none<BufferId>;
  }

 private:
  // Null unless one kernel alone replaces the buffer's value, once a step.
  const Task* kernel_that_writes(BufferId buffer) const {
    if (writers_[buffer].size() != 1) return nullptr;
    const Task* task = writers_[buffer][0];
    const auto* compute = std::get_if<Compute>(&task->work);
    return compute && task->acts == 1 && !plan_.kernels[compute->kernel].accumulates ? task : nullptr;
  }

  const Plan& plan_;
  const RankPlan& own_;
  Table<BufferId, std::vector<const Task*>> writers_;
};

}  // namespace

std::vector<StatePart> state_of(const Job& job, Rank rank) {
  if (job.reference.proof() != ValueProof::slices || job.reference.graph()->updates.empty()) return {};
  const Graph& graph = *job.reference.graph();
  const Plan& plan = job.plan;
  std::map<std::string_view, const Graph::Update*> updates;
  for (const Graph::Update& update : graph.updates)
    updates[std::get<Graph::Input>(graph.nodes[update.variable].work).name] = &update;
  const AddendFinder addends(plan, rank);
  std::vector<StatePart> parts;
  for (const BufferId id : plan.ranks[rank].buffers.ids()) {
    const Buffer& buffer = plan.ranks[rank].buffers[id];
    if (buffer.initially != Initially::input) continue;
    const Input& input = plan.inputs[buffer.input];
    const auto update = updates.find(plan.names[input.name]);
    if (update == updates.end()) continue;
    const NodeId variable = update->second->variable;
    const Box box = input.box.shape.empty() ? whole_box(plan.types[buffer.type].shape) : input.box;
    parts.push_back({id, variable, variable, box});
    const std::optional<Increment> increment = increment_of(graph, *update->second);
    if (!increment) continue;
    const BufferId addend = addends.find(id, *increment);
    if (addend == none<BufferId>) continue;
    parts.back().has_known_addend = true;
    parts.push_back({addend, variable, increment->addend, box});
  }
  return parts;
}

}  // namespace rehearse::detail
