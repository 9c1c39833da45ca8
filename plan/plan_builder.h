#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/limits.h"
#include "plan/plan.h"

namespace rehearse::detail {

// Fills a plan's shared tables, giving equal entries one id, and holds the plan to the limit on tasks.
class PlanBuilder {
 public:
  static constexpr GroupId world{0};

  // `backend` is that of the world.
  PlanBuilder(Backend backend, Arithmetic arithmetic, std::uint32_t rank_count, const Limits& limits);

  SourceId source(SharedSource source) { return plan_.sources.add(std::move(source)); }
  SiteId site(const Site& site) { return plan_.sites.add(site); }
  NameId name(std::string_view text);
  // Skips the search for an equal name. Only for a site's label, which nothing compares.
  NameId label(std::string text) { return plan_.names.add(std::move(text)); }
  // Makes room for so many sites, each with a label. Growing the tables would touch twice the memory.
  void reserve_sites(std::size_t count) {
    plan_.sites.items.reserve(count);
    plan_.names.items.reserve(count);
  }
  TypeId type(const TensorType& type) { return intern(type_ids_, plan_.types, type); }
  KernelId kernel(const Kernel& kernel) { return intern(kernel_ids_, plan_.kernels, kernel); }
  InputId input(const Input& input) { return intern(input_ids_, plan_.inputs, input); }
  ChannelId channel(const Channel& channel) { return intern(channel_ids_, plan_.channels, channel); }
  // The members keep their order. Without a backend, it has the world's.
  GroupId group(std::string_view group_name, std::vector<Rank> members, std::optional<Backend> backend = {});

  // Both throw `InputError` at the site that passes the limit. A task joins the order of an ordered lane
  // only through `Lane::order`.
  TaskId add(Rank rank, const Task& task);
  BufferId add(Rank rank, const Buffer& buffer);

  RankPlan& operator[](Rank rank) { return plan_.ranks[rank]; }
  const Plan& plan() const { return plan_; }
  Plan finish() && { return std::move(plan_); }

 private:
  template <class Id, class T>
  static Id intern(std::map<T, Id>& ids, Table<Id, T>& table, const T& entry) {
    const auto [position, is_new] = ids.try_emplace(entry, id_at<Id>(table.size()));
    if (is_new) table.add(entry);
    return position->second;
  }
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  Plan plan_;
  Limit limit_;
  std::uint64_t acts_ = 0;
  std::uint64_t buffers_ = 0;
  std::unordered_map<std::string, NameId, NameHash, std::equal_to<>> name_ids_;
  std::map<TensorType, TypeId> type_ids_;
  std::map<Kernel, KernelId> kernel_ids_;
  std::map<Input, InputId> input_ids_;
  std::map<Channel, ChannelId> channel_ids_;
};

}  // namespace rehearse::detail
