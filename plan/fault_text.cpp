#include "plan/fault_text.h"

#include <fmt/core.h>

#include <array>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail {
namespace {

std::string where_it_strikes(const PlacedFault& placed) {
  const std::string place =
      placed.label ? "at " + ticked(*placed.label) : fmt::format("on line {}", placed.line);
  return placed.step ? fmt::format("{} in step {}", place, *placed.step) : place;
}

}  // namespace

std::span<const std::string_view> fault_type_names() {
  static constexpr std::array<std::string_view, 6> names{"late_host", "slow_rank", "slow_link",
                                                         "jitter",    "stall",     "crash"};
  return names;
}

std::string_view name_of(Fault::Type type) { return fault_type_names()[index(type)]; }

PlacedFault placed_in(const Plan& plan, const Fault& fault) {
  PlacedFault placed{fault};
  if (fault.task == none<TaskId>) return placed;
  const Task& task = plan.ranks[fault.rank].tasks[fault.task];
  const Site& site = plan.sites[task.site];
  placed.line = site.location.line;
  if (site.label != none<NameId>) placed.label = plan.names[site.label];
  if (plan.steps > 1) placed.step = fault.act / task.acts;
  return placed;
}

std::string text_of(const PlacedFault& placed) {
  const Fault& fault = placed.fault;
  const std::string rank = fault.rank == none<Rank> ? "every rank" : ranks_text({fault.rank});
  switch (fault.type) {
    case Fault::Type::late_host:
      return fmt::format("{}'s host is late by {:g}", rank, fault.amount);
    case Fault::Type::slow_rank:
      return fmt::format("{}'s kernels take {:g} times as long", rank, fault.amount);
    case Fault::Type::slow_link:
      return fmt::format("what {} sends{} is late by {:g}", rank,
                         fault.peer == none<Rank> ? "" : " to " + ranks_text({fault.peer}), fault.amount);
    case Fault::Type::jitter:
      return fmt::format("{} has jitter of up to {:g}", rank, fault.amount);
    case Fault::Type::stall:
      return fmt::format("{} stalls for {} {}", rank,
                         fault.halts() ? "ever" : fmt::format("{:g}", fault.amount),
                         where_it_strikes(placed));
    case Fault::Type::crash:
      if (fault.task == none<TaskId>) return rank + " was killed";
      return fmt::format("{} crashes {}", rank, where_it_strikes(placed));
  }
  UNREACHABLE();
}

}  // namespace rehearse::detail
