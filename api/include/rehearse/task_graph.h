#pragma once

#include <rehearse/limits.h>
#include <rehearse/logical_graph.h>
#include <rehearse/result.h>
#include <rehearse/work.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

namespace rehearse::planning {

// Where findings say that a task, an edge or a buffer comes from: by default the C++ line that made it, or
// else any place of your choice, such as `{"model.plan", 12}` or a node's `location`.
struct Where {
  Where(std::source_location call) : location{call.file_name(), static_cast<int>(call.line())} {}
  Where(Location chosen) : location(std::move(chosen)) {}
  Where(std::string file, int line, int column = 0) : location{std::move(file), line, column} {}

  Location location;
};

struct BufferOptions {
  // It takes `rate` values in each step, and value v lies in slot v mod `slots`.
  int rate = 1;
  int slots = 1;
  // Either makes it state, whose readers get the value of the step before: it starts as this part of a
  // variable or a constant, or as zeros.
  std::optional<InputPart> init{};
  bool zeros = false;
  std::string dtype{};  // In place of the type's, by name. Only so can it be i32, i8 or u8.
  // For reports. An activation counts towards `peak_live`.
  bool activation = false;
  std::string meaning{};
  std::optional<int> microbatch{};
};

// `blocks` runs of `length` bytes, of which the first begins at `offset` and each other `stride` bytes later.
struct ByteRange {
  Buffer buffer{};
  std::int64_t offset = 0;
  std::int64_t length = 0;
  std::int64_t stride = 0;
  std::int64_t blocks = 1;
};

struct ViewOptions {
  std::string dtype{};  // As for a buffer.
};

struct LaneOptions {
  bool ordered = false;         // It runs its tasks in the order in which they are made.
  std::string kind = "stream";  // Or "host", "queue" or "allocator". It matters only to reports and on a GPU.
};

}  // namespace rehearse::planning

namespace rehearse {

enum class Role : std::uint8_t { launch, source_tick, feed, fetch, sink_tick, finish, compute };

// Names a task to the graph that made it. One that is made by default names none.
class Task {
 public:
  Task() = default;

 private:
  friend class TaskGraph;
  Task(std::shared_ptr<const void> owner, std::uint32_t position)
      : owner_(std::move(owner)), position_(position) {}

  std::shared_ptr<const void> owner_;
  std::uint32_t position_ = 0;
};

// These are the keys of a `tasks` scenario.
struct TaskGraphOptions {
  int ranks = 1;
  int steps = 1;
  std::string backend = "nccl";
  // A script that gives one step's results, as a scenario's `reference` does. Values are not checked without
  // it, or one of the next two.
  std::string reference{};
  std::string reference_kernels{};                // The same, with its buffers spelt out.
  std::optional<planning::LogicalGraph> graph{};  // It must have these ranks and steps.
  std::string client = "multi";
  // Without it the plan runs once. It may then have views, and free or overwrite buffers, but has no roles or
  // queues.
  bool repeats = true;
  bool connected = true;
  std::vector<std::string> omissions{};  // What the plan leaves out of the real job. Nothing is then proved.
  LimitOptions limits{};
};

struct TaskOptions {
  Role role = Role::compute;
  int acts = 1;                          // In each step.
  std::string lane{};                    // A rank's tasks with the same lane take turns.
  std::optional<double> cost{};          // By default 1 for `compute`, as a role or as work, and else 0.
  std::optional<planning::Work> does{};  // In place of the work that the role implies.
  std::optional<planning::Claim> claim{};
  bool detached = false;  // It gives up its lane as it starts, like a call that the host does not wait for.
};

struct EdgeOptions {
  std::optional<int> depth = 1;  // How many tokens `from` may run ahead. `std::nullopt` is unbounded.
  // What findings call it. Edges with the same name count as one, which has the place of the first, and are
  // dropped together by `CheckOptions::edges`.
  std::string name{};
};

// A runtime's own wiring, or a planner's whole plan. What only the whole shows, such as a fetch with two
// inputs or buffers that do not suit a kernel, is thrown when it becomes a `Scenario`, with the place of the
// call at fault.
//
//   TaskGraph tasks({.ranks = 2});
//   tasks.data(tasks.task("x", 0, {.role = Role::feed}), tasks.task("y", 1, {.role = Role::fetch}));
class TaskGraph {
  using Where = planning::Where;

 public:
  explicit TaskGraph(const TaskGraphOptions& options = {},
                     const Where& where = std::source_location::current());
  // An empty plan for this graph, with its ranks, steps, backend, client and limits.
  explicit TaskGraph(const planning::LogicalGraph& graph,
                     const Where& where = std::source_location::current());
  TaskGraph(TaskGraph&&) noexcept;
  TaskGraph& operator=(TaskGraph&&) noexcept;
  ~TaskGraph();

  // No two tasks of a rank may have one name.
  Task task(const std::string& name, int rank, const TaskOptions& options = {},
            const Where& where = std::source_location::current());

  // `to` reads what `from` makes. If they have `does`, both must be on one rank.
  void data(const Task& from, const Task& to, const EdgeOptions& options = {},
            const Where& where = std::source_location::current());
  // The same order, with no value, on any ranks.
  void control(const Task& from, const Task& to, const EdgeOptions& options = {},
               const Where& where = std::source_location::current());
  // `from` pushes at each act and waits while the queue is full. `to`, if there is one, pops without waiting.
  void queue(const Task& from, const std::optional<Task>& to, const EdgeOptions& options,
             const Where& where = std::source_location::current());

  planning::Buffer buffer(const std::string& name, int rank, const TensorType& type,
                          const planning::BufferOptions& options = {},
                          const Where& where = std::source_location::current());
  // Parts of one rank's buffers, in order. It needs `repeats = false`.
  planning::Buffer view(const std::string& name, const std::vector<planning::ByteRange>& ranges,
                        const TensorType& type, const planning::ViewOptions& options = {},
                        const Where& where = std::source_location::current());

  // Call it before any task names the lane. One that is only named runs whichever task is ready.
  void lane(const std::string& name, int rank, const planning::LaneOptions& options,
            const Where& where = std::source_location::current());
  // Appends one act of each task to the fixed order of its own lane. That must come to name every act of a
  // step.
  void order(const std::vector<Task>& tasks, const Where& where = std::source_location::current());

  // Its members keep this order. Making the same group again does nothing. "world" exists from the start.
  void group(const std::string& name, const std::vector<int>& ranks, const std::string& backend = {},
             const Where& where = std::source_location::current());

  // For a plan that is made from a recording. This is something that you know to be wrong with the job; only
  // its kind, severity, message, ranks and culprits count.
  void finding(const Finding& known, const Where& where = std::source_location::current());
  // The rank's record ends early, so later calls may be missing. If it `died`, none ever come.
  void stop_early(int rank, bool died = false, const Where& where = std::source_location::current());
  // The record has a gap here, so no finding rests on the rank's later tasks.
  void after_gap(int rank, const Where& where = std::source_location::current());

 private:
  friend struct Internals;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rehearse
