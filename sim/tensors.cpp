#include "sim/tensors.h"

#include <memory>
#include <optional>
#include <unordered_map>

#include "runtime/data/agreement.h"
#include "runtime/data/collective_result.h"
#include "runtime/data/elements.h"

namespace rehearse::detail {
namespace {

// Real tensors, for `CollectiveResults`. They are shared, since all members may take the same one.
struct Tensors {
  using Value = std::shared_ptr<const Tensor>;

  Value given_by(PartyId party) const { return given.at(party); }

  static Value cut(const Value& whole, const Cut& cut) {
    Tensor part({whole->dtype(), {cut.elements.count}});
    const std::size_t begin = static_cast<std::size_t>(cut.elements.begin) * bytes_of(whole->dtype());
    std::ranges::copy(whole->bytes().subspan(begin, part.bytes().size()), part.bytes().begin());
    return std::make_shared<const Tensor>(std::move(part));
  }

  static Value stack(std::span<const Value> parts) {
    std::vector<const Tensor*> operands;
    std::int64_t count = 0;
    for (const Value& part : parts) count += operands.emplace_back(part.get())->type().count();
    Tensor whole({parts[0]->dtype(), {count}});
    concatenate(operands, whole);
    return std::make_shared<const Tensor>(std::move(whole));
  }

  // As on a transport, each member finishes the result by itself. Elements of 16 bits are added in f32,
  // since one running sum of them stops growing after a few hundred ranks.
  static Value reduce(Reduction reduction, std::span<const Value> parts) {
    Tensor result = cast_tensor(*parts[0], widened(parts[0]->dtype()));
    Tensor other(result.type());  // Members may differ in shape.
    for (const Value& part : parts.subspan(1)) {
      cast_into(*part, other);
      combine_into(reduction, result, other);
    }
    return std::make_shared<const Tensor>(cast_tensor(result, parts[0]->dtype()));
  }

  std::unordered_map<PartyId, Value> given;
};

// The data that calls carry between the ranks' memories.
class Wire {
 public:
  Wire(const PreparedPlan& prepared, std::vector<Memory>& memories)
      : plan_(prepared.plan),
        acts_(prepared.acts),
        pairing_(prepared.pairing),
        memories_(memories),
        results_(pairing_) {}

  void give(PartyId party) {
    const BufferId buffer = pairing_.buffer_given_by(party);
    if (buffer != none<BufferId>)
      tensors_.given[party] = std::make_shared<const Tensor>(tensor_of(party, buffer));
  }

  void take(PartyId party) {
    const MeetingId meeting = pairing_.meeting_of(party);
    Progress& progress = progress_[meeting];
    if (const BufferId buffer = pairing_.buffer_taken_by(party); buffer != none<BufferId>) {
      Tensor& output = tensor_of(party, buffer);
      pairing_.message_of(party) ? take_message(party, output) : take_collective(party, progress, output);
    }
    if (++progress.finished < pairing_.members_of(meeting).size()) return;
    for (const PartyId member : pairing_.members_of(meeting)) tensors_.given.erase(member);
    results_.forget(meeting);
    progress_.erase(meeting);
  }

 private:
  struct Progress {
    std::optional<bool> agrees;  // Known once a member has taken its result.
    std::size_t finished = 0;
  };

  Tensor& tensor_of(PartyId party, BufferId buffer) {
    const Act& act = acts_[pairing_.act_of(party)];
    return memories_[index(act.rank)].tensor_of(buffer, act.task, act.number);
  }

  void take_message(PartyId party, Tensor& output) const {
    const auto sent = tensors_.given.find(pairing_.partner_of(party));
    if (sent != tensors_.given.end() && sent->second->bytes().size() <= output.bytes().size())
      std::ranges::copy(sent->second->bytes(), output.bytes().begin());
  }

  void take_collective(PartyId party, Progress& progress, Tensor& output) {
    const Collective& collective = *pairing_.collective_of(party);
    const Rank rank = pairing_.rank_of(party);
    if (!collective.leaves_output_undefined_on(rank)) {
      if (!progress.agrees) progress.agrees = members_agree(plan_, pairing_, pairing_.meeting_of(party));
      if (!*progress.agrees || output.empty()) return;
      copy_part(*results_.taken_by(party, tensors_), 0, output);
    }
    finish_collective(plan_, rank, collective, output);
  }

  const Plan& plan_;
  const Acts& acts_;
  const Pairing& pairing_;
  std::vector<Memory>& memories_;
  Tensors tensors_;
  CollectiveResults<Tensors> results_;
  std::unordered_map<MeetingId, Progress> progress_;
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
                        const Limit& tensor_bytes, const std::function<void(Rank, const Memory&)>& at_end) {
  std::vector<Memory> memories;
  memories.reserve(prepared.plan.ranks.size());
  for (const Rank rank : prepared.plan.ranks.ids())
    memories.emplace_back(prepared.plan, rank, inputs, tensor_bytes);
  Wire wire(prepared, memories);
  Fetches fetches(memories.size());
  for (const Moment moment : run.order) {
    const Act& act = prepared.acts[act_of(moment)];
    const bool starts = phase_of(moment) == Phase::start;
    Memory& memory = memories[index(act.rank)];
    if (!prepared.acts.task(act_of(moment)).is_call()) {
      if (starts) memory.run(act.task, act.number, fetches[act.rank]);
      continue;
    }
    if (starts) memory.load_views(act.task);
    for (const PartyId party : prepared.pairing.parties_of(act_of(moment)))
      starts ? wire.give(party) : wire.take(party);
    if (!starts) memory.store_views(act.task);
  }
  if (!at_end || run.ending != Ending::finished) return fetches;
  for (const Rank rank : prepared.plan.ranks.ids()) at_end(rank, memories[index(rank)]);
  return fetches;
}

}  // namespace rehearse::detail
