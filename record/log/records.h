#pragma once

#include <cstdint>
#include <variant>

#include "record/log/records/calls.h"
#include "record/log/records/gpu.h"
#include "record/log/records/marks.h"
#include "record/log/records/mpi.h"
#include "record/log/records/values.h"

// The records of a call log: what one rank did, in the order in which it did it. They say what was seen, and
// nothing about what must wait for what.
//
// A record is one byte for its kind, which is its position in `Record` plus one, then the size of its fields,
// then those fields in the order of `fields`. A number is LEB128, zigzagged if signed. An id is its index
// plus one, with 0 for none. A text or a list is its length and its items, and an optional is 0, or 1 and its
// value.
//
// These forms never change. A later version adds kinds, enumerators and fields, always at the end.
namespace rehearse::detail::call_log {

constexpr std::uint32_t version = 2;

using Record =
    std::variant<Text, Frame, GroupDeclaration, Stream, Allocation, Thread, MessageCall, CollectiveCall,
                 KernelLaunch, EventRecord, StreamWait, HostWait, HiddenWait, RecordStream, Deallocation, Gap,
                 End, Layout, Membership, GroupMaking, Placement, HandOver, MemoryUse, OutOfMemory,
                 Replacement, OptimiserStep, TensorRole, Replica, ReferenceResult, UnwrittenUse, Decision,
                 Turn, CallSite,
                 // Since version 2.
                 CodeFrame, Signature, MpiMessage, MpiCollective, MpiWait, MpiPoll, MpiChoice, MpiMatch,
                 MpiLanding, MpiAbandon, MpiFinalize, BufferUse, Unwatched, NextGroupOnGpu, FurtherRanks,
                 CallsTogether, GroupStarting, UnknownKernel, UnknownValues, Mark>;

// The last enumerator that a log of this version may hold.
constexpr Backend last_of(Backend /*any*/) { return Backend::mpi; }
constexpr DType last_of(DType /*any*/) { return DType::u8; }
constexpr Manner last_of(Manner /*any*/) { return Manner::unknown; }
constexpr Processor last_of(Processor /*any*/) { return Processor::host_for_value; }
constexpr Direction last_of(Direction /*any*/) { return Direction::receive; }
constexpr Pattern last_of(Pattern /*any*/) { return Pattern::scatter; }
constexpr Reduction last_of(Reduction /*any*/) { return Reduction::max; }
constexpr Gap::Cause last_of(Gap::Cause /*any*/) { return Gap::Cause::unrecorded; }
constexpr UnwrittenSink last_of(UnwrittenSink /*any*/) { return UnwrittenSink::host; }
constexpr End::How last_of(End::How /*any*/) { return End::How::interrupted; }
constexpr Replication last_of(Replication /*any*/) { return Replication::fsdp; }
constexpr ValueKind last_of(ValueKind /*any*/) { return ValueKind::fetched; }
constexpr Look last_of(Look /*any*/) { return Look::not_averaged; }
constexpr ReferenceDoubt last_of(ReferenceDoubt /*any*/) { return ReferenceDoubt::rounding; }
constexpr SendMode last_of(SendMode /*any*/) { return SendMode::buffered; }
constexpr MpiMessage::Action last_of(MpiMessage::Action /*any*/) { return MpiMessage::Action::probe; }
constexpr Flow last_of(Flow /*any*/) { return Flow::none; }
constexpr Quorum last_of(Quorum /*any*/) { return Quorum::some; }
constexpr MpiAbandon::How last_of(MpiAbandon::How /*any*/) { return MpiAbandon::How::not_cancelled; }
constexpr BufferUse::How last_of(BufferUse::How /*any*/) { return BufferUse::How::free; }
constexpr Mark::Form last_of(Mark::Form /*any*/) { return Mark::Form::write; }

template <class T>
concept IsChoice = requires(T value) { last_of(value); };

}  // namespace rehearse::detail::call_log
