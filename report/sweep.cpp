#include "report/sweep.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace rehearse::detail {
namespace {

using Cells = std::vector<std::string>;

std::string outcome_of(const SweepRow& row) {
  std::string text(name_of(row.verdict));
  for (const Kind kind : row.errors) text += fmt::format(" {}", name_of(kind));
  for (const Kind kind : row.warnings) text += fmt::format(" (warning: {})", name_of(kind));
  return text;
}

std::vector<Cells> cells_of(std::span<const SweepRow> rows) {
  std::vector<Cells> lines(1);
  for (const auto& [name, value] : rows[0].params) lines[0].push_back(printable(name));
  lines[0].emplace_back("tasks");
  if (rows[0].makespan) lines[0].emplace_back("makespan");
  for (const SweepRow& row : rows) {
    Cells& cells = lines.emplace_back();
    for (const auto& [name, value] : row.params) cells.push_back(printable(value));
    cells.push_back(with_commas(row.tasks));
    if (row.makespan) cells.push_back(fmt::format("{:.10g}", *row.makespan));
  }
  return lines;
}

}  // namespace

std::string sweep_text(std::span<const SweepRow> rows, const Paint& paint) {
  const std::vector<Cells> lines = cells_of(rows);
  std::vector<std::size_t> widths(lines[0].size());
  for (const Cells& cells : lines) {
    for (std::size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], character_count(cells[i]));
  }
  const auto aligned = [&](const Cells& cells) {
    std::string text;
    for (std::size_t i = 0; i < cells.size(); ++i) text += fmt::format("{:>{}}  ", cells[i], widths[i]);
    return text;
  };
  std::string text = paint.bold(aligned(lines[0]) + "verdict") + "\n";
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string outcome = outcome_of(rows[i]);
    text +=
        aligned(lines[i + 1]) + (rows[i].verdict == Verdict::violated ? paint.red(outcome) : outcome) + "\n";
  }
  const auto failing = std::ranges::find(rows, Verdict::violated, &SweepRow::verdict);
  if (failing == rows.end()) return text;
  return text + fmt::format("{} {}\n", paint.bold("smallest failing setting:"), paint.plain(failing->text()));
}

}  // namespace rehearse::detail
