#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/pictures.h"

// What a process that asks for a real run and the ranks that do it say to each other. They are one program,
// so the form has no version.
namespace rehearse {

struct RunRequest {
  std::string trace;  // Encoded, and without journals.
  double timeout_seconds = 0;
  std::optional<std::string> trace_path;
  std::vector<std::string> fetches;
  PicturePaths pictures;
  std::uint64_t most_tasks = 0;
  std::uint64_t most_tensor_bytes = 0;
};

std::string encode_request(RunRequest request);
RunRequest decode_request(std::string_view bytes);

// Of a real run's result, which has neither edges nor timing.
std::string encode_result(Result result);
Result decode_result(std::string_view bytes);

}  // namespace rehearse
