#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/gpu/kernels/parameters.h"

// The kernels and variables that compiled code registers as it loads. These functions have a lock of their
// own, and what they return lasts for ever, in a forked process too.
namespace rehearse::detail::gpu {

struct DeviceVariable {
  const void* symbol = nullptr;  // The host's name for it.
  const char* name = "";
  std::size_t bytes = 0;
  bool is_constant = false;
};

// One file's code for the GPU.
struct Module {
  const void* fat_binary = nullptr;
  std::vector<const DeviceVariable*> variables;
};

struct KernelInfo {
  std::string name = "a kernel";
  std::optional<std::vector<Parameter>> parameters;
  const Module* module = nullptr;
};

void register_kernel(const Module* module, const void* function, const char* mangled);
void register_variable(Module& module, const DeviceVariable& variable);

const KernelInfo& kernel_at(const void* function);
// Null if none is registered.
const DeviceVariable* variable_at(const void* symbol);

// Marks the bytes that this kernel or variable should have filled. It is the same in each process.
std::uint64_t mark_of(const std::string& name);
std::string name_behind(std::uint64_t mark);

}  // namespace rehearse::detail::gpu
