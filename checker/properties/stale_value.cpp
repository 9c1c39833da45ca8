#include "checker/properties/stale_value.h"

#include "checker/describer.h"
#include "plan/causes/cause.h"
#include "runtime/access.h"

namespace rehearse::detail {
namespace {

// What a slot was last given.
struct Stamp {
  ActId writer = none<ActId>;
  std::uint32_t value = 0;
  bool is_complete = false;  // All the acts that make this value have run.
};

causes::ValueDate date_of(const Buffer& buffer, std::uint32_t value) {
  if (buffer.rate == 1) return {value};
  return {value / buffer.rate, value % buffer.rate};
}

class IdentityChecker {
 public:
  IdentityChecker(const History& history, Taint& taint)
      : history_(history), taint_(taint), describe_(history.prepared) {}

  void check_reads(Rank rank, std::span<const ActId> started) {
    const RankPlan& plan = history_.plan.ranks[rank];
    const Slots slots(plan);
    Table<SlotId, Stamp> stamps(slots.size());
    Table<BufferId, bool> is_written(plan.buffers.size(), false);
    for (const Task& task : plan.tasks) {
      for_each_access(plan, task, [&](const Access& access) {
        if (access.use == Use::write) is_written[access.buffer] = true;
      });
    }
    // Without a race, the order of the starts is that of the accesses.
    for (const ActId act : started) {
      const Task& task = history_.acts.task(act);
      const std::uint32_t number = history_.acts[act].number;
      for_each_access(plan, task, [&](const Access& access) {
        const Buffer& buffer = plan.buffers[access.buffer];
        const Stretch values = values_of(buffer, task, number);
        for (std::uint32_t value = values.first; value < values.first + values.count; ++value) {
          Stamp& stamp = stamps[slots.holding(access.buffer, value)];
          if (access.use == Use::write) {
            stamp = {act, value, values_of(buffer, task, number + 1).first != value};
          } else if (is_written[access.buffer] || buffer.initially == Initially::unwritten) {
            check_read(act, access, value, stamp);
          }
        }
      });
    }
  }

  // A message or a collective must join the same step and micro-batch on every rank.
  void check_meeting(MeetingId meeting) {
    const Pairing& pairing = history_.pairing;
    const auto members = pairing.members_of(meeting);
    if (taint_.covers(pairing, meeting)) return;
    for (const PartyId party : members) {
      if (!history_.started(members[0]) || !history_.started(party) || are_contemporary(members[0], party))
        continue;
      taint_.links[pairing.link_of(meeting)] = meeting;
      const std::vector<Rank> ranks{pairing.rank_of(members[0]), pairing.rank_of(party)};
      found_.push_back(
          {.kind = Kind::wrong_value,
           .cause = because(causes::MisdatedCalls{describe_.mention(members[0]), date_of_call(members[0]),
                                                  describe_.mention(party), date_of_call(party)}),
           .ranks = ranks,
           .culprits = ranks});
      return;
    }
  }

  std::vector<Finding> found() && { return std::move(found_); }

 private:
  void check_read(ActId act, const Access& access, std::uint32_t value, const Stamp& stamp) {
    const Rank rank = history_.acts[act].rank;
    const Buffer& buffer = history_.plan.ranks[rank].buffers[access.buffer];
    const bool is_state = buffer.initially != Initially::unwritten;
    const bool is_fresh = stamp.writer == none<ActId>;
    const bool is_right =
        is_state && value == 0 ? is_fresh : stamp.is_complete && stamp.value + (is_state ? 1 : 0) == value;
    if (is_right || !taint_.buffers.insert({rank, access.buffer}).second) return;

    causes::StaleRead cause{describe_.mention(act), history_.plan.place_of(access.site),
                            describe_.buffer(rank, access.buffer), is_state};
    if (!is_state || value > 0) cause.wanted = date_of(buffer, is_state ? value - 1 : value);
    if (!is_fresh)
      cause.got = {describe_.mention(stamp.writer), date_of(buffer, stamp.value), stamp.is_complete};
    found_.push_back(
        {.kind = Kind::wrong_value, .cause = because(std::move(cause)), .ranks = {rank}, .culprits = {rank}});
  }

  // Null for a signal or a barrier.
  const Buffer* buffer_of(PartyId party) const {
    const Pairing& pairing = history_.pairing;
    const BufferId given = pairing.buffer_given_by(party);
    const BufferId buffer = given != none<BufferId> ? given : pairing.buffer_taken_by(party);
    return buffer == none<BufferId> ? nullptr : &history_.plan.ranks[pairing.rank_of(party)].buffers[buffer];
  }

  std::uint32_t value_of(PartyId party) const {
    const ActId act = history_.pairing.act_of(party);
    return values_of(*buffer_of(party), history_.acts.task(act), history_.acts[act].number).first;
  }

  causes::ValueDate date_of_call(PartyId party) const { return date_of(*buffer_of(party), value_of(party)); }

  // The finer of the two values must lie within the coarser.
  bool are_contemporary(PartyId a, PartyId b) const {
    if (!buffer_of(a) || !buffer_of(b)) return true;
    const std::uint64_t rate = std::min(buffer_of(a)->rate, buffer_of(b)->rate);
    return value_of(a) * rate / buffer_of(a)->rate == value_of(b) * rate / buffer_of(b)->rate;
  }

  const History& history_;
  Taint& taint_;
  Describer describe_;
  std::vector<Finding> found_;
};

}  // namespace

std::vector<Finding> find_misdated_values(const History& history, Taint& taint) {
  if (!history.plan.repeats) return {};
  IdentityChecker checker(history, taint);
  for (const MeetingId meeting : history.pairing.meetings()) checker.check_meeting(meeting);
  for (const Rank rank : history.plan.ranks.ids()) checker.check_reads(rank, history.started_on(rank));
  return std::move(checker).found();
}

}  // namespace rehearse::detail
