#include "record/log/scenario_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "plan/causes/cause.h"
#include "plan/plan_builder.h"
#include "record/log/lower.h"
#include "record/log/program_text.h"

namespace rehearse::detail::call_log {
namespace {

// Halves the ranks again and again, so that each finds its program in a few steps, however many there are.
void write_shares(std::span<const ProgramWriter::Share> shares, const std::string& indent,
                  std::string& text) {
  if (shares.size() == 1) {
    for (const std::string& line : shares[0].lines) text.append(indent).append(line).push_back('\n');
    if (shares[0].lines.empty()) text += indent + "pass\n";
    return;
  }
  const std::size_t half = shares.size() / 2;
  text += fmt::format("{}if rank < {}:\n", indent, shares[half - 1].end);
  write_shares(shares.first(half), indent + "    ", text);
  text += indent + "else:\n";
  write_shares(shares.subspan(half), indent + "    ", text);
}

std::vector<ProgramWriter::Share> shares_of(const Table<Rank, Extent>& extents) {
  std::vector<ProgramWriter::Share> shares;
  for (const Extent extent : extents) {
    std::vector<std::string> lines;
    if (extent != Extent::whole)
      lines.emplace_back(extent == Extent::died ? "stop_early(died=True)" : "stop_early()");
    if (shares.empty() || shares.back().lines != lines)
      shares.push_back({shares.empty() ? 0 : shares.back().end, lines});
    ++shares.back().end;
  }
  return shares;
}

bool lands_wrongly(std::istream& log, const std::string& path, const Limits& limits) {
  return std::ranges::any_of(lower_log(log, path, {}, limits).findings, [](const Finding& finding) {
    return finding.kind == Kind::wrong_value || cause_if<causes::DifferingCalls>(finding);
  });
}

std::string group_text(const JobGroup& group, Backend usual) {
  std::string members;
  for (const Rank member : group.members)
    members += fmt::format("{}{}", members.empty() ? "" : ", ", index(member));
  if (group.backend == usual && std::ranges::is_sorted(group.members)) return fmt::format("[{}]", members);
  return fmt::format("{{ranks: [{}], backend: {}}}", members, name_of(group.backend));
}

}  // namespace

std::string as_scenario(std::istream& log, const std::string& path, const Limits& limits) {
  LogReader reader(log, path, limits);
  const Declarations& declared = reader.declared();
  ProgramWriter programs(declared);
  const Outcome outcome = reader.read(programs);
  std::vector<std::string> omissions = outcome.omissions;
  omissions.insert(omissions.end(), outcome.failure_sentences.begin(), outcome.failure_sentences.end());
  if (lands_wrongly(log, path, limits))
    omissions.emplace_back("calls that pair, or their values, differ in a way that only the call log shows");

  const auto [ranks, backend] = declared.header();
  std::string text = fmt::format("# Recorded by `rehearse capture`.\nversion: 1\nranks: {}\n", ranks);
  for (const std::string& replacement : outcome.replacements) text += fmt::format("# {}\n", replacement);
  if (backend != Backend::nccl) text += fmt::format("backend: {}\n", name_of(backend));
  if (!omissions.empty()) text += "omissions:\n";
  for (const std::string& omission : omissions) text += fmt::format("  - {}\n", quoted_text(omission));
  if (declared.groups().size() > 1) text += "groups:\n";
  for (const JobGroup& group : std::span(declared.groups().items).subspan(1))
    text += fmt::format("  {}: {}\n", quoted_text(group.name), group_text(group, backend));
  text += "program: |\n";
  write_shares(programs.shares(), "  ", text);
  const std::vector<ProgramWriter::Share> endings = shares_of(outcome.extents);
  if (endings.size() > 1 || !endings[0].lines.empty()) write_shares(endings, "  ", text);
  return text;
}

}  // namespace rehearse::detail::call_log
