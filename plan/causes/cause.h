#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "plan/causes/dumps.h"
#include "plan/causes/hang.h"
#include "plan/causes/marks.h"
#include "plan/causes/mismatch.h"
#include "plan/causes/mpi.h"
#include "plan/causes/order.h"
#include "plan/causes/recorded.h"
#include "plan/causes/resources.h"
#include "plan/causes/schedule.h"
#include "plan/causes/values.h"
#include "plan/finding.h"

namespace rehearse::detail {

namespace causes {

// Text that a user wrote or that a file has stored. It is passed on, and never read.
struct Stated {
  Explanation text;
};

}  // namespace causes

// What is wrong, as data. `report/explain/` makes the sentences.
struct Cause {
  std::variant<causes::Stated, causes::BrokenRule, causes::ScheduleCycle, causes::UnloadableFile,
               causes::IgnoredTransfers, causes::DifferingCalls, causes::UnequalSplits, causes::NeverReceived,
               causes::RefusedCall, causes::DifferingGroups, causes::MisusedHandle, causes::HeldBuffers,
               causes::WaitCycle, causes::MissingPartner, causes::Halt, causes::QueueOverflow, causes::Race,
               causes::EarlyTick, causes::EmptyPop, causes::WrongOwners, causes::MisdatedCalls,
               causes::StaleRead, causes::UnwrittenMemory, causes::WrongOutputs, causes::FalseClaim,
               causes::MissingUpdate, causes::WrongSlice, causes::DifferingNumbers, causes::DifferingState,
               causes::UnlikeWholeBatch, causes::MemoryExcess, causes::LoggedFault, causes::FullDevice,
               causes::Crash, causes::IgnoredTags, causes::UnlikeLayouts, causes::SwappedCalls,
               causes::DifferingCopies, causes::UnlikeOneRank, causes::UnwrittenArrival, causes::TurnedBranch,
               causes::UnlikeData, causes::UnlikeCollectives, causes::BufferInFlight,
               causes::UnfinishedRequest, causes::FailsByOrder, causes::EarlyMark, causes::EarlyPop,
               causes::OverlappingFirings, causes::WrongHolding, causes::WrongPart>
      what;
  std::optional<causes::Divergence> origin = {};  // If that is only a late symptom.
};

template <class What>
std::shared_ptr<const Cause> because(What what) {
  return std::make_shared<const Cause>(Cause{std::move(what)});
}

// Null if the finding has another cause.
template <class What>
const What* cause_if(const Finding& finding) {
  return std::get_if<What>(&finding.cause->what);
}

// The places that a report points at, in its order: the primary one is first.
std::vector<Place> places_of(const Finding& finding);
// Those of the first so many.
std::set<Location> locations_of(const Finding& finding, std::size_t most = SIZE_MAX);

}  // namespace rehearse::detail
