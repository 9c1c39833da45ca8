#include "record/process/stacks.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <map>

#include "record/process/part.h"

namespace rehearse::detail::recorder {
namespace {

struct Walk {
  std::array<std::uintptr_t, 128> addresses;  // The innermost first.
  std::size_t size = 0;
};

const link_map* object_at(std::uintptr_t address) {
  dl_find_object found;
  return _dl_find_object(reinterpret_cast<void*>(address), &found) == 0 ? found.dlfo_link_map : nullptr;
}

FrameId declare_frame(FrameId parent, std::uintptr_t address) {
  static auto& mutex = *new std::mutex;
  static auto& frames = *new std::pmr::map<std::pair<FrameId, std::uintptr_t>, FrameId>(new Arena);
  const std::lock_guard lock(mutex);
  const auto [frame, is_new] = frames.try_emplace({parent, address}, parent);
  const link_map* object = is_new ? object_at(address) : nullptr;
  if (object && object != object_at(reinterpret_cast<std::uintptr_t>(&declare_frame))) {
    std::array<char, 4096> program{};
    if (!*object->l_name && readlink("/proc/self/exe", program.data(), program.size() - 1) < 0) return parent;
    const TextId path = part().text(*object->l_name ? object->l_name : program.data());
    frame->second = part().declare<FrameId>(CodeFrame{parent, path, address - object->l_addr});
  }
  return frame->second;
}

FrameId walk_stack(bool is_in_handler) {
  struct State {
    Walk walk;
    bool skips;
  } state{.skips = is_in_handler};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* argument) {
        auto& [walk, skips] = *static_cast<State*>(argument);
        int is_exact = 0;
        const std::uintptr_t address = _Unwind_GetIPInfo(context, &is_exact);
        skips = skips && is_exact == 0;
        if (!skips) walk.addresses[walk.size++] = address - (is_exact ? 0 : 1);
        return walk.size < walk.addresses.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &state);
  FrameId frame = none<FrameId>;
  while (state.walk.size > 0) frame = declare_frame(frame, state.walk.addresses[--state.walk.size]);
  return frame;
}

}  // namespace

FrameId current_stack() { return walk_stack(false); }

FrameId stack_at(const ucontext_t& /*context*/) {
  return caller().is_writing ? none<FrameId> : walk_stack(true);
}

}  // namespace rehearse::detail::recorder
