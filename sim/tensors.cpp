#include "sim/tensors.h"

#include <optional>
#include <unordered_map>

#include "runtime/agreement.h"
#include "runtime/elements.h"

namespace rehearse::detail {
namespace {

// The data that calls carry between the ranks' memories.
class Wire {
 public:
  Wire(const Cluster& cluster, std::vector<Memory>& memories)
      : plan_(cluster.plan), acts_(cluster.acts), pairing_(cluster.pairing), memories_(memories) {}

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
    const Pattern pattern = pairing_.collective_of(party)->pattern;
    if (!parcel.agrees) prepare(pairing_.meeting_of(party), pattern, parcel);
    if (!*parcel.agrees || output.empty()) return;
    const auto members = pairing_.members_of(pairing_.meeting_of(party));
    const auto own_place =
        static_cast<std::size_t>(std::ranges::lower_bound(members, party) - members.begin());
    if (pattern != Pattern::all_gather && pattern != Pattern::all_to_all) {
      copy_part(parcel.sum, pattern == Pattern::reduce_scatter ? static_cast<std::int64_t>(own_place) : 0,
                output);
      return;
    }
    const std::size_t share = output.bytes().size() / members.size();
    const std::size_t offset = pattern == Pattern::all_to_all ? own_place * share : 0;
    auto next = output.bytes().begin();
    for (const Given& given : parcel.given)
      next = std::ranges::copy(given.value.bytes().subspan(offset, share), next).out;
  }

  // A broadcast is the sum of its one contribution.
  void prepare(MeetingId meeting, Pattern pattern, Parcel& parcel) const {
    parcel.agrees = members_agree(plan_, pairing_, meeting);
    if (!*parcel.agrees) return;
    std::ranges::sort(parcel.given, {}, &Given::party);
    if (pattern == Pattern::all_gather || pattern == Pattern::all_to_all) return;
    parcel.sum = parcel.given[0].value;
    Tensor addend(parcel.sum.type());  // Members may differ in shape.
    for (const Given& given : std::span(parcel.given).subspan(1)) {
      copy_part(given.value, 0, addend);
      add_to(plan_.arithmetic, parcel.sum, addend);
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

Fetches compute_fetches(const Cluster& cluster, const Run& run, const Inputs& inputs,
                        const Limit& tensor_bytes) {
  std::vector<Memory> memories;
  memories.reserve(cluster.plan.ranks.size());
  for (const Rank rank : cluster.plan.ranks.ids())
    memories.emplace_back(cluster.plan, rank, inputs, tensor_bytes);
  Wire wire(cluster, memories);
  Fetches fetches(memories.size());
  for (const Moment moment : run.order) {
    const Act& act = cluster.acts[act_of(moment)];
    const bool starts = phase_of(moment) == Phase::start;
    if (starts) memories[index(act.rank)].run(act.task, act.number, fetches[act.rank]);
    for (const PartyId party : cluster.pairing.parties_of(act_of(moment)))
      starts ? wire.give(party) : wire.take(party);
  }
  return fetches;
}

}  // namespace rehearse::detail
