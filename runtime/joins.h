#pragma once

#include <cstdint>
#include <span>

#include "runtime/pairing.h"

namespace rehearse::detail {

enum class JoinId : std::uint32_t {};

// A model's rule for when a call can finish. Each party belongs to one join, which opens once all of its
// awaited parties have started. A call can finish once the joins that its parties wait for are open. So a
// collective is one join, however many members it has.
class Joins {
 public:
  // A real transport buffers what it likes, which is `buffered` with `at_will`.
  Joins(const Pairing& pairing, Model model, bool at_will = false);

  Model model() const { return model_; }
  bool is_at_will() const { return is_at_will_; }
  IdRange<JoinId> ids() const { return {0, can_open_.size()}; }
  JoinId join_of(PartyId party) const { return join_at(pairing_->meeting_of(party)); }
  std::span<const PartyId> members_of(JoinId join) const {
    return fused_.empty() ? pairing_->members_of(MeetingId{index(join)}) : fused_members_[join];
  }
  bool waits(PartyId party) const { return stances_.empty() || stances_[party].waits; }
  bool is_awaited(PartyId party) const { return stances_.empty() || stances_[party].is_awaited; }
  // False if a call that it awaits is not in the plan at all.
  bool can_open(JoinId join) const { return can_open_[join]; }
  bool lacks_a_party(MeetingId meeting) const;
  // Whether some join is of several meetings, which batches tie together.
  bool has_fused_joins() const { return !fused_.empty(); }
  // Whether the party finishes as the model says, and not by a rule of its own as a `Bsend` does.
  bool follows_the_model(PartyId party) const;

 private:
  struct Stance {
    bool waits = true;
    bool is_awaited = true;
  };

  JoinId join_at(MeetingId meeting) const {
    return fused_.empty() ? JoinId{index(meeting)} : fused_[meeting];
  }
  bool do_stances_differ() const;
  Stance stance_of(PartyId party) const;
  Stance buffered_stance(PartyId party) const;
  bool is_fused(ChannelId channel) const;
  void fuse_batches();

  const Pairing* pairing_;
  Model model_;
  bool is_at_will_;
  Table<PartyId, Stance> stances_;  // Empty if every party waits and is awaited.
  Table<MeetingId, JoinId> fused_;  // Empty if each meeting is a join.
  Lists<JoinId, PartyId> fused_members_;
  Table<JoinId, bool> can_open_;
};

}  // namespace rehearse::detail
