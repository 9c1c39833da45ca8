#include "report/columns.h"

#include <algorithm>

#include "base/text.h"

namespace rehearse::detail {

std::vector<std::string> in_columns(const std::vector<Cells>& rows, std::string_view sides) {
  std::vector<std::size_t> widths(sides.size());
  for (const Cells& cells : rows) {
    for (std::size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], character_count(cells[i]));
  }
  std::vector<std::string> lines;
  for (const Cells& cells : rows) {
    std::string& line = lines.emplace_back();
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(widths[i] - character_count(cells[i]), ' ');
      line += (sides[i] == '>' ? padding + cells[i] : cells[i] + padding) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

}  // namespace rehearse::detail
