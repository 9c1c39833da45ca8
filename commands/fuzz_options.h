#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace rehearse::detail {

struct FuzzOptions {
  std::optional<std::uint64_t> only_case;
  std::optional<std::uint32_t> ranks;
  std::function<void(std::uint64_t runs)> progress;
};

}  // namespace rehearse::detail
