#pragma once

#include "record/log/reader.h"

namespace rehearse::detail::call_log {

// For a reader that cares for few kinds of record, or none.
class IdleListener : public Listener {
 public:
  using Listener::on;

  void begin_rank(Rank /*rank*/) override {}
  void on(const MessageCall& /*messages*/, HandleId /*handle*/) override {}
  void on(const CollectiveCall& /*collective*/, HandleId /*handle*/) override {}
  void on(const EventRecord& /*event*/, HandleId /*handle*/) override {}
  void on(const KernelLaunch& /*kernel*/) override {}
  void on(const StreamWait& /*wait*/) override {}
  void on(const HostWait& /*wait*/) override {}
  void on(const RecordStream& /*use*/) override {}
  void on(const Deallocation& /*deallocation*/) override {}
  void on(const GroupMaking& /*making*/) override {}
  void on(const Thread& /*thread*/) override {}
  void on(const HandOver& /*hand_over*/, HandleId /*handle*/) override {}
  void on_gap() override {}
  void end_rank(bool /*has_finished*/) override {}
};

}  // namespace rehearse::detail::call_log
