#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "formats/scenario/tasks/names.h"
#include "formats/scenario/tasks/words.h"
#include "formats/scenario/tasks/work_text.h"
#include "plan/actor_builder.h"
#include "plan/causes/cause.h"

namespace rehearse::detail::tasks {
namespace {

// An edge is written with a name if it shares its site with others, or is not called after its two ends.
class EdgeNames {
 public:
  explicit EdgeNames(const Plan& plan) : plan_(plan), edges_at_(plan.sites.size()) {
    for (const RankPlan& rank : plan.ranks) {
      for (const Edge& edge : rank.edges) {
        if (edge.site != none<SiteId>) ++edges_at_[edge.site];
      }
    }
  }

  // `usual` is what the edge would be called without a name.
  std::optional<std::string> of(const Edge& edge, const std::string& usual) {
    if (edge.site == none<SiteId>) return std::nullopt;
    const NameId label = plan_.sites[edge.site].label;
    const std::string& wanted = label == none<NameId> ? usual : plan_.names[label];
    const auto needs_none = [&](const std::string& name) {
      return edges_at_[edge.site] == 1 && name == usual;
    };
    if (needs_none(wanted)) return std::nullopt;
    const auto [name, is_new] = names_.try_emplace(edge.site);
    if (is_new) name->second = unique_.take(wanted);
    return needs_none(name->second) ? std::nullopt : std::optional(name->second);
  }

 private:
  const Plan& plan_;
  Table<SiteId, std::uint32_t> edges_at_;
  std::map<SiteId, std::string> names_;
  UniqueNames unique_;
};

// Whether each lane runs its tasks in the order of their ids, each with all its acts in a row.
Table<LaneId, bool> lanes_in_script_order(const RankPlan& plan) {
  Table<LaneId, bool> in_order;
  for (const Lane& lane : plan.lanes) in_order.add(lane.is_ordered() && std::ranges::is_sorted(lane.order));
  return in_order;
}

std::string claim_text(const Claim& claim) {
  CallText call("claim");
  call.add(literal(variable_for(claim.node)));
  if (!claim.layouts.result.empty()) call.add("result", literal(claim.layouts.result));
  if (!claim.layouts.operands.empty()) call.add("operands", literal(claim.layouts.operands));
  return call.text();
}

class RankWriter {
 public:
  RankWriter(Block& block, const Plan& plan, Rank rank, const GroupNames& groups)
      : block_(block),
        plan_(plan),
        rank_(rank),
        own_(plan.ranks[rank]),
        work_(plan, rank, groups),
        names_(task_names(plan, rank)),
        in_script_order_(lanes_in_script_order(own_)) {}

  void write(EdgeNames& edge_names) {
    block_.add(fmt::format("# Rank {}: lanes and buffers", index(rank_)));
    for (const LaneId lane : own_.lanes.ids()) write(lane);
    work_.declare_buffers(block_);
    block_.add(fmt::format("# Rank {}: tasks", index(rank_)));
    for (const TaskId task : own_.tasks.ids()) write(task);
    block_.add(fmt::format("# Rank {}: edges and orders", index(rank_)));
    for (const Edge& edge : own_.edges) write(edge, edge_names);
    for (const LaneId lane : own_.lanes.ids()) {
      if (!in_script_order_[lane]) write_order(lane);
    }
    if (own_.first_after_gap == id_at<TaskId>(own_.tasks.size()))
      block_.add(CallText("after_gap").add(literal(rank_)));
    if (own_.extent != Extent::whole)
      block_.add(CallText("stop_early").add(literal(rank_)).add_flag("died", own_.extent == Extent::died));
  }

 private:
  std::string new_variable(std::string_view kind, std::string_view name) {
    return variables_.take(variable_for(fmt::format("{}{}", kind, index(rank_)), name));
  }

  void write(LaneId id) {
    const Lane& lane = own_.lanes[id];
    const std::string_view kind = lane_kind_names[index(lane.kind)];
    const bool has_name = lane.name != none<NameId>;
    CallText call("lane");
    call.add(has_name ? literal(plan_.names[lane.name]) : "None").add(literal(rank_));
    if (lane.kind != LaneKind::stream) call.add("kind", literal(kind));
    lanes_.add(new_variable("lane", has_name ? std::string_view(plan_.names[lane.name]) : kind));
    block_.assign(lanes_[id], call.add_flag("ordered", in_script_order_[id]));
  }

  void write(TaskId id) {
    if (id == own_.first_after_gap) block_.add(CallText("after_gap").add(literal(rank_)));
    const Task& task = own_.tasks[id];
    CallText call("task");
    call.add(literal(names_[id])).add(literal(rank_));
    if (task.role != Role::compute) call.add("role", literal(name_of(task.role)));
    call.add_count("acts", task.acts, 1);
    if (task.lane != none<LaneId>) call.add("lane", lanes_[task.lane]);
    call.add_flag("detached", task.detached).add("does", work_.work(task));
    if (const auto* compute = std::get_if<Compute>(&task.work)) {
      const Kernel& kernel = plan_.kernels[compute->kernel];
      if (kernel.cost != usual_cost(kernel.function)) call.add("cost", fmt::format("{}", kernel.cost));
      if (kernel.claim) call.add("claim", claim_text(*kernel.claim));
    }
    tasks_.add(new_variable("t", names_[id]));
    block_.assign(tasks_[id], call);
  }

  void write(const Edge& edge, EdgeNames& edge_names) {
    const bool leads_nowhere = edge.to == none<TaskId>;
    CallText call(edge_kind_names[index(edge.kind)]);
    call.add(tasks_[edge.from]).add(leads_nowhere ? "None" : tasks_[edge.to]);
    if (edge.depth != 1 || edge.kind == EdgeKind::queue)
      call.add("depth", edge.depth == unbounded ? "None" : std::to_string(edge.depth));
    if (const auto name =
            edge_names.of(edge, edge_label(names_[edge.from], leads_nowhere ? "" : names_[edge.to])))
      call.add("name", literal(*name));
    block_.add(call);
  }

  void write_order(LaneId lane) {
    constexpr std::size_t acts_per_line = 6;
    const std::span<const TaskId> order = own_.lanes[lane].order;
    for (std::size_t first = 0; first < order.size(); first += acts_per_line) {
      const auto line = order.subspan(first, std::min(acts_per_line, order.size() - first));
      block_.add(
          CallText("order").add(lanes_[lane]).add(list_of(line, [&](TaskId task) { return tasks_[task]; })));
    }
  }

  Block& block_;
  const Plan& plan_;
  Rank rank_;
  const RankPlan& own_;
  WorkText work_;
  Table<TaskId, std::string> names_;
  Table<LaneId, bool> in_script_order_;
  UniqueNames variables_{"_"};
  Table<LaneId, std::string> lanes_;  // Their variables, as is the next.
  Table<TaskId, std::string> tasks_;
};

CallText finding_call(const Finding& finding) {
  const auto each_once = [](const std::vector<Rank>& ranks) {
    return list_of(std::set(ranks.begin(), ranks.end()), [](Rank rank) { return literal(rank); });
  };
  const auto* stated = cause_if<causes::Stated>(finding);
  ENSURE(stated != nullptr);
  CallText call("finding");
  call.add(literal(name_of(finding.kind))).add(literal(stated->text.message));
  if (finding.severity != Severity::error)
    call.add("severity", literal(severity_names[index(finding.severity)]));
  return call.add("ranks", each_once(finding.ranks)).add("culprits", each_once(finding.culprits));
}

}  // namespace

void write_tasks(Block block, const Job& job, const GroupNames& groups) {
  for (const Finding& finding : job.findings) block.add(finding_call(finding));
  EdgeNames edge_names(job.plan);
  for (const Rank rank : job.plan.ranks.ids()) {
    if (index(rank) > 0) block.add("");
    RankWriter(block, job.plan, rank, groups).write(edge_names);
  }
}

void write_reference_kernels(Block block, const ReferenceProgram& reference) {
  const RankPlan& plan = reference.plan.ranks[Rank{0}];
  const GroupNames no_groups;
  const WorkText work(reference.plan, none<Rank>, no_groups);
  std::map<TaskId, std::vector<Rank>> owners;
  for (const ReferenceProgram::Output& output : reference.outputs) owners[output.fetch] = output.owners;
  if (plan.buffers.empty()) block.add("pass");
  work.declare_buffers(block);
  for (const TaskId id : plan.tasks.ids()) {
    const Task& task = plan.tasks[id];
    if (reference.plan.function_if<Fetch>(task)) {
      block.add(work.kernel(std::get<Compute>(task.work)).add("ranks", literal(owners[id])));
    } else {
      block.add(work.work(task));
    }
  }
}

}  // namespace rehearse::detail::tasks
