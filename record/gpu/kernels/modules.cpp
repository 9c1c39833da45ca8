#include "record/gpu/kernels/modules.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

namespace rehearse::detail::gpu {
namespace {

// Libraries register tens of thousands as they load, and few are ever looked up.
struct Registry {
  struct Kernel {
    const void* function;
    const char* mangled;
    const Module* module;
  };

  std::mutex mutex;
  std::vector<Kernel> kernels;
  std::deque<DeviceVariable> variables;
  std::map<const void*, KernelInfo> known;
};

Registry& registry() {
  static auto& all = *new Registry;
  return all;
}

}  // namespace

void register_kernel(const Module* module, const void* function, const char* mangled) {
  const std::scoped_lock lock(registry().mutex);
  registry().kernels.push_back({function, mangled, module});
}

void register_variable(Module& module, const DeviceVariable& variable) {
  const std::scoped_lock lock(registry().mutex);
  module.variables.push_back(&registry().variables.emplace_back(variable));
}

const KernelInfo& kernel_at(const void* function) {
  Registry& all = registry();
  const std::scoped_lock lock(all.mutex);
  const auto [known, is_new] = all.known.try_emplace(function);
  if (!is_new) return known->second;
  const auto kernel = std::ranges::find(all.kernels, function, &Registry::Kernel::function);
  if (kernel == all.kernels.end()) return known->second;
  return known->second = {plain_name_of(kernel->mangled),
                          parameters_of(kernel->mangled, fat_binary_in(kernel->module->fat_binary)),
                          kernel->module};
}

const DeviceVariable* variable_at(const void* symbol) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = std::ranges::find(registry().variables, symbol, &DeviceVariable::symbol);
  return found == registry().variables.end() ? nullptr : &*found;
}

std::uint64_t mark_of(const std::string& name) { return std::hash<std::string>{}(name) | 1U; }

std::string name_behind(std::uint64_t mark) {
  const std::scoped_lock lock(registry().mutex);
  for (const Registry::Kernel& kernel : registry().kernels) {
    if (std::string name = plain_name_of(kernel.mangled); mark_of(name) == mark) return name;
  }
  return {};
}

}  // namespace rehearse::detail::gpu
