#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "plan/cohorts.h"
#include "script/lockstep.h"

namespace rehearse::detail::program {

constexpr std::uint64_t tag_bound = 1U << 31U;
constexpr bool is_cost(double cost) { return cost >= 0 && cost <= 1e15; }

// Beside a script that runs for many ranks in lockstep, `Host` builds the plan of the first. This notes what
// each of the others has in place of the first's peers, tags, groups and costs. It splits the run wherever
// one of them would get another plan or an error. So a peer, a tag or a group of the first stands for one
// column.
class Columns {
 public:
  // None for a name that the scenario does not declare.
  using FindGroup = std::function<GroupId(std::string_view name)>;
  using AddGroup = std::function<GroupId(std::string_view name, std::vector<Rank> members)>;

  Columns(script::Lockstep& lockstep, const Plan& plan, std::span<const Rank> ranks);

  // Each takes what the script gave, which has been accepted for the first rank.
  void note_peer(script::Value peer);
  void note_tag(script::Value tag);
  void note_declared_group(script::Value name, GroupId first, const FindGroup& find);
  void note_made_group(script::Value name, GroupId first);
  // `members` is a range that varies, or a tuple.
  void note_making(script::Value name, script::Value members, GroupId parent, GroupId first,
                   const FindGroup& find, const AddGroup& add);
  void note_cost(script::Value cost, TaskId task);
  void require_member(Rank peer, GroupId group);

  // The groups that each rank has made.
  std::vector<Column<GroupId>> made_groups() const;
  // From the plan of the first rank.
  Cohort finish(RankPlan plan) &&;

 private:
  struct Making {
    script::Value name;
    Column<GroupId> groups;
  };

  template <class T, class ValueOf>
  Column<T> column_of(const script::Partition& partition, const ValueOf& value_of);
  template <class Id>
  void add_column(Table<Id, Column<Id>>& table, std::map<Id, Id>& ids, Column<Id> column);
  template <class Id>
  void part_where_columns_agree(const Table<Id, Column<Id>>& table, std::size_t bound);
  void add_groups(Column<GroupId> column);
  std::vector<Rank> members_for(script::Value members, std::size_t instance);
  void require_different_names();
  void note_position(const RankPlan& plan, const Collective& collective, GroupId group);

  script::Lockstep& lockstep_;
  const Plan& plan_;
  Cohort cohort_;
  // From what the first rank has to the column's id.
  std::map<Rank, Rank> peer_ids_;
  std::map<GroupId, GroupId> group_ids_;
  std::map<Tag, Tag> tag_ids_;
  Table<Tag, Column<Tag>> tags_;
  std::map<GroupId, Making> makings_;
  // What has been looked at already.
  std::set<const script::Varying*> known_peers_;
  std::set<const script::Varying*> known_tags_;
  std::set<const script::Varying*> known_names_;
  std::map<const script::Varying*, CostId> known_costs_;
  std::set<std::pair<Rank, GroupId>> known_members_;
  std::set<GroupId> known_made_groups_;
  std::set<GroupId> known_positions_;
};

}  // namespace rehearse::detail::program
