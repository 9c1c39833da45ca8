#include "record/flight_recorder/diagnose.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "plan/causes/cause.h"
#include "record/flight_recorder/hangs.h"
#include "record/flight_recorder/mismatches.h"

namespace rehearse::detail::dumps {
namespace {

void sort_uniquely(std::vector<Rank>& ranks) {
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
}

// A call that has completed on one rank, and that another's dump does not have yet.
std::optional<std::string> unevenness_of(const Logs& logs) {
  for (const ProcessGroup& process_group : logs.groups) {
    for (const auto& [ends, link] : process_group.links) {
      const bool are_whole = std::ranges::all_of(std::array{ends.first, ends.second}, [&](Rank rank) {
        return logs.dumps[rank] && logs.dumps[rank]->is_whole;
      });
      if (!are_whole || link.sends.size() == link.receives.size()) continue;
      return fmt::format("in group {}, rank {} has {} to rank {}, which has {}", process_group.name,
                         index(ends.first), counted(link.sends.size(), "send"), index(ends.second),
                         counted(link.receives.size(), "receive"));
    }
    if (process_group.members.empty()) continue;
    const Member& furthest = *std::ranges::max_element(process_group.members, {}, &Member::completed);
    for (const Member& member : process_group.members) {
      if (!member.knows_issued || member.issued >= furthest.completed) continue;
      return fmt::format("in group {}, rank {} has completed {}, and rank {} has issued only {}",
                         process_group.name, index(furthest.rank), counted(furthest.completed, "collective"),
                         index(member.rank), member.issued);
    }
  }
  return std::nullopt;
}

// Why logs without a finding still do not show a healthy job.
std::vector<std::string> gaps_in(const Logs& logs, std::uint64_t calls) {
  std::vector<std::string> gaps;
  if (calls == 0) gaps.emplace_back("the dumps hold no calls; set TORCH_FR_BUFFER_SIZE=2000 for the job");
  if (const auto unevenness = unevenness_of(logs))
    gaps.push_back(*unevenness + ": the dumps are of different moments, or a buffered call has no partner");
  return gaps;
}

}  // namespace

Result diagnose(const Folder& folder, const Hints& hints, const Limits& limits) {
  const Logs logs(folder.dumps, hints, limits.ranks);
  const Standstill standstill = find_standstill(logs);
  std::vector<Diagnosis> found = find_logged_mismatches(logs, standstill);
  Hangs hangs = find_logged_hangs(logs, standstill, found);
  std::ranges::move(hangs.findings, std::back_inserter(found));
  Result result;
  for (auto& [kind, severity, message, labels, reasons, notes, help, ranks, culprits] : found) {
    sort_uniquely(ranks);
    sort_uniquely(culprits);
    result.findings.push_back(
        {kind, severity, because(causes::Stated{{message, labels, reasons, notes, help}}), ranks, culprits});
  }

  const bool is_nccl = std::ranges::any_of(logs.groups, &ProcessGroup::follows_device);
  result.checked = {.backend = is_nccl ? Backend::nccl : Backend::gloo,
                    .ranks = static_cast<std::uint32_t>(logs.dumps.size()),
                    .properties = {{Kind::mismatch, Coverage::sampled}, {Kind::hang, Coverage::sampled}}};
  for (const Dump& dump : folder.dumps) result.checked.tasks += dump.calls.size();
  if (result.findings.empty()) {
    result.notes = std::move(hangs.doubts);
    std::ranges::move(gaps_in(logs, result.checked.tasks), std::back_inserter(result.notes));
  }
  if (const std::vector<Rank> missing = logs.ranks_without_dump(); !missing.empty())
    result.notes.push_back("there is no dump of " + ranks_text(missing));
  conclude(result, result.notes.empty() ? Verdict::passed : Verdict::inconclusive);
  if (!is_nccl && result.findings.empty())
    result.notes.emplace_back("gloo logs no sends or receives, so a hang among those cannot be seen");
  if (!folder.ignored.empty()) {
    result.notes.push_back(fmt::format("ignored {}, such as {}", counted(folder.ignored.size(), "other file"),
                                       ticked(folder.ignored[0])));
  }
  return result;
}

}  // namespace rehearse::detail::dumps
