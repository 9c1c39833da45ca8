#include "formats/scenario/mesh.h"

#include <algorithm>

#include "script/sequences.h"

namespace rehearse::detail {

Placement placement_at(const script::Call& call, std::uint32_t rank_count) {
  using script::Value;
  const auto is_row = [](Value value) {
    return script::items_of(value) != nullptr || script::is<const script::Range*>(value);
  };
  Placement placement;
  script::Values level({call[0]}, &call.heap);
  while (!level.empty() && std::ranges::all_of(level, is_row)) {
    if (placement.mesh.size() == Placement::most_axes)
      script::fail("a mesh may have {} axes", Placement::most_axes);
    script::Values inner(&call.heap);
    std::size_t length = 0;
    for (const Value& row : level) {
      const script::Values items = script::collect(call.heap, row);
      if (&row != level.data() && items.size() != length)
        script::fail("the rows of a placement must be equally long, but have {} and {} ranks", length,
                     items.size());
      length = items.size();
      inner.insert(inner.end(), items.begin(), items.end());
    }
    placement.mesh.push_back(static_cast<std::int64_t>(length));
    level = std::move(inner);
  }
  if (placement.mesh.empty() || !std::ranges::all_of(level, script::is<std::int64_t>))
    call.refuse(0, "a list of ranks, or a list of such lists for a mesh");
  for (const Value& item : level) {
    const auto rank = item.get<std::int64_t>();
    if (rank < 0 || rank >= rank_count)
      script::fail("the placement names rank {}, but the ranks are 0 to {}", rank, rank_count - 1);
    placement.ranks.push_back(id_at<Rank>(static_cast<std::size_t>(rank)));
  }
  return placement;
}

}  // namespace rehearse::detail
