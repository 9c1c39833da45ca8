#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "plan/plan.h"

namespace rehearse::detail {

std::span<const std::string_view> fault_type_names();
std::string_view name_of(Fault::Type type);

// A fault with the task that it strikes, if any, so that it can be told without its plan.
struct PlacedFault {
  Fault fault;
  std::uint32_t line = 0;
  std::optional<std::string> label;
  std::optional<std::uint32_t> step;  // If the run has several.
};

PlacedFault placed_in(const Plan& plan, const Fault& fault);
// "rank 1's host is late by 5"
std::string text_of(const PlacedFault& placed);
inline std::string text_of(const Plan& plan, const Fault& fault) { return text_of(placed_in(plan, fault)); }

}  // namespace rehearse::detail
