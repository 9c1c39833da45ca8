#pragma once

#include <string>

#include "runtime/memory.h"

namespace rehearse::detail {

// Both throw `InputError` if they cannot write there.
void make_folder(const std::string& folder);
// Writes `NAME.rankR.stepK.npy` for each fetch. No name can leave the folder or take another's file.
void write_fetch_files(const std::string& folder, const Plan& plan, const Fetches& fetches);

}  // namespace rehearse::detail
