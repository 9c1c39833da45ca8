#include "checker/symmetry/outlines.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/activity.h"
#include "base/hash.h"
#include "base/hash_index.h"
#include "checker/symmetry/ports.h"
#include "runtime/data/agreement.h"

namespace rehearse::detail::symmetry {
namespace {

// Gives each real peer, group and channel of one rank its column.
class Renamer {
 public:
  Renamer(const Plan& plan, Rank rank) : plan_(plan), cohort_{.ranks = {rank}, .plan = plan.ranks[rank]} {}

  Cohort rename() && {
    column_of(cohort_.ranks[0]);
    for (Message& message : cohort_.plan.messages) {
      message.peer = column_of(message.peer);
      message.channel = column_of(message.channel);
    }
    for (Task& task : cohort_.plan.tasks) {
      auto* collective = std::get_if<Collective>(&task.work);
      if (!collective) continue;
      if (collective->root != none<Rank>) collective->root = column_of(collective->root);
      collective->channel = column_of(collective->channel);
    }
    return std::move(cohort_);
  }

 private:
  Rank column_of(Rank peer) {
    const auto [entry, is_new] = peers_.try_emplace(peer);
    return is_new ? entry->second = cohort_.peers.add({{peer}}) : entry->second;
  }

  GroupId column_of(GroupId group) {
    const auto [entry, is_new] = groups_.try_emplace(group);
    if (!is_new) return entry->second;
    cohort_.positions.add(
        static_cast<std::uint32_t>(plan_.groups[group].members.position_of(cohort_.ranks[0])));
    return entry->second = cohort_.groups.add({{group}});
  }

  // A recording's tags have more bits than a column holds, so the channel's own id stands for its tag.
  ChannelId column_of(ChannelId id) {
    const auto [entry, is_new] = channels_.try_emplace(id);
    if (!is_new) return entry->second;
    const Channel& real = plan_.channels[id];
    cohort_.tags.add({{Tag{index(id)}}});
    return entry->second = cohort_.channels.add({column_of(real.group), real.traffic, real.tag});
  }

  const Plan& plan_;
  Cohort cohort_;
  std::unordered_map<Rank, Rank> peers_;
  std::unordered_map<GroupId, GroupId> groups_;
  std::unordered_map<ChannelId, ChannelId> channels_;
};

// For each type, the first with its dtype and its count. Calls that pair need agree in no more.
Table<TypeId, TypeId> first_like_types(const Plan& plan) {
  std::map<std::pair<DType, std::int64_t>, TypeId> firsts;
  Table<TypeId, TypeId> likes;
  for (const TypeId type : plan.types.ids())
    likes.add(firsts.try_emplace({plan.types[type].dtype, plan.types[type].count()}, type).first->second);
  return likes;
}

// Each call is left with one buffer of its own.
void cut_to_outline(Cohort& cohort, const Table<TypeId, TypeId>& likes) {
  RankPlan& plan = cohort.plan;
  const Table<BufferId, Buffer> buffers = std::exchange(plan.buffers, {});
  const auto carried = [&](BufferId sized, BufferId dated) {
    if (sized == none<BufferId>) return none<BufferId>;
    return plan.buffers.add({.type = likes[buffers[sized].type], .rate = buffers[dated].rate});
  };
  std::vector<bool> has_collectives(cohort.channels.size());
  for (Task& task : plan.tasks) {
    task.site = {};
    if (!task.is_call()) task.work = Wait{};
    auto* collective = std::get_if<Collective>(&task.work);
    if (!collective) continue;
    has_collectives[index(collective->channel)] = true;
    const BufferId dated = collective->input != none<BufferId> ? collective->input : collective->output;
    collective->input = collective->output = carried(common_buffer(*collective), dated);
  }
  for (Message& message : plan.messages) {
    message.site = {};
    message.buffer = carried(message.buffer, message.buffer);
  }
  for (Edge& edge : plan.edges) edge.site = {};
  for (Lane& lane : plan.lanes) lane.name = none<NameId>;
  plan.operands = {};
  plan.ranges = {};
  // The tags of messages may differ within a cohort, but those of collectives name their teams.
  for (const ChannelId channel : cohort.channels.ids()) {
    if (!has_collectives[index(channel)]) cohort.channels[channel].tag = 0;
  }
}

std::uint64_t hash_of_outline(const RankPlan& plan) {
  std::uint64_t hash = plan.tasks.size();
  for (const Edge& edge : plan.edges)
    hash = mix(hash, std::uint64_t{index(edge.from)} << 32U | index(edge.to));
  for (const Message& message : plan.messages)
    hash = mix(hash, std::uint64_t{index(message.peer)} << 32U | index(message.channel));
  for (const Buffer& buffer : plan.buffers) hash = mix(hash, index(buffer.type));
  for (const Task& task : plan.tasks)
    hash = mix(hash, std::uint64_t{index(task.lane)} << 8U | task.work.index());
  for (const Lane& lane : plan.lanes) {
    for (const TaskId task : lane.order) hash = mix(hash, index(task));
  }
  return hash;
}

bool have_one_outline(const Plan& plan, const Cohort& a, const Cohort& b) {
  const auto build_of = [&](const Column<GroupId>& column) {
    return std::pair(plan.groups[column[0]].members.size(), plan.groups[column[0]].backend);
  };
  return a.plan == b.plan && a.channels == b.channels &&
         std::ranges::equal(a.groups, b.groups, {}, build_of, build_of);
}

template <IsId Id, class T>
void append_member(Table<Id, Column<T>>& columns, const Table<Id, Column<T>>& of_one) {
  for (const Id id : columns.ids()) columns[id].values.push_back(of_one[id][0]);
}

}  // namespace

Cohort cohort_of(const Plan& plan, Rank rank) { return Renamer(plan, rank).rename(); }

std::optional<std::vector<Cohort>> cohorts_by_outline(const Plan& plan, std::size_t most) {
  const Table<TypeId, TypeId> likes = first_like_types(plan);
  Table<CohortId, Cohort> cohorts;
  HashIndex<CohortId> by_hash;
  for (const Rank rank : plan.ranks.ids()) {
    note_activity("comparing the ranks", index(rank), plan.ranks.size());
    Cohort one = cohort_of(plan, rank);
    cut_to_outline(one, likes);
    const CohortId id =
        by_hash.find_or_add(hash_of_outline(one.plan), id_at<CohortId>(cohorts.size()),
                            [&](CohortId known) { return have_one_outline(plan, cohorts[known], one); });
    if (!cohorts.has(id)) {
      if (cohorts.size() == most) return std::nullopt;
      cohorts.add(std::move(one));
      continue;
    }
    cohorts[id].ranks.push_back(rank);
    append_member(cohorts[id].peers, one.peers);
    append_member(cohorts[id].groups, one.groups);
    append_member(cohorts[id].tags, one.tags);
  }
  return std::move(cohorts.items);
}

}  // namespace rehearse::detail::symmetry
