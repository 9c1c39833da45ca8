#pragma once

#include <memory_resource>
#include <optional>
#include <vector>

#include "record/process/guard.h"

namespace rehearse::detail::recorder::guards {

template <class T = void>
T* pointer_to(std::uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Like `ByteRuns`, but the runs ascend, are not empty, and have gaps between them.
struct Comb {
  std::uintptr_t begin = 0;
  std::uint64_t length = 0;
  std::uint64_t stride = 0;
  std::uint64_t count = 0;

  static std::optional<Comb> of(const ByteRuns& runs);
  static Comb whole(std::uintptr_t begin, std::uint64_t length) { return {begin, length, length + 1, 1}; }

  std::uintptr_t begin_of(std::uint64_t run) const { return begin + run * stride; }
  std::uintptr_t end() const { return begin_of(count - 1) + length; }
};

// It takes a constant time if the strides are equal or either has a single run.
std::optional<std::uintptr_t> first_common_byte(const Comb& one, const Comb& other);

// The bytes of a buffer.
class ByteSet {
 public:
  struct Piece {
    Comb comb;
    std::uintptr_t furthest_end = 0;  // Of this and the pieces before it.
  };

  ByteSet(std::span<const ByteRuns> buffer, std::pmr::memory_resource* memory);

  bool is_empty() const { return pieces_.empty(); }
  std::uintptr_t begin() const { return pieces_.front().comb.begin; }
  std::uintptr_t end() const { return pieces_.back().furthest_end; }
  std::span<const Piece> pieces() const { return pieces_; }  // Ascending by their first bytes.

  std::optional<std::uintptr_t> first_byte_in(const Comb& comb) const;
  std::optional<std::uintptr_t> first_byte_in(const ByteSet& other) const;

 private:
  std::pmr::vector<Piece> pieces_;
};

}  // namespace rehearse::detail::recorder::guards
