#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "exec/supervisor/child_process.h"

namespace rehearse::detail {

// What `mpirun`, `srun` or `launch_ranks` has told this process, if one of them started it as a rank: the
// name of the variable that holds its rank (or null), that rank, and the number of ranks.
const char* rank_variable();
std::optional<std::uint32_t> launched_rank();
std::optional<std::uint32_t> launched_size();

// Runs this program with these arguments as so many ranks on this machine, and returns the exit status that
// they settle on. Throws `MachineError` if they never do, or if they or `mpirun` are silent for well over the
// run's `timeout`. A signal that ends this process ends them first. Only the ranks get `variables`.
int launch_ranks(std::uint32_t count, std::span<const std::string> arguments, Seconds timeout,
                 Variables variables = {});

}  // namespace rehearse::detail
