#include "report/snapshot.h"

#include <fmt/core.h>

namespace rehearse::detail {
namespace {

// Long lists keep their beginning.
template <class Item, class Describe>
std::string rows(std::string_view title, const std::vector<Item>& items, const Paint& paint,
                 const Describe& describe) {
  constexpr std::size_t most_shown = 12;
  std::string text;
  for (std::size_t i = 0; i < std::min(items.size(), most_shown + 1); ++i) {
    const std::string row =
        i < most_shown ? describe(items[i]) : fmt::format("{} more, which --json has", items.size() - i);
    text += fmt::format("  {:<8} {}\n", i == 0 ? title : "", paint.plain(row));
  }
  return text;
}

std::string lane_row(const RankSnapshot::Lane& lane) {
  std::vector<std::string> items = lane.next;
  if (lane.left > items.size()) items.push_back(with_commas(lane.left - items.size()) + " more");
  return lane.name + ": " + listed(items);
}

std::string edge_row(const RankSnapshot::Edge& edge) {
  return fmt::format("{}: {}{}", edge.name, edge.tokens,
                     edge.depth == unbounded ? "" : fmt::format(" of {}", edge.depth));
}

std::string buffer_row(const RankSnapshot::Buffer& buffer) {
  return fmt::format("{} ({}): {}", buffer.name, counted(buffer.bytes, "byte"), buffer.holds);
}

}  // namespace

std::string as_text(const Snapshot& snapshot, const Paint& paint) {
  std::string text =
      fmt::format("{} {}\n", paint.bold(fmt::format("event {} of {}:", snapshot.event, snapshot.events)),
                  paint.plain(snapshot.event == 0 ? "the beginning" : snapshot.last_event));
  for (const RankSnapshot& rank : snapshot.ranks) {
    text += paint.blue(fmt::format("rank {}", index(rank.rank))) + (rank.has_ended ? " has ended\n" : "\n") +
            rows("running", rank.running, paint, [](const std::string& row) { return row; }) +
            rows("queued", rank.lanes, paint, lane_row) + rows("tokens", rank.edges, paint, edge_row) +
            rows("buffers", rank.buffers, paint, buffer_row);
  }
  return text;
}

}  // namespace rehearse::detail
