#pragma once

#include <cstdint>
#include <vector>

#include "record/process/guard.h"

namespace rehearse::detail::mpi_layer {

using recorder::ByteRuns;

// The bytes that some data lies in. Those of a datatype begin at address 0, and wrap round below it.
struct Footprint {
  std::vector<ByteRuns> runs;
  bool is_in_order = true;  // A message has the bytes in the order of `runs`.

  static Footprint of_bytes(std::uint64_t length);

  // Adds `count` copies of `item`, `stride` apart.
  void add(const Footprint& item, std::int64_t offset, std::uint64_t count = 1, std::int64_t stride = 0);
  // Then a message is a plain copy of it.
  bool is_dense() const { return runs.empty() || (is_in_order && runs.size() == 1 && runs[0].count == 1); }
};

struct Bounds {
  std::uintptr_t first = UINTPTR_MAX;
  std::uintptr_t end = 0;

  void cover(std::span<const ByteRuns> runs);
  bool is_empty() const { return end <= first; }
  bool meets(const Bounds& other) const { return first < other.end && other.first < end; }
  // As with a null pointer. No memory is there, and the real MPI says so.
  bool is_null() const { return first < 4096; }
};

// Copies each byte from its address plus `from` to its address plus `to`.
void copy_shifted(std::span<const ByteRuns> runs, std::uintptr_t from, std::uintptr_t to);

inline void* pointer_to(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace rehearse::detail::mpi_layer
