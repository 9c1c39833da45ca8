#include "record/process/stack_cache.h"

namespace rehearse::detail::recorder {

using call_log::FrameId;

std::optional<FrameId> StackCache::find(Start start) {
  Node* node = follow({start.address, index(start.outer)});
  while (node && node->slot) {
    const std::uintptr_t word = *node->slot;
    if (word != node->last_word || !node->last_child) {
      node->last_word = word;
      node->last_child = follow({node, word});
    }
    node = node->last_child;
  }
  return node ? std::optional(node->stack) : std::nullopt;
}

void StackCache::add(Start start, std::span<const Slot> slots, FrameId stack) {
  // Recursion and arrays of varying length make new stacks without end.
  constexpr std::size_t most_nodes = 1U << 17U;
  if (nodes_ > most_nodes) {
    tree_.emplace();
    nodes_ = 0;
  }
  Edge edge{start.address, index(start.outer)};
  for (const Slot slot : slots) {
    Node* const node = make_child(edge, slot);
    node->last_child = nullptr;
    edge = {node, *slot};
  }
  make_child(edge, nullptr)->stack = stack;
}

StackCache::Node* StackCache::follow(Edge edge) const {
  const auto known = tree_->edges.find(edge);
  return known == tree_->edges.end() ? nullptr : known->second;
}

StackCache::Node* StackCache::make_child(Edge edge, Slot slot) {
  Node*& child = tree_->edges[edge];
  // With another slot the frame has changed its size, and all that was known beyond it is void.
  if (!child || child->slot != slot) {
    child = std::pmr::polymorphic_allocator<>(&tree_->arena).new_object<Node>(Node{slot});
    ++nodes_;
  }
  return child;
}

}  // namespace rehearse::detail::recorder
