#include "checker/symmetry/own_edges.h"

#include <algorithm>
#include <boost/icl/interval_set.hpp>
#include <map>
#include <set>

#include "checker/order/happens_before.h"
#include "checker/properties/race.h"
#include "plan/causes/cause.h"
#include "runtime/access.h"

namespace rehearse::detail::symmetry {
namespace {

// A moment's causes have lower ids, and each set includes the moment itself.
Table<Moment, bool> causes_of(const History& history, Moment last) {
  Table<Moment, bool> causes(2 * history.acts.size());
  causes[last] = true;
  for (std::size_t i = index(last) + 1; i-- > 0;) {
    if (causes[id_at<Moment>(i)])
      history.for_each_local_cause(id_at<Moment>(i), [&](Moment cause) { causes[cause] = true; });
  }
  return causes;
}

Table<Moment, bool> effects_of(const History& history, Moment first) {
  Table<Moment, bool> effects(2 * history.acts.size());
  effects[first] = true;
  for (const Moment moment : effects.ids())
    history.for_each_local_cause(moment,
                                 [&](Moment cause) { effects[moment] = effects[moment] || effects[cause]; });
  return effects;
}

// A path through other ranks leaves by the start of a call that follows `first`. It returns by the finish of
// one that `second` follows, and that the call by which it left does not.
bool may_be_ordered(const History& history, ActId first, ActId second) {
  const Table<Moment, bool> after = effects_of(history, finish_of(first));
  if (after[start_of(second)]) return true;
  const Table<Moment, bool> before = causes_of(history, start_of(second));
  std::set<LaneId> lanes;
  for (const ActId exit : history.acts.ids()) {
    const Task& task = history.acts.task(exit);
    if (!task.is_call() || !after[start_of(exit)] || !lanes.insert(task.lane).second) continue;
    const Table<Moment, bool> too_early = causes_of(history, start_of(exit));
    for (const ActId entry : history.acts.ids()) {
      if (history.acts.task(entry).is_call() && before[finish_of(entry)] && !too_early[finish_of(entry)])
        return true;
    }
  }
  return false;
}

bool is_certain(const History& history, const causes::Race& race) {
  const ActId earlier{race.earlier.task.subject.task};
  const ActId later{race.later.task.subject.task};
  return earlier == later ||
         (!may_be_ordered(history, earlier, later) && !may_be_ordered(history, later, earlier)) ||
         (race.earlier.use == causes::Race::Use::free &&
          effects_of(history, finish_of(earlier))[start_of(later)]);
}

// The bytes of each allocation that hold no value.
class UnwrittenBytes {
 public:
  explicit UnwrittenBytes(const Plan& plan) : own_(plan.ranks[Rank{0}]) {
    for (const BufferId id : own_.buffers.ids()) {
      const Buffer& buffer = own_.buffers[id];
      if (!buffer.is_view() && buffer.initially == Initially::unwritten)
        zones_[id].add(Zone(0, plan.types[buffer.type].bytes()));
    }
  }

  // False if it reads any.
  bool apply(const Access& access, bool leaves_undefined) {
    constexpr std::uint64_t any_size = std::uint64_t{1} << 60U;
    const ByteRange range =
        access.range == none<RangeId> ? ByteRange{.length = any_size} : own_.ranges[access.range];
    auto& zones = zones_[access.buffer];
    for (std::uint32_t block = 0; block < range.count && (leaves_undefined || !zones.empty()); ++block) {
      const Zone zone(range.begin_of(block), range.begin_of(block) + range.length);
      if (access.use == Use::read && intersects(zones, zone)) return false;
      if (access.use == Use::write) leaves_undefined ? zones.add(zone) : zones.subtract(zone);
    }
    return true;
  }

 private:
  using Zone = boost::icl::right_open_interval<std::uint64_t>;

  const RankPlan& own_;
  std::map<BufferId, boost::icl::interval_set<std::uint64_t, std::less, Zone>> zones_;
};

}  // namespace

OwnRaces own_races_in(const History& history) {
  const std::vector<Rank> suspects = ranks_that_may_race(history);
  if (suspects.empty()) return {};
  OwnRaces races{.is_ruled_out = false};
  Taint taint;
  for (Evidence& evidence : find_races(history, suspects, taint)) {
    if (is_certain(history, *cause_if<causes::Race>(evidence.finding)))
      races.certain.push_back(std::move(evidence.finding));
  }
  return races;
}

bool never_competes_for_a_turn(const History& history) {
  HappensBefore order(history);
  std::vector<Question> questions;
  ActId previous = none<ActId>;
  for (const ActId act : history.acts.ids()) {
    if (!takes_call_turn(history.plan, Model::one_call_at_a_time, Rank{0}, history.acts.task(act))) continue;
    if (previous != none<ActId> && !order.is_plain({previous, act})) questions.push_back({previous, act});
    previous = act;
  }
  return order.left_open_by_own_edges(questions).empty();
}

bool reads_only_written_bytes(const History& history) {
  const RankPlan& own = history.plan.ranks[Rank{0}];
  for (const BufferId buffer : own.buffers.ids()) {
    if (reinterprets(history.plan, Rank{0}, buffer)) return false;
  }
  UnwrittenBytes unwritten(history.plan);
  bool is_sound = true;
  for (const Task& task : own.tasks) {
    const auto* collective = std::get_if<Collective>(&task.work);
    const bool leaves_undefined = collective && collective->leaves_output_undefined_on(Rank{0});
    for_each_access(own, task, [&](const Access& access) {
      is_sound = is_sound && unwritten.apply(access, leaves_undefined);
    });
  }
  return is_sound;
}

}  // namespace rehearse::detail::symmetry
