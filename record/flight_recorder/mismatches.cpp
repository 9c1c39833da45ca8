#include <algorithm>
#include <map>
#include <optional>

#include "checker/properties/paired_calls.h"
#include "plan/causes/cause.h"
#include "record/flight_recorder/diagnosis.h"

namespace rehearse::detail::dumps {
namespace {

using Sightings = std::vector<Sighting>;

CallSignature logged_signature(const Logs& logs, Sighting sighting) {
  const Origin& origin = sighting.origin();
  const LoggedCall& call = *sighting.call;
  if (call.form != Form::collective) return {"", std::max(call.inputs, call.outputs), origin.dtypes};
  if (!origin.known) return {origin.operation};
  CallSignature signature{std::string(origin.known->name)};
  // NCCL's entry for a scatter has other tensors on the root than elsewhere.
  if (origin.known->name == "scatter" && logs.group_of(sighting).follows_device) return signature;
  const Compared compared = origin.known->compared;
  if (compared != Compared::nothing) signature.dtype = origin.dtypes;
  if (compared == Compared::inputs) signature.count = call.inputs;
  if (compared == Compared::outputs) signature.count = call.outputs;
  return signature;
}

// Without the start of both logs, two messages are known to pair only if each is its rank's oldest open call.
// A hook's are never known to, because gloo pairs by tags that it does not log.
bool surely_pair(const Logs& logs, const Standstill& standstill, const Sightings& calls) {
  if (calls[0].call->form == Form::collective) return logs.group_of(calls[0]).is_aligned;
  const auto is_oldest = [&](Sighting call) { return standstill.stands[call.rank()].is_first(call); };
  return !calls[0].origin().is_of_hook &&
         (logs.pairs_from_start(calls[0]) || std::ranges::all_of(calls, is_oldest));
}

bool disagree(const Logs& logs, const Sightings& calls) {
  const CallSignature first = logged_signature(logs, calls[0]);
  return std::ranges::any_of(calls, [&](Sighting call) {
    return difference_between(first, logged_signature(logs, call)).has_value();
  });
}

// Splits are not logged, but what all members give must be what they all take.
bool is_unbalanced(const Logs& logs, const Sightings& calls) {
  const ProcessGroup& group = logs.group_of(calls[0]);
  const Operation* operation = calls[0].origin().known;
  if (!operation || operation->name != "all_to_all" || group.is_guessed ||
      calls.size() != group.members.size())
    return false;
  std::uint64_t balance = 0;
  for (const Sighting call : calls)
    balance += static_cast<std::uint64_t>(call.call->inputs - call.call->outputs);
  return balance != 0;
}

Diagnosis mismatch_among(const Logs& logs, const Sightings& calls) {
  std::vector<PairedCall> paired;
  std::vector<Rank> ranks;
  for (const Sighting call : calls) {
    paired.push_back({call.rank(), logged_signature(logs, call)});
    ranks.push_back(call.rank());
  }
  const bool is_message = calls[0].call->form != Form::collective;
  const std::optional<Finding> found = disagreement_among(
      paired, [&](std::size_t i) { return logs.mention(calls[i]).mention; },
      is_message ? 0 : logs.unseen_members_of(logs.group_of(calls[0])));
  if (!found) return {{causes::Imbalance{}, {{logs.mention(calls[0]), ranks}}}, ranks, ranks};

  constexpr std::ptrdiff_t most_camps = 4;
  causes::DifferingCalls differing = *cause_if<causes::DifferingCalls>(*found);
  auto& camps = differing.camps;
  if (std::ssize(camps) > most_camps) camps.erase(camps.begin() + most_camps - 1, camps.end() - 1);
  std::vector<causes::RanksAtCall> stops;
  for (auto& camp : camps) {
    const Sighting first = logs.sighting_of(camp.first.subject);
    stops.push_back({logs.mention(first), camp.ranks});
    camp.first = stops.back().call.mention;
    camp.signature.dtype = first.origin().dtypes;  // It is shown even where it is not compared.
  }
  return {{std::move(differing), std::move(stops)}, ranks, found->culprits};
}

}  // namespace

std::vector<Diagnosis> find_logged_mismatches(const Logs& logs, const Standstill& standstill) {
  std::map<LinkId, Sightings> earliest;
  for (const MeetingId meeting : logs.meetings()) {
    Sightings calls = logs.calls_in(meeting);
    if (!surely_pair(logs, standstill, calls) || !(disagree(logs, calls) || is_unbalanced(logs, calls)))
      continue;
    Sightings& known = earliest[logs.link_of(meeting)];
    if (known.empty() || calls[0].call->sequence < known[0].call->sequence) known = std::move(calls);
  }
  std::multimap<std::int64_t, Diagnosis> by_time;
  for (const auto& [link, calls] : earliest)
    by_time.emplace(calls[0].call->created_ns, mismatch_among(logs, calls));
  std::vector<Diagnosis> faults;
  faults.reserve(by_time.size());
  for (auto& [time, fault] : by_time) faults.push_back(std::move(fault));
  return merged(std::move(faults));
}

}  // namespace rehearse::detail::dumps
