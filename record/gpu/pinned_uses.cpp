#include "record/gpu/pinned_uses.h"

#include <algorithm>
#include <utility>

namespace rehearse::detail::gpu {

void PinnedUses::Use::end_watch() {
  if (watch) recorder::stop_watching(*std::exchange(watch, std::nullopt));
}

void PinnedUses::add(const Span& span, std::size_t stream, WorkId work) {
  Use& use = uses_[{span.first, span.end, span.is_written, stream}];
  use = {span, stream, work, use.watch};
  const recorder::ByteRuns bytes{span.first, span.end - span.first};
  if (watches_ && !use.watch) use.watch = recorder::watch_with({&bytes, 1}, span.is_written, on_access_);
}

std::vector<Span> PinnedUses::settle(const Clock& clock) {
  std::vector<Span> written;
  for (auto next = uses_.begin(); next != uses_.end();) {
    Use& use = next->second;
    if (!clock.has(use.stream, use.work)) {
      ++next;
      continue;
    }
    use.end_watch();
    if (use.span.is_written) written.push_back(use.span);
    next = uses_.erase(next);
  }
  return written;
}

bool PinnedUses::is_written(const Span& span) const {
  return std::ranges::any_of(uses_, [&](const auto& entry) {
    return entry.second.span.is_written && conflict(entry.second.span, span);
  });
}

void PinnedUses::stop_watching(const Span& span) {
  for (auto& [key, use] : uses_) {
    if (conflict(use.span, span)) use.end_watch();
  }
}

void PinnedUses::stop_watching_for_ever() {
  watches_ = false;
  for (auto& [key, use] : uses_) use.end_watch();
}

}  // namespace rehearse::detail::gpu
