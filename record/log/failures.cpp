#include "record/log/failures.h"

#include "plan/causes/cause.h"

namespace rehearse::detail::call_log {

std::vector<StackId> stacks_of(const Failure& failure) {
  if (!failure.shortage) return {failure.stack};
  std::vector<StackId> stacks{failure.shortage->stack};
  for (const Failure::Holding& holding : failure.shortage->holdings) stacks.push_back(holding.stack);
  return stacks;
}

Finding finding_of(const Failure& failure, const std::function<Place(StackId)>& place_of) {
  Finding finding{.kind = failure.shortage ? Kind::memory : Kind::crash,
                  .ranks = {failure.rank},
                  .culprits = {failure.rank}};
  if (!failure.shortage) {
    finding.cause = because(causes::Crash{failure.rank, failure.has_raised, failure.detail,
                                          place_of(failure.stack), failure.is_last_seen_there});
    return finding;
  }
  const Failure::Shortage& shortage = *failure.shortage;
  causes::FullDevice full{failure.rank, place_of(shortage.stack), shortage.requested, shortage.capacity,
                          shortage.reserved};
  for (const auto& [stack, tensors, bytes] : shortage.holdings) {
    const auto form =
        stack == none<StackId> ? BufferName::Form::some_tensor : BufferName::Form::tensor_by_place;
    full.largest.push_back({{.form = form, .place = place_of(stack)}, tensors, bytes});
  }
  finding.cause = because(std::move(full));
  return finding;
}

}  // namespace rehearse::detail::call_log
