#include "checker/values/numbers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/error.h"
#include "checker/values/outputs.h"
#include "graph/reference.h"
#include "plan/causes/cause.h"

namespace rehearse::detail {
namespace {

constexpr std::size_t most_faults = 8;

struct Expectation {
  TensorType type;
  std::optional<TensorComparison> comparison;  // Only if the fetched tensor has that type.
};

std::uint64_t count_not_finite(const Tensor& tensor) {
  const auto is_not_finite = [](auto number) { return !std::isfinite(number); };
  if (tensor.dtype() == DType::f32) return std::ranges::count_if(tensor.values<float>(), is_not_finite);
  return tensor.dtype() == DType::f64 ? std::ranges::count_if(tensor.values<double>(), is_not_finite) : 0;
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

  // Nothing if the reference has no such output.
  std::optional<Expectation> hold_against(Rank rank, const Fetched& fetched) {
    if (eager_) {
      const std::optional<FetchedPart> part = part_fetched_by(job_, rank, fetched.task);
      if (!part) return std::nullopt;
      const TensorType type{eager_->expected(part->fetch).dtype(), part->box.shape};
      if (fetched.value.type() != type) return Expectation{type};
      return Expectation{type, eager_->compare(part->fetch, part->box, fetched.value)};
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
  explicit Tally(const Plan& plan) : plan_(plan), matching_{plan.arithmetic}, wrong_{plan.arithmetic} {}

  void add(Rank rank, const Fetched& fetched, const Expectation& expected) {
    wrong_.compared = ++matching_.compared;
    matching_.elements += fetched.value.count();
    matching_.not_finite += count_not_finite(fetched.value);
    if (expected.comparison) {
      matching_.largest_error = std::max(matching_.largest_error, expected.comparison->relative_error);
      if (expected.comparison->close()) return;
    }
    ranks_.insert(rank);
    if (++wrong_.differing == 1)
      wrong_.first_fetch = plan_.place_of(plan_.ranks[rank].tasks[fetched.task].site);
    if (wrong_.differing > most_faults) return;
    wrong_.first_few.push_back({name_fetched_by(plan_, rank, fetched.task), rank,
                                plan_.steps > 1 ? std::optional(fetched.step) : std::nullopt,
                                fetched.value.type(), expected.type, expected.comparison});
  }

  bool all_agree() const { return wrong_.differing == 0; }

  void report(Result& result) const {
    if (all_agree()) {
      if (matching_.compared > 0 || !has_error(result.findings)) result.remarks.emplace_back(matching_);
    } else if (has_error(result.findings)) {
      result.remarks.emplace_back(wrong_);
    } else {
      result.findings.insert(result.findings.begin(), {.kind = Kind::wrong_value,
                                                       .cause = because(wrong_),
                                                       .ranks = {ranks_.begin(), ranks_.end()},
                                                       .under = result.checked.models});
      conclude(result, result.verdict);
    }
  }

 private:
  const Plan& plan_;
  remarks::MatchingNumbers matching_;
  causes::DifferingNumbers wrong_;
  std::set<Rank> ranks_;
};

NumberJudge::NumberJudge(const Job& job, const Inputs& inputs, const Limit& tensor_bytes)
    : reference_(std::make_unique<Reference>(job, inputs, tensor_bytes)),
      tally_(std::make_unique<Tally>(job.plan)) {}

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

bool NumberJudge::all_agree() const { return tally_->all_agree(); }

void NumberJudge::report(Result& result) const { tally_->report(result); }

}  // namespace rehearse::detail
