#include "checker/values/numbers.h"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <set>

#include "base/text.h"
#include "checker/values/outputs.h"
#include "graph/reference.h"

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

// The error is a share of the reference's largest value.
std::string real_difference(const TensorComparison& comparison) {
  const double percent = 100 * comparison.relative_error;
  if (percent < 10) return fmt::format("is {:.2g}% off", percent);
  if (std::isfinite(percent)) return fmt::format("is {:.6g}% off", std::round(percent));
  const auto& [position, actual, expected] = *comparison.first;
  return fmt::format("has {:.4g}{} where the reference has {:.4g}", actual,
                     position.empty() ? "" : " at " + text_of(position), expected);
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

  // Steps must not go back.
  void go_to(std::uint32_t step) {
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
  std::optional<GraphReference> eager_;
  std::map<std::pair<Rank, TaskId>, TaskId> by_task_;
  std::vector<Fetched> program_outputs_;
};

// Counts the fetched tensors, and words the first few that are wrong.
class NumberJudge::Tally {
 public:
  explicit Tally(const Plan& plan) : plan_(plan), is_modular_(plan.arithmetic == Arithmetic::modular) {}

  void add(Rank rank, const Fetched& fetched, const Expectation& expected) {
    ++compared_;
    elements_ += fetched.value.count();
    not_finite_ += count_not_finite(fetched.value);
    const std::optional<std::string> fault = difference(fetched.value, expected);
    if (!fault) return;
    ranks_.insert(rank);
    if (++differing_ == 1) first_place_ = plan_.place_of(plan_.ranks[rank].tasks[fetched.task].site);
    if (differing_ > most_faults) return;
    const std::string step = plan_.steps > 1 ? fmt::format(" in step {}", fetched.step) : "";
    faults_.push_back(fmt::format("{} on rank {}{} {}", ticked(name_fetched_by(plan_, rank, fetched.task)),
                                  index(rank), step, *fault));
  }

  bool all_agree() const { return differing_ == 0; }

  void report(Result& result) const {
    if (differing_ == 0) {
      if (compared_ > 0 || !has_error(result.findings)) result.notes.push_back(agreement());
      return;
    }
    const std::string headline =
        fmt::format("{} of {} {} from the reference", with_commas(differing_),
                    counted(compared_, "fetched tensor"), differing_ == 1 ? "differs" : "differ");
    if (has_error(result.findings)) {
      result.notes.push_back(headline);
      result.notes.insert(result.notes.end(), faults_.begin(), faults_.end());
      return;
    }
    result.findings.insert(result.findings.begin(), {.kind = Kind::wrong_value,
                                                     .message = headline,
                                                     .labels = {{first_place_, "fetched here"}},
                                                     .reasons = faults_,
                                                     .ranks = {ranks_.begin(), ranks_.end()},
                                                     .under = result.checked.models});
    conclude(result, result.verdict);
  }

 private:
  // What is wrong with a tensor, as the end of a sentence, or nothing.
  std::optional<std::string> difference(const Tensor& actual, const Expectation& expected) {
    if (!expected.comparison) {
      const auto size = [&](const TensorType& type) {
        return is_modular_ ? counted(type.count(), "element") : "the type " + text_of(type);
      };
      return fmt::format("has {} where the reference has {}", size(actual.type()), size(expected.type));
    }
    const TensorComparison& comparison = *expected.comparison;
    largest_error_ = std::max(largest_error_, comparison.relative_error);
    if (comparison.close()) return std::nullopt;
    if (!is_modular_) return real_difference(comparison);
    if (actual.count() == 1) return "is wrong";
    return fmt::format("is wrong in {} of its {}", with_commas(comparison.differing),
                       counted(actual.count(), "element"));
  }

  std::string agreement() const {
    if (compared_ == 0) return "no fetched tensor was compared with a reference";
    const std::string subject = counted(compared_, "fetched tensor matches", "fetched tensors match");
    if (is_modular_) return subject + " the reference exactly";
    const std::string caveat =
        not_finite_ == 0 ? ""
                         : fmt::format(", but {} of {} {} NaN or infinite, and a match there shows little",
                                       with_commas(not_finite_), counted(elements_, "element"),
                                       not_finite_ == 1 ? "is" : "are");
    return fmt::format("{} the eager reference; the largest relative error is {:.2g}{}", subject,
                       largest_error_, caveat);
  }

  const Plan& plan_;
  bool is_modular_;
  std::uint64_t compared_ = 0;
  std::uint64_t differing_ = 0;
  std::uint64_t elements_ = 0;
  std::uint64_t not_finite_ = 0;
  double largest_error_ = 0;
  std::set<Rank> ranks_;
  Place first_place_;
  std::vector<std::string> faults_;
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
