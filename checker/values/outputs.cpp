#include "checker/values/outputs.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"

namespace rehearse::detail {

std::vector<OutputPair> pair_outputs(const Plan& plan, const ReferenceProgram& reference) {
  struct Sides {
    std::vector<TaskId> fetches;
    std::vector<TaskId> expected;
  };
  std::map<std::pair<std::string_view, Rank>, Sides> outputs;
  for (const Rank rank : plan.ranks.ids()) {
    for (const TaskId task : plan.ranks[rank].tasks.ids()) {
      if (const auto* fetch = plan.function_if<Fetch>(plan.ranks[rank].tasks[task])) {
        outputs[{plan.names[fetch->name], rank}].fetches.push_back(task);
      }
    }
  }
  for (const ReferenceProgram::Output& output : reference.outputs) {
    const Task& task = reference.plan.ranks[Rank{0}].tasks[output.fetch];
    const std::string_view name = reference.plan.names[reference.plan.function_if<Fetch>(task)->name];
    for (const Rank owner : output.owners) outputs[{name, owner}].expected.push_back(output.fetch);
  }

  const auto entry = [](const std::vector<TaskId>& tasks, std::size_t k) {
    return k < tasks.size() ? tasks[k] : none<TaskId>;
  };
  std::vector<OutputPair> pairs;
  for (const auto& [key, sides] : outputs) {
    for (std::size_t k = 0; k < std::max(sides.fetches.size(), sides.expected.size()); ++k) {
      pairs.push_back({key.first, key.second, entry(sides.fetches, k),
                       entry(sides.expected, sides.expected.size() == 1 ? 0 : k)});
    }
  }
  return pairs;
}

std::optional<FetchedPart> part_fetched_by(const Job& job, Rank rank, TaskId fetch) {
  ENSURE(job.reference.graph() != nullptr);
  const Graph& graph = *job.reference.graph();
  const auto output =
      std::ranges::find(graph.fetches, name_fetched_by(job.plan, rank, fetch), &Graph::Output::name);
  if (output == graph.fetches.end()) return std::nullopt;
  const auto position = static_cast<std::size_t>(output - graph.fetches.begin());
  const Shape shape = whole_type(graph, output->node).shape;
  const std::optional<Claim>& claim =
      job.plan.kernels[std::get<Compute>(job.plan.ranks[rank].tasks[fetch].work).kernel].claim;
  if (!claim || job.client == Client::single) return FetchedPart{position, whole_box(shape)};
  const Placement& placement = graph.placements[graph.nodes[output->node].placement];
  const std::optional<std::size_t> own = position_of(placement, rank);
  if (!own) return std::nullopt;
  // A claim that makes no sense is no excuse: the whole is then expected.
  if (!is_layout_of(claim->layouts.result, shape, placement.mesh))
    return FetchedPart{position, whole_box(shape)};
  return FetchedPart{position, box_held(shape, claim->layouts.result, placement.mesh, *own)};
}

bool is_layout_of(const Layout& layout, const Shape& shape, const Shape& mesh) {
  return layout.size() == mesh.size() && std::ranges::all_of(layout, [&](AxisLayout axis) {
           return !axis.is_split() || axis.axis < shape.size();
         });
}

bool boxes_cover(const std::set<Box>& boxes, const Shape& shape) {
  std::vector<Box> uncovered;
  if (element_count(shape) > 0) uncovered.push_back(whole_box(shape));
  for (const Box& box : boxes) {
    for (Box rest : std::exchange(uncovered, {})) {
      const Box shared = intersection(rest, box);
      if (element_count(shared.shape) == 0) {
        uncovered.push_back(std::move(rest));
        continue;
      }
      // Axis by axis, the slabs before and after what is shared stay uncovered.
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        Box before = rest;
        before.shape[axis] = shared.begin[axis] - rest.begin[axis];
        Box after = rest;
        after.begin[axis] = shared.begin[axis] + shared.shape[axis];
        after.shape[axis] -= before.shape[axis] + shared.shape[axis];
        for (const Box& slab : {before, after})
          if (slab.shape[axis] > 0) uncovered.push_back(slab);
        rest.begin[axis] = shared.begin[axis];
        rest.shape[axis] = shared.shape[axis];
      }
    }
  }
  return uncovered.empty();
}

const std::string& name_fetched_by(const Plan& plan, Rank rank, TaskId fetch) {
  return plan.names[plan.function_if<Fetch>(plan.ranks[rank].tasks[fetch])->name];
}

}  // namespace rehearse::detail
