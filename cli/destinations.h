#pragma once

#include "base/file_ledger.h"
#include "cli/command.h"

namespace rehearse::detail {

// Enters every file that the command's flags name as an output in the ledger. Throws `InputError` now for one
// that could not be written after a long job.
void reserve_outputs(const Command& command, const Arguments& arguments, FileLedger& ledger);

}  // namespace rehearse::detail
