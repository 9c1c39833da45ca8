#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "commands/check.h"

namespace rehearse::detail {

struct CaptureOptions {
  std::uint64_t ranks = 2;
  std::string python = "python3";
  double timeout_seconds = 60;
  std::optional<std::string> recording_path;
  Limit processes = usual_process_limit;
  ReadOptions read;
  ProofOptions proof;
};

}  // namespace rehearse::detail
