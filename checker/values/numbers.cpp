#include "checker/values/numbers.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "checker/values/outputs.h"
#include "checker/values/training_state.h"
#include "graph/reference.h"
#include "plan/causes/cause.h"

namespace rehearse::detail {
namespace {

constexpr std::size_t most_faults = 8;

struct Expectation {
  TensorType type;
  std::optional<TensorComparison> comparison;  // Only if the fetched tensor has that type.
  bool is_loose = false;
};

// Rounding can excuse much in a result that consists of it, or that lies behind a jump.
bool is_loose_match(const Tensor& value, const Tensor& expected) {
  constexpr double most_error = 1e-3;
  return distance_between(value, expected) > most_error * norm_of(expected);
}

// An error that is already there explains what differs.
template <class Differing>
void report_difference(const Differing& differing, const std::set<Rank>& ranks, Result& result) {
  if (has_error(result.findings)) {
    result.remarks.emplace_back(differing);
    return;
  }
  result.findings.insert(result.findings.begin(), {.kind = Kind::wrong_value,
                                                   .cause = because(differing),
                                                   .ranks = {ranks.begin(), ranks.end()},
                                                   .under = result.checked.models});
  conclude(result, result.verdict);
}

// Where a step clips, the gradients' scale leaves no mark on the state, and where it does not, their norm
// leaves none.
std::set<std::string> clipped_variables(const Job& job) {
  std::set<std::string> names;
  const Graph* const graph = job.reference.graph().get();
  const auto chooses = [](const Graph::Node& node) {
    const auto* const op = std::get_if<Operator>(&node.work);
    return node.pass == Graph::Pass::update && op != nullptr && op->name == "where";
  };
  if (graph == nullptr || std::ranges::none_of(graph->nodes, chooses)) return names;
  for (const Graph::Update& update : graph->updates)
    names.insert(std::get<Graph::Input>(graph->nodes[update.variable].work).name);
  return names;
}

}  // namespace

// The right numbers of one step at a time.
class NumberJudge::Reference {
 public:
  Reference(const Job& job, const Inputs& inputs, const Limit& tensor_bytes)
      : job_(job), inputs_(inputs), tensor_bytes_(tensor_bytes) {
    if (job.reference.graph()) {
      eager_.emplace(*job.reference.graph(), *inputs.of_graph(), tensor_bytes);
    } else if (job.reference.program()) {
      for (const OutputPair& pair : pair_outputs(job.plan, *job.reference.program()))
        by_task_[{pair.rank, pair.fetch}] = pair.expected;
    }
  }

  void go_to(std::uint32_t step) {
    ENSURE(step >= step_);
    step_ = step;
    if (eager_) eager_->advance_to(step);
    if (by_task_.empty()) return;
    Memory memory(job_.reference.program()->plan, Rank{0}, inputs_, tensor_bytes_, step);
    program_outputs_.clear();
    for (const TaskId task : job_.reference.program()->plan.ranks[Rank{0}].tasks.ids())
      memory.run(task, 0, program_outputs_);
  }

  GraphReference& of_graph() { return eager_.value(); }

  // Nothing if the reference has no such output.
  std::optional<Expectation> hold_against(Rank rank, const Fetched& fetched) {
    if (eager_) {
      const std::optional<FetchedPart> part = part_fetched_by(job_, rank, fetched.task);
      if (!part) return std::nullopt;
      const TensorType type{eager_->expected(part->fetch).dtype(), part->box.shape};
      if (fetched.value.type() != type) return Expectation{type};
      const TensorComparison comparison = eager_->compare(part->fetch, part->box, fetched.value);
      return Expectation{
          type, comparison,
          comparison.relative_error > tolerance_of(widened(type.dtype)) &&
              is_loose_match(fetched.value, read_box(eager_->expected(part->fetch), part->box))};
    }
    const auto task = by_task_.find({rank, fetched.task});
    if (task == by_task_.end() || task->second == none<TaskId>) return std::nullopt;
    const Tensor& expected =
        std::ranges::lower_bound(program_outputs_, task->second, {}, &Fetched::task)->value;
    if (fetched.value.type() != expected.type()) return Expectation{expected.type()};
    return Expectation{expected.type(), compare(fetched.value, expected)};
  }

 private:
  const Job& job_;
  const Inputs& inputs_;
  Limit tensor_bytes_;
  std::uint32_t step_ = 0;
  std::optional<GraphReference> eager_;
  std::map<std::pair<Rank, TaskId>, TaskId> by_task_;
  std::vector<Fetched> program_outputs_;
};

// Counts the fetched tensors, and keeps the first few that are wrong.
class NumberJudge::Tally {
 public:
  explicit Tally(const Plan& plan) : plan_(plan), wrong_{plan.arithmetic} {}

  void add(Rank rank, const Fetched& fetched, const Expectation& expected) {
    const std::string& name = name_fetched_by(plan_, rank, fetched.task);
    remarks::MatchingNumbers& output = outputs_[name];
    ++wrong_.compared;
    ++output.compared;
    output.elements += fetched.value.count();
    output.not_finite += count_not_finite(fetched.value);
    if (expected.is_loose) lost_in_rounding_.insert(name);
    if (expected.comparison) {
      output.largest_error = std::max(output.largest_error, expected.comparison->relative_error);
      if (expected.comparison->close()) return;
    }
    ranks_.insert(rank);
    if (++wrong_.differing == 1)
      wrong_.first_fetch = plan_.place_of(plan_.ranks[rank].tasks[fetched.task].site);
    if (wrong_.differing > most_faults) return;
    wrong_.first_few.push_back({name, rank, plan_.steps > 1 ? std::optional(fetched.step) : std::nullopt,
                                fetched.value.type(), expected.type, expected.comparison});
  }

  bool all_agree() const { return wrong_.differing == 0; }

  void report(Result& result) const {
    if (!all_agree()) return report_difference(wrong_, ranks_, result);
    remarks::MatchingNumbers matching{plan_.arithmetic};
    for (const auto& [name, output] : outputs_) {
      if (is_not_finite(output)) continue;
      matching.compared += output.compared;
      matching.elements += output.elements;
      matching.not_finite += output.not_finite;
      matching.largest_error = std::max(matching.largest_error, output.largest_error);
    }
    if (matching.compared > 0 || !has_error(result.findings)) result.remarks.emplace_back(matching);
  }

  // In every step and on every rank.
  std::set<std::string> not_finite() const {
    std::set<std::string> names;
    for (const auto& [name, output] : outputs_)
      if (is_not_finite(output)) names.insert(name);
    return names;
  }
  const std::set<std::string>& lost_in_rounding() const { return lost_in_rounding_; }

 private:
  static bool is_not_finite(const remarks::MatchingNumbers& output) {
    return output.elements > 0 && output.not_finite == output.elements;
  }

  const Plan& plan_;
  std::map<std::string, remarks::MatchingNumbers> outputs_;
  std::set<std::string> lost_in_rounding_;
  causes::DifferingNumbers wrong_;
  std::set<Rank> ranks_;
};

NumberJudge::NumberJudge(const Job& job, const Inputs& inputs, const Limit& tensor_bytes)
    : job_(job),
      reference_(std::make_unique<Reference>(job, inputs, tensor_bytes)),
      tally_(std::make_unique<Tally>(job.plan)),
      state_(std::make_unique<StateJudge>(job)) {}

NumberJudge::~NumberJudge() = default;

void NumberJudge::add(const Fetches& fetches) {
  std::map<std::uint32_t, std::vector<std::pair<Rank, const Fetched*>>> by_step;
  for (const Rank rank : fetches.ids()) {
    for (const Fetched& fetched : fetches[rank]) by_step[fetched.step].emplace_back(rank, &fetched);
  }
  for (const auto& [step, of_step] : by_step) {
    reference_->go_to(step);
    for (const auto& [rank, fetched] : of_step) {
      if (const auto expected = reference_->hold_against(rank, *fetched))
        tally_->add(rank, *fetched, *expected);
    }
  }
}

void NumberJudge::add_state(Rank rank, std::span<const LastValue> values) {
  if (values.empty()) return;
  reference_->go_to(job_.plan.steps - 1);
  state_->add(rank, values, reference_->of_graph());
}

bool NumberJudge::all_agree() const { return tally_->all_agree() && state_->found().differing == 0; }

void NumberJudge::report(Result& result, NumbersServe purpose) const {
  tally_->report(result);
  const causes::DifferingState& state = state_->found();
  if (state.differing > 0) {
    report_difference(state, state_->wrong_ranks(), result);
  } else if (state.compared > 0 && state_->not_finite().empty()) {
    result.remarks.emplace_back(remarks::MatchingState{state.compared});
  }
  if (!has_error(result.findings)) report_weak_matches(result, purpose);
}

void NumberJudge::report_weak_matches(Result& result, NumbersServe purpose) const {
  using Weakness = gaps::WeakNumbers::Why;
  const auto note = [&](Weakness why, std::set<std::string> names, const std::set<std::string>& more) {
    names.insert(more.begin(), more.end());
    if (names.empty()) return;
    gaps::WeakNumbers weak{why, {names.begin(), names.end()}};
    result.checked.properties[Kind::wrong_value] = Coverage::skipped;
    if (purpose == NumbersServe::beside_proof) {
      result.remarks.emplace_back(std::move(weak));
      return;
    }
    result.gaps.insert(std::move(weak));
    result.checked.covers_every_step = false;
    conclude(result, result.verdict);
  };
  note(Weakness::not_finite, tally_->not_finite(), state_->not_finite());
  if (purpose != NumbersServe::instead_of_proof) return;
  note(Weakness::lost_in_rounding, tally_->lost_in_rounding(), state_->lost_in_rounding());
  note(Weakness::lost_in_rounding, clipped_variables(job_), {});
  note(Weakness::not_held, state_->not_held(), {});
}

}  // namespace rehearse::detail
