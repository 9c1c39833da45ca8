#include "record/log/reader.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "record/log/validate.h"

namespace rehearse::detail::call_log {

LogReader::LogReader(std::istream& in, const std::string& path, const Limits& limits) try
    : path_(path), limits_(limits), blocks_(in, path, limits), declared_(blocks_.header(), path, limits) {
} catch (const BadRecord& error) {
  throw InputError(fmt::format("{}: {}", path, error.what()));
}

Outcome LogReader::read(Listener& listener) {
  listener_ = &listener;
  for (const Rank rank : IdRange<Rank>{0, blocks_.header().ranks}) {
    rank_ = rank;
    try {
      read_rank();
    } catch (const BadRecord& error) {
      throw InputError(fmt::format("{}: record {} of rank {}: {}", path_, with_commas(records_), index(rank),
                                   error.what()));
    }
  }
  Outcome outcome = outcome_.finish(blocks_.is_truncated());
  outcome.observations = std::move(observations_);
  return outcome;
}

void LogReader::read_rank() {
  records_ = thread_ = 0;
  end_.reset();
  uses_mpi_ = has_finalized_ = false;
  last_seen_ = none<FrameId>;
  outcome_.begin_rank();
  handles_ = {};
  hidden_waits_ = {};
  declared_.begin_rank(rank_);
  listener_->begin_rank(rank_);
  while (std::optional<std::string_view> block = blocks_.next_of(rank_)) {
    while (!block->empty()) {
      ++records_;
      const std::optional<Framed> record = take_record(*block);
      if (!record) throw BadRecord("it is not a whole record");
      if (end_ && record->kind != kind_of<End>()) throw BadRecord("it comes after the rank's end");
      decoder_.decode(*record, [&](auto& fields) { take(fields); });
    }
  }
  pass_on_held_call(end_ != End::How::finished);  // Most likely the rank stopped within it.
  listener_->end_rank(end_ == End::How::finished);
}

void LogReader::take(const Thread& thread) {
  if (std::exchange(thread_, thread.number) == thread.number) return;
  count_items(1);
  pass_on_held_call();
  listener_->on(thread);
}

void LogReader::take(MessageCall& messages) {
  validate(declared_, messages);
  count_items(messages.transfers.size() - 1);
  pass_on_held_call();
  for (const Transfer& transfer : messages.transfers) {
    wait_before_use(messages.call.stack, messages.call.stream, transfer.operand,
                    transfer.direction == Direction::receive);
  }
  take_call(messages, held_messages_);
}

void LogReader::take(CollectiveCall& collective) {
  validate(declared_, collective);
  count_items(collective.splits.size() / 8);  // As many take the memory of a task.
  pass_on_held_call();
  const Call& call = collective.call;
  if (collective.input)
    wait_before_use(call.stack, call.stream, *collective.input, works_in_place(collective.pattern));
  if (collective.output) wait_before_use(call.stack, call.stream, *collective.output, true);
  take_call(collective, held_collective_);
}

template <class CallRecord>
void LogReader::take_call(CallRecord& record, CallRecord& held) {
  outcome_.add_call();
  last_seen_ = record.call.stack;
  const Manner manner = record.call.manner;
  const HandleId handle = manner == Manner::blocking ? none<HandleId> : new_handle(HandleState::call);
  if (manner != Manner::unknown) return listener_->on(record, handle);
  std::swap(record, held);
  held_ = &held.call;
}

void LogReader::pass_on_held_call(bool blocks) {
  if (!held_) return;
  const HandleId handle = blocks ? none<HandleId> : id_at<HandleId>(handles_.size() - 1);
  if (std::exchange(held_, nullptr) == &held_messages_.call) {
    listener_->on(held_messages_, handle);
  } else {
    listener_->on(held_collective_, handle);
  }
  if (std::exchange(has_held_gap_, false)) listener_->on_gap();
}

void LogReader::take(const KernelLaunch& kernel) {
  admit(kernel);
  listener_->on(kernel);
}

void LogReader::take(const UnknownKernel& kernel) {
  admit(kernel.launch);
  listener_->on(kernel);
}

void LogReader::take(const UnknownValues& values) {
  declared_.line_of(values.stack);
  declared_.string_of(values.kernel);
  pass_on_held_call();
  outcome_.add(values);
  listener_->on(values);
  if (!values.is_harmless) listener_->on_gap();
}

void LogReader::take(const Mark& mark) {
  declared_.line_of(mark.stack);
  declared_.string_of(mark.name);
  validate(declared_, mark.accesses);
  if (mark.part.data && mark.part.data->size() != mark.part.bytes)
    throw BadRecord("its part has another size than its data");
  if (mark.host_function && !mark.suits_a_host_function())
    throw BadRecord("no host function can make this mark");
  count_items(1 + mark.part.shape.size() / 8);
  pass_on_held_call();
  outcome_.add_call();
  last_seen_ = mark.stack;
  listener_->on(mark);
}

void LogReader::admit(const KernelLaunch& kernel) {
  declared_.line_of(kernel.stack);
  declared_.name_of(kernel.stream);
  declared_.string_of(kernel.name);
  validate(declared_, kernel.accesses);
  const auto& [reads, writes] = kernel.accesses;
  count_items((reads.size() + writes.size()) / 8);
  pass_on_held_call();
  for (const Operand& operand : reads) wait_before_use(kernel.stack, kernel.stream, operand, false);
  for (const Operand& operand : writes) wait_before_use(kernel.stack, kernel.stream, operand, true);
  last_seen_ = kernel.stack;
}

void LogReader::wait_before_use(FrameId stack, StreamId stream, const Operand& operand, bool is_written) {
  if (hidden_waits_.empty()) return;
  std::vector<HandleId> due;
  hidden_waits_.take_due(operand, is_written, due);
  for (const HandleId handle : due) {
    handles_[handle] = HandleState::waited_unseen;
    listener_->on(StreamWait{stack, stream, handle});
  }
}

void LogReader::take(const EventRecord& event) {
  declared_.name_of(event.stream);
  pass_on_held_call();
  listener_->on(event, new_handle(HandleState::event));
}

void LogReader::take(const StreamWait& wait) {
  const LineId line = declared_.line_of(wait.stack);
  const StringId stream = declared_.name_of(wait.stream);
  HandleState& state = state_of(wait.handle);
  if (state == HandleState::hand_over) throw BadRecord("only a thread can wait for a hand-over");
  const bool ends_held_call = held_ && index(wait.handle) + 1 == handles_.size() &&
                              line == declared_.line_of(held_->stack) &&
                              stream == declared_.name_of(held_->stream);
  pass_on_held_call(ends_held_call);
  if (ends_held_call) {
    state = HandleState::blocking;
    return;
  }
  hidden_waits_.remove(wait.handle);
  // If the wait is seen after all, it must not count twice.
  if (state != HandleState::waited_unseen) listener_->on(wait);
}

void LogReader::take(const HostWait& wait) {
  declared_.line_of(wait.stack);
  if (wait.handle != none<HandleId>) state_of(wait.handle);
  pass_on_held_call();
  if (!wait.is_transient) hidden_waits_.remove(wait.handle);
  listener_->on(wait);
}

void LogReader::take(const HiddenWait& wait) {
  if (state_of(wait.handle) != HandleState::call)
    throw BadRecord("only a call can have a hidden wait, and once");
  validate(declared_, wait.accesses);
  pass_on_held_call();
  hidden_waits_.add(wait);
}

void LogReader::take(const RecordStream& use) {
  declared_.allocation(use.allocation);
  declared_.name_of(use.stream);
  count_items(1);
  pass_on_held_call();
  listener_->on(use);
}

void LogReader::take(const Deallocation& deallocation) {
  declared_.line_of(deallocation.stack);
  const std::uint64_t bytes = declared_.allocation(deallocation.allocation).bytes;
  pass_on_held_call();
  if (bytes > 0) {
    const Operand whole{.count = bytes, .ranges = {{deallocation.allocation, 0, bytes}}};
    wait_before_use(deallocation.stack, declared_.allocation(deallocation.allocation).stream, whole, true);
  }
  listener_->on(deallocation);
}

void LogReader::take(const End& end) {
  if (end_) return;
  if (end.how == End::How::finished && uses_mpi_ && !has_finalized_)
    return take(End{.stack = end.stack, .how = End::How::died, .detail = "exit without MPI_Finalize"});
  // A rank that waits in MPI_Finalize has made all of its calls.
  end_ = has_finalized_ && end.how == End::How::stuck ? End::How::finished : end.how;
  outcome_.add({end.stack, *end_, end.detail}, last_seen_);
}

void LogReader::take(const Membership& /*membership*/) {
  throw BadRecord("only a rank's own part may leave a group's members open");
}

void LogReader::take(const CodeFrame& /*frame*/) {
  throw BadRecord("only a rank's own part may leave a frame's line open");
}

// To make a communicator is a call, where a framework's making of its groups alone is none.
void LogReader::take(const NextGroupOnGpu& next) {
  declared_.add(next);
  outcome_.add_call();
}

void LogReader::take(const FurtherRanks& further) {
  if (rank_ != Rank{0} || records_ > 1) throw BadRecord("only a log's first record may add ranks");
  declared_.add(further);
  listener_->on(further);
}

void LogReader::take(const CallsTogether& together) {
  pass_on_held_call();
  listener_->on(together);
}

void LogReader::take(const GroupMaking& making) {
  admit(making);
  listener_->on(making);
}

void LogReader::take(const GroupStarting& starting) {
  admit(starting.making);
  if (!has_streams(declared_.groups()[declared_.group_of(starting.making.parent)].backend))
    throw BadRecord("only a group of NCCL's can be made without a wait");
  listener_->on(starting, new_handle(HandleState::hand_over));
}

void LogReader::admit(const GroupMaking& making) {
  declared_.line_of(making.stack);
  declared_.group_of(making.parent);
  pass_on_held_call();
  last_seen_ = making.stack;
}

void LogReader::take(const Placement& placement) {
  validate(declared_, placement);
  count_items(1);
  listener_->on(placement);
}

void LogReader::take(const TensorRole& meaning) {
  declared_.allocation(meaning.range.allocation);
  declared_.string_of(meaning.text);
  count_items(1);
  pass_on_held_call();
  listener_->on(meaning);
}

void LogReader::take(const Replica& copy) {
  count_items(1 + copy.steps.size());
  listener_->on(copy);
}

void LogReader::take(const HandOver& hand_over) {
  pass_on_held_call();
  listener_->on(hand_over, new_handle(HandleState::hand_over));
}

// A held call stays held, since a release comes within the wait that makes it a blocking one.
void LogReader::take(const Gap& gap) {
  outcome_.add(gap);
  observations_.has_gap = true;
  if (held_) {
    has_held_gap_ = true;
  } else {
    listener_->on_gap();
  }
}

void LogReader::take(const Decision& decision) {
  count_items(1);
  observations_.add(declared_, rank_, decision);
}

HandleId LogReader::new_handle(HandleState state) {
  if (handles_.size() >= limits_.tasks.most)
    throw BadRecord(limits_.tasks.refusal("the number of the rank's calls and events"));
  return handles_.add(state);
}

LogReader::HandleState& LogReader::state_of(HandleId handle) {
  if (!handles_.has(handle)) throw BadRecord("no earlier record declares its handle");
  if (handles_[handle] == HandleState::blocking) throw BadRecord("it waits again for a blocking call");
  return handles_[handle];
}

// The limit on tasks does not see how large each is.
void LogReader::count_items(std::uint64_t items) {
  items_ += items;
  if (items_ > limits_.tasks.most)
    throw BadRecord(limits_.tasks.refusal("the size of the log's batches, splits and lists of operands"));
}

}  // namespace rehearse::detail::call_log
