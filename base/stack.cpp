#include "base/stack.h"

#include <algorithm>

namespace rehearse::detail {
namespace {

StackFrame frame_at(const StackTable& table, StackId id) {
  const StackTable::Entry& entry = table.entries[id];
  return {table.texts[entry.file], table.texts[entry.function], entry.line, entry.owner};
}

std::vector<StackFrame> innermost_frames(const Stack& stack, bool stops_at_user) {
  std::vector<StackFrame> frames;
  for (StackId id = stack.innermost; stack.table && id != none<StackId>;
       id = stack.table->entries[id].caller) {
    frames.push_back(frame_at(*stack.table, id));
    if (stops_at_user && frames.back().owner == FrameOwner::user) break;
  }
  std::ranges::reverse(frames);
  return frames;
}

}  // namespace

std::vector<StackFrame> frames_of(const Stack& stack) { return innermost_frames(stack, false); }

std::vector<StackFrame> frames_from_users_line(const Stack& stack) { return innermost_frames(stack, true); }

std::optional<StackFrame> library_frame_of(const Stack& stack) {
  const StackId outline = stack.table ? stack.table->entries[stack.innermost].outline : none<StackId>;
  if (outline == none<StackId> || stack.table->entries[outline].owner != FrameOwner::library)
    return std::nullopt;
  return frame_at(*stack.table, outline);
}

std::string_view call_name_of(const Stack& stack) {
  const StackId call = stack.table ? stack.table->entries[stack.innermost].call : none<StackId>;
  return call == none<StackId> ? std::string_view() : frame_at(*stack.table, call).function;
}

}  // namespace rehearse::detail
