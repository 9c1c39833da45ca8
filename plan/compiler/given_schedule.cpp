#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "plan/causes/cause.h"
#include "plan/compiler/passes.h"
#include "plan/schedule/validate.h"

namespace rehearse::detail::compiler {
namespace {

// For each stage of the schedule, the graph's stage that it runs. Neighbours on one rank, as at the turn of a
// V, are one stage to the graph, so the first runs it and the others get none.
Table<Stage, Stage> match_stages(const Schedule& schedule, const Stages& stages, const Graph& graph) {
  Table<Stage, Stage> matches;
  std::vector<Stage> firsts;
  for (const Stage stage : schedule.owners.ids()) {
    const bool continues = !firsts.empty() && schedule.owners[firsts.back()] == schedule.owners[stage];
    matches.add(continues ? none<Stage> : id_at<Stage>(firsts.size()));
    if (!continues) firsts.push_back(stage);
  }
  if (firsts.size() != stages.owners.size()) {
    throw InputError(
        {schedule.source},
        fmt::format("the schedule has {}{}, but the graph's placements make {}",
                    counted(firsts.size(), "stage"),
                    firsts.size() < matches.size() ? " if neighbours on one rank count once" : "",
                    stages.owners.size()));
  }
  std::map<Rank, Stage> first_in_row;
  std::map<std::uint32_t, Stage> first_of_owner;
  const auto placement = [&](Stage stage) {
    return text_of(graph.placements[stages.placements[matches[stage]]]);
  };
  for (const Stage stage : firsts) {
    const Stage in_row = first_in_row.try_emplace(schedule.owners[stage], stage).first->second;
    const Stage of_owner = first_of_owner.try_emplace(stages.owners[matches[stage]], stage).first->second;
    if (in_row == of_owner) continue;
    const Stage other = std::min(in_row, of_owner);
    throw InputError(
        {schedule.source},
        fmt::format("the schedule has stages {} and {} on {}, but the graph places them on {} and {}",
                    index(other), index(stage), other == in_row ? "one rank" : "different ranks",
                    placement(other), placement(stage)));
  }
  return matches;
}

// Merges the rows into one sequence, in which each computation follows those that it needs.
class RowMerger {
 public:
  explicit RowMerger(const Schedule& schedule)
      : schedule_(schedule),
        next_(schedule.rows.size()),
        done_(index(Verb::weight_gradient) + 1, Done(schedule)) {}

  std::vector<Turn> run() && {
    for (const Rank rank : schedule_.rows.ids()) woken_.push_back(rank);
    while (!woken_.empty()) {
      const Rank rank = woken_.back();
      woken_.pop_back();
      const Row& row = schedule_.rows[rank];
      while (next_[rank] < row.size() && take(row[next_[rank]])) ++next_[rank];
    }
    for (const Rank rank : schedule_.rows.ids()) {
      if (next_[rank] == schedule_.rows[rank].size()) continue;
      const Action& stuck = schedule_.rows[rank][next_[rank]];
      throw InputError(schedule_.place_of(stuck),
                       fmt::format("`{}` can never start, because the rows wait for each other; "
                                   "`rehearse check` on this file shows the cycle",
                                   name_of(stuck)));
    }
    return std::move(turns_);
  }

 private:
  using Done = StageGrid<std::uint8_t>;

  bool take(const Action& action) {
    if (!is_compute(action.verb)) return true;
    Done& done = done_[index(makes_input_gradient(action.verb) ? Verb::input_gradient : action.verb)];
    const Stage producer = schedule_.producer_of(action);
    if (producer != none<Stage> && done.at(producer, action.microbatch) == 0) return false;
    // A forward pass that is repeated would only give the same values again.
    if (std::exchange(done.at(action.stage, action.microbatch), 1) == 0)
      turns_.push_back({action.stage, action.verb});
    if (const Stage consumer = schedule_.consumer_of(action); consumer != none<Stage>)
      woken_.push_back(schedule_.owners[consumer]);
    return true;
  }

  const Schedule& schedule_;
  Table<Rank, std::size_t> next_;
  std::vector<Done> done_;  // By verb. A B counts as an I.
  std::vector<Rank> woken_;
  std::vector<Turn> turns_;
};

}  // namespace

std::vector<Finding> schedule_findings(const Schedule& schedule) {
  std::vector<Finding> findings = validate(schedule);
  if (schedule.is_compute_only) return findings;
  findings.push_back({.kind = Kind::invalid_schedule,
                      .severity = Severity::warning,
                      .cause = because(causes::IgnoredTransfers{schedule.source})});
  return findings;
}

std::vector<Turn> fitted_turns(const Schedule& schedule, const Stages& stages, const Graph& graph) {
  if (schedule.microbatches != graph.microbatches) {
    throw InputError(
        {schedule.source},
        fmt::format("the schedule has {}, but the graph has `microbatches: {}`",
                    counted(schedule.microbatches, "micro-batch", "micro-batches"), graph.microbatches));
  }
  const Table<Stage, Stage> matches = match_stages(schedule, stages, graph);
  std::vector<Turn> turns = RowMerger(schedule).run();
  for (Turn& turn : turns) turn.stage = matches[turn.stage];
  std::erase_if(turns, [](Turn turn) { return turn.stage == none<Stage>; });
  return turns;
}

}  // namespace rehearse::detail::compiler
