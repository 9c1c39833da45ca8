#include "plan/fault_text.h"

#include <fmt/core.h>

#include <array>

#include "base/error.h"
#include "base/text.h"

namespace rehearse::detail {
namespace {

std::string where_it_strikes(const Plan& plan, const Fault& fault) {
  const Task& task = plan.ranks[fault.rank].tasks[fault.task];
  const Site& site = plan.sites[task.site];
  const std::string place = site.label == none<NameId> ? fmt::format("on line {}", site.location.line)
                                                       : "at " + ticked(plan.names[site.label]);
  return plan.steps > 1 ? fmt::format("{} in step {}", place, fault.act / task.acts) : place;
}

}  // namespace

std::span<const std::string_view> fault_type_names() {
  static constexpr std::array<std::string_view, 6> names{"late_host", "slow_rank", "slow_link",
                                                         "jitter",    "stall",     "crash"};
  return names;
}

std::string_view name_of(Fault::Type type) { return fault_type_names()[index(type)]; }

std::string text_of(const Plan& plan, const Fault& fault) {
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
                         where_it_strikes(plan, fault));
    case Fault::Type::crash:
      if (fault.task == none<TaskId>) return rank + " was killed";
      return fmt::format("{} crashes {}", rank, where_it_strikes(plan, fault));
  }
  UNREACHABLE();
}

}  // namespace rehearse::detail
