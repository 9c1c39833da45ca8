#include "record/gpu/machine.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <sstream>

namespace rehearse::detail::gpu {
namespace {

std::uint64_t number_in(const char* variable, std::uint64_t usual) {
  const char* text = std::getenv(variable);
  return text ? std::strtoull(text, nullptr, 10) : usual;
}

// As in CUDA, the list ends at its first entry that names no GPU.
std::vector<int> visible_among(int gpus) {
  std::vector<int> visible;
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (!list) {
    for (int gpu = 0; gpu < gpus; ++gpu) visible.push_back(gpu);
    return visible;
  }
  std::istringstream entries(list);
  for (int gpu = 0; entries >> gpu && gpu >= 0 && gpu < gpus; entries.ignore()) visible.push_back(gpu);
  return visible;
}

}  // namespace

Machine read_machine() {
  const char* folder = std::getenv("REHEARSE_GPU_FOLDER");
  const char* process = std::getenv("REHEARSE_GPU_PROCESS");
  const auto gpus = static_cast<std::uint32_t>(number_in("REHEARSE_GPU_COUNT", 1));
  return {.folder = folder ? folder : ".",
          .process = process ? process : "",
          .node = number_in("REHEARSE_GPU_NODE", 0),
          .gpus = gpus,
          .gpu_bytes = number_in("REHEARSE_GPU_BYTES", std::uint64_t{80} << 30U),
          .most_bytes_computed =
              number_in("REHEARSE_GPU_MOST_COMPUTED", std::numeric_limits<std::int64_t>::max()),
          .flips_values = number_in("REHEARSE_GPU_FLIPS", 0) != 0,
          .visible_gpus = visible_among(static_cast<int>(gpus))};
}

}  // namespace rehearse::detail::gpu
