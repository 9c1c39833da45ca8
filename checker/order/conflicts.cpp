#include "checker/order/conflicts.h"

#include <boost/icl/interval_map.hpp>

#include <algorithm>

namespace rehearse::detail {
namespace {

using Cells = boost::icl::right_open_interval<std::uint64_t>;

// Neighbours that were touched alike merge.
struct CellState {
  LastTouches last;

  bool operator==(const CellState& other) const {
    const auto key = [](const LastTouches& touches) {
      return std::tuple(touches.write.act, touches.write.access.site, touches.write.access.use,
                        touches.last_read);
    };
    return key(last) == key(other.last);
  }
};

// Numbers an allocation's memory so that a strided range is a few intervals, and not one for each block.
//
// The allocation is seen as rows of the stride that has the most blocks. Each row is cut into the same
// columns, wherever some range begins or ends. Cells are then numbered down one column after another. Without
// strides, a row is one byte.
class CellNumbers {
 public:
  CellNumbers(std::uint64_t size, std::span<const ByteRange> ranges) {
    const ByteRange& longest = *std::ranges::max_element(
        ranges, {}, [](const ByteRange& range) { return range.stride == 0 ? 1 : range.count; });
    // A short range is cheaper to take block by block than it is to cut every row for it.
    constexpr std::uint32_t fewest_rows = 16;
    if (longest.count >= fewest_rows && longest.stride > 0) row_bytes_ = longest.stride;
    rows_ = size / row_bytes_ + 1;
    cuts_.push_back(size % row_bytes_);
    for (const ByteRange& range : ranges) {
      for (std::uint32_t block = 0; block < (runs_down_rows(range) || range.stride == 0 ? 1 : range.count);
           ++block)
        cuts_.insert(cuts_.end(), {range.begin_of(block) % row_bytes_,
                                   (range.begin_of(block) + range.length) % row_bytes_});
      if (row_bytes_ == 1) break;
    }
    std::ranges::sort(cuts_);
    cuts_.erase(std::unique(cuts_.begin(), cuts_.end()), cuts_.end());
  }

  // Calls `visit(Cells)` for intervals that are exactly the range.
  template <class Visit>
  void for_each_interval(const ByteRange& range, const Visit& visit) const {
    if (runs_down_rows(range)) return for_each_column(range.offset, range.length, range.count, visit);
    for (std::uint32_t block = 0; block < range.count; ++block)
      for_each_column(range.begin_of(block), range.length, 1, visit);
  }

 private:
  bool runs_down_rows(const ByteRange& range) const { return range.stride == row_bytes_; }

  // For the block at `begin`, and the same in the next `count` - 1 rows.
  template <class Visit>
  void for_each_column(std::uint64_t begin, std::uint64_t length, std::uint64_t count,
                       const Visit& visit) const {
    const std::uint64_t end = begin + length;
    auto column =
        static_cast<std::size_t>(std::ranges::lower_bound(cuts_, begin % row_bytes_) - cuts_.begin());
    std::uint64_t row = begin / row_bytes_;
    for (std::size_t left = cuts_.size(); left > 0; --left) {
      const std::uint64_t first_byte = row * row_bytes_ + cuts_[column];
      if (first_byte >= end) return;
      const std::uint64_t rows_of_block = (end - first_byte - 1) / row_bytes_ + 1;
      visit(Cells(column * rows_ + row, column * rows_ + row + rows_of_block + count - 1));
      if (++column < cuts_.size()) continue;
      column = 0;
      ++row;
    }
  }

  std::uint64_t row_bytes_ = 1;
  std::uint64_t rows_ = 0;
  std::vector<std::uint64_t> cuts_{0};  // Where each column begins in a row.
};

}  // namespace

class TouchedBytes::Allocation {
 public:
  Allocation(std::uint64_t size, std::span<const ByteRange> ranges) : size_(size), numbers_(size, ranges) {
    cells_.set({Cells(0, ~std::uint64_t{0}), {}});
  }

  // `range` is null for all of it.
  void touch(const Touch& touch, const ByteRange* range, Readers& readers, std::vector<Conflict>& conflicts) {
    const auto note = [&](const Conflict& conflict) { conflicts.push_back(conflict); };
    ByteRange bytes = range ? *range : ByteRange{.length = size_};
    // Blocks that all lie in one place, as in an expanded tensor, show no more than the first two do.
    if (bytes.stride == 0) bytes.count = std::min(bytes.count, 2U);
    numbers_.for_each_interval(bytes, [&](const Cells& touched) {
      auto [entry, last] = cells_.equal_range(touched);
      // Programs mostly use the same parts again, and those need no cutting.
      if (entry->first == touched) return readers.touch(entry->second.last, touch, note);
      for (changed_.clear(); entry != last; ++entry)
        readers.touch(changed_.emplace_back(entry->first & touched, entry->second).second.last, touch, note);
      for (const auto& change : changed_) cells_.set(change);
    });
  }

 private:
  std::uint64_t size_;
  CellNumbers numbers_;
  boost::icl::interval_map<std::uint64_t, CellState, boost::icl::partial_enricher, std::less,
                           boost::icl::inplace_identity, boost::icl::inter_section, Cells>
      cells_;
  std::vector<std::pair<Cells, CellState>> changed_;
};

TouchedBytes::TouchedBytes(const Plan& plan, Rank rank, const AccessSweep& sweep)
    : own_(plan.ranks[rank]), sweep_(sweep) {
  if (own_.ranges.empty()) return;
  const Lists<BufferId, ByteRange> ranges(own_.buffers.size(), [&](const auto& add) {
    for (const ByteRange& range : own_.ranges) {
      const bool is_exact = !sweep.takes_hulls && (!sweep.includes || sweep.includes(range));
      add(range.allocation, is_exact ? range : ByteRange{});  // An empty one cuts no row.
    }
  });
  for (const BufferId buffer : own_.buffers.ids()) {
    positions_.add(ranges[buffer].empty() ? no_views : static_cast<std::uint32_t>(allocations_.size()));
    if (!ranges[buffer].empty())
      allocations_.emplace_back(plan.type_of(rank, buffer).bytes(), ranges[buffer]);
  }
}

TouchedBytes::~TouchedBytes() = default;

std::span<const Conflict> TouchedBytes::touch(const Touch& touch, Readers& readers) {
  ENSURE(has_views(touch.access.buffer));
  conflicts_.clear();
  const ByteRange* range = touch.access.range == none<RangeId> ? nullptr : &own_.ranges[touch.access.range];
  if (range && sweep_.includes && !sweep_.includes(*range)) return {};
  const bool is_widened = range && sweep_.takes_hulls;
  const ByteRange hull =
      is_widened ? ByteRange{.offset = range->offset, .length = range->end() - range->offset} : ByteRange{};
  allocations_[positions_[touch.access.buffer]].touch(touch, is_widened ? &hull : range, readers, conflicts_);
  if (conflicts_.size() < 2) return conflicts_;
  // Two ranges meet in many cells, and once is enough.
  const auto earlier = [](const Conflict& conflict) {
    return std::tuple(conflict.earlier.act, conflict.earlier.access.site, conflict.earlier.access.use);
  };
  std::ranges::sort(conflicts_, {}, earlier);
  conflicts_.erase(std::ranges::unique(conflicts_, {}, earlier).begin(), conflicts_.end());
  return conflicts_;
}

}  // namespace rehearse::detail
