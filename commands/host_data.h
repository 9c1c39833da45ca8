#pragma once

#include <string>

#include "commands/options.h"
#include "runtime/data/memory.h"

// The tensors that go into a job and come out of it.
namespace rehearse::detail {

GivenTensors read_feeds(const Feeds& feeds, const Limits& limits);

// The same options, with a way to the feeds. They must not outlive those.
ReadOptions with_feeds(ReadOptions read, const Feeds& feeds);

void make_folder(const std::string& folder);
// Makes the folder for the fetches, and refuses before the run if one of them would replace a file that it
// must not.
void prepare_delivery(const Plan& plan, const FetchOptions& options);
// Hands whole steps' fetches to the caller, and writes each as NAME.rankR.stepK.npy in the folder for them. A
// rank that fetches one name again in a step gets .2, .3 and so on before the ending.
void deliver(const Plan& plan, const Fetches& fetches, const FetchOptions& options);

}  // namespace rehearse::detail
