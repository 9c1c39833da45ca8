#include "record/process/guards/protection.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "record/process/guards/traps.h"

namespace rehearse::detail::recorder::guards {
namespace {

// Each range splits a mapping, and by default a process may have 65530 of those.
constexpr std::size_t most_ranges = 8192;

bool protect(PageRange pages, int protection) {
  return mprotect(pointer_to(pages.begin), pages.end - pages.begin, protection) == 0;
}

// To protect them and open them again.
std::int64_t cost_ns(PageRange pages) {
  return 2 * (protect_call_ns +
              static_cast<std::int64_t>((pages.end - pages.begin) / page_bytes) * protect_page_ns);
}

std::int64_t cost_ns(std::span<const PageRange> ranges) {
  std::int64_t sum = 0;
  for (const PageRange& pages : ranges) sum += cost_ns(pages);
  return sum;
}

void join(std::pmr::vector<PageRange>& ranges) {
  std::ranges::sort(ranges, {}, &PageRange::begin);
  std::size_t kept = 0;
  for (const PageRange& pages : ranges) {
    if (kept > 0 && pages.begin <= ranges[kept - 1].end)
      ranges[kept - 1].end = std::max(ranges[kept - 1].end, pages.end);
    else
      ranges[kept++] = pages;
  }
  ranges.resize(kept);
}

// It fails if they are too scattered.
bool list_pages(const ByteSet& bytes, std::pmr::vector<PageRange>& ranges) {
  const auto add = [&](std::uintptr_t begin, std::uintptr_t end) {
    ranges.push_back({page_of(begin), page_of(end - 1) + page_bytes});
  };
  for (const auto& [comb, furthest_end] : bytes.pieces()) {
    if (comb.stride - comb.length < page_bytes) {
      add(comb.begin, comb.end());
    } else {
      if (ranges.size() + comb.count > bytes.pieces().size() + most_ranges) return false;
      for (std::uint64_t run = 0; run < comb.count; ++run)
        add(comb.begin_of(run), comb.begin_of(run) + comb.length);
    }
  }
  join(ranges);
  return true;
}

// The kernel tells no page's protection, but it refuses to prepare one for writes that it does not allow.
bool is_writable(PageRange pages) {
  return madvise(pointer_to(pages.begin), pages.end - pages.begin, MADV_POPULATE_WRITE) == 0;
}

// A stack grows with the protection of its lowest page, so that must not be a buffer's.
[[gnu::noinline]] void grow_stack() {
  std::array<volatile char, 2 * page_bytes> room;
  room.front() = 0;
}

}  // namespace

void Protection::add(Watch& watch, std::uint64_t turns) {
  watch.lapses_at_start = lapses.load(std::memory_order_relaxed);
  watch.is_unwatched = true;
  if (!can_trap() || !budget_.grant(turns, cost_ns(PageRange{}))) return;
  std::pmr::vector<PageRange> pages(watch.pages.get_allocator());
  if (!list_pages(watch.bytes, pages)) return;
  const auto grant = budget_.grant(turns, 2 * cost_ns(pages));
  if (!grant) return;
  budget_.spend(cost_ns(pages) / 2);
  if (std::ranges::any_of(pages, has_vital_page)) return;
  if (!watch.is_written && std::ranges::none_of(pages, is_writable) && errno == EINVAL) {
    watch.is_unwatched = false;  // Nobody can change a constant.
    return;
  }
  if (!std::ranges::all_of(pages, is_writable)) return;
  grow_stack();
  watch.is_unwatched = false;
  watch.grant = *grant;
  watch.pages = std::move(pages);
  watches_.insert(&watch);
  is_stale_ = true;
  is_wanted = true;
}

void Protection::remove(Watch& watch) {
  if (watch.pages.empty()) return;
  disarm();
  watch.pages.clear();
  watches_.erase(&watch);
  is_stale_ = true;
  if (!watches_.empty()) return;
  ranges_.clear();
  is_wanted = false;
}

void Protection::charge(Watch& watch, std::int64_t ns) {
  watch.grant.credit_ns -= ns;
  if (watch.pages.empty() || !budget_.is_used_up(watch.grant)) return;
  watch.is_unwatched = true;
  remove(watch);
}

void Protection::arm() {
  if (is_armed_ || holds > 0 || watches_.empty()) return;
  budget_.spend(lookup_ns * std::ssize(watches_));
  for (auto next = watches_.begin(); next != watches_.end();) {
    Watch& watch = **next++;
    charge(watch, cost_ns(watch.pages));
  }
  if (is_stale_) merge_ranges();
  if (ranges_.size() > most_ranges) return give_up();
  is_armed_ = !ranges_.empty();
  for (const Range& range : ranges_) {
    budget_.spend(cost_ns(range.pages));
    if (!protect(range.pages, range.allows_reads ? open_protection() & ~PROT_WRITE : PROT_NONE))
      return give_up();
  }
}

void Protection::disarm() {
  if (!std::exchange(is_armed_, false)) return;
  ++epoch;
  for (const Range& range : ranges_) protect(range.pages, open_protection());
}

void Protection::open(std::uintptr_t page) {
  if (protects(page)) protect({page, page + page_bytes}, open_protection());
}

void Protection::close(std::uintptr_t page) {
  if (const Range* range = is_armed_ ? find(page) : nullptr)
    protect({page, page + page_bytes}, range->allows_reads ? open_protection() & ~PROT_WRITE : PROT_NONE);
}

const Protection::Range* Protection::find(std::uintptr_t page) const {
  const auto found =
      std::ranges::upper_bound(ranges_, page, {}, [](const Range& range) { return range.pages.end; });
  return found != ranges_.end() && found->pages.begin <= page ? &*found : nullptr;
}

void Protection::merge_ranges() {
  is_stale_ = false;
  std::pmr::vector<PageRange> all(ranges_.get_allocator());
  std::pmr::vector<PageRange> unreadable(ranges_.get_allocator());
  for (const Watch* watch : watches_) {
    all.insert(all.end(), watch->pages.begin(), watch->pages.end());
    if (watch->is_written) unreadable.insert(unreadable.end(), watch->pages.begin(), watch->pages.end());
  }
  budget_.spend(2 * lookup_ns * std::ssize(all));
  join(all);
  join(unreadable);
  ranges_.clear();
  auto inner = unreadable.begin();
  for (auto [begin, end] : all) {
    for (; inner != unreadable.end() && inner->begin < end; ++inner) {
      if (begin < inner->begin) ranges_.push_back({{begin, inner->begin}, true});
      ranges_.push_back({*inner, false});
      begin = inner->end;
    }
    if (begin < end) ranges_.push_back({{begin, end}, true});
  }
}

void Protection::give_up() {
  while (!watches_.empty()) {
    Watch& watch = **watches_.begin();
    watch.is_unwatched = true;
    remove(watch);
  }
}

}  // namespace rehearse::detail::recorder::guards
