#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>

#include "record/log/records.h"
#include "record/process/arena.h"

namespace rehearse::detail::recorder {

// Knows a stack again without unwinding it, which takes microseconds.
//
// Where a function's frame has a fixed size, its stack pointer and its place in the code say where its own
// return address lies. So from one stack pointer, each return address that is read names the word to read
// next, and those words form a tree. A frame whose size varies can mislead it only about the frames further
// out, and only if all their old return addresses still lie there.
class StackCache {
 public:
  using Slot = const std::uintptr_t*;

  // The stack pointer, or any address at a fixed distance from it, and whatever else the stack depends on.
  struct Start {
    const void* address;
    call_log::FrameId outer;
  };

  std::optional<call_log::FrameId> find(Start start);
  // `slots` hold the return addresses now, the innermost first.
  void add(Start start, std::span<const Slot> slots, call_log::FrameId stack);

 private:
  struct Node {
    Slot slot = nullptr;  // Null at a stack's end.
    call_log::FrameId stack = none<call_log::FrameId>;
    // The way that was last taken from here, which saves most of the hashing.
    std::uintptr_t last_word = 0;
    Node* last_child = nullptr;
  };
  struct Edge {
    const void* from;  // A node, or the address of a `Start`.
    std::uintptr_t word;

    bool operator==(const Edge&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Edge& edge) const noexcept {
      return reinterpret_cast<std::uintptr_t>(edge.from) * 31 + edge.word;
    }
  };
  struct Tree {
    Tree() : edges(&arena) {}

    Arena arena;
    std::pmr::unordered_map<Edge, Node*, Hash> edges;
  };

  Node* follow(Edge edge) const;
  Node* make_child(Edge edge, Slot slot);

  std::optional<Tree> tree_{std::in_place};
  std::size_t nodes_ = 0;
};

}  // namespace rehearse::detail::recorder
