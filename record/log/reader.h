#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"
#include "record/log/declarations.h"
#include "record/log/hidden_waits.h"
#include "record/log/log_file.h"
#include "record/log/outcome.h"

namespace rehearse::detail::call_log {

// Hears what each rank did, in the order of its log. All that it hears has been validated.
class Listener {
 public:
  virtual ~Listener() = default;

  virtual void begin_rank(Rank rank) = 0;
  // A call blocks if its handle is none, whatever its `manner`.
  virtual void on(const MessageCall& messages, HandleId handle) = 0;
  virtual void on(const CollectiveCall& collective, HandleId handle) = 0;
  virtual void on(const EventRecord& event, HandleId handle) = 0;
  virtual void on(const KernelLaunch& kernel) = 0;
  virtual void on(const StreamWait& wait) = 0;
  virtual void on(const HostWait& wait) = 0;
  virtual void on(const RecordStream& use) = 0;
  virtual void on(const Deallocation& deallocation) = 0;
  virtual void on(const GroupMaking& making) = 0;
  virtual void on(const Thread& thread) = 0;
  virtual void on(const HandOver& hand_over, HandleId handle) = 0;
  virtual void on_gap() = 0;
  // The listener validates these itself.
  virtual void on(const MpiRecord& /*record*/) {}
  virtual void on(const FurtherRanks& /*further*/) {}
  virtual void on(const CallsTogether& /*together*/) {}
  virtual void on(const GroupStarting& /*starting*/, HandleId /*handle*/) {}
  virtual void on(const UnknownKernel& /*kernel*/) {}
  virtual void on(const Mark& /*mark*/) {}
  // `on_gap` follows, unless they are harmless.
  virtual void on(const UnknownValues& /*values*/) {}
  // These order nothing.
  virtual void on(const Placement& /*placement*/) {}
  virtual void on(const MemoryUse& /*use*/) {}
  virtual void on(const OptimiserStep& /*step*/) {}
  virtual void on(const TensorRole& /*meaning*/) {}
  virtual void on(const Replica& /*copy*/) {}
  virtual void on(const ReferenceResult& /*comparison*/) {}
  virtual void end_rank(bool has_finished) = 0;
};

// Reads a log once, rank by rank, and keeps only what later records can refer to. It settles what a recorder
// could not see: which calls block, and where a hidden wait stands. Throws `InputError` for a bad log.
class LogReader {
 public:
  LogReader(std::istream& in, const std::string& path, const Limits& limits);
  LogReader(const LogReader&) = delete;
  LogReader& operator=(const LogReader&) = delete;

  const Declarations& declared() const { return declared_; }
  Outcome read(Listener& listener);

 private:
  enum class HandleState : std::uint8_t {
    event,
    hand_over,  // Or anything else that only a thread can wait for.
    call,
    waited_unseen,  // A use of its memory has stood for its wait.
    blocking,       // Its wait was part of the call.
  };

  void read_rank();
  void take(const Text& text) { declared_.add(text); }
  void take(const Frame& frame) { declared_.add(frame); }
  void take(const GroupDeclaration& group) { declared_.add(group); }
  void take(const Stream& stream) { declared_.add(stream); }
  void take(const Allocation& allocation) { declared_.add(allocation); }
  void take(const Layout& layout) { declared_.add(layout); }
  static void take(const Membership& membership);
  void take(const Thread& thread);
  void take(MessageCall& messages);
  void take(CollectiveCall& collective);
  void take(const KernelLaunch& kernel);
  void take(const EventRecord& event);
  void take(const StreamWait& wait);
  void take(const HostWait& wait);
  void take(const HiddenWait& wait);
  void take(const RecordStream& use);
  void take(const Deallocation& deallocation);
  void take(const Gap& gap);
  void take(const End& end);
  void take(const GroupMaking& making);
  void take(const Placement& placement);
  void take(const HandOver& hand_over);
  void take(const MemoryUse& use) { listener_->on(use); }
  void take(const OutOfMemory& shortage) { outcome_.add(shortage); }
  void take(const Replacement& replacement) { outcome_.add(replacement); }
  void take(const OptimiserStep& step) { listener_->on(step); }
  void take(const TensorRole& meaning);
  void take(const Replica& copy);
  void take(const ReferenceResult& comparison) { listener_->on(comparison); }
  void take(const UnwrittenUse& use) { observations_.add(declared_, rank_, use); }
  void take(const Decision& decision);
  void take(const Turn& turn) { observations_.turned_values.try_emplace(rank_, one_line(turn.value)); }
  void take(const CallSite& site) { observations_.add(declared_, site); }
  static void take(const CodeFrame& frame);
  void take(const NextGroupOnGpu& next);
  void take(const FurtherRanks& further);
  void take(const CallsTogether& together);
  void take(const GroupStarting& starting);
  void take(const UnknownKernel& kernel);
  void take(const UnknownValues& values);
  void take(const Mark& mark);
  template <IsOfMpi T>
  void take(const T& record) {
    count_items(1);
    pass_on_held_call();
    uses_mpi_ = true;
    has_finalized_ = has_finalized_ || std::same_as<T, MpiFinalize>;
    outcome_.add_call();
    if constexpr (requires { record.call; }) last_seen_ = record.call.stack;
    listener_->on(MpiRecord{&record});
  }

  template <class CallRecord>
  void take_call(CallRecord& record, CallRecord& held);
  void admit(const KernelLaunch& kernel);
  void admit(const GroupMaking& making);
  void pass_on_held_call(bool blocks = false);
  void wait_before_use(FrameId stack, StreamId stream, const Operand& operand, bool is_written);
  HandleId new_handle(HandleState state);
  HandleState& state_of(HandleId handle);
  void count_items(std::uint64_t items);

  std::string path_;
  Limits limits_;
  BlockReader blocks_;
  RecordDecoder<> decoder_;
  Declarations declared_;
  OutcomeBuilder outcome_{declared_};
  Observations observations_;
  Listener* listener_ = nullptr;
  std::uint64_t items_ = 0;

  // Of the current rank.
  Rank rank_{};
  std::uint64_t records_ = 0;
  std::optional<End::How> end_;
  bool uses_mpi_ = false;
  bool has_finalized_ = false;
  FrameId last_seen_ = none<FrameId>;
  std::uint32_t thread_ = 0;
  Table<HandleId, HandleState> handles_;
  HiddenWaits hidden_waits_;
  // A call of unknown manner is held back until the next action shows whether it blocks. It has the last
  // handle.
  const Call* held_ = nullptr;
  bool has_held_gap_ = false;
  MessageCall held_messages_;
  CollectiveCall held_collective_;
};

}  // namespace rehearse::detail::call_log
