#include "report/sweep.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "report/columns.h"
#include "report/times.h"

namespace rehearse::detail {
namespace {

std::string outcome_of(const SweepRow& row) {
  std::string text(name_of(row.verdict));
  for (const Kind kind : row.errors) text += fmt::format(" {}", name_of(kind));
  for (const Kind kind : row.warnings) text += fmt::format(" (warning: {})", name_of(kind));
  return text;
}

std::vector<Cells> cells_of(std::span<const SweepRow> rows, bool is_in_seconds) {
  std::vector<Cells> lines(1);
  for (const auto& [name, value] : rows[0].params) lines[0].push_back(printable(name));
  lines[0].emplace_back("tasks");
  if (rows[0].makespan) lines[0].emplace_back("makespan");
  for (const SweepRow& row : rows) {
    Cells& cells = lines.emplace_back();
    for (const auto& [name, value] : row.params) cells.push_back(printable(value));
    cells.push_back(with_commas(row.tasks));
    if (row.makespan) cells.push_back(time_text(*row.makespan, is_in_seconds));
  }
  return lines;
}

}  // namespace

std::string SweepRow::text() const {
  std::string all;
  for (const auto& [name, value] : params)
    all.append(all.empty() ? "" : " ").append(name).append("=").append(value);
  return all;
}

std::string sweep_text(std::span<const SweepRow> rows, bool is_in_seconds, const Paint& paint) {
  if (rows.empty()) return {};
  const std::vector<Cells> cells = cells_of(rows, is_in_seconds);
  const std::vector<std::string> lines = in_columns(cells, std::string(cells[0].size(), '>'));
  std::string text = paint.bold(lines[0] + "  verdict") + "\n";
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string outcome = outcome_of(rows[i]);
    text +=
        lines[i + 1] + "  " + (rows[i].verdict == Verdict::violated ? paint.red(outcome) : outcome) + "\n";
  }
  const auto failing = std::ranges::find(rows, Verdict::violated, &SweepRow::verdict);
  if (failing == rows.end()) return text;
  return text + fmt::format("{} {}\n", paint.bold("smallest failing setting:"), paint.plain(failing->text()));
}

}  // namespace rehearse::detail
