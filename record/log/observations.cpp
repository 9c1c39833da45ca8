#include "record/log/observations.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "record/log/idle_listener.h"
#include "record/log/reader.h"

namespace rehearse::detail::call_log {
namespace {

constexpr std::size_t most_arrivals = 20;  // A report has no room for more.

void add_in_order(std::vector<Rank>& ranks, Rank rank) {
  if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
}

// Its file has only this line.
Place lone_place(const Declarations& declared, LineId id) {
  const SourceLine& line = declared[id];
  const std::string& text = declared[line.text];
  const std::size_t indent = std::min(text.find_first_not_of(" \t"), text.size());
  const std::size_t width = std::max<std::size_t>(character_count(text.substr(indent)), 1);
  return {std::make_shared<const Source>(declared[line.file], std::string(line.number - 1, '\n') + text),
          {line.number, static_cast<std::uint32_t>(indent + 1), static_cast<std::uint32_t>(width)}};
}

}  // namespace

void Observations::add(const Declarations& declared, Rank rank, const UnwrittenUse& use) {
  const LineId origin = declared.line_of(use.origin);
  const StackId stack = declared.stack_of(use.stack);
  const auto known = std::ranges::find(arrivals, origin,
                                       [&](const Arrival& other) { return declared.line_of(other.origin); });
  if (known != arrivals.end()) return add_in_order(known->ranks, rank);
  if (arrivals.size() < most_arrivals)
    arrivals.push_back({declared.stack_of(use.origin), stack, use.sink, one_line(use.name), {rank}});
}

void Observations::add(const Declarations& declared, Rank rank, const Decision& decision) {
  const LineId branch = declared.line_of(decision.branch);
  const StackId stack = declared.stack_of(decision.read);
  add_in_order(readers[decision.fingerprint], rank);
  readings[branch].push_back({stack, decision.fingerprint, decision.ways});
}

void Observations::add(const Declarations& declared, const CallSite& site) {
  call_sites[declared.line_of(site.frame)] |= site.has_run;
}

std::string Observations::note_on_calls_not_run(const Declarations& declared) const {
  constexpr std::size_t most_named = 20;
  std::set<std::pair<std::string, std::uint32_t>> lines;
  for (const auto& [line, has_run] : call_sites) {
    if (!has_run) lines.emplace(declared[declared[line].file], declared[line].number);
  }
  if (lines.empty()) return {};
  std::vector<std::string> named;
  for (const auto& [file, number] : lines) {
    if (named.size() < most_named) named.push_back(fmt::format("{}:{}", file, number));
  }
  if (lines.size() > most_named) named.push_back(counted(lines.size() - most_named, "more line"));
  return fmt::format("no rank made the {} at {}, so {} not checked", lines.size() == 1 ? "call" : "calls",
                     listed(named), lines.size() == 1 ? "it was" : "they were");
}

Branching branching_in(std::istream& in, const std::string& path, const Limits& limits) {
  LogReader reader(in, path, limits);
  IdleListener listener;
  Observations seen = reader.read(listener).observations;
  const Declarations& declared = reader.declared();
  Branching branching{.turned_values = std::move(seen.turned_values)};
  for (const auto& [line, readings] : seen.readings) {
    OwnBranch branch{lone_place(declared, line)};
    std::set<std::uint64_t> taken;
    for (const auto& [stack, fingerprint, ways] : readings) {
      const std::vector<Rank>& ranks = seen.readers[fingerprint];
      if (ranks.size() < declared.header().ranks && taken.insert(fingerprint).second)
        branch.values.push_back({fingerprint, ways, lone_place(declared, declared.line_of(stack)), ranks});
    }
    if (!branch.values.empty()) branching.own_branches.push_back(std::move(branch));
  }
  std::ranges::stable_sort(branching.own_branches, {}, [](const OwnBranch& branch) {
    return std::pair(branch.place.source->path(), branch.place.location);
  });
  return branching;
}

}  // namespace rehearse::detail::call_log
