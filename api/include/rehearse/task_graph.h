#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <utility>

namespace rehearse {

enum class Role : std::uint8_t { launch, source_tick, feed, fetch, sink_tick, finish, compute };

// Names a task to the graph that made it.
class Task {
 private:
  friend class TaskGraph;
  Task(std::shared_ptr<const void> owner, std::uint32_t position)
      : owner_(std::move(owner)), position_(position) {}

  std::shared_ptr<const void> owner_;
  std::uint32_t position_;
};

struct TaskGraphOptions {
  int ranks = 1;
  int steps = 1;
  std::string backend = "nccl";
  // A script that gives one step's results, as a scenario's `reference` does. Values are not checked without
  // it.
  std::string reference{};
};

struct TaskOptions {
  Role role = Role::compute;
  int acts = 1;                  // In each step.
  std::string lane{};            // A rank's tasks with the same lane take turns.
  std::optional<double> cost{};  // By default 1 for `compute`, else 0.
};

struct EdgeOptions {
  std::optional<int> depth = 1;  // How many tokens `from` may run ahead. `std::nullopt` is unbounded.
  std::string name{};            // Edges with the same name are dropped together by `CheckOptions::edges`.
};

// A runtime's own wiring. What only the whole shows, such as a fetch with two inputs, is thrown when it
// becomes a `Scenario`, with the file and line of the call at fault.
//
//   TaskGraph tasks({.ranks = 2});
//   tasks.data(tasks.task("x", 0, {.role = Role::feed}), tasks.task("y", 1, {.role = Role::fetch}));
class TaskGraph {
 public:
  explicit TaskGraph(const TaskGraphOptions& options = {},
                     std::source_location where = std::source_location::current());
  TaskGraph(TaskGraph&&) noexcept;
  TaskGraph& operator=(TaskGraph&&) noexcept;
  ~TaskGraph();

  Task task(const std::string& name, int rank, const TaskOptions& options = {},
            std::source_location where = std::source_location::current());

  // `to` reads what `from` makes, on any rank.
  void data(const Task& from, const Task& to, const EdgeOptions& options = {},
            std::source_location where = std::source_location::current());
  // The same order, with no value.
  void control(const Task& from, const Task& to, const EdgeOptions& options = {},
               std::source_location where = std::source_location::current());
  // `from` pushes at each act and waits while the queue is full. `to`, if there is one, pops without waiting.
  void queue(const Task& from, const std::optional<Task>& to, const EdgeOptions& options,
             std::source_location where = std::source_location::current());

 private:
  friend struct Internals;
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace rehearse
