#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "record/log/records.h"

namespace rehearse::detail::call_log {

// Works out the members of the groups of which each rank knows only its own position.
class Rosters {
 public:
  explicit Rosters(std::uint32_t ranks) : may_join_later_(ranks, true) {}

  // Throws `BadRecord` if the position or the expected members do not fit the size.
  void add(Rank rank, std::string_view key, const Membership& membership);
  void add(const NextGroupOnGpu& next) { next_gpu_ = next.gpu; }
  void add(Rank rank, const End& end);
  // After the last `add`. It fills the positions that no rank has taken.
  void complete();
  // Empty unless each position has a rank of its own.
  const std::vector<RankRun>& members_of(std::string_view key, const Membership& membership) const;
  const FurtherRanks& further_ranks() const { return further_; }

 private:
  struct Seat {
    std::uint32_t rank = 0;
    std::optional<std::uint32_t> gpu;

    bool operator==(const Seat&) const = default;
  };
  struct Roster {
    std::map<std::uint32_t, Seat> joined;  // By position.
    std::vector<std::uint32_t> expected;
    bool has_shared_position = false;
    std::vector<RankRun> members;
  };

  void seat_on_idle_gpus(Roster& roster, std::uint32_t size);
  std::uint32_t rank_of(const Seat& seat) const;
  std::vector<std::uint32_t> ranks_of(const Roster& roster, std::uint32_t size) const;

  std::map<std::tuple<std::string, Backend, std::uint32_t>, Roster> rosters_;  // By key, backend and size.
  std::vector<bool> may_join_later_;
  std::optional<std::uint32_t> next_gpu_;
  std::map<std::uint32_t, std::set<std::uint32_t>> gpus_;  // By rank.
  FurtherRanks further_;
};

}  // namespace rehearse::detail::call_log
