#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/id.h"
#include "base/source.h"

namespace rehearse::detail {

enum class FrameOwner : std::uint8_t {
  user,
  library,   // Such as a trainer or a pipeline schedule, which decides what is called and when.
  plumbing,  // It only passes a call on, so naming it would tell nothing.
};

// All the stacks of one recording, as a tree in which a frame stands for the stack that ends in it.
struct StackTable {
  struct Entry {
    StackId caller = none<StackId>;
    std::uint32_t file = 0;  // In `texts`, as is the next.
    std::uint32_t function = 0;
    std::uint32_t line = 0;
    FrameOwner owner = FrameOwner::user;
    StackId outline = none<StackId>;  // The same stack without the plumbing at its end.
    StackId call = none<StackId>;     // Within that plumbing, the function of communication that was called.
  };

  std::vector<std::string> texts;
  Table<StackId, Entry> entries;  // Each refers only to itself and to earlier ones.
};

// It points into the stack's table.
struct StackFrame {
  std::string_view file;
  std::string_view function;
  std::uint32_t line = 0;
  FrameOwner owner = FrameOwner::user;

  auto operator<=>(const StackFrame&) const = default;
};

// The outermost comes first.
std::vector<StackFrame> frames_of(const Stack& stack);
// From the user's innermost line down, or all if none is the user's.
std::vector<StackFrame> frames_from_users_line(const Stack& stack);
// The innermost frame of a library below the user's line. It tells apart what one such line does.
std::optional<StackFrame> library_frame_of(const Stack& stack);
// Such as "barrier", if the stack ends in a function of communication. Otherwise it is empty.
std::string_view call_name_of(const Stack& stack);

}  // namespace rehearse::detail
