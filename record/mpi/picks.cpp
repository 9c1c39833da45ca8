#include "record/mpi/picks.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/random.h"

namespace rehearse::detail::mpi_layer {
namespace {

bool is_seeded() { return recorder::forcing().seed != 0; }

std::uint32_t draw_below(std::size_t bound) {
  static Random random(mix(recorder::forcing().seed, static_cast<std::uint64_t>(world().rank)));
  return random.below(static_cast<std::uint32_t>(bound));
}

int drawn_source(const Communicator& communicator, int tag) {
  constexpr int most_sources_tried = 64;
  const int first = static_cast<int>(draw_below(static_cast<std::size_t>(communicator.size())));
  for (int i = 0; i < std::min(communicator.size(), most_sources_tried); ++i) {
    const int source = (first + i) % communicator.size();
    int has_message = 0;
    REAL(Iprobe)(source, tag, communicator.handle, &has_message, MPI_STATUS_IGNORE);
    if (has_message != 0) return source;
  }
  return MPI_ANY_SOURCE;
}

}  // namespace

Pick next_pick() {
  static constinit thread_local std::uint32_t picks_made = 0;
  const PickId id{picks_made++};
  const std::vector<ForcedPick>& picks = recorder::forcing().picks;
  if (picks.empty()) return {id};
  const auto place_of = [](const ForcedPick& pick) { return std::pair(pick.thread, pick.pick); };
  const std::pair place(caller().thread.value_or(0), id);
  const auto found = std::ranges::lower_bound(picks, place, {}, place_of);
  return {id, found != picks.end() && place_of(*found) == place ? &*found : nullptr};
}

int source_for(const Communicator& communicator, int tag, const ForcedPick* forced) {
  if (forced != nullptr && !forced->answer.is_nothing &&
      communicator.has(communicator.peer_at(forced->answer.source)))
    return communicator.peer_at(forced->answer.source);
  return is_seeded() ? drawn_source(communicator, tag) : MPI_ANY_SOURCE;
}

bool fits_quorum(const Answer& answer, Quorum quorum, std::size_t requests) {
  if (answer.is_nothing) return false;
  if (quorum == Quorum::all) return true;
  const std::vector<std::uint32_t>& positions = answer.positions;
  return !positions.empty() && (quorum == Quorum::some || positions.size() == 1) &&
         positions.back() < requests &&
         std::ranges::adjacent_find(positions, std::greater_equal{}) == positions.end();
}

void choose_freely(std::vector<std::uint32_t>& positions, Quorum quorum) {
  const std::uint32_t surely = positions[is_seeded() ? draw_below(positions.size()) : 0];
  std::erase_if(positions, [&](std::uint32_t position) {
    return position != surely && (quorum == Quorum::any || (is_seeded() && draw_below(2) == 0));
  });
}

bool is_synchronised(RequestId request) {
  const Forcing& forcing = recorder::forcing();
  return forcing.synchronises && !std::ranges::binary_search(forcing.unsynchronised, request);
}

void delay_send() {
  constexpr int most_delays = 1000;
  static int delays = 0;
  if (!is_seeded() || delays == most_delays) return;
  ++delays;
  // Some ranks are slow throughout, so that another can get several messages ahead.
  static const std::uint32_t longest_us = 16U << draw_below(7);
  const std::chrono::microseconds delay(draw_below(longest_us));
  const Unlocked unlocked;
  std::this_thread::sleep_for(delay);
}

}  // namespace rehearse::detail::mpi_layer
