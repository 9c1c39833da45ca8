#pragma once

#include "plan/job.h"

// Edits that keep a job's tasks, but make them easier to take away.
namespace rehearse::detail {

// Gives each task and each message a site of its own, which then names it however the plan is renumbered.
void separate_sites(Plan& plan);

// Each act becomes a task, with the same number among its rank's as `Acts` gives it, and each slot a buffer.
// The result repeats only if it `keeps_ticks`.
void unroll(Plan& plan, bool keeps_ticks);

// Drops the reference, and makes real arithmetic opaque.
void forget_numbers(Job& job);
// So that no reader minds the loss of a writer.
void zero_unwritten_buffers(Plan& plan);
// Leaves only order: kernels become waits, messages signals, and collectives barriers.
void forget_data(Plan& plan);

InputId add_named_input(Plan& plan, std::string name);

}  // namespace rehearse::detail
