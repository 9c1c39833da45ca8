#include "report/timeline/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <queue>
#include <set>

#include "base/text.h"

namespace rehearse::detail {
namespace {

std::vector<SpanId> marked_spans(const Timeline& timeline) {
  std::vector<SpanId> marked;
  for (const Timeline::Marking& marking : timeline.markings) {
    for (const auto& mark : marking.marks) marked.push_back(mark.span);
  }
  return marked;
}

// The marked ones and then the lowest, as many as fit whole, but enough to show how ranks work together.
std::set<Rank> ranks_to_keep(const Timeline& whole, std::size_t most) {
  constexpr std::size_t fewest_ranks = 16;
  Table<Rank, std::size_t> sizes(whole.ranks);
  for (const SpanId span : whole.spans.ids()) ++sizes[whole.rank_of(span)];
  std::set<Rank> kept;
  std::size_t size = 0;
  const auto consider = [&](Rank rank) {
    const bool fits = kept.size() < fewest_ranks || size + sizes[rank] <= most;
    if (fits && kept.insert(rank).second) size += sizes[rank];
  };
  for (const SpanId span : marked_spans(whole)) consider(whole.rank_of(span));
  for (const Rank rank : sizes.ids()) consider(rank);
  return kept;
}

// Those of these ranks that start nearest to the first mark, or else to the start of the run.
std::vector<SpanId> spans_to_keep(const Timeline& whole, const std::set<Rank>& ranks, std::size_t most) {
  const std::vector<SpanId> marked = marked_spans(whole);
  const std::int64_t focus = marked.empty() ? 0 : whole.spans[marked[0]].from;
  Table<SpanId, std::int64_t> distances;
  for (const Timeline::Span& span : whole.spans) distances.add(std::abs(span.from - focus));
  for (const SpanId span : marked) distances[span] = -1;
  std::vector<SpanId> kept;
  for (const SpanId span : whole.spans.ids()) {
    if (ranks.contains(whole.rank_of(span))) kept.push_back(span);
  }
  std::ranges::stable_sort(kept, {}, [&](SpanId span) { return distances[span]; });
  kept.resize(std::min(kept.size(), most));
  return kept;
}

std::vector<Timeline::Arrow> renumbered(const std::vector<Timeline::Arrow>& arrows,
                                        const Table<SpanId, SpanId>& ids) {
  std::vector<Timeline::Arrow> kept;
  for (const auto& [from, to, words] : arrows) {
    if (ids[from] != none<SpanId> && ids[to] != none<SpanId>) kept.push_back({ids[from], ids[to], words});
  }
  return kept;
}

// Drops the columns at which nothing that is left begins or ends. Memory keeps its peak between the others.
void drop_unused_columns(Timeline& part, const Timeline& whole, const std::set<Rank>& ranks) {
  std::vector<std::uint32_t> used;
  for (const Timeline::Span& span : part.spans) used.insert(used.end(), {span.from, span.to});
  for (std::uint32_t& column : used) column = std::min(column, whole.end());
  std::ranges::sort(used);
  used.erase(std::unique(used.begin(), used.end()), used.end());
  part.times.clear();
  for (const std::uint32_t column : used) part.times.push_back(whole.times[column]);
  const auto moved = [&](std::uint32_t column) {
    if (column > whole.end()) return column - whole.end() + part.end();
    return static_cast<std::uint32_t>(
        std::max<std::ptrdiff_t>(std::ranges::upper_bound(used, column) - used.begin() - 1, 0));
  };
  for (Timeline::Span& span : part.spans)
    std::tie(span.from, span.to) = std::pair(moved(span.from), moved(span.to));
  for (const auto& [rank, levels] : whole.memory) {
    if (!ranks.contains(rank)) continue;
    std::vector<Timeline::Level>& kept = part.memory[rank];
    for (const auto [column, bytes] : levels) {
      if (column > used.back()) break;
      if (column < used.front()) kept.clear();
      kept.push_back({moved(column), bytes});
    }
  }
}

}  // namespace

std::string_view name_of(Timeline::Sort sort) {
  constexpr std::array names{"kernel", "call", "feed or fetch", "control"};
  return names[index(sort)];
}

std::string_view name_of(Timeline::State state) {
  constexpr std::array names{"done", "never finishes", "never starts"};
  return names[index(state)];
}

std::vector<SpanId> spans_in_order(const Timeline& timeline) {
  std::vector<SpanId> order;
  order.reserve(timeline.spans.size());
  for (const SpanId span : timeline.spans.ids()) order.push_back(span);
  std::ranges::stable_sort(
      order, {}, [&](SpanId span) { return std::pair(timeline.spans[span].row, timeline.spans[span].from); });
  return order;
}

void untangle_rows(Timeline& timeline) {
  using Busy = std::pair<std::uint32_t, RowId>;  // Until which column.
  Table<RowId, Timeline::Row> rows;
  std::priority_queue<Busy, std::vector<Busy>, std::greater<>> busy;
  std::set<RowId> idle;
  RowId tangled = none<RowId>;
  for (const SpanId id : spans_in_order(timeline)) {
    Timeline::Span& span = timeline.spans[id];
    if (std::exchange(tangled, span.row) != span.row) {
      busy = {};
      idle.clear();
    }
    for (; !busy.empty() && busy.top().first <= span.from; busy.pop()) idle.insert(busy.top().second);
    span.row = idle.empty() ? rows.add(timeline.rows[tangled]) : idle.extract(idle.begin()).value();
    busy.emplace(span.to, span.row);
  }
  timeline.rows = std::move(rows);
}

Timeline cut_down(const Timeline& whole, std::size_t most) {
  const std::set<Rank> ranks = ranks_to_keep(whole, most);
  Timeline part{.unit = whole.unit,
                .has_times = whole.has_times,
                .ending = whole.ending,
                .ranks = whole.ranks,
                .rows = whole.rows,
                .memory_limit = whole.memory_limit,
                .ports = whole.ports,
                .notes = whole.notes};
  Table<SpanId, SpanId> ids(whole.spans.size(), none<SpanId>);
  for (const SpanId span : spans_to_keep(whole, ranks, most)) ids[span] = part.spans.add(whole.spans[span]);
  part.messages = renumbered(whole.messages, ids);
  for (const Timeline::Marking& marking : whole.markings) {
    part.markings.push_back({.links = renumbered(marking.links, ids)});
    for (const auto [span, label] : marking.marks) {
      if (ids[span] != none<SpanId>) part.markings.back().marks.push_back({ids[span], label});
    }
  }
  drop_unused_columns(part, whole, ranks);
  untangle_rows(part);
  part.notes.insert(part.notes.begin(),
                    fmt::format("Cut down to {} of {} tasks: those of {} that are nearest to {}. "
                                "--perfetto writes them all.",
                                with_commas(part.spans.size()), with_commas(whole.spans.size()),
                                ranks_text({ranks.begin(), ranks.end()}),
                                marked_spans(whole).empty() ? "the start" : "the finding"));
  return part;
}

}  // namespace rehearse::detail
