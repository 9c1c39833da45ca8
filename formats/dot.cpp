#include "formats/dot.h"

#include <fmt/core.h>

#include <array>
#include <set>

#include "base/text.h"
#include "formats/scenario/tasks/names.h"
#include "formats/scenario/tasks/words.h"
#include "runtime/pairing.h"

namespace rehearse::detail {
namespace {

// In a label, Graphviz reads `&` as the start of an entity, and a backslash as that of an escape.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') result += '\\';
    result += c == '&' ? "&amp;" : std::string(1, c);
  }
  return result;
}

std::string node_of(Rank rank, TaskId task) { return fmt::format("r{}_t{}", index(rank), index(task)); }

void add_tasks(std::string& text, const Plan& plan, Rank rank) {
  const RankPlan& own = plan.ranks[rank];
  const Table<TaskId, std::string> names = tasks::task_names(plan, rank);
  for (const TaskId id : own.tasks.ids()) {
    const Task& task = own.tasks[id];
    std::string label = escaped(names[id]);
    if (task.role != Role::compute) label += fmt::format("\\n{}", name_of(task.role));
    if (task.acts > 1) label += fmt::format("\\n{} acts", task.acts);
    if (task.lane != none<LaneId>) {
      const Lane& lane = own.lanes[task.lane];
      label += fmt::format("\\non {} {}", tasks::lane_kind_names[index(lane.kind)],
                           lane.name == none<NameId> ? "lane" : escaped(plan.names[lane.name]));
    }
    const char* shape = task.is_call()                               ? "hexagon"
                        : std::holds_alternative<Compute>(task.work) ? "box"
                                                                     : "oval";
    text += fmt::format("    {} [label=\"{}\", shape={}];\n", node_of(rank, id), label, shape);
  }
}

void add_edges(std::string& text, const RankPlan& plan, Rank rank) {
  constexpr std::array<std::string_view, 3> styles{"dashed", "solid", "bold"};
  for (const EdgeId id : plan.edges.ids()) {
    const Edge& edge = plan.edges[id];
    const bool leads_nowhere = edge.to == none<TaskId>;
    const std::string to =
        leads_nowhere ? fmt::format("r{}_q{}", index(rank), index(id)) : node_of(rank, edge.to);
    if (leads_nowhere) text += fmt::format("    {} [shape=point];\n", to);
    text +=
        fmt::format("    {} -> {} [label=\"{}{}\", style={}];\n", node_of(rank, edge.from), to,
                    tasks::edge_kind_names[index(edge.kind)],
                    edge.depth == unbounded ? "" : fmt::format(" {}", edge.depth), styles[index(edge.kind)]);
  }
  std::set<std::pair<TaskId, TaskId>> neighbours;
  for (const Lane& lane : plan.lanes) {
    for (std::size_t i = 1; i < lane.order.size(); ++i) {
      if (lane.order[i - 1] != lane.order[i]) neighbours.emplace(lane.order[i - 1], lane.order[i]);
    }
  }
  for (const auto& [first, second] : neighbours)
    text += fmt::format("    {} -> {} [style=dotted];\n", node_of(rank, first), node_of(rank, second));
}

// A message is an arrow, and a collective a dot that its members share. Each is drawn once, however often the
// same tasks meet.
void add_calls(std::string& text, Plan plan) {
  plan.steps = 1;
  const Acts acts(plan);
  const Pairing pairing(plan, acts);
  const auto node = [&](PartyId party) {
    return node_of(pairing.rank_of(party), acts[pairing.act_of(party)].task);
  };
  std::set<std::vector<std::string>> drawn;
  for (const MeetingId meeting : pairing.meetings()) {
    const auto members = pairing.members_of(meeting);
    const Message* message = pairing.message_of(members[0]);
    std::vector<std::string> nodes;
    for (const PartyId member : members) nodes.push_back(node(member));
    if (message && message->direction == Direction::receive) std::swap(nodes.front(), nodes.back());
    if (nodes.size() < 2 || !drawn.insert(nodes).second) continue;
    if (message) {
      text += fmt::format("  {} -> {} [color=blue];\n", nodes[0], nodes[1]);
      continue;
    }
    text += fmt::format("  c{} [shape=point, color=blue];\n", index(meeting));
    for (const std::string& member : nodes)
      text += fmt::format("  {} -> c{} [color=blue, dir=none];\n", member, index(meeting));
  }
}

}  // namespace

std::string as_dot(const Plan& plan) {
  std::string text = "digraph plan {\n";
  for (const Rank rank : plan.ranks.ids()) {
    text += fmt::format("  subgraph cluster_{0} {{\n    label=\"rank {0}\";\n", index(rank));
    add_tasks(text, plan, rank);
    add_edges(text, plan.ranks[rank], rank);
    text += "  }\n";
  }
  add_calls(text, plan);
  return text + "}\n";
}

}  // namespace rehearse::detail
