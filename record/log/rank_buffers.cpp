#include "record/log/rank_buffers.h"

#include "record/log/memo.h"

namespace rehearse::detail::call_log {

BufferId RankBuffers::of(AllocationId id) {
  BufferId& buffer = memo(allocations_, id);
  if (buffer != none<BufferId>) return buffer;
  const Allocation& allocation = declared_.allocation(id);
  const LaneId current = builder_.current_stream();
  builder_.select_stream(lane_of_(allocation.stream));
  buffer = fresh(type_of(DType::u8, allocation.bytes), sites_.of(allocation.stack));
  builder_.select_stream(current);
  return buffer;
}

BufferId RankBuffers::of(const Operand& operand, FrameId stack, bool stands_apart) {
  if (operand.ranges.empty())
    return fresh(type_of(operand.dtype, operand.count), sites_.of_variable(stack, operand.name));
  const ViewId view = views_.id_of(operand, stands_apart);
  if (buffers_.has(view)) return buffers_[view];
  std::vector<ByteRange> ranges;
  for (const Range& range : operand.ranges)
    append_range(ranges, {of(range.allocation), range.count, range.offset, range.length, range.stride});
  buffers_.add(builder_.view(
      {.type = type_of(operand.dtype, operand.count), .site = sites_.of_variable(stack, operand.name)},
      ranges));
  return buffers_[view];
}

TypeId RankBuffers::type_of(DType dtype, std::uint64_t count) {
  return plan_.type({dtype, {static_cast<std::int64_t>(count)}});
}

// A log has no values, so nothing is taken to be unwritten.
BufferId RankBuffers::fresh(TypeId type, SiteId site) {
  return builder_.buffer({.type = type, .site = site, .initially = Initially::zero});
}

}  // namespace rehearse::detail::call_log
