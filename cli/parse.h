#pragma once

#include <span>

#include "cli/command.h"

namespace rehearse::detail {

// Fills `arguments` from its `words` and returns the command that they name. Returns null once it has printed
// the help or the version instead, and throws `InputError` for bad usage.
const Command* parse(std::span<const Command> commands, Arguments& arguments);

}  // namespace rehearse::detail
