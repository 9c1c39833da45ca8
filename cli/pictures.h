#pragma once

#include "checker/result.h"
#include "cli/command.h"

namespace rehearse::detail {

// Adds `--report`, `--perfetto` and `--timeline`.
Command with_pictures(Command command);

// Asks the job for a timeline if one will be shown. Throws `InputError` now for a file that could not be
// written after a long job.
void prepare_pictures(const Command& command, Arguments& arguments);

// Writes the pictures that were asked for, and prints the result. Returns the exit status.
int present(const Result& result, const Arguments& arguments);

}  // namespace rehearse::detail
