#include "tests/checker/mutants.h"

#include <fmt/core.h>

#include <algorithm>

namespace rehearse::detail {
namespace {

// Gives the task a kernel of its own, because other ranks may share the one that it has.
Function& own_function(Plan& plan, Task& task) {
  KernelId& kernel = std::get<Compute>(task.work).kernel;
  kernel = plan.kernels.add(plan.kernels[kernel]);
  return plan.kernels[kernel].function;
}

// Where a task names the last buffer that it reads, or null.
BufferId* last_read_by(RankPlan& own, TaskId id) {
  Work& work = own.tasks[id].work;
  if (auto* collective = std::get_if<Collective>(&work)) return &collective->input;
  if (const auto* compute = std::get_if<Compute>(&work); compute && compute->inputs.count > 0)
    return &own.operands[compute->inputs.first + compute->inputs.count - 1];
  const auto* exchange = std::get_if<Exchange>(&work);
  Message* message = exchange ? &own.messages[exchange->messages.first] : nullptr;
  const bool sends = message && message->direction == Direction::send && message->buffer != none<BufferId>;
  return sends ? &message->buffer : nullptr;
}

TaskId task_with_role(const RankPlan& own, Role role) {
  return id_at<TaskId>(std::ranges::find(own.tasks, role, &Task::role) - own.tasks.begin());
}

// Copies a feed or a fetch to another rank, between that rank's ticks, so that only its place is wrong.
void copy_io(Plan& plan, Rank from, TaskId id, RankPlan& to) {
  Task task = plan.ranks[from].tasks[id];
  auto& work = std::get<Compute>(task.work);
  const bool fetches = work.outputs.count == 0;
  const RankPlan& own = plan.ranks[from];
  Buffer buffer = own.buffers[fetches ? own.inputs_of(work)[0] : own.output_of(work)];
  buffer.initially = fetches ? Initially::zero : Initially::unwritten;
  const BufferId copy = to.buffers.add(buffer);
  work = fetches ? store_kernel(to, work.kernel, {&copy, 1}, none<BufferId>)
                 : store_kernel(to, work.kernel, {}, copy);
  task.lane = none<LaneId>;
  const TaskId added = to.tasks.add(task);
  to.edges.add({task_with_role(to, Role::source_tick), added});
  to.edges.add({added, task_with_role(to, Role::sink_tick)});
}

class Mutator {
 public:
  Mutator(const Plan& plan, Rank rank, std::vector<Mutant>& mutants)
      : plan_(plan), rank_(rank), own_(plan.ranks[rank]), mutants_(mutants) {}

  void run() {
    for (const EdgeId id : own_.edges.ids()) edit_edge(id);
    for (const BufferId id : own_.buffers.ids()) edit_buffer(id);
    for (const LaneId id : own_.lanes.ids()) swap_calls(id);
    for (const TaskId id : own_.tasks.ids()) {
      subject_ = label_of(id);
      read_another_buffer(id);
      if (const auto* how = plan_.function_if<Rearrange>(own_.tasks[id])) edit_pieces(id, how->pieces);
      if (const auto* feed = plan_.function_if<Feed>(own_.tasks[id])) feed_another_part(id, feed->input);
      if (own_.tasks[id].role == Role::feed || own_.tasks[id].role == Role::fetch) change_owner(id);
    }
  }

 private:
  const std::string& label_of(TaskId id) const { return plan_.names[plan_.sites[own_.tasks[id].site].label]; }

  void add(Family family, std::string_view what, std::function<void(Plan&, RankPlan&)> edit) {
    mutants_.push_back(
        {family, rank_, fmt::format("rank {}: `{}` {}", index(rank_), subject_, what), std::move(edit)});
  }

  void edit_edge(EdgeId id) {
    subject_ = label_of(own_.edges[id].from) + " -> " + label_of(own_.edges[id].to);
    add(Family::dropped_edge, "is dropped",
        [=](Plan&, RankPlan& own) { own.edges.items.erase(own.edges.begin() + index(id)); });
    add(Family::loosened_order, "is deeper", [=](Plan&, RankPlan& own) { ++own.edges[id].depth; });
  }

  void edit_buffer(BufferId id) {
    const Buffer& buffer = own_.buffers[id];
    subject_ = plan_.names[buffer.meaning];
    if (buffer.slots > 1)
      add(Family::loosened_order, "has a slot fewer", [=](Plan&, RankPlan& own) { --own.buffers[id].slots; });
    if (buffer.initially != Initially::input) return;
    for (const InputId other : other_parts_of(buffer.input)) {
      add(Family::swapped_slice, "starts as another rank's part",
          [=](Plan&, RankPlan& own) { own.buffers[id].input = other; });
    }
  }

  void swap_calls(LaneId lane) {
    const std::vector<TaskId>& order = own_.lanes[lane].order;
    for (std::size_t i = 1; i < order.size(); ++i) {
      if (order[i - 1] == order[i] || !own_.tasks[order[i]].is_call()) continue;
      subject_ = label_of(order[i]);
      add(Family::loosened_order, "goes before " + label_of(order[i - 1]),
          [=](Plan&, RankPlan& own) { std::swap(own.lanes[lane].order[i - 1], own.lanes[lane].order[i]); });
    }
  }

  // The nearest one of the same type, which is most often a neighbouring slice or the value before a sum.
  void read_another_buffer(TaskId id) {
    const BufferId* read = last_read_by(own_, id);
    for (std::size_t back = 1; read && back < own_.buffers.size(); ++back) {
      const auto other = id_at<BufferId>((index(*read) + own_.buffers.size() - back) % own_.buffers.size());
      if (own_.buffers[other].type != own_.buffers[*read].type) continue;
      return add(Family::swapped_slice, "reads " + plan_.names[own_.buffers[other].meaning],
                 [=](Plan&, RankPlan& own) { *last_read_by(own, id) = other; });
    }
  }

  void edit_pieces(TaskId id, const std::vector<Rearrange::Piece>& pieces) {
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      const auto edit = [&](std::string_view what, auto change) {
        add(Family::swapped_slice, fmt::format("{} piece {}", what, i), [=](Plan& plan, RankPlan& own) {
          change(std::get<Rearrange>(own_function(plan, own.tasks[id])).pieces);
        });
      };
      edit("drops", [=](auto& all) { all.erase(all.begin() + static_cast<std::ptrdiff_t>(i)); });
      if (i > 0 && pieces[i - 1].to != pieces[i].to)
        edit("swaps the place of", [=](auto& all) { std::swap(all[i - 1].to, all[i].to); });
      for (std::size_t axis = 0; axis < pieces[i].to.size(); ++axis) {
        const std::int64_t shift = pieces[i].from.begin[axis] > 0 ? -1 : 1;
        edit("shifts", [=](auto& all) { all[i].from.begin[axis] += shift; });
      }
    }
  }

  std::vector<InputId> other_parts_of(InputId input) const {
    std::vector<InputId> others;
    for (const InputId other : plan_.inputs.ids())
      if (other != input && plan_.inputs[other].name == plan_.inputs[input].name) others.push_back(other);
    return others;
  }

  void feed_another_part(TaskId id, InputId input) {
    for (const InputId other : other_parts_of(input)) {
      add(Family::swapped_slice, "takes another rank's part",
          [=](Plan& plan, RankPlan& own) { own_function(plan, own.tasks[id]) = Feed{other}; });
    }
    if (own_.tasks[id].acts == 1) return;
    add(Family::swapped_slice, "repeats the first micro-batch", [=](Plan& plan, RankPlan& own) {
      own_function(plan, own.tasks[id]) =
          Feed{plan.inputs.add({plan.inputs[input].name, plan.inputs[input].box})};
    });
  }

  void change_owner(TaskId id) {
    add(Family::wrong_owner, "is left out", [=](Plan&, RankPlan& own) { own.tasks[id].work = Wait{}; });
    for (const Rank other : plan_.ranks.ids()) {
      const auto is_alike = [&](const Task& task) { return task.site == own_.tasks[id].site; };
      if (std::ranges::any_of(plan_.ranks[other].tasks, is_alike)) continue;
      const auto copy = [=, rank = rank_](Plan& plan, RankPlan&) {
        copy_io(plan, rank, id, plan.ranks[other]);
      };
      add(Family::wrong_owner, fmt::format("is on rank {} too", index(other)), copy);
      add(Family::wrong_owner, fmt::format("is on rank {} too, with no role", index(other)),
          [=](Plan& plan, RankPlan& own) {
            copy(plan, own);
            plan.ranks[other].tasks.items.back().role = Role::compute;
          });
      add(Family::wrong_owner, fmt::format("moves to rank {}", index(other)), [=](Plan& plan, RankPlan& own) {
        copy(plan, own);
        own.tasks[id].work = Wait{};
      });
    }
  }

  const Plan& plan_;
  Rank rank_;
  RankPlan own_;
  std::vector<Mutant>& mutants_;
  std::string subject_;
};

}  // namespace

std::vector<Mutant> mutants_of(const Plan& compiled) {
  std::vector<Mutant> mutants;
  for (const Rank rank : compiled.ranks.ids()) Mutator(compiled, rank, mutants).run();
  return mutants;
}

}  // namespace rehearse::detail
