#pragma once

#include <cstdint>
#include <optional>

namespace rehearse {

// Past one of these a job is refused at once. Each has the default of the program's flag `--max-NAME`.
struct LimitOptions {
  std::optional<std::uint64_t> ranks{};
  std::optional<std::uint64_t> tasks{};
  std::optional<std::uint64_t> tensor_bytes{};
  std::optional<std::uint64_t> file_bytes{};
  std::optional<std::uint64_t> script_steps{};
  std::optional<std::uint64_t> nesting{};
};

}  // namespace rehearse
