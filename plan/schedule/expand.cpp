#include "plan/schedule/expand.h"

#include <functional>
#include <queue>
#include <utility>

#include "plan/causes/cause.h"

namespace rehearse::detail {
namespace {

constexpr std::size_t prefetched_stages = 3;
constexpr std::size_t most_links_shown = 8;

Action implied(const Action& cause, Stage stage, Verb verb) {
  return {stage, verb, has_microbatch(verb) ? cause.microbatch : 0, cause.location};
}

struct StageProgress {
  std::size_t uses_in_window = 0;
  std::uint32_t weight_gradients = 0;
  bool is_unsharded = false;
};

// Adds UNSHARD, RESHARD and REDUCE_GRAD. They make no task without FSDP, but each takes a turn when the
// transfers are added, and so moves the receives. The stages that are kept unsharded are those of a window
// that slides over the row: the fewest cells to come that use three stages.
Row with_stage_actions(const Row& row, std::uint32_t microbatches, Table<Stage, StageProgress>& stages) {
  Row result;
  std::span<const Action> cell;
  std::size_t window_end = 0;
  std::size_t stages_in_window = 0;
  for (std::size_t next = 0;; next += cell.size()) {
    const std::size_t old_end = window_end;
    while (window_end < row.size() &&
           (stages_in_window < prefetched_stages || row[window_end].overlaps_previous)) {
      if (stages[row[window_end++].stage].uses_in_window++ == 0) ++stages_in_window;
    }
    for (const Action& past : cell) {
      if (stages[past.stage].uses_in_window == 0 && std::exchange(stages[past.stage].is_unsharded, false)) {
        result.push_back(implied(past, past.stage, Verb::reshard));
      }
    }
    for (const Action& coming : std::span(row).subspan(old_end, window_end - old_end)) {
      if (!std::exchange(stages[coming.stage].is_unsharded, true)) {
        result.push_back(implied(coming, coming.stage, Verb::unshard));
      }
    }
    if (next == row.size()) return result;
    cell = std::span(row).subspan(next, end_of_cell(row, next) - next);
    result.insert(result.end(), cell.begin(), cell.end());
    for (const Action& action : cell) {
      StageProgress& stage = stages[action.stage];
      if (--stage.uses_in_window == 0) --stages_in_window;
      if (makes_weight_gradient(action.verb) && ++stage.weight_gradients == microbatches) {
        result.push_back(implied(action, action.stage, Verb::reduce_grad));
      }
    }
  }
}

// PyTorch sweeps over the ranks again and again, and takes one cell from each that has its inputs. A send and
// its receive are added at the same moment. This gives the same turns, but skips the ranks that wait.
class TransferAdder {
 public:
  explicit TransferAdder(const Schedule& schedule)
      : schedule_(schedule), ranks_(schedule.rows.size()), inputs_(schedule), rows_(schedule.rows.size()) {}

  Expansion run() && {
    for (const Rank rank : ranks_.ids()) turns_.emplace(0, rank);
    take_turns();
    std::optional<Finding> cycle = find_cycle();
    for (const Rank rank : ranks_.ids()) {
      while (ranks_[rank].waits) force(rank);
    }
    return {{schedule_.source, std::move(rows_), schedule_.owners, schedule_.microbatches, false},
            std::move(cycle)};
  }

 private:
  enum class Input : std::uint8_t { absent, present, forced };
  struct Inputs {
    Input forward = Input::absent;
    Input backward = Input::absent;
  };
  struct Progress {
    std::size_t cell = 0;   // The first action that has not been taken.
    std::size_t ready = 0;  // The first action that is not known to have its input.
    bool waits = false;
  };
  using Turn = std::pair<std::uint64_t, Rank>;  // A sweep, and a rank in it.

  Input& input(Stage stage, const Action& like) {
    Inputs& inputs = inputs_.at(stage, like.microbatch);
    return goes_forward(like.verb) ? inputs.forward : inputs.backward;
  }
  const Action& waiting_action(Rank rank) const { return schedule_.rows[rank][ranks_[rank].ready]; }

  void take_turns() {
    while (!turns_.empty()) {
      now_ = turns_.top();
      turns_.pop();
      take_cell(now_.second);
    }
  }

  void give_turn(Rank rank) { turns_.emplace(now_.first + (rank > now_.second ? 0 : 1), rank); }

  void take_cell(Rank rank) {
    const Row& row = schedule_.rows[rank];
    Progress& progress = ranks_[rank];
    do {
      const Action& action = row[progress.ready];
      progress.waits =
          schedule_.producer_of(action) != none<Stage> && input(action.stage, action) == Input::absent;
      if (progress.waits) return;
    } while (++progress.ready < row.size() && row[progress.ready].overlaps_previous);
    const auto cell = std::span(row).subspan(progress.cell, progress.ready - progress.cell);
    progress.cell = progress.ready;
    rows_[rank].insert(rows_[rank].end(), cell.begin(), cell.end());
    for (const Action& action : cell) hand_over(action);
    if (progress.cell < row.size()) give_turn(rank);
  }

  void hand_over(const Action& action) {
    const Stage consumer = schedule_.consumer_of(action);
    if (consumer == none<Stage>) return;
    const bool was_forced = std::exchange(input(consumer, action), Input::present) == Input::forced;
    if (schedule_.is_local(action, consumer)) return;
    rows_[schedule_.owners[action.stage]].push_back(implied(action, action.stage, send_for(action.verb)));
    const Rank peer = schedule_.owners[consumer];
    if (!was_forced) rows_[peer].push_back(implied(action, consumer, receive_for(action.verb)));
    if (std::exchange(ranks_[peer].waits, false)) give_turn(peer);
  }

  void force(Rank rank) {
    const Action& action = waiting_action(rank);
    input(action.stage, action) = Input::forced;
    if (schedule_.is_remote(action, schedule_.producer_of(action))) {
      rows_[rank].push_back(implied(action, action.stage, receive_for(action.verb)));
    }
    ranks_[rank].waits = false;
    give_turn(rank);
    take_turns();
  }

  // The action, not yet taken, that would make the input of `action`. Null if there is none.
  const Action* maker_of(const Action& action) const {
    const Stage producer = schedule_.producer_of(action);
    const Rank rank = schedule_.owners[producer];
    for (const Action& other : std::span(schedule_.rows[rank]).subspan(ranks_[rank].cell)) {
      const bool feeds_it = other.stage == producer && schedule_.consumer_of(other) == action.stage;
      if (feeds_it && other.microbatch == action.microbatch) return &other;
    }
    return nullptr;
  }

  Rank awaited_by(Rank rank) const { return schedule_.owners[schedule_.producer_of(waiting_action(rank))]; }

  std::optional<Finding> find_cycle() const {
    std::vector<Rank> waiting;
    for (const Rank rank : ranks_.ids()) {
      if (ranks_[rank].waits) waiting.push_back(rank);
    }
    if (waiting.empty()) return std::nullopt;
    Rank start = waiting.front();
    Table<Rank, bool> seen(ranks_.size());
    for (; !seen[start]; start = awaited_by(start)) {
      if (!ranks_[start].waits) return std::nullopt;
      seen[start] = true;
    }
    causes::ScheduleCycle cycle{schedule_.source};
    for (Rank rank = start; cycle.ranks.empty() || rank != start; rank = awaited_by(rank)) {
      const Action& action = waiting_action(rank);
      const Action* maker = maker_of(action);
      if (!maker) return std::nullopt;
      cycle.ranks.push_back(rank);
      if (cycle.ranks.size() <= most_links_shown)
        cycle.first_links.push_back({action, *maker, awaited_by(rank), waiting_action(awaited_by(rank))});
    }
    std::ranges::sort(cycle.ranks);
    return Finding{.kind = Kind::invalid_schedule,
                   .cause = because(cycle),
                   .ranks = std::move(waiting),
                   .culprits = cycle.ranks};
  }

  const Schedule& schedule_;
  Table<Rank, Progress> ranks_;
  StageGrid<Inputs> inputs_;
  Table<Rank, Row> rows_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
  Turn now_;
};

}  // namespace

Expansion expand(Schedule compute_only) {
  Table<Stage, StageProgress> stages(compute_only.owners.size());
  for (Row& row : compute_only.rows) row = with_stage_actions(row, compute_only.microbatches, stages);
  return TransferAdder(compute_only).run();
}

}  // namespace rehearse::detail
