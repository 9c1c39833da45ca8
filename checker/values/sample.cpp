#include "checker/values/sample.h"

#include "sim/tensors.h"

namespace rehearse::detail {
namespace {

// Besides the ranks, the graph and the eager reference each hold a model's weights.
Limit room_for_ranks(const Job& job, Limit tensor_bytes) {
  constexpr std::uint64_t copies = 2;
  if (!job.reference.graph()) return tensor_bytes;
  for (const Graph::Node& node : job.reference.graph()->nodes) {
    const auto* const input = std::get_if<Graph::Input>(&node.work);
    if (input && input->value && input->role == Graph::Role::variable)
      tensor_bytes.most -= std::min(tensor_bytes.most, copies * input->value->type().bytes());
  }
  return tensor_bytes;
}

}  // namespace

bool has_room_for_numbers(const Job& job, const Limit& tensor_bytes, Result& result) {
  if (tensors_fit(job.plan, room_for_ranks(job, tensor_bytes))) return true;
  result.remarks.emplace_back(remarks::TensorsPastLimit{tensor_bytes});
  Coverage& coverage = result.checked.properties[Kind::wrong_value];
  if (!job.reference.program() && coverage != Coverage::violated) coverage = Coverage::skipped;
  return false;
}

std::optional<Fetches> sample_numbers(const Job& job, const PreparedPlan& prepared, const Run& run,
                                      const Inputs& inputs, const Limit& tensor_bytes, Result& result,
                                      NumbersServe purpose) {
  if (!has_room_for_numbers(job, tensor_bytes, result)) return std::nullopt;
  Table<Rank, std::vector<LastValue>> state(job.plan.ranks.size());
  Fetches fetches =
      compute_fetches(prepared, run, inputs, tensor_bytes, [&](Rank rank, const Memory& memory) {
        for (const StatePart& part : state_of(job, rank))
          state[rank].push_back({part.buffer, memory.last_value(part.buffer)});
      });
  NumberJudge judge(job, inputs, tensor_bytes);
  judge.add(fetches);
  for (const Rank rank : state.ids()) judge.add_state(rank, state[rank]);
  judge.report(result, purpose);
  return fetches;
}

}  // namespace rehearse::detail
