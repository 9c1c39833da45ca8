#pragma once

#include <set>

#include "record/gpu/gpu.h"
#include "record/gpu/kernels/modules.h"

// What memory a kernel can reach, although it does not run: the regions that its arguments and its module's
// variables lie in or point to, and whatever those may point to.
namespace rehearse::detail::gpu {

// The regions' addresses. It notes that the kernel may leave them in the memory that could hold addresses.
std::set<std::uintptr_t> reach_of(Gpu& gpu, const KernelInfo& kernel, void** arguments);

// These bytes are about to be copied to `to`, and may hold addresses.
void note_copied_addresses(Gpu& gpu, const void* to, const void* from, std::size_t bytes);

// Where the variable lies on the caller's device.
void* address_of(Gpu& gpu, const DeviceVariable& variable);

}  // namespace rehearse::detail::gpu
