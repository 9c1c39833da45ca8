#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rehearse::detail {

struct CaptureOptions {
  std::uint64_t ranks = 2;
  std::string python = "python3";
  double timeout_seconds = 60;
  std::optional<std::string> recording_path;
};

}  // namespace rehearse::detail
