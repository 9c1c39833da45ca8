#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What the back end needs of the machine and of its libraries.
namespace rehearse::detail::cuda {

// Throws `MachineError` if there is no driver or no GPU.
int count_devices();

// Throws `MachineError` if NCCL is too old, or if CUDA started before its variables were set.
void require_usable_libraries();

// Ways in which a process with so many streams of ours and communicators may hang although its plan cannot.
std::vector<std::string> hazards_of_setup(std::uint32_t streams, std::uint32_t communicators);

}  // namespace rehearse::detail::cuda
