#pragma once

#include <string>

#include "commands/options.h"
#include "formats/trace/trace.h"
#include "runtime/data/memory.h"

// The tensors that go into a job and come out of it.
namespace rehearse::detail {

TraceInputs read_inputs(const JobOptions& options);

// `options.read`, with a way to the feeds. It must not outlive the options.
ReadOptions with_feeds(const JobOptions& options);

void make_folder(const std::string& folder);
// Hands whole steps' fetches to the caller, and writes each as NAME.rankR.stepK.npy in the folder for them. A
// rank that fetches one name again in a step gets .2, .3 and so on before the ending.
void deliver(const Plan& plan, const Fetches& fetches, const RunOptions& options);

}  // namespace rehearse::detail
