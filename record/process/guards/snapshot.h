#pragma once

#include "record/process/guards/byte_set.h"

namespace rehearse::detail::recorder::guards {

// What a buffer held: a copy of its first bytes, and a checksum for each block of the others.
class Snapshot {
 public:
  static constexpr std::uint64_t copied_bytes = 16384;
  static constexpr std::uint64_t block_bytes = 4096;

  explicit Snapshot(std::pmr::memory_resource* memory) : memory_(memory), checksums_(memory) {}
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot();

  // Call it once.
  void take(const ByteSet& bytes, std::uint64_t most_bytes);
  // The first byte that differs, or past the copy the first byte of its block.
  std::optional<std::uintptr_t> first_change(const ByteSet& bytes) const;

 private:
  std::pmr::memory_resource* memory_;
  char* copy_ = nullptr;
  std::uint64_t copy_bytes_ = 0;
  std::uint64_t taken_bytes_ = 0;
  std::pmr::vector<std::uint64_t> checksums_;
};

std::uint64_t size_of(const ByteSet& bytes);

}  // namespace rehearse::detail::recorder::guards
