#include "record/gpu/kernels/reach.h"

#include "record/gpu/elf.h"
#include "record/process/fail.h"

namespace rehearse::detail::gpu {
namespace {

using Regions = std::set<std::uintptr_t>;

// An address just past a region's end is still its own.
const Memory::Region* region_for(const Memory& memory, std::uintptr_t address) {
  const Memory::Region* region = memory.find(address);
  return region ? region : memory.find(address - 1);
}

// Returns false if a word is like an address of a device's, but of no region, as when an array has been
// shifted to begin at another index than 0.
bool add_regions_named_in(const Memory& memory, std::string_view bytes, Regions& regions) {
  bool are_all_known = true;
  for (std::size_t at = 0; at + sizeof(void*) <= bytes.size(); at += sizeof(void*)) {
    const auto word = value_at<std::uintptr_t>(bytes, at);
    const bool is_near = Memory::is_near_mapped(word);
    if (!is_near && !memory.may_be_registered(word)) continue;
    if (const Memory::Region* region = region_for(memory, word)) {
      regions.insert(region->address);
    } else if (is_near) {
      are_all_known = false;
    }
  }
  return are_all_known;
}

// Adds all that these may point to. Returns false if that cannot be told.
bool close_over_addresses(const Memory& memory, Regions& regions) {
  for (std::vector<std::uintptr_t> open(regions.begin(), regions.end()); !open.empty();) {
    const Memory::Region* region = memory.find(open.back());
    open.pop_back();
    if (!region || region->is_freed) continue;
    if (region->device == Memory::pinned) return false;  // The host may write any address there.
    for (const std::uintptr_t next : region->points_to) {
      if (regions.insert(next).second) open.push_back(next);
    }
  }
  return true;
}

// CUDA's C++ library has such empty objects in every module.
bool is_empty_object(const DeviceVariable& variable) {
  const std::string_view name = variable.name;
  return variable.bytes == 1 &&
         (name.find("4cuda") != std::string_view::npos || name.find("6thrust") != std::string_view::npos);
}

}  // namespace

std::set<std::uintptr_t> reach_of(Gpu& gpu, const KernelInfo& kernel, void** arguments) {
  Memory& memory = gpu.memory;
  Regions reach;
  Regions of_numbers;
  bool is_known = kernel.parameters.has_value();
  for (std::size_t i = 0; kernel.parameters && i < kernel.parameters->size(); ++i) {
    const Parameter& parameter = (*kernel.parameters)[i];
    const std::string_view value(static_cast<const char*>(arguments[i]), parameter.bytes);
    is_known &= add_regions_named_in(memory, value, parameter.points_to_numbers ? of_numbers : reach);
  }
  for (const DeviceVariable* variable : kernel.module ? kernel.module->variables : Module{}.variables) {
    if (is_empty_object(*variable)) continue;
    const auto address = reinterpret_cast<std::uintptr_t>(address_of(gpu, *variable));
    (variable->bytes < sizeof(void*) ? of_numbers : reach).insert(address);
  }
  const Regions named = reach;
  is_known = is_known && close_over_addresses(memory, reach);
  if (!is_known) {
    for (const auto& [address, region] : memory.regions()) reach.insert(address);
  }
  // Memory may well keep the address of a freed region, which is then no use of it.
  std::erase_if(reach, [&](std::uintptr_t address) {
    const Memory::Region* region = memory.find(address);
    return !region || region->address != address || (region->is_freed && !named.contains(address));
  });
  const Regions holders = reach;
  reach.merge(of_numbers);
  // In a ring each of them leads to all, at far less cost than if each named all.
  for (auto holder = holders.begin(); holder != holders.end(); ++holder) {
    const auto next = std::next(holder);
    Regions& points_to = memory.at(*holder).points_to;
    if (next == holders.end()) {
      points_to.insert(reach.begin(), reach.end());
    } else {
      points_to.insert(*next);
    }
  }
  return reach;
}

void note_copied_addresses(Gpu& gpu, const void* to, const void* from, std::size_t bytes) {
  const Memory::Region* target = gpu.memory.find(to);
  const Memory::Region* source = gpu.memory.find(from);
  if (!target) return;
  Regions& points_to = gpu.memory.at(target->address).points_to;
  if (source && source != target) points_to.insert(source->points_to.begin(), source->points_to.end());
  if (source && source->device != Memory::pinned) return;
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(to) % sizeof(void*);
  add_regions_named_in(gpu.memory, bytes_at({static_cast<const char*>(from), bytes}, skipped, bytes),
                       points_to);
}

// Its first value is in the module's code, which is not read.
void* address_of(Gpu& gpu, const DeviceVariable& variable) {
  static auto& addresses = *new std::map<std::pair<const DeviceVariable*, int>, void*>;
  void*& address = addresses[{&variable, caller().device}];
  if (address) return address;
  address = Memory::map(variable.bytes);
  if (!address) fail("cannot make room for a device's variable");
  gpu.memory.add(address, std::max<std::size_t>(variable.bytes, 1), caller().device).is_constant =
      variable.is_constant;
  gpu.marks.unwritten.set(span_of(address, variable.bytes, true), mark_of(variable.name));
  return address;
}

}  // namespace rehearse::detail::gpu
