#pragma once

#include <span>

#include "plan/job.h"

// Edits that take parts of a job away. All but the last need `separate_sites` first.
namespace rehearse::detail {

// Removes the tasks and messages of these sites. What they ordered stays in order, as far as edges can say
// it, and a buffer that loses its writers starts out written.
void remove_sites(Job& job, std::span<const SiteId> sites);

// The tasks that stand for connecting at a first use, which hold nothing up under any other model.
void remove_connecting(Job& job);
// With all messages to and from them. The others are renumbered. `ranks` ascend.
void remove_ranks(Job& job, std::span<const Rank> ranks);

// Of an opaque kernel.
void remove_operand(Plan& plan, SiteId site, std::size_t operand);

// The edges that lanes and other edges imply, and the buffers, lanes and groups that nothing uses.
void remove_clutter(Plan& plan);

}  // namespace rehearse::detail
