#include "checker/symmetry/behaviour.h"

#include <algorithm>
#include <map>

#include "base/hash.h"
#include "checker/properties/race.h"

namespace rehearse::detail {
namespace {

using Hash = std::uint64_t;

template <class... Words>
Hash hash_of(std::string_view label, Words... words) {
  Hash hash = hash_bytes(label);
  ((hash = mix(hash, static_cast<std::uint64_t>(words))), ...);
  return hash;
}

// Modulo a prime, so that sums are equal in any order, and no number of doublings loses a term.
Hash sum_of(Hash a, Hash b) {
  constexpr Hash prime = ~Hash{0} - 58;
  a %= prime;
  b %= prime;
  return a >= prime - b ? a - (prime - b) : a + b;
}

// Ids differ between two lowerings of a script, so everything is hashed by what it stands for.
class BehaviourHasher {
 public:
  BehaviourHasher(const History& history, Rank rank)
      : history_(history),
        plan_(history.plan),
        rank_(rank),
        own_(plan_.ranks[rank]),
        first_moment_(2 * history.acts.of(rank).first),
        calls_before_(2 * history.acts.of(rank).size()) {
    std::uint32_t calls = 0;
    std::map<NameId, std::uint32_t> fetches;
    for (const Task& task : own_.tasks) {
      const auto* fetch = plan_.function_if<Fetch>(task);
      ordinals_.add(task.is_call() ? ++calls : fetch ? ++fetches[fetch->name] : 0);
    }
    for (const Buffer& buffer : own_.buffers) {
      const Hash content = buffer.initially == Initially::input ? input(buffer.input) : 0;
      values_.add(buffer.initially == Initially::zero ? 0 : hash_of("first", content, type(buffer.type)));
    }
  }

  std::optional<Hash> run() {
    for (const ActId act : history_.started_on(rank_)) {
      const Task& task = history_.acts.task(act);
      const std::uint32_t ordinal = ordinals_[history_.acts[act].task];
      const Hash before = calls_before(act);
      calls_before_[index(start_of(act)) - first_moment_] =
          task.is_call() ? hash_of("start", ordinal) : before;
      calls_before_[index(finish_of(act)) - first_moment_] =
          task.is_call() ? hash_of("finish", ordinal) : before;
      if (task.is_call()) behaviour_ += hash_of("call", ordinal, before, task.detached, call(task, ordinal));
      // The call does not say which group it makes, and other ranks must make the same.
      const auto* collective = std::get_if<Collective>(&task.work);
      if (collective && collective->pattern == Pattern::new_group) return std::nullopt;
      const auto* compute = std::get_if<Compute>(&task.work);
      if (compute && !run_kernel(*compute, ordinal)) return std::nullopt;
    }
    return behaviour_;
  }

 private:
  // Stands for the nearest moments of calls that the act must follow, whatever kernels lie between.
  Hash calls_before(ActId act) const {
    std::vector<Hash> causes;
    history_.for_each_local_cause(start_of(act), [&](Moment cause) {
      const Hash hash = calls_before_[index(cause) - first_moment_];
      if (hash != 0) causes.push_back(hash);
    });
    std::ranges::sort(causes);
    causes.erase(std::unique(causes.begin(), causes.end()), causes.end());
    Hash all = 0;
    for (const Hash cause : causes) all = all == 0 ? cause : mix(all, cause);
    return all;
  }

  Hash call(const Task& task, std::uint32_t ordinal) {
    Hash hash = 0;
    const auto move = [&](BufferId given, BufferId taken) {
      hash = hash_of("move", hash, given == none<BufferId> ? 0 : operand(given), type_of(taken));
      if (taken != none<BufferId>) values_[taken] = hash_of("received", ordinal, hash);
    };
    if (const auto* collective = std::get_if<Collective>(&task.work)) {
      hash = hash_of("collective", collective->pattern, channel(collective->channel), collective->root,
                     collective->is_nonblocking);
      if (collective->reduction != Reduction::sum) hash = hash_of("op", hash, collective->reduction);
      for (const std::int64_t split : own_.splits_of(*collective))
        hash = mix(hash, static_cast<std::uint64_t>(split));
      move(collective->input, collective->output);
      return hash;
    }
    for (const Message& message : own_.messages_of(std::get<Exchange>(task.work))) {
      hash = hash_of("message", hash, message.direction, channel(message.channel), message.peer,
                     message.rules.mode, message.rules.is_wildcard);
      const bool sends = message.direction == Direction::send;
      // What a short message leaves of the buffer is part of what the rank goes on with.
      const Hash before =
          message.rules.accepts_less && message.buffer != none<BufferId> ? operand(message.buffer) : 0;
      move(sends ? message.buffer : none<BufferId>, sends ? none<BufferId> : message.buffer);
      if (before != 0) values_[message.buffer] = mix(values_[message.buffer], before);
    }
    return hash;
  }

  // False for a kernel that no rank program has.
  bool run_kernel(const Compute& compute, std::uint32_t ordinal) {
    const Kernel& kernel = plan_.kernels[compute.kernel];
    const Function& function = kernel.function;
    if (kernel.accumulates || std::holds_alternative<Operator>(function) ||
        std::holds_alternative<Rearrange>(function))
      return false;
    const auto inputs = own_.inputs_of(compute);
    Hash value = hash_of("kernel", function.index(), argument(function));
    for (const BufferId buffer : inputs) value = mix(value, operand(buffer));
    if (compute.outputs.count == 0) behaviour_ += mix(value, ordinal);
    const bool is_linear = std::holds_alternative<Add>(function) || std::holds_alternative<Copy>(function);
    if (is_linear)
      value = inputs.size() == 1 ? values_[inputs[0]] : sum_of(values_[inputs[0]], values_[inputs[1]]);
    for (const BufferId output : own_.outputs_of(compute)) {
      if (!is_linear) value = hash_of("output", value, type_of(output));
      values_[output] = value;
    }
    return true;
  }

  Hash argument(const Function& function) const {
    if (const auto* opaque = std::get_if<Opaque>(&function)) return name(opaque->name);
    if (const auto* fetch = std::get_if<Fetch>(&function)) return name(fetch->name);
    if (const auto* feed = std::get_if<Feed>(&function)) return input(feed->input);
    if (const auto* part = std::get_if<Part>(&function)) return part->position;
    const auto* scale = std::get_if<Scale>(&function);
    return scale ? hash_of("scale", scale->factor.numerator, scale->factor.denominator) : 0;
  }

  Hash name(NameId id) const { return hash_bytes(plan_.names[id]); }
  Hash input(InputId id) const { return name(plan_.inputs[id].name); }
  Hash type(TypeId id) const { return hash_of("type", plan_.types[id].dtype, plan_.types[id].count()); }
  Hash type_of(BufferId buffer) const {
    return buffer == none<BufferId> ? 0 : type(own_.buffers[buffer].type);
  }
  Hash operand(BufferId buffer) const { return hash_of("operand", values_[buffer], type_of(buffer)); }
  Hash channel(ChannelId id) {
    const Channel& channel = plan_.channels[id];
    const auto [hash, is_new] = groups_.try_emplace(channel.group);
    if (is_new) {
      // A call can make a group, so its name does not tell its members.
      const Group& group = plan_.groups[channel.group];
      hash->second = hash_of("group", name(group.name), group.backend);
      if (index(channel.group) > 0) {
        for (const Rank member : group.members) hash->second = mix(hash->second, index(member));
      }
    }
    return hash_of("channel", hash->second, channel.traffic, channel.tag);
  }

  const History& history_;
  const Plan& plan_;
  Rank rank_;
  const RankPlan& own_;
  std::size_t first_moment_;
  std::vector<Hash> calls_before_;
  Table<TaskId, std::uint32_t> ordinals_;  // Among the calls, or among the fetches of one name.
  Table<BufferId, Hash> values_;
  std::map<GroupId, Hash> groups_;
  Hash behaviour_ = 0;
};

}  // namespace

std::optional<std::uint64_t> behaviour_of(const History& history, Rank rank) {
  const bool is_plain = !history.plan.repeats && history.plan.faults.empty() &&
                        !history.prepared.calls_compete && history.plan.ranks[rank].ranges.empty() &&
                        history.plan.ranks[rank].extent == Extent::whole;
  if (!is_plain || history.run.ending != Ending::finished || !orders_its_own_accesses(history, rank))
    return std::nullopt;
  return BehaviourHasher(history, rank).run();
}

}  // namespace rehearse::detail
