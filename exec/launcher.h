#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace rehearse::detail {

// This process's rank, if `mpirun`, `srun` or `launch_ranks` started it as one.
std::optional<std::uint32_t> launched_rank();

// Runs this program with these arguments as so many ranks on this machine, and returns the exit status that
// they settle on. Throws `MachineError` if they never do. A signal that ends this process ends them first.
int launch_ranks(std::uint32_t count, std::span<const std::string> arguments);

// What a rank should exit with once the job has settled on `status`. Under `launch_ranks` that is 0, and rank
// 0 hands the status over by file: `mpirun` takes any other for a crash, and exits 1 for its own failures
// too.
int hand_over(int status);

}  // namespace rehearse::detail
