#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "base/source.h"
#include "graph/tensor_type.h"
#include "plan/fault.h"
#include "plan/kernel.h"
#include "plan/rules.h"
#include "plan/task.h"

namespace rehearse::detail {

constexpr std::uint32_t unbounded = std::numeric_limits<std::uint32_t>::max();

enum class EdgeKind : std::uint8_t {
  control,
  data,  // Orders as `control` does, and guards a buffer that `from` writes and `to` reads.
  // Each act of `from` pushes one item and waits while `depth` are queued. Each act of `to` pops one without
  // waiting, so other edges must order it. With `to` none, nothing pops.
  queue,
};

// Orders two tasks of one rank; ranks meet only in calls. A token is one act of the end that acts less
// often, and the matching run of acts at the other. `to` takes token k once `from` has made it, and `from`
// begins token k + `depth` once `to` is done with token k.
struct Edge {
  TaskId from;
  TaskId to;
  std::uint32_t depth = unbounded;
  EdgeKind kind = EdgeKind::control;
  // None if it only follows from a program's order. An edge across ranks is made of several edges and of
  // signals between them, and those edges share a site of their own.
  SiteId site = none<SiteId>;

  bool operator==(const Edge&) const = default;
};

// Only reports tell these apart. To the runtime a lane is a lane.
enum class LaneKind : std::uint8_t { host, stream, queue, allocator };

// Runs one task at a time.
struct Lane {
  LaneKind kind;
  NameId name = none<NameId>;
  // One entry for each act of a step, repeated every step. Empty for a lane that runs whichever is ready.
  std::vector<TaskId> order;

  bool is_ordered() const { return !order.empty(); }
  bool operator==(const Lane&) const = default;
};

// What a buffer holds before anything writes it.
enum class Initially : std::uint8_t { unwritten, zero, input };

struct Buffer {
  TypeId type;
  SiteId site;
  InputId input = none<InputId>;
  // What it is meant to hold, if the format says so: "stage 1's output", for micro-batch 2. It only words a
  // finding, and never decides one.
  NameId meaning = none<NameId>;
  std::uint32_t microbatch = no_microbatch;
  Initially initially = Initially::unwritten;
  bool is_activation = false;  // Counts towards `peak_live` from its first use to its last.
  // It takes `rate` values in each step, numbered from the start of the run, and value v lies in slot
  // v mod `slots`. Only edges keep a slot from being reused too early.
  std::uint32_t rate = 1;
  std::uint32_t slots = 1;

  static constexpr std::uint32_t no_microbatch = std::numeric_limits<std::uint32_t>::max();
  bool operator==(const Buffer&) const = default;
};

// One rank's task graph.
struct RankPlan {
  Table<TaskId, Task> tasks;
  Table<EdgeId, Edge> edges;
  Table<LaneId, Lane> lanes;
  Table<BufferId, Buffer> buffers;
  std::vector<BufferId> operands;
  std::vector<Message> messages;
  std::vector<std::int64_t> splits;

  std::span<const BufferId> inputs_of(const Compute& compute) const {
    return std::span(operands).subspan(compute.inputs.first, compute.inputs.count);
  }
  std::span<const Message> messages_of(const Exchange& exchange) const {
    return std::span(messages).subspan(exchange.messages.first, exchange.messages.count);
  }
  std::span<const std::int64_t> splits_of(const Collective& collective) const {
    return std::span(splits).subspan(collective.splits.first, collective.splits.count);
  }
  bool operator==(const RankPlan&) const = default;
};

// Where in a user's file a task or a buffer came from.
struct Site {
  SourceId source;
  Location location;
  NameId label = none<NameId>;     // What reports call the task, such as `0SEND_F3`. Else they describe it.
  NameId variable = none<NameId>;  // The name that a script gives to the buffer made here.

  bool operator==(const Site&) const = default;
};

// A part of a named input. Without a `box`, it is the input's first elements, as many as the buffer holds.
struct Input {
  NameId name;
  Box box;
  // For a feed that acts once for each micro-batch: how far along axis 0 the box moves from act to act.
  std::int64_t rows_per_act = 0;

  auto operator<=>(const Input&) const = default;
};

struct Group {
  NameId name;
  std::vector<Rank> members;  // Ascending.

  bool operator==(const Group&) const = default;
};

enum class Traffic : std::uint8_t {
  collectives,
  messages,
  unbatched_messages,  // Under `nccl-lazy` these have communicators of their own.
  first_contact,       // The signals with which two hosts set such a communicator up.
};

// Calls pair by position within a channel and never across two: the k-th send from a to b with b's k-th
// receive from a, and the members' k-th collectives.
struct Channel {
  GroupId group;
  Traffic traffic;
  std::int64_t tag = 0;

  auto operator<=>(const Channel&) const = default;
};

// How a real run computes.
enum class Arithmetic : std::uint8_t {
  floating,  // On tensors of the buffers' types, compared within a tolerance.
  modular,   // On integers modulo a prime, whatever the types, so that a sum is the same in every order.
};

// What every input format becomes, and all that the runtime, the simulator and the checkers see.
struct Plan {
  Backend backend = Backend::nccl;
  Arithmetic arithmetic = Arithmetic::modular;
  std::uint32_t steps = 1;
  // A plan of actors, which must be right for any number of steps. Each buffer then has one writer, whose
  // value v is what a reader of value v must get. A buffer that starts out written is state, and its readers
  // must get the value of the step before.
  bool repeats = false;
  Table<Rank, RankPlan> ranks;
  std::vector<Fault> faults;

  Table<SourceId, SharedSource> sources;
  Table<NameId, std::string> names;
  Table<SiteId, Site> sites;
  Table<TypeId, TensorType> types;
  Table<KernelId, Kernel> kernels;
  Table<InputId, Input> inputs;
  Table<GroupId, Group> groups;
  Table<ChannelId, Channel> channels;

  Place place_of(SiteId site) const { return {sources[sites[site].source], sites[site].location}; }
  const TensorType& type_of(Rank rank, BufferId buffer) const {
    return types[ranks[rank].buffers[buffer].type];
  }
  const Group& group_of(ChannelId channel) const { return groups[channels[channel].group]; }
  // The function of a kernel task, if it is of this kind.
  template <class Kind>
  const Kind* function_if(const Task& task) const {
    const auto* compute = std::get_if<Compute>(&task.work);
    return compute ? std::get_if<Kind>(&kernels[compute->kernel].function) : nullptr;
  }
};

Stretch store_splits(RankPlan& rank, std::span<const std::int64_t> splits);

std::uint64_t task_count(const Plan& plan);
std::uint64_t acts_per_step(const Plan& plan);
// Kernels and calls in one step, which is what reports count as tasks. Waits and frees are left out.
std::uint64_t work_per_step(const Plan& plan);

}  // namespace rehearse::detail
