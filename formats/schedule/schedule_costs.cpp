#include "formats/schedule/schedule_costs.h"

#include <fmt/core.h>

#include <array>
#include <charconv>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "plan/hardware.h"

namespace rehearse::detail {
namespace {

struct GivenCosts {
  std::optional<double> forward;
  std::optional<double> backward;
  std::optional<double> input;
  std::optional<double> weight;
  std::optional<double> transfer;
  std::optional<std::uint64_t> bytes;
};

void read_cost(std::string_view entry, GivenCosts& costs) {
  constexpr std::array<std::string_view, 6> names{"F", "B", "I", "W", "transfer", "bytes"};
  const std::array numbers{&costs.forward, &costs.backward, &costs.input, &costs.weight, &costs.transfer};
  while (entry.starts_with(' ')) entry.remove_prefix(1);
  const std::size_t equals = entry.find('=');
  if (equals == std::string_view::npos)
    throw InputError(fmt::format("--cost needs names and values, as in `F=1,B=2.5`, not {}", ticked(entry)));
  const std::size_t which = position_among(names, entry.substr(0, equals), "cost", {});
  const std::string_view value = entry.substr(equals + 1);
  if (which == numbers.size()) {
    costs.bytes = bytes_in(value);
    if (!costs.bytes)
      throw InputError(fmt::format("--cost: `bytes` must be a size such as 64MiB, not {}", ticked(value)));
    return;
  }
  double number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  const bool is_in_range = number >= 0 && number <= 1e15;
  if (error != std::errc() || end != value.data() + value.size() || !is_in_range) {
    throw InputError(
        fmt::format("--cost: `{}` must be a number from 0 to 1e15, not {}", names[which], ticked(value)));
  }
  *numbers[which] = number;
}

// Of B, I and W, those that are not given follow from B = I + W.
void complete(GivenCosts& costs) {
  auto& [forward, backward, input, weight, transfer, bytes] = costs;
  if (!input) input = !backward ? 1 : weight ? *backward - *weight : *backward / 2;
  if (!weight) weight = backward ? *backward - *input : 1;
  if (!backward) backward = *input + *weight;
  if (*input < 0 || *weight < 0)
    throw InputError("--cost: B is less than one of its halves, so give both I and W");
}

KernelId kernel_named(const Plan& plan, std::string_view name) {
  for (const KernelId id : plan.kernels.ids()) {
    const auto* op = std::get_if<Operator>(&plan.kernels[id].function);
    if (op && op->name == name) return id;
  }
  UNREACHABLE();
}

// A B is the kernels of an I and a W at one site. Each becomes a kernel that costs half of it.
void set_kernel_costs(Plan& plan, const GivenCosts& costs) {
  const KernelId input = kernel_named(plan, "stage_input_gradient");
  const KernelId weight = kernel_named(plan, "stage_weight_gradient");
  plan.kernels[kernel_named(plan, "stage_forward")].cost = costs.forward.value_or(1);
  plan.kernels[input].cost = plan.kernels[weight].cost = costs.backward.value() / 2;
  const KernelId first_half = plan.kernels.add(plan.kernels[input]);
  const KernelId second_half = plan.kernels.add(plan.kernels[weight]);
  plan.kernels[input].cost = costs.input.value();
  plan.kernels[weight].cost = costs.weight.value();
  for (RankPlan& rank : plan.ranks) {
    Task* last_input = nullptr;
    for (Task& task : rank.tasks) {
      auto* compute = std::get_if<Compute>(&task.work);
      if (compute && compute->kernel == input) last_input = &task;
      if (!compute || compute->kernel != weight || !last_input || last_input->site != task.site) continue;
      std::get<Compute>(last_input->work).kernel = first_half;
      compute->kernel = second_half;
    }
  }
}

}  // namespace

bool add_schedule_costs(Scenario& scenario, std::span<const std::string> texts) {
  if (texts.empty()) return false;
  GivenCosts costs;
  for (const std::string_view text : texts) {
    for (std::size_t begin = 0, end = 0; end != std::string_view::npos; begin = end + 1) {
      end = text.find(',', begin);
      read_cost(text.substr(begin, end - begin), costs);
    }
  }
  complete(costs);
  scenario.lower = [lower = std::move(scenario.lower), costs](const Picker& picker) {
    Job job = lower(picker);
    set_kernel_costs(job.plan, costs);
    return job;
  };
  if (!costs.transfer && !costs.bytes) return false;
  amend_hardware(scenario, [costs](Job&, Hardware& hardware) {
    if (costs.bytes && !hardware.time_unit)
      throw InputError("--cost: `bytes` needs the links of a --cluster");
    hardware.transfer_cost = costs.transfer.value_or(0);
    hardware.message_bytes = costs.bytes;
  });
  return true;
}

}  // namespace rehearse::detail
