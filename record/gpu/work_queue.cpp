#include "record/gpu/work_queue.h"

#include <algorithm>
#include <utility>

namespace rehearse::detail::gpu {
namespace {

bool any_conflict(std::span<const Span> some, std::span<const Span> others) {
  for (const Span& a : some) {
    for (const Span& b : others) {
      if (conflict(a, b)) return true;
    }
  }
  return false;
}

}  // namespace

void Clock::set(std::size_t stream, WorkId work) {
  if (latest_.size() <= stream) latest_.resize(stream + 1);
  latest_[stream] = std::max(latest_[stream], work);
}

void Clock::join(const Clock& other) {
  for (std::size_t stream = 0; stream < other.latest_.size(); ++stream) set(stream, other.latest_[stream]);
}

bool Clock::has(const Clock& other) const {
  for (std::size_t stream = 0; stream < other.latest_.size(); ++stream) {
    if (other.latest_[stream] != WorkId{} && !has(stream, other.latest_[stream])) return false;
  }
  return true;
}

WorkId WorkQueue::add(std::size_t stream, Work work, const Clock& earlier_work) {
  const WorkId id{++count_};
  std::size_t blockers = 0;
  for (auto& [earlier_id, earlier] : items_) {
    const bool is_in_order = (work.keeps_stream_order || earlier.work.keeps_stream_order) &&
                             earlier_work.has(earlier.stream, earlier_id);
    if (!is_in_order && !any_conflict(earlier.work.spans, work.spans)) continue;
    earlier.blocked.push_back(id);
    ++blockers;
  }
  if (blockers == 0 && work.attempt) {
    if (work.attempt(false)) return id;
    attempted_.push_back(id);
  } else if (blockers == 0) {
    ready_kernels_.push_back(id);
  }
  items_.emplace(id, Item{stream, std::move(work), blockers});
  return id;
}

Ticket WorkQueue::take_kernel() {
  const WorkId id = ready_kernels_.front();
  ready_kernels_.pop_front();
  return running_kernels_.emplace(items_.at(id).work.ticket, id)->first;
}

bool WorkQueue::claim_kernel(Ticket ticket) {
  if (ready_kernels_.empty() || items_.at(ready_kernels_.back()).work.ticket != ticket) return false;
  running_kernels_.emplace(ticket, ready_kernels_.back());
  ready_kernels_.pop_back();
  return true;
}

void WorkQueue::finish_kernel(Ticket ticket) {
  const auto node = running_kernels_.extract(ticket);
  if (!node) return;
  const std::size_t waiting = attempted_.size();
  finish(node.mapped());
  if (attempted_.size() > waiting) retry(false);
}

// Each finish may let more start, and that is tried too, though never given up at its first attempt.
bool WorkQueue::retry(bool gives_up) {
  std::vector<WorkId> waiting;
  const std::size_t before = items_.size();
  for (; !attempted_.empty(); gives_up = false) {
    for (const WorkId id : std::exchange(attempted_, {})) {
      items_.at(id).work.attempt(gives_up) ? finish(id) : waiting.push_back(id);
    }
  }
  attempted_ = std::move(waiting);
  return items_.size() < before;
}

bool WorkQueue::is_busy(std::span<const Span> spans) const {
  return std::ranges::any_of(items_,
                             [&](const auto& item) { return any_conflict(item.second.work.spans, spans); });
}

bool WorkQueue::would_put_off(std::span<const Span> spans, const Clock& earlier_work) const {
  return is_busy(spans) || std::ranges::any_of(items_, [&](const auto& item) {
           return item.second.work.keeps_stream_order && earlier_work.has(item.second.stream, item.first);
         });
}

bool WorkQueue::is_done(const Clock& clock) const {
  return std::ranges::none_of(items_,
                              [&](const auto& item) { return clock.has(item.second.stream, item.first); });
}

bool WorkQueue::has_work_seen_by_host() const {
  return std::ranges::any_of(items_, [](const auto& item) { return item.second.work.is_seen_by_host; });
}

void WorkQueue::finish(WorkId id) {
  const auto node = items_.extract(id);
  for (const WorkId later : node.mapped().blocked) {
    Item& item = items_.at(later);
    if (--item.blockers > 0) continue;
    item.work.attempt ? attempted_.push_back(later) : ready_kernels_.push_back(later);
  }
}

}  // namespace rehearse::detail::gpu
