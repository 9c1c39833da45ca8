#include "record/log/rosters.h"

#include <algorithm>
#include <utility>

#include "record/log/decode.h"

namespace rehearse::detail::call_log {
namespace {

std::vector<RankRun> as_runs(const std::vector<std::uint32_t>& ranks) {
  std::vector<RankRun> runs;
  for (const std::uint32_t rank : ranks) {
    if (!runs.empty() && runs.back().count == 1) runs.back().step = std::int64_t{rank} - runs.back().first;
    if (!runs.empty() && runs.back().first + runs.back().count * runs.back().step == rank) {
      ++runs.back().count;
    } else {
      runs.push_back({rank});
    }
  }
  return runs;
}

// Most groups have their ranks at even steps.
std::uint32_t guess_at(std::uint32_t position, const std::map<std::uint32_t, std::uint32_t>& joined,
                       std::int64_t ranks) {
  const auto [first_position, first] = *joined.begin();
  const auto [last_position, last] = *joined.rbegin();
  const std::int64_t step =
      joined.size() == 1 ? 1 : (std::int64_t{last} - first) / (last_position - first_position);
  const std::int64_t guess = first + step * (std::int64_t{position} - first_position);
  return static_cast<std::uint32_t>((guess % ranks + ranks) % ranks);
}

}  // namespace

void Rosters::add(Rank rank, std::string_view key, const Membership& membership) {
  if (membership.position >= membership.size) throw BadRecord("its position is not in its group");
  if (!membership.expected.empty() && membership.expected.size() != membership.size)
    throw BadRecord("it expects another number of members than its group has");
  Roster& roster = rosters_[{std::string(key), membership.backend, membership.size}];
  const Seat seat{index(rank),
                  has_streams(membership.backend) ? std::exchange(next_gpu_, std::nullopt) : std::nullopt};
  if (seat.gpu) gpus_[seat.rank].insert(*seat.gpu);
  if (roster.joined.try_emplace(membership.position, seat).first->second != seat)
    roster.has_shared_position = true;
  if (roster.expected.empty()) roster.expected = membership.expected;
}

void Rosters::add(Rank rank, const End& end) {
  may_join_later_[index(rank)] = end.how != End::How::finished && end.how != End::How::stuck;
}

// A communicator that has more members than the job has processes must have several in one. Those that never
// came are taken to be further GPUs of the member before them.
void Rosters::seat_on_idle_gpus(Roster& roster, std::uint32_t size) {
  constexpr std::uint64_t most_gpus_of_a_rank = 64;
  const std::uint64_t ranks = may_join_later_.size();
  if (size <= ranks || size > ranks * most_gpus_of_a_rank) return;
  std::set<FurtherRanks::Gpu> taken;
  for (const auto& [position, seat] : roster.joined) {
    if (!seat.gpu) return;
    taken.insert({seat.rank, *seat.gpu});
  }
  Seat last = roster.joined.begin()->second;
  for (std::uint32_t position = 0; position < size; ++position) {
    const auto [seat, is_new] = roster.joined.try_emplace(position, last);
    while (is_new && !taken.insert({last.rank, *seat->second.gpu}).second) ++*seat->second.gpu;
    last = seat->second;
    gpus_[last.rank].insert(*last.gpu);
  }
}

std::uint32_t Rosters::rank_of(const Seat& seat) const {
  const auto further =
      std::ranges::equal_range(further_.gpus, FurtherRanks::Gpu{seat.rank, seat.gpu.value_or(0)});
  if (!seat.gpu || further.empty()) return seat.rank;
  return static_cast<std::uint32_t>(may_join_later_.size() + (further.begin() - further_.gpus.begin()));
}

void Rosters::complete() {
  for (auto& [identity, roster] : rosters_) seat_on_idle_gpus(roster, std::get<std::uint32_t>(identity));
  for (const auto& [rank, gpus] : gpus_) {
    for (auto gpu = std::next(gpus.begin()); gpu != gpus.end(); ++gpu) further_.gpus.push_back({rank, *gpu});
  }
  for (auto& [identity, roster] : rosters_)
    roster.members = as_runs(ranks_of(roster, std::get<std::uint32_t>(identity)));
}

const std::vector<RankRun>& Rosters::members_of(std::string_view key, const Membership& membership) const {
  return rosters_.at({std::string(key), membership.backend, membership.size}).members;
}

std::vector<std::uint32_t> Rosters::ranks_of(const Roster& roster, std::uint32_t size) const {
  const auto ranks = static_cast<std::uint32_t>(may_join_later_.size());
  std::set<std::uint32_t> taken;
  std::map<std::uint32_t, std::uint32_t> joined;
  for (const auto& [position, seat] : roster.joined) taken.insert(joined[position] = rank_of(seat));
  const bool has_room = size <= ranks || joined.size() == size;
  if (roster.has_shared_position || taken.size() < joined.size() || !has_room) return {};

  const auto is_free = [&](std::uint32_t rank) { return rank < ranks && !taken.contains(rank); };
  // A rank that stopped early explains the empty position, where any other would be blamed for a hang.
  const auto stand_in_near = [&](std::uint32_t guess) {
    for (const bool must_have_stopped : {true, false}) {
      for (std::uint32_t i = 0; i < ranks; ++i) {
        const std::uint32_t rank = (guess + i) % ranks;
        if (is_free(rank) && (may_join_later_[rank] || !must_have_stopped)) return rank;
      }
    }
    return guess;
  };
  std::vector<std::uint32_t> members;
  for (std::uint32_t position = 0; position < size; ++position) {
    const std::uint32_t expected = !roster.expected.empty() ? roster.expected[position]
                                   : size == ranks          ? position
                                                            : ranks;
    members.push_back(joined.contains(position) ? joined.at(position)
                      : is_free(expected)       ? expected
                                                : stand_in_near(guess_at(position, joined, ranks)));
    taken.insert(members.back());
  }
  return members;
}

}  // namespace rehearse::detail::call_log
