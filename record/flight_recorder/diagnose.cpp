#include "record/flight_recorder/diagnose.h"

#include <algorithm>
#include <set>

#include "plan/causes/cause.h"
#include "record/flight_recorder/diagnosis.h"

namespace rehearse::detail::dumps {
namespace {

Finding finding_of(Kind kind, Diagnosis fault) {
  const auto ascending = [](const std::vector<Rank>& ranks) {
    const std::set<Rank> distinct(ranks.begin(), ranks.end());
    return std::vector(distinct.begin(), distinct.end());
  };
  return {.kind = kind,
          .cause = because(std::move(fault.cause)),
          .ranks = ascending(fault.ranks),
          .culprits = ascending(fault.culprits),
          .alike = ascending(fault.alike)};
}

// Why logs without a finding may still not show a healthy job, with one example for each reason.
class DoubtFinder {
 public:
  explicit DoubtFinder(const Logs& logs) : logs_(logs) {}

  std::set<Gap> run(const std::vector<Dump>& dumps) && {
    if (std::ranges::all_of(dumps, [](const Dump& dump) { return dump.calls.empty(); }))
      add(Doubt::no_calls, "", {});
    for (const ProcessGroup& group : logs_.groups) look_at(group);
    for (const Dump& dump : dumps) {
      if (!dump.unknown_name.empty()) add(Doubt::unknown_name, dump.unknown_name, {dump.rank});
      for (const LoggedCall& call : dump.calls) look_at(Sighting{&dump, &call});
    }
    return std::move(found_);
  }

 private:
  using Doubt = gaps::UnclearDumps::Doubt;

  void add(Doubt doubt, const std::string& name, std::vector<Rank> ranks) {
    if (told_.insert(doubt).second) found_.insert(gaps::UnclearDumps{doubt, name, std::move(ranks)});
  }
  void add(Doubt doubt, Sighting call) {
    if (!told_.contains(doubt)) add(doubt, logs_.name(call), {call.rank()});
  }

  void look_at(const ProcessGroup& group) {
    if (group.members.empty()) return;
    const Member& furthest = *std::ranges::max_element(group.members, {}, &Member::completed);
    for (const Member& member : group.members) {
      if (member.knows_issued && member.issued < furthest.completed)
        add(Doubt::uneven_group, group.name, {furthest.rank, member.rank});
    }
  }

  void look_at(Sighting own) {
    const LoggedCall& call = *own.call;
    if (own.origin().is_of_hook) return add(Doubt::only_issued, own);
    const ProcessGroup& group = logs_.group_of(own);
    if (call.form == Form::collective) {
      if (!group.is_aligned) add(Doubt::unaligned_group, group.name, {});
      return;
    }
    const Rank peer = logs_.peer_of(own);
    if (peer == none<Rank>) return add(Doubt::no_peer, own);
    if (logs_.looks_open(own)) return;
    if (call.may_be_batched) add(Doubt::maybe_batched, own);
    if (logs_.pairs_from_start(own) && logs_.calls_in(logs_.meeting_of(own)).size() < 2)
      add(Doubt::uneven_group, group.name, {own.rank(), peer});
  }

  const Logs& logs_;
  std::set<Doubt> told_;
  std::set<Gap> found_;
};

}  // namespace

Result diagnose(const Folder& folder, const Hints& hints, const Limits& limits) {
  const Logs logs(folder.dumps, hints, limits.ranks);
  const Standstill standstill = find_standstill(logs);
  Result result;
  const std::vector<Diagnosis> mismatches = find_logged_mismatches(logs, standstill);
  for (const Diagnosis& mismatch : mismatches)
    result.findings.push_back(finding_of(Kind::mismatch, mismatch));
  for (Diagnosis& hang : find_logged_hangs(logs, standstill, mismatches, result.gaps))
    result.findings.push_back(finding_of(Kind::hang, std::move(hang)));
  if (result.findings.empty()) result.gaps.merge(DoubtFinder(logs).run(folder.dumps));

  const bool is_nccl = std::ranges::any_of(logs.groups, &ProcessGroup::follows_device);
  result.checked = {.backend = is_nccl ? Backend::nccl : Backend::gloo,
                    .ranks = static_cast<std::uint32_t>(logs.dumps.size()),
                    .properties = {{Kind::mismatch, Coverage::sampled}, {Kind::hang, Coverage::sampled}}};
  bool has_hook = false;
  for (const Dump& dump : folder.dumps) {
    result.checked.tasks += dump.calls.size();
    has_hook = has_hook || std::ranges::any_of(dump.origins, &Origin::is_of_hook);
  }
  const std::vector<Rank>& missing = logs.ranks_without_dump;
  conclude(result, missing.empty() ? Verdict::passed : Verdict::inconclusive);
  if (!missing.empty()) result.remarks.emplace_back(remarks::DumpsMissing{missing});
  if (!is_nccl && result.findings.empty() && (!has_hook || result.gaps.empty()))
    result.remarks.emplace_back(remarks::MessagesUnlogged{});
  if (!folder.ignored.empty())
    result.remarks.emplace_back(remarks::FilesIgnored{folder.ignored.size(), folder.ignored[0]});
  return result;
}

}  // namespace rehearse::detail::dumps
