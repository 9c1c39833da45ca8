#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "plan/compiler/compile.h"
#include "plan/plan_builder.h"

namespace rehearse::detail::compiler {

// A part of a step: what happens once before or after the micro-batches, or one pass of one stage.
struct Section {
  enum class Part : std::uint8_t { before, forward, backward_input, backward_weight, after };
  Part part = Part::before;
  Stage stage{};

  bool is_repeated() const { return part != Part::before && part != Part::after; }
  bool is_backward() const { return part == Part::backward_input || part == Part::backward_weight; }
  auto operator<=>(const Section&) const = default;
};

struct Member {
  Rank rank;
  TaskId task;
};

// Tasks that act together: one kernel, a send and its receive, or a collective's members.
using Meeting = std::vector<Member>;

// What an operation's calls are for, where that decides when they should run.
enum class Errand : std::uint8_t {
  other,
  gather,     // Of a value that has long existed, for one pass.
  reduction,  // Of one micro-batch's gradient, which only the update needs.
};

// What one node or fetch adds to one section. Each meeting comes after those whose results it reads.
struct Operation {
  Section section;
  std::string subject;
  Location location;
  Errand errand = Errand::other;
  std::vector<Meeting> meetings;
};

// One rank's buffer.
struct Held {
  Rank rank;
  BufferId buffer;
};

// A plan under construction, with the operations that say which of its tasks belong together.
class Draft {
 public:
  static constexpr LaneId stream{0};
  static constexpr Rank client{0};  // Of a single-client job.

  // Both must outlive the draft.
  Draft(const Graph& compiled, const CompileOptions& chosen);

  // What the next tasks are for, and where the script asks for it.
  void turn_to(std::string subject, Location location, Errand errand = Errand::other);
  const std::string& subject() const { return subject_; }
  std::uint32_t acts_in(Section section) const { return section.is_repeated() ? graph.microbatches : 1; }
  LaneId call_lane() const { return options.execution == Execution::eager ? stream : queue; }
  const TensorType& type_of(Held held) const { return plan.plan().type_of(held.rank, held.buffer); }
  const Task& task_of(Member member) const { return plan.plan().ranks[member.rank].tasks[member.task]; }
  [[noreturn]] void refuse(const std::string& cause) const;

  struct KernelCall {
    std::string label;
    Kernel kernel;
    std::vector<BufferId> inputs;
    Role role = Role::compute;
  };
  // Each of these adds a meeting to the operation for `section`. They return what they write.
  void run(Section section, Rank rank, const KernelCall& call, BufferId output = none<BufferId>);
  BufferId make(Section section, Rank rank, const KernelCall& call, const TensorType& type);
  BufferId send(Section section, Held from, Rank to);
  // The members must ascend.
  std::vector<BufferId> collective(Section section, Pattern pattern, const std::vector<Held>& inputs,
                                   const TensorType& output);

  // None of these belongs to an operation. A label that the rank already has gets a number.
  BufferId buffer(Rank rank, const TensorType& type, std::uint32_t rate);
  TaskId task(Rank rank, const std::string& label, Task added);
  Meeting signal(const std::string& what, Rank from, Rank to, std::uint32_t acts);
  // Gives the edge a site that is named after its ends.
  void connect(Rank rank, Edge edge);

  const Graph& graph;
  const CompileOptions& options;
  PlanBuilder plan;
  std::vector<Operation> operations;

 private:
  static constexpr LaneId queue{1};

  void add(Section section, Meeting meeting);
  SiteId site(NameId label, Location location);
  Member message(Rank rank, const std::string& what, Message message, std::uint32_t acts);
  GroupId group_of(const std::vector<Rank>& members);

  SourceId source_;
  std::string subject_;
  Location location_;
  Errand errand_ = Errand::other;
  bool is_new_subject_ = true;
  std::uint64_t pieces_ = 0;
  std::map<std::pair<NameId, Location>, SiteId> sites_;
  Table<Rank, std::map<NameId, std::uint32_t>> label_counts_;
  std::map<std::vector<Rank>, GroupId> groups_;
};

// The buffers that a compiled task reads, each once, and the one that it writes, if any.
std::vector<BufferId> reads_of(const RankPlan& plan, const Task& task);
BufferId write_of(const RankPlan& plan, const Task& task);
// The one task that writes each buffer, or none.
Table<BufferId, TaskId> writers_of(const RankPlan& plan);

inline bool is_state(const Buffer& buffer) { return buffer.initially == Initially::input; }

}  // namespace rehearse::detail::compiler
