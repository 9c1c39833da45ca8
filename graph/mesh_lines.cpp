#include "graph/mesh_lines.h"

#include <algorithm>

namespace rehearse::detail {

std::vector<std::vector<std::size_t>> lines_of(const Placement& placement, std::size_t level) {
  std::vector<std::vector<std::size_t>> lines(placement.ranks.size() / placement.mesh[level]);
  const std::size_t stride = mesh_stride(placement.mesh, level);
  for (std::size_t position = 0; position < placement.ranks.size(); ++position)
    lines[position / stride / placement.mesh[level] * stride + position % stride].push_back(position);
  for (std::vector<std::size_t>& line : lines)
    std::ranges::sort(line, {}, [&](std::size_t position) { return placement.ranks[position]; });
  return lines;
}

}  // namespace rehearse::detail
