#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rehearse::detail {

// One bound on the input, with the flag that raises it.
struct Limit {
  std::uint64_t most;
  std::string_view unit;
  std::string_view flag;
  std::uint64_t ceiling = 1ULL << 62U;  // How far the flag can raise it before ids or the stack run out.

  // "`subject` is past the limit of 10 ranks; raise it with --max-ranks"
  std::string refusal(std::string_view subject) const;
};

// Each is well above real use. Past one, the input is refused before time or memory is spent on it.
struct Limits {
  Limit file_bytes{256U << 20U, "bytes", "--max-file-bytes", 1U << 31U};
  Limit nesting{100, "levels of nesting", "--max-nesting", 500};
  Limit script_steps{200'000'000, "script steps", "--max-script-steps"};  // Over all ranks together.
  Limit ranks{1U << 20U, "ranks", "--max-ranks", 1U << 30U};
  Limit tasks{20'000'000, "tasks", "--max-tasks", 1U << 30U};  // Every act counts, and so does every buffer.
  Limit tensor_bytes{8ULL << 30U, "bytes of tensors", "--max-tensor-bytes"};  // In one process.
};

}  // namespace rehearse::detail
