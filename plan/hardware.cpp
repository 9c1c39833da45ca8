#include "plan/hardware.h"

#include <algorithm>

#include "graph/effort.h"
#include "plan/cohorts.h"

namespace rehearse::detail {
namespace {

double bytes_touched(const Plan& plan, Rank rank, const Compute& compute) {
  const auto bytes_in = [&](BufferId buffer) {
    return static_cast<double>(plan.type_of(rank, buffer).bytes());
  };
  const Kernel& kernel = plan.kernels[compute.kernel];
  const auto* op = std::get_if<Operator>(&kernel.function);
  double written = 0;
  for (const BufferId output : plan.ranks[rank].outputs_of(compute)) written += bytes_in(output);
  if (std::holds_alternative<Part>(kernel.function) || (op && reads_only_its_result(*op))) return 2 * written;
  double bytes = kernel.accumulates ? 2 * written : written;
  for (const BufferId input : plan.ranks[rank].inputs_of(compute)) bytes += bytes_in(input);
  return bytes;
}

// The host's end of a copy is an operand only if it is pinned.
double bytes_copied(const Plan& plan, Rank rank, const Compute& compute) {
  std::uint64_t most = 0;
  for (const auto buffers : {plan.ranks[rank].inputs_of(compute), plan.ranks[rank].outputs_of(compute)}) {
    for (const BufferId buffer : buffers) most = std::max(most, plan.type_of(rank, buffer).bytes());
  }
  return static_cast<double>(most);
}

}  // namespace

void amend_hardware(Scenario& scenario, std::function<void(Job&, Hardware&)> amend) {
  amend_jobs(scenario, [amend = std::move(amend)](Job& job) {
    Hardware hardware = job.hardware ? *job.hardware : Hardware{};
    amend(job, hardware);
    job.hardware = std::make_shared<const Hardware>(hardware);
  });
}

double kernel_time(const Hardware& hardware, const Plan& plan, Rank rank, const Compute& compute) {
  const Kernel& kernel = plan.kernels[compute.kernel];
  if (kernel.workload && hardware.compute_rate) {
    const double bytes = bytes_touched(plan, rank, compute);
    return std::max(
        {static_cast<double>(kernel.workload->flops) / *hardware.compute_rate,
         bytes / hardware.memory_bandwidth,
         kernel.workload->crosses_the_bus ? bytes_copied(plan, rank, compute) / hardware.host_bandwidth : 0});
  }
  const auto* op = std::get_if<Operator>(&kernel.function);
  const bool has_stated_cost = !op && (kernel.cost > 0 || std::holds_alternative<Opaque>(kernel.function));
  if (!hardware.compute_rate || has_stated_cost) return hardware.time_of(kernel.cost);
  const double moving = bytes_touched(plan, rank, compute) / hardware.memory_bandwidth;
  const std::span<const BufferId> inputs = plan.ranks[rank].inputs_of(compute);
  if (!op || inputs.empty()) return moving;
  std::vector<TensorType> types;
  types.reserve(inputs.size());
  for (const BufferId input : inputs) types.push_back(plan.type_of(rank, input));
  const double operations =
      operation_count(*op, types, plan.type_of(rank, plan.ranks[rank].output_of(compute)));
  return std::max(moving, operations / *hardware.compute_rate);
}

}  // namespace rehearse::detail
