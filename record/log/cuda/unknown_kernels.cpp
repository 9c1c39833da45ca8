#include "record/log/cuda/unknown_kernels.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "plan/recording.h"
#include "record/log/cuda/races.h"
#include "sim/run.h"

namespace rehearse::detail::call_log {
namespace {

std::string name_of_launch(const Plan& plan, const UnknownKernels::Launch& launch) {
  return plan.names[plan.function_if<Opaque>(plan.ranks[launch.rank].tasks[launch.task])->name];
}

std::string launch_text(const Plan& plan, const UnknownKernels::Launch& launch) {
  return fmt::format("{} at {}", ticked(name_of_launch(plan, launch)),
                     source_line_text(plan.place_of(plan.ranks[launch.rank].tasks[launch.task].site)));
}

// Whether the party's host learns something from the meeting. What NCCL moves stays on the devices.
bool informs_host(const PreparedPlan& prepared, PartyId party) {
  const Pairing& pairing = prepared.pairing;
  const Message* message = pairing.message_of(party);
  if (message ? message->direction == Direction::send : !moves_data(pairing.collective_of(party)->pattern))
    return false;
  return prepared.plan.backend_of(pairing.channel_of(party)) == Backend::mpi;
}

// A rank that hears from one with wrong values may have them too. Returns each rank's first such task.
Table<Rank, TaskId> spread_gaps(const PreparedPlan& prepared) {
  const Pairing& pairing = prepared.pairing;
  Table<Rank, TaskId> gaps;
  std::vector<ActId> open;
  for (const RankPlan& rank : prepared.plan.ranks) gaps.add(id_at<TaskId>(rank.tasks.size()));
  const auto distrust_from = [&](Rank rank, std::size_t first) {
    for (; index(gaps[rank]) > first; open.push_back(prepared.acts.id(rank, gaps[rank], 0)))
      gaps[rank] = TaskId{index(gaps[rank]) - 1};
  };
  for (const Rank rank : gaps.ids()) distrust_from(rank, index(prepared.plan.ranks[rank].first_after_gap));
  Table<Rank, TaskId> firsts(gaps.size(), none<TaskId>);
  Table<MeetingId, bool> is_seen(pairing.meetings().size());
  while (!open.empty()) {
    const ActId act = open.back();
    open.pop_back();
    for (const PartyId party : pairing.parties_of(act)) {
      const MeetingId meeting = pairing.meeting_of(party);
      if (is_seen[meeting]) continue;
      is_seen[meeting] = true;
      for (const PartyId member : pairing.members_of(meeting)) {
        const Act& call = prepared.acts[pairing.act_of(member)];
        // A further GPU does what its process tells it to.
        const bool is_told = is_relay(prepared.plan, call.rank, prepared.acts.task(pairing.act_of(member))) &&
                             call.rank > pairing.rank_of(party);
        if (!is_told && !informs_host(prepared, member)) continue;
        firsts[call.rank] = std::min(firsts[call.rank], TaskId{index(call.task) + 1});
        distrust_from(call.rank, index(call.task) + 1);
      }
    }
  }
  return firsts;
}

// Whether every call has its partners, and was made before any wrong value was known.
bool are_calls_untouched(const PreparedPlan& prepared) {
  const Pairing& pairing = prepared.pairing;
  for (const PartyId party : pairing.parties()) {
    const Act& call = prepared.acts[pairing.act_of(party)];
    if (!prepared.plan.ranks[call.rank].is_trusted(call.task) ||
        !pairing.is_complete(pairing.meeting_of(party)))
      return false;
  }
  return true;
}

}  // namespace

std::vector<std::string> UnknownKernels::settle(Plan& plan, bool is_complete) const {
  std::vector<std::string> omissions = possible_races(plan);
  if (arrivals_.empty()) return omissions;
  omissions.push_back(text_of(plan, arrivals_[0]));
  if (arrivals_[0].is_harmless) return omissions;
  const PreparedPlan prepared(plan);
  if (is_complete && are_calls_untouched(prepared)) {
    for (RankPlan& rank : plan.ranks) {
      rank.first_after_gap = none<TaskId>;
      rank.extent = Extent::whole;
    }
    return omissions;
  }
  const Table<Rank, TaskId> gaps = spread_gaps(prepared);
  for (const Rank rank : gaps.ids()) {
    if (gaps[rank] == none<TaskId>) continue;
    plan.ranks[rank].first_after_gap = std::min(plan.ranks[rank].first_after_gap, gaps[rank]);
    plan.ranks[rank].extent = Extent::cut_off;
  }
  return omissions;
}

std::string UnknownKernels::text_of(const Plan& plan, const Arrival& arrival) const {
  const auto launch = std::ranges::find(launches_, arrival.kernel,
                                        [&](const Launch& one) { return name_of_launch(plan, one); });
  return fmt::format(
      "kernels do not run, so at {} rank {} got wrong values in place of those from {}; what the program "
      "does with them may not be what it does on a GPU",
      source_line_text(plan.place_of(arrival.site)), index(arrival.rank),
      launch == launches_.end() ? "a kernel or a device's variable" : launch_text(plan, *launch));
}

// Lets each kernel touch all that it can reach.
std::vector<std::string> UnknownKernels::possible_races(const Plan& plan) const {
  constexpr std::size_t most_told = 3;
  if (launches_.empty()) return {};
  if (const auto loose = std::ranges::find(launches_, true, &Launch::is_unbounded); loose != launches_.end())
    return {fmt::format("the memory that {} uses is not known, so races are not ruled out",
                        launch_text(plan, *loose))};
  Plan worst = plan;
  for (RankPlan& rank : worst.ranks) rank.first_after_gap = none<TaskId>;  // These are only doubts.
  std::set<std::pair<Rank, std::uint32_t>> tasks;
  for (const Launch& launch : launches_) {
    RankPlan& rank = worst.ranks[launch.rank];
    auto& compute = std::get<Compute>(rank.tasks[launch.task].work);
    compute = store_kernel(rank, compute.kernel, launch.may_read, launch.may_write);
    tasks.emplace(launch.rank, index(launch.task));
  }
  std::set<std::string> sentences;
  for (const causes::Race& race : races_in(worst)) {
    const bool is_first = tasks.contains({race.earlier.task.rank(), race.earlier.task.subject.task});
    const auto& [kernel, other] =
        is_first ? std::tie(race.earlier, race.later) : std::tie(race.later, race.earlier);
    sentences.insert(
        fmt::format("kernels do not run, so races are not ruled out: {} at {} can reach memory that is {} at "
                    "{}, and nothing orders the two",
                    ticked(kernel.task.name.name), source_line_text(kernel.place),
                    other.use == causes::Race::Use::free ? "freed" : "used", source_line_text(other.place)));
    if (sentences.size() == most_told) break;
  }
  return {sentences.begin(), sentences.end()};
}

}  // namespace rehearse::detail::call_log
