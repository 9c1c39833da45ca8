#include "checker/symmetry/lone_rank.h"

#include <queue>

#include "checker/describer.h"
#include "checker/properties/wrong_value.h"
#include "runtime/rank_state.h"

namespace rehearse::detail::symmetry {

Plan tables_of(const Plan& plan) {
  return {.arithmetic = plan.arithmetic,
          .sources = plan.sources,
          .names = plan.names,
          .sites = plan.sites,
          .types = plan.types,
          .kernels = plan.kernels,
          .inputs = plan.inputs};
}

void put_alone(Plan& lone, const Plan& whole, const Cohort& cohort) {
  lone.ranks.items.assign(1, cohort.plan);
  lone.channels = cohort.channels;
  lone.groups = {};
  // Of a group's members it matters only where this rank stands, and whether there are others.
  for (const GroupId column : cohort.groups.ids()) {
    const Group& real = whole.groups[cohort.groups[column][0]];
    const std::size_t position = cohort.positions[column];
    std::vector<Rank> members;
    while (members.size() < std::min(real.members.size(), position + 2))
      members.push_back(id_at<Rank>(members.size()));
    std::swap(members[0], members[position]);
    lone.groups.add({real.name, Members(std::move(members)), real.backend});
  }
}

Run run_alone(const PreparedPlan& lone) {
  std::vector<TaskId> woken;
  RankState state(lone.wirings[Rank{0}], Model::buffered, woken);
  std::priority_queue<TaskId, std::vector<TaskId>, std::greater<>> ready;
  Run run;
  run.order.reserve(2 * lone.acts.size());
  while (!woken.empty() || !ready.empty()) {
    for (const TaskId task : woken) ready.push(task);
    woken.clear();
    const TaskId task = ready.top();
    ready.pop();
    if (!state.can_start(task)) continue;
    const ActId act = lone.acts.id(Rank{0}, task, state.acts_finished(task));
    state.start(task, woken);
    state.finish(task, woken);
    run.order.insert(run.order.end(), {start_of(act), finish_of(act)});
  }
  run.ending = state.has_ended() ? Ending::finished : Ending::stuck;
  return run;
}

LoneRank::Shown::Shown(const Plan& plan)
    : prepared(plan),
      joins(prepared.pairing, Model::unbuffered),
      run{one_after_another(prepared.acts)},
      history(prepared, joins, run) {}

LoneRank::LoneRank(const Ports& ports) : ports_(ports), plan_(tables_of(ports.folded.job.plan)) {}

const History& LoneRank::history_of(CohortId id) {
  if (std::exchange(cohort_, id) == id) return shown_->history;
  shown_.reset();
  put_alone(plan_, ports_.folded.job.plan, ports_.cohort(id));
  shown_ = std::make_unique<Shown>(plan_);
  return shown_->history;
}

const std::string& LoneRank::group_name_of(Rank rank, TaskId call) const {
  const Seat seat = ports_.seat_of(rank);
  const GroupId column = plan_.channels[plan_.channel_of(Rank{0}, plan_.ranks[Rank{0}].tasks[call])].group;
  return plan_
      .names[ports_.folded.job.plan.groups[ports_.cohort(seat.cohort).groups[column][seat.member]].name];
}

void LoneRank::make_real(Mention& mention, Rank rank) const {
  const Seat seat = ports_.seat_of(rank);
  ENSURE(seat.cohort == cohort_);
  mention.subject.rank = rank;
  TaskName& name = mention.name;
  if (name.peer != none<Rank>) name.peer = ports_.cohort(seat.cohort).peers[name.peer][seat.member];
  if (name.form == TaskName::Form::send || name.form == TaskName::Form::receive) {
    // No two columns of tags agree on the first rank.
    const Cohort& cohort = ports_.cohort(seat.cohort);
    for (const Message& message :
         cohort.plan.messages_of(std::get<Exchange>(cohort.plan.tasks[TaskId{mention.subject.task}].work))) {
      if (cohort.channels[message.channel].tag != name.tag) continue;
      name.tag = cohort.real_channel(seat.member, message.channel).tag;
      break;
    }
  }
  if (name.group) name.group = group_name_of(rank, TaskId{mention.subject.task});
}

Mention LoneRank::mention(Rank rank, TaskId task) {
  Mention made = Describer(history_of(ports_.seat_of(rank).cohort).prepared).mention(ActId{index(task)});
  make_real(made, rank);
  return made;
}

Mention LoneRank::mention(Rank rank, Party party) {
  const History& history = history_of(ports_.seat_of(rank).cohort);
  const ActId act{index(party.task)};
  const auto* exchange = std::get_if<Exchange>(&history.acts.task(act).work);
  const std::size_t offset = exchange ? party.message - exchange->messages.first : 0;
  Mention made =
      Describer(history.prepared).mention(id_at<PartyId>(history.pairing.parties_of(act).first + offset));
  make_real(made, rank);
  return made;
}

LaneName LoneRank::lane_of(Rank rank, TaskId task) {
  LaneName lane = Describer(history_of(ports_.seat_of(rank).cohort).prepared).lane(ActId{index(task)});
  if (lane.kind == LaneKind::queue) lane.name = group_name_of(rank, task);
  return lane;
}

}  // namespace rehearse::detail::symmetry
