#include "plan/schedule/schedule.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <map>
#include <optional>
#include <utility>

#include "base/error.h"

namespace rehearse::detail {
namespace {

Stage neighbour(const Schedule& schedule, Stage stage, bool next) {
  if (stage == (next ? schedule.last_stage() : Stage{0})) return none<Stage>;
  return Stage{next ? index(stage) + 1 : index(stage) - 1};
}

Table<Stage, Rank> infer_owners(const Schedule& schedule) {
  struct FirstUse {
    Rank rank;
    const Action* action;
  };
  std::map<Stage, FirstUse> first_uses;
  for (const Rank rank : schedule.rows.ids()) {
    // A row mostly names its few stages again and again.
    constexpr std::size_t remembered = 61;
    std::array<std::optional<Stage>, remembered> met;
    for (const Action& action : schedule.rows[rank]) {
      if (std::exchange(met[index(action.stage) % remembered], action.stage) == action.stage) continue;
      const FirstUse& first = first_uses.try_emplace(action.stage, FirstUse{rank, &action}).first->second;
      if (first.rank == rank) continue;
      throw InputError(
          schedule.place_of(action),
          fmt::format("`{}` puts stage {} on rank {}, but `{}` on line {} puts it on rank {}; all "
                      "the actions of a stage belong in one row",
                      name_of(action), index(action.stage), index(rank), name_of(*first.action),
                      first.action->location.line, index(first.rank)));
    }
  }
  Table<Stage, Rank> owners;
  for (const auto& [stage, first] : first_uses) {
    if (index(stage) != owners.size()) {
      throw InputError(schedule.place_of(*first.action),
                       fmt::format("`{}` names stage {}, but no row has stage {}; stages count from 0 "
                                   "without gaps",
                                   name_of(*first.action), index(stage), owners.size()));
    }
    owners.add(first.rank);
  }
  return owners;
}

// The count that leaves the fewest forwards and backwards missing or out of range, and the greater of two
// that tie. At least half of what it asks for is in the file, so stages times micro-batches stays linear in
// the file's size whatever numbers the cells hold.
std::uint32_t infer_microbatches(const Schedule& schedule) {
  const std::size_t actions = schedule.action_count();
  std::vector<std::int64_t> present;
  for (const Row& row : schedule.rows) {
    for (const Action& action : row) {
      const bool counts = action.verb == Verb::forward || makes_input_gradient(action.verb);
      if (!counts || action.microbatch >= actions) continue;
      if (action.microbatch >= present.size()) present.resize(action.microbatch + 1);
      ++present[action.microbatch];
    }
  }
  const auto wanted = static_cast<std::int64_t>(2 * schedule.owners.size());
  std::uint32_t best = 1;
  std::int64_t best_score = 0;
  std::int64_t score = 0;
  for (std::uint32_t count = 1; count <= present.size(); ++count) {
    score += 2 * std::min(present[count - 1], wanted) - wanted;
    if (score < best_score) continue;
    best = count;
    best_score = score;
  }
  return best;
}

}  // namespace

std::span<const std::string_view> verb_names() {
  static constexpr std::array<std::string_view, 11> names{
      "F", "B", "I", "W", "SEND_F", "RECV_F", "SEND_B", "RECV_B", "UNSHARD", "RESHARD", "REDUCE_GRAD"};
  return names;
}

[[gnu::flatten]] std::string name_of(const Action& action) {
  constexpr std::size_t most_digits = 10;
  std::array<char, 4 * most_digits> name{};
  char* end = std::to_chars(name.data(), name.data() + most_digits, index(action.stage)).ptr;
  end = std::ranges::copy(verb_names()[index(action.verb)], end).out;
  if (has_microbatch(action.verb)) end = std::to_chars(end, end + most_digits, action.microbatch).ptr;
  return {name.data(), end};
}

std::size_t end_of_cell(const Row& row, std::size_t first) {
  std::size_t end = first + 1;
  while (end < row.size() && row[end].overlaps_previous) ++end;
  return end;
}

std::size_t Schedule::action_count() const {
  std::size_t count = 0;
  for (const Row& row : rows) count += row.size();
  return count;
}

Stage Schedule::producer_of(const Action& action) const {
  const Verb verb = action.verb;
  const bool takes = verb == Verb::forward || makes_input_gradient(verb) || is_receive(verb);
  return takes ? neighbour(*this, action.stage, !goes_forward(verb)) : none<Stage>;
}

Stage Schedule::consumer_of(const Action& action) const {
  const Verb verb = action.verb;
  const bool gives = verb == Verb::forward || makes_input_gradient(verb) || is_send(verb);
  return gives ? neighbour(*this, action.stage, goes_forward(verb)) : none<Stage>;
}

Schedule infer_schedule(SharedSource source, Table<Rank, Row> rows) {
  Schedule schedule{.source = std::move(source), .rows = std::move(rows)};
  schedule.owners = infer_owners(schedule);
  schedule.microbatches = infer_microbatches(schedule);
  schedule.is_compute_only = std::ranges::all_of(
      schedule.rows, [](const Row& row) { return std::ranges::all_of(row, is_compute, &Action::verb); });
  return schedule;
}

}  // namespace rehearse::detail
