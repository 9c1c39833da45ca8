#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rehearse::detail::gpu {

// The machine that the launcher has described in this process's environment.
struct Machine {
  std::string folder;   // Shared by all ranks.
  std::string process;  // No other process of the job has this name, and it is the same in each run.
  std::uint64_t node = 0;
  std::uint32_t gpus = 0;
  std::uint64_t gpu_bytes = 0;
  std::uint64_t most_bytes_computed = 0;  // Larger copies and calls move no data.
  bool flips_values = false;              // Those that the host gets in place of a kernel's results.
  std::vector<int> visible_gpus;          // What each of CUDA's device numbers stands for.
};

// A program may set CUDA_VISIBLE_DEVICES until its first call of CUDA, so read this no sooner.
Machine read_machine();

constexpr const char* gpu_name = "Virtual GPU";
constexpr int driver_version = 13000;

}  // namespace rehearse::detail::gpu
