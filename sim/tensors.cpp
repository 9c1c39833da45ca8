#include "sim/tensors.h"

#include <optional>
#include <unordered_map>

#include "runtime/data/agreement.h"
#include "runtime/data/elements.h"

namespace rehearse::detail {
namespace {

// The data that calls carry between the ranks' memories.
class Wire {
 public:
  Wire(const PreparedPlan& prepared, std::vector<Memory>& memories)
      : plan_(prepared.plan), acts_(prepared.acts), pairing_(prepared.pairing), memories_(memories) {}

  void give(PartyId party) {
    const BufferId buffer = pairing_.buffer_given_by(party);
    if (buffer != none<BufferId>)
      parcels_[pairing_.meeting_of(party)].given.push_back({party, tensor_of(party, buffer)});
  }

  void take(PartyId party) {
    const MeetingId meeting = pairing_.meeting_of(party);
    Parcel& parcel = parcels_[meeting];
    if (const BufferId buffer = pairing_.buffer_taken_by(party); buffer != none<BufferId>) {
      Tensor& output = tensor_of(party, buffer);
      if (pairing_.message_of(party)) {
        const bool agrees =
            !parcel.given.empty() && parcel.given[0].value.bytes().size() == output.bytes().size();
        if (agrees) copy_part(parcel.given[0].value, 0, output);
      } else {
        take_collective(party, parcel, output);
      }
    }
    if (++parcel.finished == pairing_.members_of(meeting).size()) parcels_.erase(meeting);
  }

 private:
  struct Given {
    PartyId party;
    Tensor value;
  };
  struct Parcel {
    std::vector<Given> given;
    std::optional<bool> agrees;  // Known once a member has taken its result, as is `sum`.
    Tensor sum;
    std::size_t finished = 0;
  };

  Tensor& tensor_of(PartyId party, BufferId buffer) {
    const Act& act = acts_[pairing_.act_of(party)];
    return memories_[index(act.rank)].tensor_of(buffer, act.task, act.number);
  }

  void take_collective(PartyId party, Parcel& parcel, Tensor& output) {
    const Collective& collective = *pairing_.collective_of(party);
    if (!parcel.agrees) prepare(pairing_.meeting_of(party), collective, parcel);
    if (!*parcel.agrees || output.empty()) return;
    const std::vector<Rank>& members = plan_.group_of(collective.channel).members;
    const std::int64_t own_place =
        std::ranges::lower_bound(members, pairing_.rank_of(party)) - members.begin();
    if (!joins_parts(collective.pattern)) {
      const bool cuts =
          collective.pattern == Pattern::reduce_scatter || collective.pattern == Pattern::scatter;
      copy_part(parcel.sum, cuts ? own_place : 0, output);
      return finish_collective(plan_, collective, output);
    }
    auto next = output.bytes().begin();
    for (const Given& given : parcel.given) {
      std::span<const std::byte> bytes = given.value.bytes();
      if (collective.pattern == Pattern::all_to_all) {
        const Portion share = share_given(plan_, pairing_, given.party, static_cast<std::size_t>(own_place));
        const std::size_t size = bytes_of(output.dtype());
        bytes = bytes.subspan(static_cast<std::size_t>(share.begin) * size,
                              static_cast<std::size_t>(share.count) * size);
      }
      next = std::ranges::copy(bytes, next).out;
    }
  }

  static bool joins_parts(Pattern pattern) { return !reduces(pattern) && !flows_from_root(pattern); }

  // A broadcast or a scatter is the sum of its one contribution.
  void prepare(MeetingId meeting, const Collective& collective, Parcel& parcel) const {
    parcel.agrees = members_agree(plan_, pairing_, meeting);
    if (!*parcel.agrees) return;
    std::ranges::sort(parcel.given, {}, &Given::party);
    if (joins_parts(collective.pattern)) return;
    parcel.sum = parcel.given[0].value;
    Tensor addend(parcel.sum.type());  // Members may differ in shape.
    for (const Given& given : std::span(parcel.given).subspan(1)) {
      copy_part(given.value, 0, addend);
      combine_into(collective.reduction, parcel.sum, addend);
    }
  }

  const Plan& plan_;
  const Acts& acts_;
  const Pairing& pairing_;
  std::vector<Memory>& memories_;
  std::unordered_map<MeetingId, Parcel> parcels_;
};

}  // namespace

bool tensors_fit(const Plan& plan, const Limit& tensor_bytes) {
  std::uint64_t room = tensor_bytes.most;
  for (const Rank rank : plan.ranks.ids()) {
    const std::uint64_t needed = memory_needed(plan, rank);
    if (needed > room) return false;
    room -= needed;
  }
  return true;
}

Fetches compute_fetches(const PreparedPlan& prepared, const Run& run, const Inputs& inputs,
                        const Limit& tensor_bytes) {
  std::vector<Memory> memories;
  memories.reserve(prepared.plan.ranks.size());
  for (const Rank rank : prepared.plan.ranks.ids())
    memories.emplace_back(prepared.plan, rank, inputs, tensor_bytes);
  Wire wire(prepared, memories);
  Fetches fetches(memories.size());
  for (const Moment moment : run.order) {
    const Act& act = prepared.acts[act_of(moment)];
    const bool starts = phase_of(moment) == Phase::start;
    if (starts) memories[index(act.rank)].run(act.task, act.number, fetches[act.rank]);
    for (const PartyId party : prepared.pairing.parties_of(act_of(moment)))
      starts ? wire.give(party) : wire.take(party);
  }
  return fetches;
}

}  // namespace rehearse::detail
