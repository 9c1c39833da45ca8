#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/error.h"
#include "base/id.h"

namespace rehearse::detail {

// What a real run computes on.
enum class Device : std::uint8_t { cpu, cuda };

inline constexpr std::array<std::string_view, 2> device_names{"cpu", "cuda"};

inline Device device_named(std::string_view name, const Place& place = {}) {
  return id_at<Device>(position_among(device_names, name, "device", place));
}

}  // namespace rehearse::detail
