#pragma once

#include <string>

#include "checker/result.h"
#include "plan/causes/cause.h"

// One function for each cause, in a file for each kind of finding.
namespace rehearse::detail {

Explanation explanation_of(const causes::BrokenRule& broken);
Explanation explanation_of(const causes::ScheduleCycle& cycle);
Explanation explanation_of(const causes::UnloadableFile& file);
Explanation explanation_of(const causes::IgnoredTransfers& ignored);

Explanation explanation_of(const causes::DifferingCalls& calls);
Explanation explanation_of(const causes::UnequalSplits& splits);
Explanation explanation_of(const causes::NeverReceived& message);
Explanation explanation_of(const causes::RefusedCall& call);
Explanation explanation_of(const causes::DifferingGroups& groups);

Explanation explanation_of(const causes::WaitCycle& cycle, Dialect dialect);
Explanation explanation_of(const causes::MissingPartner& missing);
Explanation explanation_of(const causes::MisusedHandle& handle);
Explanation explanation_of(const causes::Halt& halt);
Explanation explanation_of(const causes::QueueOverflow& queue);
// "needs rank 1's recv from 0 (line 8)", to follow the name of the waiter.
std::string predicate_of(const causes::Waiting& waiting);

Explanation explanation_of(const causes::Race& race, Dialect dialect);

Explanation explanation_of(const causes::EarlyTick& tick);
Explanation explanation_of(const causes::EmptyPop& pop);

Explanation explanation_of(const causes::WrongOwners& wrong);

Explanation explanation_of(const causes::MisdatedCalls& calls);
Explanation explanation_of(const causes::StaleRead& read);
Explanation explanation_of(const causes::UnwrittenMemory& memory);
Explanation explanation_of(const causes::WrongOutputs& wrong);
Explanation explanation_of(const causes::FalseClaim& claim);
Explanation explanation_of(const causes::MissingUpdate& missing);
Explanation explanation_of(const causes::WrongSlice& wrong);
Explanation explanation_of(const causes::DifferingNumbers& numbers);
Explanation explanation_of(const causes::DifferingState& state);
Explanation explanation_of(const causes::UnlikeWholeBatch& unlike);

Explanation explanation_of(const causes::MemoryExcess& excess);
Explanation explanation_of(const causes::HeldBuffers& held);
Explanation explanation_of(const causes::FullDevice& full);

Explanation explanation_of(const causes::Crash& crash);
Explanation explanation_of(const causes::UnwrittenArrival& memory);
Explanation explanation_of(const causes::TurnedBranch& turned);
Explanation explanation_of(const causes::IgnoredTags& tags);
Explanation explanation_of(const causes::UnlikeLayouts& layouts);
Explanation explanation_of(const causes::SwappedCalls& swap);
Explanation explanation_of(const causes::DifferingCopies& copies);
Explanation explanation_of(const causes::UnlikeOneRank& unlike);
std::string text_of(const UndecidedValues& values);
// Puts the divergence before its symptom.
Explanation led_by(const causes::Divergence& divergence, Explanation symptom);

Explanation explanation_of(const causes::UnlikeData& data);
Explanation explanation_of(const causes::UnlikeCollectives& calls);
Explanation explanation_of(const causes::BufferInFlight& buffer);
Explanation explanation_of(const causes::UnfinishedRequest& unfinished);
Explanation explanation_of(const causes::FailsByOrder& order);

Explanation explanation_of(const causes::EarlyMark& early);
Explanation explanation_of(const causes::EarlyPop& pop);
Explanation explanation_of(const causes::OverlappingFirings& firings);
Explanation explanation_of(const causes::WrongHolding& holding);
Explanation explanation_of(const causes::WrongPart& part);

Explanation explanation_of(const causes::LoggedFault& fault);
std::string text_of(const gaps::UnclearDumps& dumps);

}  // namespace rehearse::detail
