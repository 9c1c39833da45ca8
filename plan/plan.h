#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/source.h"
#include "graph/tensor_type.h"
#include "plan/byte_range.h"
#include "plan/fault.h"
#include "plan/kernel.h"
#include "plan/members.h"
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

// An allocation, or a view of bytes that lie in allocations. Tasks name either kind alike.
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
  // In `RankPlan::ranges`: where the elements of a view lie, in order. Empty for an allocation. A view has
  // its allocations' dtype unless they are raw bytes, and neither has more than one slot.
  Stretch ranges;

  bool is_view() const { return ranges.count > 0; }

  static constexpr std::uint32_t no_microbatch = std::numeric_limits<std::uint32_t>::max();
  bool operator==(const Buffer&) const = default;
};

// How much of what a rank would do its plan has.
enum class Extent : std::uint8_t {
  whole,
  died,     // It ends where the rank raised an error or was killed, so no later call ever comes.
  cut_off,  // It ends where a recording stops, so later calls may be missing.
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
  Table<RangeId, ByteRange> ranges;
  Extent extent = Extent::whole;
  // Where a recorder lost track of the rank, if it did. The tasks from there on may be only an effect of
  // that, so no finding rests on them.
  TaskId first_after_gap = none<TaskId>;

  bool is_trusted(TaskId task) const { return task < first_after_gap; }
  std::span<const BufferId> inputs_of(const Compute& compute) const {
    return std::span(operands).subspan(compute.inputs.first, compute.inputs.count);
  }
  std::span<const BufferId> outputs_of(const Compute& compute) const {
    return std::span(operands).subspan(compute.outputs.first, compute.outputs.count);
  }
  // Of a kernel that cannot have several. None for a fetch.
  BufferId output_of(const Compute& compute) const {
    ENSURE(compute.outputs.count <= 1);
    return compute.outputs.count == 0 ? none<BufferId> : operands[compute.outputs.first];
  }
  std::span<const ByteRange> ranges_of(BufferId buffer) const {
    return std::span(ranges.items).subspan(buffers[buffer].ranges.first, buffers[buffer].ranges.count);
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
  Members members;
  Backend backend = Backend::nccl;

  bool operator==(const Group&) const = default;
};

enum class Traffic : std::uint8_t {
  collectives,
  messages,
  unbatched_messages,  // Under `nccl-lazy` these have communicators of their own.
  first_contact,       // The signals with which two hosts set such a communicator up.
  group_setup,         // The same for the communicator of a whole group, and for making a group.
  // The signals with which hosts connect at a first use. They wait for each other only under that model, and
  // a real run, which connects beforehand, never sends them.
  first_use,
};

// Whether it is the program's own, and not a library's signals between hosts.
constexpr bool is_payload(Traffic traffic) { return traffic < Traffic::first_contact; }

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

struct Recording;  // In plan/recording.h.

// What every input format becomes, and all that the runtime, the simulator and the checkers see.
struct Plan {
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
  std::shared_ptr<const Recording> recording;  // Null unless it was made from a call log.

  Place place_of(SiteId site) const {
    return {sources[sites[site].source], sites[site].location, stack_of(site)};
  }
  Stack stack_of(SiteId site) const;
  const TensorType& type_of(Rank rank, BufferId buffer) const {
    return types[ranks[rank].buffers[buffer].type];
  }
  const Group& group_of(ChannelId channel) const { return groups[channels[channel].group]; }
  Backend backend_of(ChannelId channel) const { return group_of(channel).backend; }
  // The group of all ranks, whose backend is the one that reports name.
  const Group& world() const { return groups[GroupId{0}]; }
  // That of a call, or of the first message of a batch.
  ChannelId channel_of(Rank rank, const Task& call) const {
    const auto* exchange = std::get_if<Exchange>(&call.work);
    return exchange ? ranks[rank].messages_of(*exchange)[0].channel : std::get<Collective>(call.work).channel;
  }
  // Whether the task only stands for the connecting at a first use.
  bool connects(Rank rank, const Task& task) const {
    return task.is_call() && channels[channel_of(rank, task)].traffic == Traffic::first_use;
  }
  // The function of a kernel task, if it is of this kind.
  template <class Kind>
  const Kind* function_if(const Task& task) const {
    const auto* compute = std::get_if<Compute>(&task.work);
    return compute ? std::get_if<Kind>(&kernels[compute->kernel].function) : nullptr;
  }
};

// Each puts its lists in the rank's flat arrays. An `output` may be none.
Compute store_kernel(RankPlan& rank, KernelId kernel, std::span<const BufferId> inputs,
                     std::span<const BufferId> outputs);
Compute store_kernel(RankPlan& rank, KernelId kernel, std::span<const BufferId> inputs, BufferId output);
Stretch store_ranges(RankPlan& rank, std::span<const ByteRange> ranges);
Stretch store_splits(RankPlan& rank, std::span<const std::int64_t> splits);

// Where the buffer's elements lie: a view's ranges, or all of an allocation.
std::vector<ByteRange> ranges_in(const Plan& plan, Rank rank, BufferId buffer);
// Whether the buffer is a view of raw bytes as another dtype. Its accesses are exact, but its values are not
// followed.
bool reinterprets(const Plan& plan, Rank rank, BufferId buffer);

bool has_traffic(const Plan& plan, Traffic traffic);
std::uint64_t task_count(const Plan& plan);
std::uint64_t acts_per_step(const Plan& plan);
// Kernels and calls in one step, which is what reports count as tasks. Waits, frees and connecting are left
// out.
std::uint64_t work_per_step(const Plan& plan);

}  // namespace rehearse::detail
