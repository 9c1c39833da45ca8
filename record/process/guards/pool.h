#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "record/process/arena.h"

namespace rehearse::detail::recorder::guards {

// An arena whose blocks are used again. A fault's handler can read what is kept here, whereas the heap may
// share a page with a watched buffer. It has no lock.
class Pool : public std::pmr::memory_resource {
 private:
  struct Spare {
    Spare* next;
  };

  static std::size_t class_of(std::size_t bytes) {
    return std::bit_width(std::max(bytes, sizeof(Spare)) - 1);
  }

  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    Spare*& first = spares_[class_of(bytes)];
    return first ? std::exchange(first, first->next) : arena_.allocate(std::size_t{1} << class_of(bytes));
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) override {
    Spare*& first = spares_[class_of(bytes)];
    first = new (block) Spare{first};
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  Arena arena_;
  std::array<Spare*, 64> spares_{};
};

}  // namespace rehearse::detail::recorder::guards
