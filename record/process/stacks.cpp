#include "record/process/stacks.h"

#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <map>

#include "record/process/part.h"
#include "record/process/python_stack.h"
#include "record/process/rank.h"
#include "record/process/stack_cache.h"

namespace rehearse::detail::recorder {
namespace {

// The innermost come first.
struct Walk {
  static constexpr std::size_t most_frames = 64;

  std::array<std::uintptr_t, most_frames> addresses;  // Each is within an instruction.
  std::array<StackCache::Slot, most_frames> slots;
  std::size_t size = 0;
  bool has_slots = true;
};

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* argument) {
  Walk& walk = *static_cast<Walk*>(argument);
  int was_interrupted = 0;
  const std::uintptr_t next = _Unwind_GetIPInfo(context, &was_interrupted);
  if (next == 0) return _URC_END_OF_STACK;
  // This is where x86-64 keeps it. Elsewhere each stack is unwound.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto slot = reinterpret_cast<StackCache::Slot>(_Unwind_GetCFA(context)) - 1;
  walk.has_slots = walk.has_slots && was_interrupted == 0 && *slot == next;
  walk.slots.at(walk.size) = slot;
  walk.addresses.at(walk.size++) = was_interrupted != 0 ? next : next - 1;
  return walk.size < Walk::most_frames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// A program or a library, as it is loaded.
struct LoadedObject {
  const char* path = nullptr;  // Null if there is none, as for generated code, and empty for the program.
  std::uintptr_t bias = 0;

  bool operator==(const LoadedObject&) const = default;
};

LoadedObject object_at(std::uintptr_t address) {
  struct Search {
    std::uintptr_t address;
    LoadedObject found;
  } search{address};
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* argument) {
        auto& [wanted, found] = *static_cast<Search*>(argument);
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type == PT_LOAD && wanted - object->dlpi_addr - segment.p_vaddr < segment.p_memsz)
            found = {object->dlpi_name, object->dlpi_addr};
        }
        return found.path ? 1 : 0;
      },
      &search);
  return search.found;
}

class Stacks {
 public:
  std::optional<FrameId> find(StackCache::Start start) {
    const Writing writing(mutex_);
    return cache_.find(start);
  }

  // Without an address in `start`, the stack is not kept.
  FrameId declare(const Walk& walk, StackCache::Start start) {
    const Writing writing(mutex_);
    std::size_t size = 0;
    while (size < walk.size &&
           (start.outer == none<FrameId> || object_at(walk.addresses[size]) != interpreter_))
      ++size;
    FrameId stack = start.outer;
    for (std::size_t i = size; i-- > 0;) stack = frame_for(stack, walk.addresses[i]);
    if (start.address && walk.has_slots) {
      // Words below the start are gone by the next look. The interpreter's address says that the stack ends.
      std::span slots(walk.slots.data(), std::min(size + 1, walk.size));
      while (!slots.empty() && std::less<const void*>()(slots[0], start.address)) slots = slots.subspan(1);
      cache_.add(start, slots, stack);
    }
    return stack;
  }

 private:
  FrameId frame_for(FrameId outer, std::uintptr_t address) {
    const auto [entry, is_new] = frames_.try_emplace({outer, address}, outer);
    if (!is_new) return entry->second;
    if (const LoadedObject object = object_at(address); object.path && object != recorder_)
      entry->second = part().declare<FrameId>(CodeFrame{outer, path_of(object), address - object.bias});
    return entry->second;
  }

  TextId path_of(const LoadedObject& object) {
    if (object.path[0] == '/') return part().text(object.path);
    if (object.path[0] != 0) {
      std::snprintf(path_.data(), path_.size(), "%s%s", first_folder().c_str(), object.path);
      return part().text(path_.data());
    }
    const ssize_t size = readlink("/proc/self/exe", path_.data(), path_.size());
    return part().text({path_.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))});
  }

  std::mutex mutex_;
  StackCache cache_;
  Arena arena_;
  std::pmr::map<std::pair<FrameId, std::uintptr_t>, FrameId> frames_{&arena_};
  std::array<char, PATH_MAX> path_{};  // A handler's stack may be small.
  LoadedObject recorder_ = object_at(reinterpret_cast<std::uintptr_t>(&add_frame));
  LoadedObject interpreter_ = object_at(address_in_python());
};

// A child that is forked after the first use never records.
Stacks& stacks() {
  alignas(Stacks) static std::array<std::byte, sizeof(Stacks)> room;
  static Stacks* const all = new (room.data()) Stacks;
  return *all;
}

[[gnu::noinline]] FrameId unwind(StackCache::Start start) {
  Walk walk;
  _Unwind_Backtrace(add_frame, &walk);
  return stacks().declare(walk, start);
}

}  // namespace

[[gnu::noinline]] FrameId current_stack() {
  const StackCache::Start start{__builtin_frame_address(0), python_stack()};
  const std::optional<FrameId> known = stacks().find(start);
  return known ? *known : unwind(start);
}

// The handler's own frames are left out, and the C library's frame between it and the program is not shown.
FrameId stack_at(const ucontext_t& /*context*/) {
  return caller().is_writing ? none<FrameId> : unwind({nullptr, python_stack()});
}

FrameId stack_of_end() { return caller().is_writing ? none<FrameId> : unwind({nullptr, none<FrameId>}); }

}  // namespace rehearse::detail::recorder
