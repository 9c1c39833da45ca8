#include "checker/symmetry/classes.h"

#include <algorithm>
#include <bit>
#include <map>

#include "base/activity.h"
#include "base/hash.h"
#include "base/hash_index.h"
#include "base/time_limit.h"

namespace rehearse::detail::symmetry {
namespace {

Classes one_for_each_rank(const Ports& ports) {
  Classes classes;
  for (const Rank rank : IdRange<Rank>{0, ports.rank_count()}) classes.of_ranks.add(classes.firsts.add(rank));
  for (const TeamId team : ports.teams()) classes.of_teams.add(classes.first_teams.add(team));
  return classes;
}

// Colour refinement. After a split, it looks again only at the peers of the ranks that have changed class.
class Refiner {
 public:
  explicit Refiner(const Ports& ports) : ports_(ports), is_open_(ports.rank_count()) {
    for (const Rank rank : is_open_.ids()) {
      everyone_.push_back(rank);
      classes_.of_ranks.add(ClassId{index(ports.seat_of(rank).cohort)});
    }
    // It should cost less than following each rank would.
    for (const CohortId id : ports.cohorts()) {
      const Cohort& cohort = ports.cohort(id);
      states_.add({.size = cohort.ranks.size()});
      const std::size_t round = ports.of(id).ports.size() + cohort.costs.size() + 2;
      work_left_ +=
          static_cast<std::int64_t>(cohort.ranks.size() * (3 * round + cohort.plan.tasks.size() / 4));
    }
  }

  void tell_apart_by_time(std::span<const Rank> loners) {
    const auto costs = [&](Rank rank, std::vector<std::uint64_t>& words) {
      const Seat seat = ports_.seat_of(rank);
      for (const Column<double>& column : ports_.cohort(seat.cohort).costs)
        words.push_back(std::bit_cast<std::uint64_t>(column[seat.member]));
      words.push_back(std::ranges::binary_search(loners, rank) ? index(rank) : index(none<Rank>));
    };
    split(everyone_, costs);
  }

  // False if it has given up.
  bool refine() {
    const auto peers = [&](Rank rank, std::vector<std::uint64_t>& words) {
      const Seat seat = ports_.seat_of(rank);
      for (const Port& port : ports_.of(seat.cohort).ports) {
        if (port.is_collective()) continue;
        const Rank peer = ports_.cohort(seat.cohort).peers[port.peer][seat.member];
        words.push_back(word_of(classes_.of_ranks[peer], port.answers[seat.member]));
      }
    };
    const auto teams = [&](Rank rank, std::vector<std::uint64_t>& words) {
      const Seat seat = ports_.seat_of(rank);
      for (const Port& port : ports_.of(seat.cohort).ports) {
        if (port.is_collective()) words.push_back(index(classes_.of_teams[port.teams[seat.member]]));
      }
    };
    for (std::vector<Rank> open = everyone_; !has_run_away();) {
      TimeLimit::require_time_left();
      if (!open.empty()) {
        open = peers_of(split(open, peers));
        continue;
      }
      classify_teams();
      const std::vector<Rank> moved =
          ports_.teams().size() == 0 ? std::vector<Rank>{} : split(everyone_, teams);
      if (moved.empty()) return true;
      open = peers_of(moved);
    }
    return false;
  }

  // In the order of their first ranks.
  Classes classes() && {
    Table<ClassId, ClassId> ids(states_.size(), none<ClassId>);
    for (const Rank rank : everyone_) {
      ClassId& id = ids[classes_.of_ranks[rank]];
      if (id == none<ClassId>) id = classes_.firsts.add(rank);
      classes_.of_ranks[rank] = id;
    }
    return std::move(classes_);
  }

 private:
  enum class PartId : std::uint32_t {};
  // Those of the ranks under study that are in one class and look alike.
  struct Part {
    ClassId from;
    ClassId to;
    std::size_t first_word;
    std::size_t size = 0;
  };
  struct State {
    std::size_t size = 0;
    // Only during a split.
    std::size_t studied = 0;
    PartId latest = none<PartId>;
    PartId largest = none<PartId>;
  };

  static std::uint64_t word_of(ClassId id, PortId port) {
    return std::uint64_t{index(id)} << 32U | index(port);
  }

  bool has_run_away() const {
    constexpr std::size_t always_worth_it = 1024;
    return states_.size() > std::max(everyone_.size() / 8, always_worth_it) || work_left_ < 0;
  }

  // Parts these ranks from the rest of their classes, and by the words that `describe` appends for each.
  // Returns those that have changed class.
  template <class Describe>
  std::vector<Rank> split(std::span<const Rank> ranks, const Describe& describe) {
    Table<PartId, Part> parts;
    HashIndex<PartId> by_hash;
    std::vector<std::uint64_t> kept;
    std::vector<std::uint64_t> words;
    std::vector<std::pair<Rank, PartId>> studied;
    for (const Rank rank : ranks) {
      const ClassId own = classes_.of_ranks[rank];
      State& state = states_[own];
      if (state.size == 1) continue;
      words.clear();
      describe(rank, words);
      work_left_ -= std::ssize(words) + 1;
      const auto is_alike = [&](PartId part) {
        return parts[part].from == own &&
               std::equal(words.begin(), words.end(), kept.data() + parts[part].first_word);
      };
      if (state.latest == none<PartId> || !is_alike(state.latest)) {
        std::uint64_t hash = index(own);
        for (const std::uint64_t word : words) hash = mix(hash, word);
        state.latest = by_hash.find_or_add(hash, id_at<PartId>(parts.size()), is_alike);
      }
      if (!parts.has(state.latest)) {
        parts.add({own, own, kept.size()});
        kept.insert(kept.end(), words.begin(), words.end());
      }
      ++state.studied;
      ++parts[state.latest].size;
      if (state.largest == none<PartId> || parts[state.latest].size > parts[state.largest].size)
        state.largest = state.latest;
      studied.emplace_back(rank, state.latest);
    }
    found_classes(parts);
    std::vector<Rank> moved;
    for (const auto& [rank, part] : studied) {
      if (parts[part].to != parts[part].from) moved.push_back(rank);
      classes_.of_ranks[rank] = parts[part].to;
    }
    return moved;
  }

  // A class stays with the ranks that were not studied, or else with its largest part.
  void found_classes(Table<PartId, Part>& parts) {
    for (const PartId id : parts.ids()) {
      const State state = states_[parts[id].from];
      if (state.studied < state.size || state.largest != id)
        parts[id].to = states_.add({.size = parts[id].size});
    }
    for (const Part& part : parts)
      states_[part.from] = {.size = states_[part.from].size - (part.to == part.from ? 0 : part.size)};
  }

  std::vector<Rank> peers_of(std::span<const Rank> ranks) {
    std::vector<Rank> peers;
    for (const Rank rank : ranks) {
      const Seat seat = ports_.seat_of(rank);
      for (const Column<Rank>& column : ports_.cohort(seat.cohort).peers) {
        if (std::exchange(is_open_[column[seat.member]], 1) == 0) peers.push_back(column[seat.member]);
      }
    }
    for (const Rank peer : peers) is_open_[peer] = 0;
    return peers;
  }

  void classify_teams() {
    classes_.of_teams = {};
    classes_.first_teams = {};
    std::map<std::vector<std::uint64_t>, TeamClassId> ids;
    Table<ClassId, std::pair<TeamId, PortId>> latest(states_.size(), {none<TeamId>, none<PortId>});
    std::vector<std::uint64_t> words;
    for (const TeamId team : ports_.teams()) {
      words.clear();
      for (const auto [rank, port] : ports_.members_of(team)) {
        const ClassId own = classes_.of_ranks[rank];
        if (std::exchange(latest[own], {team, port}) != std::pair(team, port))
          words.push_back(word_of(own, port));
      }
      std::ranges::sort(words);
      words.erase(std::unique(words.begin(), words.end()), words.end());
      const auto [entry, is_new] = ids.try_emplace(words);
      if (is_new) entry->second = classes_.first_teams.add(team);
      classes_.of_teams.add(entry->second);
    }
  }

  const Ports& ports_;
  std::vector<Rank> everyone_;
  Table<Rank, std::uint8_t> is_open_;
  Classes classes_;
  Table<ClassId, State> states_;
  std::int64_t work_left_ = 100'000;
};

}  // namespace

Classes classes_of(const Ports& ports, bool is_timed, std::span<const Rank> loners) {
  note_activity("refining the classes of ranks");
  Refiner refiner(ports);
  if (is_timed) refiner.tell_apart_by_time(loners);
  return refiner.refine() ? std::move(refiner).classes() : one_for_each_rank(ports);
}

}  // namespace rehearse::detail::symmetry
