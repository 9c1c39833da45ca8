#pragma once

#include "record/log/declarations.h"

namespace rehearse::detail::call_log {

// Each throws `BadRecord` for what no library would take from one rank. Ranks that disagree with each other
// are a finding instead.
void validate(const Declarations& declared, const Accesses& accesses);
void validate(const Declarations& declared, const Placement& placement);
void validate(const Declarations& declared, const MessageCall& messages);
void validate(const Declarations& declared, const CollectiveCall& collective);

constexpr bool works_in_place(Pattern pattern) {
  return pattern == Pattern::all_reduce || pattern == Pattern::broadcast || pattern == Pattern::reduce;
}

}  // namespace rehearse::detail::call_log
