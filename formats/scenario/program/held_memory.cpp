#include "formats/scenario/program/held_memory.h"

#include <algorithm>
#include <map>

#include "plan/causes/cause.h"

namespace rehearse::detail::program {

void HeldMemory::begin_rank(Rank rank) {
  rank_ = rank;
  is_past_limit_ = false;
  counted_buffers_ = 0;
  made_ = bound_ = 0;
  freed_.clear();
}

void HeldMemory::begin() {
  count_new_buffers();
  marks_.push_back({bound_, made_});
}

// A walk within this statement could not see what its unfinished expression held. So the bound starts afresh
// from what it was before.
void HeldMemory::end(Location location) {
  count_new_buffers();
  const Mark before = marks_.back();
  marks_.pop_back();
  bound_ = before.bound + (made_ - before.made);
  if (is_past_limit_ || bound_ <= static_cast<double>(limit_)) return;
  const std::set<BufferId> held = held_allocations();
  bound_ = 0;
  for (const BufferId buffer : held) bound_ += static_cast<double>(plan_.type_of(rank_, buffer).bytes());
  is_past_limit_ = bound_ > static_cast<double>(limit_);
  if (is_past_limit_) report(held, location);
}

void HeldMemory::count_new_buffers() {
  const RankPlan& own = plan_.ranks[rank_];
  for (; counted_buffers_ < own.buffers.size(); ++counted_buffers_) {
    const Buffer& buffer = own.buffers[id_at<BufferId>(counted_buffers_)];
    const auto bytes = static_cast<double>(buffer.is_view() ? 0 : plan_.types[buffer.type].bytes());
    made_ += bytes;
    bound_ += bytes;
  }
}

std::set<BufferId> HeldMemory::held_allocations() const {
  std::set<BufferId> held;
  std::vector<BufferId> buffers;
  interpreter_.for_each_held_object([&](script::Object& object) { buffers_of_(object, buffers); });
  for (const BufferId buffer : buffers) {
    for (const ByteRange& range : ranges_in(plan_, rank_, buffer)) {
      if (!freed_.contains(range.allocation)) held.insert(range.allocation);
    }
  }
  return held;
}

void HeldMemory::report(const std::set<BufferId>& held, Location location) {
  std::map<SiteId, causes::Pile> piles;
  for (const BufferId buffer : held) {
    const SiteId site = plan_.ranks[rank_].buffers[buffer].site;
    causes::Pile& pile = piles.try_emplace(site, causes::Pile{{.place = plan_.place_of(site)}}).first->second;
    ++pile.count;
    pile.bytes += plan_.type_of(rank_, buffer).bytes();
  }
  const auto largest =
      std::ranges::max_element(piles, {}, [](const auto& entry) { return entry.second.bytes; });
  const auto bytes = static_cast<std::uint64_t>(std::min(bound_, 0x1p63));
  findings_.push_back({.kind = Kind::memory,
                       .cause = because(causes::HeldBuffers{rank_, interpreter_.place_of(location), bytes,
                                                            limit_, largest->second}),
                       .ranks = {rank_},
                       .culprits = {rank_}});
}

}  // namespace rehearse::detail::program
