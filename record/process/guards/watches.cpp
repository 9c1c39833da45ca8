#include "record/process/guards/watches.h"

#include <algorithm>

namespace rehearse::detail::recorder::guards {
namespace {

std::size_t extent_class(const Watch& watch) {
  return std::min<std::size_t>(63, std::bit_width(watch.bytes.end() - watch.bytes.begin()));
}

void add_alone(std::atomic<int>& count, int change) {
  count.store(count.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
}

}  // namespace

void WatchIndex::add(Watch& watch) {
  watch.place = by_class_[extent_class(watch)].emplace(watch.bytes.begin(), &watch);
  used_classes_ |= std::uint64_t{1} << extent_class(watch);
}

void WatchIndex::remove(Watch& watch) {
  WatchesByAddress& watches = by_class_[extent_class(watch)];
  watches.erase(watch.place);
  if (watches.empty()) used_classes_ &= ~(std::uint64_t{1} << extent_class(watch));
}

void StartFilter::count(const ByteSet& bytes, int change) {
  for (const ByteSet::Piece& piece : bytes.pieces())
    add_alone(starts_[piece.comb.begin / cell_bytes % starts_.size()], change);
  add_alone(total_, change);
}

bool StartFilter::may_start_in(std::uintptr_t begin, std::uint64_t length) const {
  if (length / cell_bytes > starts_.size() / 16) return !is_empty();
  for (std::uintptr_t cell = begin / cell_bytes; cell * cell_bytes < begin + length; ++cell)
    if (starts_[cell % starts_.size()].load(std::memory_order_relaxed) != 0) return true;
  return false;
}

}  // namespace rehearse::detail::recorder::guards
