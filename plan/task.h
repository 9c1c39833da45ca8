#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

#include "plan/ids.h"

namespace rehearse::detail {

// Traces store enumerators and variant alternatives by position, so new ones go at the end.

// Consecutive entries of one of a rank's flat arrays.
struct Stretch {
  std::uint32_t first = 0;
  std::uint32_t count = 0;

  bool operator==(const Stretch&) const = default;
};

struct Compute {
  KernelId kernel;
  // Both are in `RankPlan::operands`. A fetch has no output, and only an opaque kernel may have several.
  Stretch inputs;
  Stretch outputs;

  bool operator==(const Compute&) const = default;
};

enum class Direction : std::uint8_t { send, receive };

// When a send may finish. For a standard one the model decides; MPI's `Ssend` and `Bsend` leave it no choice.
enum class SendMode : std::uint8_t { standard, synchronous, buffered };

std::span<const std::string_view> send_mode_names();

// What a library allows or promises for one message, beyond the rules of its channel.
struct MessageRules {
  SendMode mode = SendMode::standard;
  bool accepts_less = false;  // A receive whose message may be shorter than its buffer, as under MPI.
  // A receive from any source or with any tag. Its peer and its channel are those of the send that it was
  // seen to match.
  bool is_wildcard = false;

  bool operator==(const MessageRules&) const = default;
};

struct Message {
  Direction direction;
  MessageRules rules = {};
  Rank peer;
  ChannelId channel;
  BufferId buffer = none<BufferId>;  // None for a signal, which carries nothing.
  SiteId site;

  bool operator==(const Message&) const = default;
};

// Messages that start together and finish together: one for a plain call, several for a batch.
struct Exchange {
  Stretch messages;  // In `RankPlan::messages`.

  bool operator==(const Exchange&) const = default;
};

enum class Pattern : std::uint8_t {
  barrier,
  all_reduce,
  broadcast,
  reduce,
  all_gather,
  reduce_scatter,
  all_to_all,
  gather,
  scatter,
  new_group,  // Moves no data, like a barrier, but pairs only with its own kind.
};

std::string_view name_of(Pattern pattern);
constexpr bool moves_data(Pattern pattern) {
  return pattern != Pattern::barrier && pattern != Pattern::new_group;
}
constexpr bool flows_from_root(Pattern pattern) {
  return pattern == Pattern::broadcast || pattern == Pattern::scatter;
}
constexpr bool flows_to_root(Pattern pattern) {
  return pattern == Pattern::reduce || pattern == Pattern::gather;
}
constexpr bool has_root(Pattern pattern) { return flows_from_root(pattern) || flows_to_root(pattern); }
constexpr bool reduces(Pattern pattern) {
  return pattern == Pattern::all_reduce || pattern == Pattern::reduce || pattern == Pattern::reduce_scatter;
}

// `avg` is the sum, which each member then divides by the number of members.
enum class Reduction : std::uint8_t { sum, avg, product, min, max };

std::span<const std::string_view> reduction_names();
std::string_view name_of(Reduction reduction);

// `input` is the buffer that this member contributes and `output` the one that it gets. They are the same
// in place, and none where the member has no such part: a broadcast's root has no output, its other members
// no input, only the root of a reduce or a gather has an output, and only that of a scatter an input. The
// exception is a library that works in the other members' buffers during a reduce, as gloo does: those are
// outputs too, and are left undefined.
struct Collective {
  Pattern pattern;
  Reduction reduction = Reduction::sum;
  bool is_nonblocking = false;  // Only where that is another operation, as `MPI_Iallreduce` is.
  ChannelId channel;
  Rank root = none<Rank>;
  BufferId input = none<BufferId>;
  BufferId output = none<BufferId>;
  // In `RankPlan::splits`, for an uneven all-to-all: how many elements go to each member, and then how many
  // come from each. Empty where the buffers split evenly.
  Stretch splits;

  bool leaves_output_undefined_on(Rank rank) const { return pattern == Pattern::reduce && rank != root; }

  bool operator==(const Collective&) const = default;
};

// Does nothing but wait for its edges.
struct Wait {
  // A library makes it only in a job's first steps. It can hang, but no access may count on it for its order.
  bool is_transient = false;

  bool operator==(const Wait&) const = default;
};

// From its start, anything may overwrite the buffer.
struct Free {
  BufferId buffer;

  bool operator==(const Free&) const = default;
};

using Work = std::variant<Compute, Exchange, Collective, Wait, Free>;

// A task's place in the life of a step. On each rank, each must wait for the one above it, whatever the
// timing. Feeds and fetches share one level.
enum class Role : std::uint8_t { launch, source_tick, feed, fetch, sink_tick, finish, compute };

std::span<const std::string_view> role_names();
std::string_view name_of(Role role);

struct Task {
  Work work;
  SiteId site;
  LaneId lane = none<LaneId>;
  std::uint32_t acts = 1;  // In each step. An act starts after the task's last one has finished.
  bool detached = false;   // Gives up its lane as it starts, like a call that the host does not wait for.
  Role role = Role::compute;

  // A call is work that involves the transport.
  bool is_call() const {
    return std::holds_alternative<Exchange>(work) || std::holds_alternative<Collective>(work);
  }
  bool operator==(const Task&) const = default;
};

inline bool is_transient(const Task& task) {
  const auto* wait = std::get_if<Wait>(&task.work);
  return wait && wait->is_transient;
}

}  // namespace rehearse::detail
