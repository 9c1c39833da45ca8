#include "plan/causes/cause.h"

#include "base/error.h"

namespace rehearse::detail {
namespace {

class PlaceLister {
 public:
  std::vector<Place> places;

  void operator()(const causes::Stated& stated) { add(stated.text.labels); }

  void operator()(const causes::BrokenRule& broken) {
    add(Place{broken.source, broken.action.location});
    if (broken.other && !broken.is_missing()) add(Place{broken.source, broken.other->location});
  }
  void operator()(const causes::ScheduleCycle& cycle) {
    for (const auto& link : cycle.first_links) add(Place{cycle.source, link.waiter.location});
  }
  void operator()(const causes::UnloadableFile& file) { add(file.place); }
  void operator()(const causes::IgnoredTransfers& ignored) { add(Place{ignored.source}); }

  void operator()(const causes::DifferingCalls& calls) {
    for (const auto& camp : calls.camps) add(camp.first);
  }
  void operator()(const causes::UnequalSplits& splits) { add_all(splits.giver, splits.taker); }
  void operator()(const causes::NeverReceived& message) { add(message.call); }
  void operator()(const causes::RefusedCall& call) { add(call.place); }
  void operator()(const causes::DifferingGroups& groups) { add_all(groups.first, groups.second); }
  void operator()(const causes::MisusedHandle& handle) {
    if (handle.second_wait) add(*handle.second_wait);
    add(handle.message);
  }
  void operator()(const causes::HeldBuffers& held) { add(held.statement); }

  void operator()(const causes::WaitCycle& cycle) { add_all(cycle.stops, cycle.shallowest_edge); }
  void operator()(const causes::MissingPartner& missing) { add(missing.call); }
  void operator()(const causes::Halt& halt) { add_all(halt.task, halt.stops); }
  void operator()(const causes::QueueOverflow& queue) { add(queue.place); }

  void operator()(const causes::Race& race) { add_all(race.later, race.earlier); }
  void operator()(const causes::EarlyTick& tick) { add_all(tick.later, tick.earlier); }
  void operator()(const causes::EmptyPop& pop) { add_all(pop.pop, pop.queue); }

  void operator()(const causes::WrongOwners& wrong) {
    if (!wrong.intruders.empty()) add(wrong.intrusion);
    if (!wrong.owners.empty()) add(wrong.declaration);
  }
  void operator()(const causes::MemoryExcess& excess) { add(excess.peak); }

  void operator()(const causes::MisdatedCalls& calls) { add_all(calls.first, calls.second); }
  void operator()(const causes::StaleRead& read) {
    add(read.place);
    if (read.got) add(read.got->writer);
  }
  void operator()(const causes::UnwrittenMemory& memory) { add_all(memory.buffer, memory.fetch); }
  void operator()(const causes::WrongOutputs& wrong) { std::visit(*this, wrong.origin); }
  void operator()(const causes::WrongDtype& wrong) { add_all(wrong.fetch, wrong.reference); }
  void operator()(const causes::WrongOperand& wrong) { add_all(wrong.reader, wrong.writer, wrong.reference); }
  void operator()(const causes::WrongMessage& wrong) {
    add_all(wrong.delivered.receive, wrong.delivered.send);
    if (wrong.wanted) add(wrong.wanted->send);
  }
  void operator()(const causes::FalseClaim& claim) { add(claim.task); }
  void operator()(const causes::MissingUpdate& missing) { add(missing.place); }
  void operator()(const causes::WrongSlice& wrong) { add_all(wrong.reader, wrong.writer); }
  void operator()(const causes::DifferingNumbers& numbers) { add(numbers.first_fetch); }
  void operator()(const causes::DifferingState& state) { add(state.first_buffer); }
  void operator()(const causes::UnlikeWholeBatch& unlike) { add(unlike.origin); }

  void operator()(const causes::LoggedFault& fault) {
    for (const auto& stop : fault.stops) add(stop.call.mention);
  }

  void operator()(const causes::FullDevice& full) { add(full.request); }
  void operator()(const causes::Crash& crash) { add(crash.place); }
  void operator()(const causes::IgnoredTags& tags) { add_all(tags.receive, tags.send); }
  void operator()(const causes::UnlikeLayouts& layouts) { add_all(layouts.first.call, layouts.second.call); }
  void operator()(const causes::SwappedCalls& swap) { add_all(swap.first.call, swap.second.call); }
  void operator()(const causes::DifferingCopies& copies) { add(copies.place); }
  void operator()(const causes::UnlikeOneRank& unlike) { add(unlike.place); }
  void operator()(const causes::UnwrittenArrival& memory) { add_all(memory.origin, memory.arrival); }
  void operator()(const causes::TurnedBranch& turned) { add(turned.branch); }
  void operator()(const causes::Divergence& divergence) { add_all(divergence.odd, divergence.other); }

  void operator()(const causes::UnlikeData& data) { add_all(data.taker.call, data.giver.call); }
  void operator()(const causes::UnlikeCollectives& calls) { add_all(calls.odd.call, calls.usual.call); }
  void operator()(const causes::BufferInFlight& buffer) { add_all(buffer.user, buffer.request); }
  void operator()(const causes::UnfinishedRequest& open) { add_all(open.request, open.finalize); }
  void operator()(const causes::FailsByOrder& order) { add_all(order.pick, places_of(*order.symptom).at(0)); }

  void operator()(const causes::EarlyMark& early) { add_all(early.later, early.earlier); }
  void operator()(const causes::EarlyPop& pop) { add_all(pop.pop, pop.push); }
  void operator()(const causes::OverlappingFirings& firings) { add_all(firings.later, firings.earlier); }
  void operator()(const causes::WrongHolding& holding) { add_all(holding.claim, holding.evidence); }
  void operator()(const causes::WrongPart& part) { add_all(part.place, part.declaration); }

 private:
  void add(const Place& place) { places.push_back(place); }
  template <class Placed>
  void add(const Placed& placed) {
    add(placed.place);
  }
  template <class Placed>
  void add(const std::optional<Placed>& placed) {
    if (placed) add(*placed);
  }
  template <class Placed>
  void add(const std::vector<Placed>& all) {
    for (const Placed& placed : all) add(placed);
  }
  template <class... Placed>
  void add_all(const Placed&... placed) {
    (add(placed), ...);
  }
};

}  // namespace

std::vector<Place> places_of(const Finding& finding) {
  ENSURE(finding.cause != nullptr);
  PlaceLister lister;
  if (finding.cause->origin) lister(*finding.cause->origin);
  std::visit(lister, finding.cause->what);
  return std::move(lister.places);
}

std::set<Location> locations_of(const Finding& finding, std::size_t most) {
  std::vector<Place> places = places_of(finding);
  if (places.size() > most) places.resize(most);
  std::set<Location> locations;
  for (const Place& place : places) locations.insert(place.location);
  return locations;
}

}  // namespace rehearse::detail
