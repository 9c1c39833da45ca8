#pragma once

#include <span>
#include <string>
#include <string_view>

#include "plan/plan.h"

namespace rehearse::detail {

std::span<const std::string_view> fault_type_names();
std::string_view name_of(Fault::Type type);
// "rank 1's host is late by 5"
std::string text_of(const Plan& plan, const Fault& fault);

}  // namespace rehearse::detail
