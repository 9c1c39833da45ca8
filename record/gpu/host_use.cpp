#include "record/gpu/host_use.h"

#include <algorithm>

#include "record/gpu/gpu.h"

namespace rehearse::detail::gpu {
namespace {

// From the lowest byte to the highest.
Span hull_of(const ByteRuns& runs, bool is_written) {
  const std::uintptr_t last = runs.address + (runs.count - 1) * static_cast<std::uint64_t>(runs.stride);
  return {std::min(runs.address, last), std::max(runs.address, last) + runs.length, is_written};
}

}  // namespace

std::optional<HostUse> use_on_host(std::span<const ByteRuns> buffer, bool is_written) {
  if (!Memory::has_ever_had_any()) return std::nullopt;
  Locked gpu;
  HostUse use;
  std::vector<Span> spans;
  for (const ByteRuns& runs : buffer) {
    if (runs.length == 0 || runs.count == 0) continue;
    const Span hull = hull_of(runs, is_written);
    const Memory::Region* region = gpu->memory.find(hull.first);
    if (!region || hull.end - region->address > region->bytes) continue;
    use.operand.ranges.push_back({region->allocation, hull.first - region->address, runs.length,
                                  static_cast<std::uint64_t>(std::abs(runs.stride)),
                                  static_cast<std::uint32_t>(runs.count)});
    use.operand.count += runs.length * runs.count;
    use.is_on_device = use.is_on_device || region->device != Memory::pinned;
    spans.push_back(hull);
  }
  if (spans.empty()) return std::nullopt;
  gpu.await_data(spans);
  for (const Span& span : spans) {
    // A call that races with a stream must stay trusted, so that the race is reported.
    if (!is_written && !gpu->pinned.is_written(span)) gpu->note_values_for_host(span);
  }
  return use;
}

}  // namespace rehearse::detail::gpu
