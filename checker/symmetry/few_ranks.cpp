#include "checker/symmetry/few_ranks.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/overloaded.h"
#include "checker/properties/issue_order.h"
#include "checker/symmetry/lone_rank.h"
#include "plan/causes/cause.h"

namespace rehearse::detail::symmetry {
namespace {

// Adds the roots of their collectives, and sorts them. False if that makes too many.
bool add_roots(const Ports& ports, std::vector<Rank>& ranks, std::uint64_t most_tasks) {
  constexpr std::size_t most_ranks = 20'000;
  std::set<Rank> taken;
  for (std::uint64_t tasks = 0; !ranks.empty();) {
    const Rank rank = ranks.back();
    ranks.pop_back();
    if (!taken.insert(rank).second) continue;
    const Seat seat = ports.seat_of(rank);
    const Cohort& cohort = ports.cohort(seat.cohort);
    tasks += cohort.plan.tasks.size();
    if (tasks > most_tasks || taken.size() > most_ranks) return false;
    for (const Task& task : cohort.plan.tasks) {
      const auto* collective = std::get_if<Collective>(&task.work);
      if (collective && collective->root != none<Rank>)
        ranks.push_back(cohort.peers[collective->root][seat.member]);
    }
  }
  ranks.assign(taken.begin(), taken.end());
  return true;
}

// The job of just these ranks, numbered from 0 in their order.
class SmallJobMaker {
 public:
  SmallJobMaker(const Ports& ports, const std::vector<Rank>& ranks)
      : ports_(ports), whole_(ports.folded.job.plan), ranks_(ranks), plan_(tables_of(whole_)) {}

  Job make() && {
    // Values would be wrong without the others.
    for (Kernel& kernel : plan_.kernels) {
      if (const auto* fetch = std::get_if<Fetch>(&kernel.function))
        kernel.function = Opaque{NameId(fetch->name)};
    }
    group_for(GroupId{0});
    for (const Rank rank : ranks_) plan_.ranks.add(plan_of(ports_.seat_of(rank)));
    return {.plan = std::move(plan_)};
  }

 private:
  // None for one of the others.
  Rank number_of(Rank rank) const {
    const auto found = std::ranges::lower_bound(ranks_, rank);
    return found == ranks_.end() || *found != rank ? none<Rank> : id_at<Rank>(found - ranks_.begin());
  }

  GroupId group_for(GroupId real) {
    const auto [entry, is_new] = groups_.try_emplace(real);
    if (!is_new) return entry->second;
    const Group& group = whole_.groups[real];
    std::vector<Rank> members;
    for (const Rank member : group.members) {
      if (number_of(member) != none<Rank>) members.push_back(number_of(member));
    }
    return entry->second = plan_.groups.add({group.name, Members(std::move(members)), group.backend});
  }

  ChannelId channel_for(Seat seat, ChannelId id) {
    Channel channel = ports_.cohort(seat.cohort).real_channel(seat.member, id);
    channel.group = group_for(channel.group);
    const auto [entry, is_new] = channels_.try_emplace(channel);
    return is_new ? entry->second = plan_.channels.add(channel) : entry->second;
  }

  RankPlan plan_of(Seat seat) {
    const Cohort& cohort = ports_.cohort(seat.cohort);
    RankPlan own = cohort.plan;
    own.messages.clear();
    for (Task& task : own.tasks) {
      ChannelId channel = none<ChannelId>;
      if (auto* collective = std::get_if<Collective>(&task.work)) {
        channel = collective->channel = channel_for(seat, collective->channel);
        if (collective->root != none<Rank>)
          collective->root = number_of(cohort.peers[collective->root][seat.member]);
      } else if (const auto* exchange = std::get_if<Exchange>(&task.work)) {
        const auto first = static_cast<std::uint32_t>(own.messages.size());
        for (Message message : cohort.plan.messages_of(*exchange)) {
          channel = message.channel = channel_for(seat, message.channel);
          message.peer = number_of(cohort.peers[message.peer][seat.member]);
          if (message.peer != none<Rank>) own.messages.push_back(message);
        }
        const auto count = static_cast<std::uint32_t>(own.messages.size()) - first;
        task.work = count == 0 ? Work(Wait{}) : Exchange{{first, count}};
      }
      if (own.lanes[task.lane].kind == LaneKind::queue)
        own.lanes[task.lane].name = plan_.group_of(channel).name;
    }
    return own;
  }

  const Ports& ports_;
  const Plan& whole_;
  const std::vector<Rank>& ranks_;
  Plan plan_;
  std::map<GroupId, GroupId> groups_;
  std::map<Channel, ChannelId> channels_;
};

// Gives what was found in the small job the numbers of the real ranks. Who else is held up is dropped, since
// that is not known of the others.
class RankRestorer {
 public:
  explicit RankRestorer(const std::vector<Rank>& ranks) : ranks_(ranks) {}

  // False for a finding that the whole job need not have.
  bool restore(Finding& finding) const {
    Cause cause = *finding.cause;
    const bool is_kept = std::visit([&](auto& what) { return this->restore_cause(what); }, cause.what);
    finding.cause = std::make_shared<const Cause>(std::move(cause));
    if (finding.kind == Kind::hang) finding.ranks = finding.culprits;
    restore(finding.ranks);
    restore(finding.culprits);
    restore(finding.alike);
    return is_kept;
  }

  void restore(Mention& mention) const {
    restore(mention.subject.rank);
    restore(mention.name.peer);
  }

 private:
  void restore(Rank& rank) const {
    if (rank != none<Rank>) rank = ranks_[index(rank)];
  }
  void restore(std::vector<Rank>& ranks) const {
    for (Rank& rank : ranks) restore(rank);
  }

  bool restore_cause(causes::WaitCycle& cycle) const {
    for (causes::Waiting& link : cycle.links) {
      restore(link.waiter);
      restore(link.awaited);
      restore(link.absent);
    }
    for (causes::Stop& stop : cycle.stops) restore(stop.ranks);
    cycle.victims.clear();
    return true;
  }
  bool restore_cause(causes::MissingPartner& missing) const {
    restore(missing.call);
    restore(missing.present);
    restore(missing.absent);
    missing.victims.clear();
    return true;
  }
  bool restore_cause(causes::DifferingCalls& calls) const {
    for (causes::DifferingCalls::Camp& camp : calls.camps) {
      restore(camp.signature.root);
      restore(camp.first);
      restore(camp.ranks);
    }
    return true;
  }
  bool restore_cause(causes::NeverReceived& message) const {
    restore(message.call);
    restore(message.absent);
    return true;
  }
  template <class Other>
  bool restore_cause(Other& /*cause*/) const {
    return false;
  }

  const std::vector<Rank>& ranks_;
};

}  // namespace

Result check_few_ranks(const Ports& ports, std::vector<Rank> ranks, const CheckOptions& options) {
  if (ranks.empty() || !add_roots(ports, ranks, options.limits.tasks.most)) return {};
  Job job = SmallJobMaker(ports, ranks).make();
  const Scenario scenario{.lower = [&](const Picker&) { return job; }};
  CheckOptions own = options;
  own.most_acts_to_keep = 0;
  Result small = check(scenario, own).result;
  const RankRestorer restorer(ranks);
  Result result;
  for (Finding& finding : small.findings) {
    if (restorer.restore(finding)) result.findings.push_back(std::move(finding));
  }
  // The small job's own check may have stopped at a fault that only its smaller groups have.
  if (std::ranges::count(options.assumptions, Model::one_call_at_a_time, &Assumption::model) > 0)
    return result;
  if (std::optional<remarks::OppositeOrders> orders = find_opposite_orders(PreparedPlan(job.plan))) {
    restorer.restore(orders->first);
    restorer.restore(orders->second);
    result.remarks.emplace_back(std::move(*orders));
  }
  return result;
}

}  // namespace rehearse::detail::symmetry
