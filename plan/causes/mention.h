#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "plan/finding.h"
#include "plan/plan.h"

// The things that causes speak of. They hold no id of a plan, because a finding outlives its plan, and
// because a dump of a real job has none.
namespace rehearse::detail {

// What a task does, or one call of a batch.
struct TaskName {
  enum class Form : std::uint8_t {
    actor,  // Known by its label alone.
    kernel,
    add,
    scale,
    copy,
    concat,
    part,
    feed,
    fetch,
    rearrange,
    graph_operator,
    send,
    receive,
    collective,
    first_contact,
    batch,
    wait,
    free,
  };

  Form form = Form::actor;
  std::string name;  // Of the kernel, the input, the output, the operator, the collective or the batch.
  Rank peer = none<Rank>;
  std::optional<std::string> group;  // Nothing for the group of all ranks.
  std::int64_t tag = 0;
  std::optional<std::string> label;  // Where the format names its tasks, as a schedule does.

  auto operator<=>(const TaskName&) const = default;
};

// One act of a task, or one call of that act.
struct Mention {
  Subject subject;
  TaskName name;
  Place place;
  std::optional<std::uint32_t> step;  // If the run has several.
  std::optional<std::uint32_t> act;   // Within its step, if the task has several.

  Rank rank() const { return subject.rank; }
};

struct LaneName {
  std::optional<LaneKind> kind;  // Nothing for a task that is on no lane.
  std::string name;
};

// What a format says that a buffer is for: "stage 1's output", for micro-batch 2.
struct Meaning {
  std::string name;
  std::optional<std::uint32_t> microbatch;
};

struct BufferName {
  enum class Form : std::uint8_t {
    by_meaning,
    by_variable,
    by_input,
    by_task,
    by_place,
    tensor_by_place,  // Of a recording.
    some_tensor,
  };

  Form form = Form::by_place;
  std::string name;
  std::optional<std::uint32_t> microbatch;  // Of its meaning.
  Place place;                              // Where it is made.
};

// A symbolic value in short notation, such as `G(F(x0)) + 2 * x1`.
struct Formula {
  std::string notation;
};

}  // namespace rehearse::detail
