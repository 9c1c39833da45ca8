#pragma once

#include <cstdio>
#include <exception>
#include <optional>
#include <string_view>

#include "checker/result.h"
#include "report/paint.h"

namespace rehearse::detail {

enum ExitStatus : std::uint8_t {
  exit_success,
  exit_violated,
  exit_bad_input,
  exit_inconclusive,
  exit_machine
};

// Colours only for a terminal, and not if `NO_COLOR` is set.
Paint paint_for(std::FILE* stream);
// In characters. Nothing unless standard output ends up on a terminal.
std::optional<std::size_t> terminal_width();
// `mpirun` gives a rank a terminal of its own, which says nothing about where the output ends up. So whoever
// starts ranks tells them, and a rank that was told nothing takes its output for a pipe.
void tell_ranks_of_terminal();
// To standard output. Throws `MachineError` if it is not written, so that no script takes silence for a
// result.
void print(std::string_view text);

// These return the exit status.
int status_of(Verdict verdict);

int print_error(const std::exception& error, bool as_json);

}  // namespace rehearse::detail
