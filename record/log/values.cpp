#include "record/log/values.h"

#include <algorithm>
#include <bit>

#include "plan/causes/cause.h"

namespace rehearse::detail::call_log {
namespace {

using Onset = causes::DifferingCopies::Onset;

Onset onset_of(const ReplicaStep& step, const Replica& other, std::size_t position) {
  if (position >= other.steps.size()) return Onset::no_step;
  const ReplicaStep& theirs = other.steps[position];
  if (step.before != theirs.before) return Onset::before_step;
  return step.gradient == theirs.gradient ? Onset::update : Onset::gradients;
}

}  // namespace

// Steps are not paired, since a rank may step an optimiser of its own in between. A program may also bring
// its copies together just after a step, or change one for its own use once they have been equal. So a step
// counts only if the other copy never has the values that follow it, at once or until the next step.
std::optional<std::size_t> RecordedValues::History::departure_from(const History& other) const {
  for (std::size_t i = 0; i < copy.steps.size(); ++i) {
    const bool is_last = i + 1 == copy.steps.size();
    if ((is_last && !copy.is_whole) || (i + 1 >= other.copy.steps.size() && !other.copy.is_whole)) break;
    const std::uint64_t settled = is_last ? copy.last : copy.steps[i + 1].before;
    if (!other.states.contains(copy.steps[i].after) && !other.states.contains(settled)) return i;
  }
  return std::nullopt;
}

void RecordedValues::add(Rank rank, const Replica& copy) {
  declared_.string_of(copy.name);
  History own{rank, copy};
  for (const ReplicaStep& step : copy.steps) {
    own.stacks.push_back(declared_.stack_of(step.stack));
    own.states.insert({step.before, step.after});
  }
  if (copy.last != 0) own.states.insert(copy.last);
  const auto first = firsts_.find(copy.key);
  if (first == firsts_.end()) {
    firsts_.emplace(copy.key, std::move(own));
    return;
  }
  if (first->second.rank == rank) throw BadRecord("the rank has logged that copy before");
  const bool has_steps = !copy.steps.empty() || !first->second.copy.steps.empty();
  if (has_steps && !std::exchange(first->second.is_compared, true)) ++checks_.replicated;
  compare(first->second, own);
}

void RecordedValues::compare(const History& first, const History& own) {
  const std::optional<std::size_t> of_first = first.departure_from(own);
  const std::optional<std::size_t> of_own = own.departure_from(first);
  if (!of_first && !of_own) return;
  const bool first_departs = of_first.value_or(SIZE_MAX) <= of_own.value_or(SIZE_MAX);
  const std::size_t position = std::min(of_first.value_or(SIZE_MAX), of_own.value_or(SIZE_MAX));
  const History& departing = first_departs ? first : own;
  const History& other = first_departs ? own : first;
  const ReplicaStep& step = departing.copy.steps[position];
  const std::uint64_t key = own.copy.key;
  if (!parting_ || step.number < parting_->cause.step) {
    parting_ = {{.name = declared_[declared_.string_of(own.copy.name)],
                 .replication = own.copy.replication,
                 .step = step.number,
                 .onset = onset_of(step, other.copy, position),
                 .rank = departing.rank,
                 .other = other.rank},
                departing.stacks[position],
                key};
  }
  if (step.number != parting_->cause.step) return;
  parting_->keys.insert(key);
  if (key == parting_->key) parting_->cause.ranks.insert({first.rank, own.rank});
}

void RecordedValues::add(const ReferenceResult& comparison) {
  checks_.referenced = comparison.tensors;
  checks_.reference_steps = comparison.steps;
  checks_.largest_error = std::bit_cast<double>(comparison.largest_error);
  if (comparison.doubt) checks_.undecided = {*comparison.doubt, one_line(comparison.subject)};
  if (!comparison.difference) return;
  const ReferenceDifference& found = *comparison.difference;
  const std::uint32_t size = declared_.header().ranks;
  if (found.ranks.empty() || std::ranges::max(found.ranks) >= size)
    throw BadRecord("its ranks are not those of the job");
  stack_of_difference_ = declared_.stack_of(found.stack);
  causes::UnlikeOneRank cause{.name = one_line(found.name),
                              .what = found.what,
                              .step = found.step,
                              .look = found.look,
                              .error = std::bit_cast<double>(found.error),
                              .ratio = std::bit_cast<double>(found.ratio),
                              .job_size = size,
                              .differing = found.differing,
                              .agreeing = found.agreeing};
  for (const std::uint32_t rank : found.ranks) cause.ranks.insert(id_at<Rank>(rank));
  difference_ = std::move(cause);
}

std::vector<StackId> RecordedValues::stacks() const {
  std::vector<StackId> stacks;
  if (parting_) stacks.push_back(parting_->stack);
  if (difference_) stacks.push_back(stack_of_difference_);
  return stacks;
}

// Findings at one line are merged into the first, so the earlier step leads.
std::vector<Finding> RecordedValues::findings(const std::function<Place(StackId)>& place_of) const {
  std::vector<Finding> found;
  const auto report = [&](auto cause, StackId stack) {
    cause.place = place_of(stack);
    const std::vector<Rank> ranks(cause.ranks.begin(), cause.ranks.end());
    found.push_back(
        {.kind = Kind::wrong_value, .cause = because(std::move(cause)), .ranks = ranks, .culprits = ranks});
  };
  if (difference_) report(*difference_, stack_of_difference_);
  if (!parting_) return found;
  causes::DifferingCopies copies = parting_->cause;
  copies.parameters = parting_->keys.size();
  report(std::move(copies), parting_->stack);
  if (difference_ && parting_->cause.step < difference_->step) std::ranges::reverse(found);
  return found;
}

}  // namespace rehearse::detail::call_log
