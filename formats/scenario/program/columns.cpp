#include "formats/scenario/program/columns.h"

#include <algorithm>
#include <unordered_map>

#include "base/hash.h"
#include "script/sequences.h"

namespace rehearse::detail::program {
namespace {

using script::Value;
using script::value_at;
using script::Varying;

std::string_view text_for(Value name, std::size_t instance) {
  return script::as<const script::String>(value_at(name, instance))->text;
}

bool share_an_allocation(const RankPlan& plan, BufferId first, BufferId second) {
  const auto allocations_of = [&](BufferId buffer) {
    std::set<BufferId> allocations{buffer};
    for (const ByteRange& range : plan.ranges_of(buffer)) allocations.insert(range.allocation);
    return allocations;
  };
  const std::set<BufferId> others = allocations_of(second);
  return std::ranges::any_of(allocations_of(first), [&](BufferId own) { return others.contains(own); });
}

}  // namespace

Columns::Columns(script::Lockstep& lockstep, const Plan& plan, std::span<const Rank> ranks)
    : lockstep_(lockstep), plan_(plan), cohort_{.ranks = {ranks.begin(), ranks.end()}} {
  add_column(cohort_.peers, peer_ids_, {cohort_.ranks});
  add_groups({{GroupId{0}}});
}

// `value_of(instance)` is asked once for each part.
template <class T, class ValueOf>
Column<T> Columns::column_of(const script::Partition& partition, const ValueOf& value_of) {
  std::vector<T> of_parts;
  of_parts.reserve(partition.size());
  for (const std::uint32_t instance : partition.firsts) of_parts.push_back(value_of(instance));
  if (partition.size() == 1) return {std::move(of_parts)};
  lockstep_.spend(lockstep_.size(), lockstep_.size() * sizeof(T));
  Column<T> column{std::vector<T>(lockstep_.size())};
  for (std::size_t i = 0; i < column.values.size(); ++i) column.values[i] = of_parts[partition.part_of[i]];
  return column;
}

template <class Id>
void Columns::add_column(Table<Id, Column<Id>>& table, std::map<Id, Id>& ids, Column<Id> column) {
  const auto [entry, is_new] = ids.try_emplace(column[0], id_at<Id>(table.size()));
  if (is_new) {
    table.add(std::move(column));
    return;
  }
  const Column<Id>& known = table[entry->second];
  if (known.values != column.values)
    lockstep_.split_by([&](std::size_t i) { return known[i] == column[i] ? 0 : 1; });
}

void Columns::add_groups(Column<GroupId> column) {
  if (column.varies()) {
    lockstep_.split_by([&](std::size_t i) {
      const Group& group = plan_.groups[column[i]];
      return group.members.size() << 8U | index(group.backend);
    });
  }
  add_column(cohort_.groups, group_ids_, std::move(column));
}

[[gnu::noinline]] void Columns::note_peer(Value peer) {
  if (script::varies(peer) && !known_peers_.insert(script::as<const Varying>(peer)).second) return;
  const auto peer_of = [&](std::size_t instance) {
    const std::uint64_t rank = value_at(peer, instance).bits();
    if (rank >= plan_.ranks.size()) lockstep_.split_off(instance);
    return id_at<Rank>(rank);
  };
  add_column(cohort_.peers, peer_ids_, column_of<Rank>(lockstep_.partition_of({&peer, 1}), peer_of));
}

[[gnu::noinline]] void Columns::note_tag(Value tag) {
  if (script::varies(tag) && !known_tags_.insert(script::as<const Varying>(tag)).second) return;
  const auto tag_of = [&](std::size_t instance) {
    const std::uint64_t own = value_at(tag, instance).bits();
    if (own >= tag_bound) lockstep_.split_off(instance);
    return id_at<Tag>(own);
  };
  add_column(tags_, tag_ids_, column_of<Tag>(lockstep_.partition_of({&tag, 1}), tag_of));
}

void Columns::note_declared_group(Value name, GroupId first, const FindGroup& find) {
  if (!script::varies(name)) return add_groups({{first}});
  if (!known_names_.insert(script::as<const Varying>(name)).second) return;
  Column<GroupId> column = column_of<GroupId>(lockstep_.partition_of({&name, 1}), [&](std::size_t instance) {
    return find(text_for(name, instance));
  });
  lockstep_.split_by([&](std::size_t i) { return column[i] == none<GroupId> ? 1 : 0; });
  add_groups(std::move(column));
}

void Columns::note_made_group(Value name, GroupId first) {
  const Making& making = makings_.at(first);
  // They are equal on the first rank, so this splits the run unless they are on all.
  if (name != making.name) script::equal(lockstep_.heap().budget, name, making.name);
  if (known_made_groups_.insert(first).second) add_groups(making.groups);
}

std::vector<Rank> Columns::members_for(Value members, std::size_t instance) {
  const Value own = value_at(members, instance);
  const auto* range = script::as<const script::Range>(own);
  std::vector<Rank> ranks;
  const auto count = static_cast<std::size_t>(*script::length_of(own));
  lockstep_.spend(4 * count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint64_t rank = range ? static_cast<std::uint64_t>((*range)[static_cast<std::int64_t>(i)])
                                     : value_at((*script::items_of(own))[i], instance).bits();
    if (rank >= plan_.ranks.size()) lockstep_.split_off(instance);
    ranks.push_back(id_at<Rank>(rank));
  }
  std::vector<Rank> sorted = ranks;
  std::ranges::sort(sorted);
  if (ranks.empty() || std::ranges::adjacent_find(sorted) != sorted.end()) lockstep_.split_off(instance);
  return ranks;
}

void Columns::note_making(Value name, Value members, GroupId parent, GroupId first, const FindGroup& find,
                          const AddGroup& add) {
  std::vector<Value> parts{name, members};
  if (const script::Values* items = script::items_of(members))
    parts.insert(parts.end(), items->begin(), items->end());
  Column<GroupId> made = column_of<GroupId>(lockstep_.partition_of(parts), [&](std::size_t instance) {
    if (instance == 0) return first;
    const std::string_view own = text_for(name, instance);
    if (find(own) != none<GroupId>) lockstep_.split_off(instance);
    return add(own, members_for(members, instance));
  });
  const Column<GroupId>& parents = cohort_.groups[group_ids_.at(parent)];
  std::set<std::pair<GroupId, GroupId>> nested;
  for (std::size_t i = 0; parent != GroupId{0} && i < lockstep_.size(); ++i) {
    const auto is_in_parent = [&](Rank rank) { return plan_.groups[parents[i]].members.contains(rank); };
    if (nested.emplace(made[i], parents[i]).second &&
        !std::ranges::all_of(plan_.groups[made[i]].members, is_in_parent))
      lockstep_.split_off(i);
  }
  makings_.emplace(first, Making{name, std::move(made)});
}

[[gnu::noinline]] void Columns::note_cost(Value cost, TaskId task) {
  if (!script::varies(cost)) return;
  const auto [known, is_new] = known_costs_.try_emplace(script::as<const Varying>(cost));
  if (is_new) {
    known->second = cohort_.costs.add(column_of<double>(*known->first->partition, [&](std::size_t instance) {
      const double own = *script::as_number(value_at(cost, instance));
      if (!is_cost(own)) lockstep_.split_off(instance);
      return own;
    }));
  }
  cohort_.cost_of.items.resize(index(task), none<CostId>);
  cohort_.cost_of.add(known->second);
}

[[gnu::noinline]] void Columns::require_member(Rank peer, GroupId group) {
  if (group == GroupId{0} || !known_members_.insert({peer, group}).second) return;
  const Column<Rank>& peers = cohort_.peers[peer_ids_.at(peer)];
  const Column<GroupId>& groups = cohort_.groups[group_ids_.at(group)];
  lockstep_.spend(lockstep_.size());
  for (std::size_t i = 0; i < lockstep_.size(); ++i) {
    if (!plan_.groups[groups[i]].members.contains(peers[i])) lockstep_.split_off(i);
  }
}

std::vector<Column<GroupId>> Columns::made_groups() const {
  std::vector<Column<GroupId>> columns;
  columns.reserve(makings_.size());
  for (const auto& [first, making] : makings_) columns.push_back(making.groups);
  return columns;
}

// No two agree on the first rank, whose key is therefore 0, and that of no rank on which some do.
template <class Id>
void Columns::part_where_columns_agree(const Table<Id, Column<Id>>& table, std::size_t bound) {
  if (table.size() < 2 || std::ranges::none_of(table, &Column<Id>::varies)) return;
  lockstep_.spend(table.size() * lockstep_.size());
  struct Sighting {
    std::uint32_t instance = unbounded;
    std::uint32_t column = 0;
  };
  const bool is_sparse = bound > std::min<std::size_t>(64 * table.size() * lockstep_.size(), 1U << 24U);
  std::vector<Sighting> dense(is_sparse ? 0 : bound);
  std::unordered_map<Id, Sighting> sparse;
  lockstep_.split_by([&](std::size_t instance) {
    std::uint64_t key = 0;
    for (const Id id : table.ids()) {
      Sighting& seen = is_sparse ? sparse[table[id][instance]] : dense[index(table[id][instance])];
      if (seen.instance == instance) key = mix(mix(key, seen.column), index(id)) | 1U;
      seen = {static_cast<std::uint32_t>(instance), index(id)};
    }
    return key;
  });
}

void Columns::require_different_names() {
  if (std::ranges::none_of(makings_, [](const auto& making) { return script::varies(making.second.name); }))
    return;
  lockstep_.spend(makings_.size() * lockstep_.size());
  std::vector<NameId> names;
  for (std::size_t i = 0; i < lockstep_.size(); ++i) {
    names.clear();
    for (const auto& [first, making] : makings_) names.push_back(plan_.groups[making.groups[i]].name);
    std::ranges::sort(names);
    if (std::ranges::adjacent_find(names) != names.end()) lockstep_.split_off(i);
  }
}

// Whether such a call works in place depends on where the rank's own share lies.
void Columns::note_position(const RankPlan& plan, const Collective& collective, GroupId group) {
  if (plan.ranges.empty() || collective.input == none<BufferId> || collective.output == none<BufferId> ||
      collective.input == collective.output ||
      !share_an_allocation(plan, collective.input, collective.output) ||
      !known_positions_.insert(group).second)
    return;
  const auto position_of = [&](std::size_t i) {
    return plan_.groups[cohort_.groups[group][i]].members.position_of(cohort_.ranks[i]);
  };
  lockstep_.split_by(position_of);
  cohort_.positions[group] = static_cast<std::uint32_t>(position_of(0));
}

Cohort Columns::finish(RankPlan plan) && {
  part_where_columns_agree(cohort_.peers, plan_.ranks.size());
  part_where_columns_agree(cohort_.groups, plan_.groups.size());
  part_where_columns_agree(tags_, tag_bound);
  require_different_names();
  std::map<ChannelId, ChannelId> channel_ids;
  const auto own_channel = [&](ChannelId id) {
    const auto [entry, is_new] = channel_ids.try_emplace(id);
    if (!is_new) return entry->second;
    const Channel& channel = plan_.channels[id];
    const Tag tag = id_at<Tag>(static_cast<std::size_t>(channel.tag));
    const bool is_the_scripts = channel.traffic == Traffic::messages && !has_streams(plan_.backend_of(id));
    cohort_.tags.add(is_the_scripts ? tags_[tag_ids_.at(tag)] : Column<Tag>{{tag}});
    entry->second = cohort_.channels.add({group_ids_.at(channel.group), channel.traffic, channel.tag});
    return entry->second;
  };
  for (Message& message : plan.messages) {
    message.peer = peer_ids_.at(message.peer);
    message.channel = own_channel(message.channel);
  }
  cohort_.positions.items.resize(cohort_.groups.size());
  for (Task& task : plan.tasks) {
    auto* collective = std::get_if<Collective>(&task.work);
    if (!collective) continue;
    if (collective->root != none<Rank>) collective->root = peer_ids_.at(collective->root);
    collective->channel = own_channel(collective->channel);
    note_position(plan, *collective, cohort_.channels[collective->channel].group);
  }
  cohort_.cost_of.items.resize(plan.tasks.size(), none<CostId>);
  cohort_.plan = std::move(plan);
  return std::move(cohort_);
}

}  // namespace rehearse::detail::program
