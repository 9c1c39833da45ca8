#include "report/mining_summary.h"

#include <fmt/core.h>

#include "base/text.h"

namespace rehearse::detail {
namespace {

constexpr std::size_t most_subgraph_rows = 30;

std::string first_operators(const MinedSubgraph& subgraph) {
  constexpr std::size_t width = 48;
  std::string text;
  for (const std::string& name : subgraph.operators) {
    if (text.size() + name.size() > width) return text + " ...";
    text += " " + printable(name);
  }
  return text;
}

}  // namespace

std::string as_text(const MiningSummary& summary, const Paint& paint) {
  const std::vector<MinedSubgraph>& subgraphs = summary.subgraphs;
  std::string text;
  if (!subgraphs.empty())
    text =
        paint.bold(fmt::format("{:>6} {:>6} {:>6}  {:<31} operators", "share", "count", "length", "folder")) +
        "\n";
  for (const MinedSubgraph& subgraph :
       std::span(subgraphs).first(std::min(subgraphs.size(), most_subgraph_rows))) {
    text +=
        fmt::format("{:>5.1f}% {:>6} {:>6}  {:<31}{}\n", 100 * subgraph.share, subgraph.occurrences.size(),
                    subgraph.operators.size(), subgraph.folder(), first_operators(subgraph));
  }
  const auto add_line = [&](std::string_view key, const std::string& line) {
    text += fmt::format("{} {}\n", paint.bold(fmt::format("{}:", key)), printable(line));
  };
  if (subgraphs.size() > most_subgraph_rows)
    add_line("note", counted(subgraphs.size() - most_subgraph_rows, "more subgraph") +
                         " not shown; --json has them all");
  for (const std::string& note : summary.notes) add_line("note", note);
  add_line("mined",
           fmt::format("{} from {} of {}", counted(subgraphs.size(), "recurring subgraph"),
                       counted(summary.operators, "operator"), counted(summary.models.size(), "model")));
  if (!subgraphs.empty()) add_line("check", "rehearse test " + shell_word(summary.folder));
  return text;
}

}  // namespace rehearse::detail
