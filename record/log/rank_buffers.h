#pragma once

#include <functional>

#include "plan/program_builder.h"
#include "record/log/sites.h"
#include "record/log/views.h"

namespace rehearse::detail::call_log {

// Turns one rank's allocations and operands into a plan's buffers, each at its first use.
class RankBuffers {
 public:
  using LaneOfStream = std::function<LaneId(StreamId)>;

  RankBuffers(const Declarations& declared, PlanBuilder& plan, ProgramBuilder& builder, StackSites& sites,
              LaneOfStream lane_of)
      : declared_(declared), plan_(plan), builder_(builder), sites_(sites), lane_of_(std::move(lane_of)) {}

  BufferId of(AllocationId id);
  // For `stands_apart`, see `Views`.
  BufferId of(const Operand& operand, FrameId stack, bool stands_apart = false);

 private:
  TypeId type_of(DType dtype, std::uint64_t count);
  BufferId fresh(TypeId type, SiteId site);

  const Declarations& declared_;
  PlanBuilder& plan_;
  ProgramBuilder& builder_;
  StackSites& sites_;
  LaneOfStream lane_of_;
  Table<AllocationId, BufferId> allocations_;
  Views views_;
  Table<ViewId, BufferId> buffers_;
};

}  // namespace rehearse::detail::call_log
