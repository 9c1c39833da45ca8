#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "record/gpu/interpreter.h"
#include "record/gpu/work_queue.h"

namespace rehearse::detail::gpu {

// A strided tensor as a kernel uses it. Sizes and strides are in elements.
struct TensorUse {
  std::uintptr_t address = 0;
  bool is_written = false;
  DType dtype = DType::u8;  // `u8` also stands for any that the log lacks, which is then counted in bytes.
  std::uint64_t element_bytes = 1;
  std::span<const std::int64_t> sizes;
  std::span<const std::int64_t> strides;

  // From its first byte to its last.
  Span span() const;
  // Just the bytes of its elements.
  std::vector<Span> runs() const;
};

// Each is its address, whether it is written, its dtype, the bytes of an element, the number of its axes,
// their sizes and their strides. The results point into `words`.
std::vector<TensorUse> tensors_in(std::span<const std::int64_t> words);

// Device memory and pinned memory. Both are ordinary memory of this process.
class Memory {
 public:
  static constexpr int pinned = -1;

  struct Region {
    std::uintptr_t address = 0;
    std::uint64_t bytes = 0;
    int device = pinned;
    AllocationId allocation = none<AllocationId>;
    bool is_managed = false;  // It counts as pinned, since the host can touch it.
    bool is_from_pool = false;
    bool is_constant = false;  // No kernel can write it.
    bool is_freed = false;     // It is kept so that a later use is logged. No address is given out twice.
    std::set<std::uintptr_t> points_to;  // The regions whose addresses it may hold.

    Operand whole() const { return {DType::u8, bytes, {{allocation, 0, bytes}}}; }
  };

  explicit Memory(Part& part) : part_(part) {}

  // It needs no lock.
  static bool has_ever_had_any() { return has_had_any_.load(std::memory_order_relaxed); }

  // Pages cost nothing until they are touched. Null if there is no room for their addresses.
  static void* map(std::uint64_t bytes);
  static void unmap(void* address, std::uint64_t bytes);
  // Whether it lies among or near the addresses that `map` has given.
  static bool is_near_mapped(std::uintptr_t address);
  // False for most addresses that are in no region of the program's own making. It is quicker than `find`.
  bool may_be_registered(std::uintptr_t address) const {
    return address >= registered_.first && address <= registered_.end;
  }
  Region& add(const void* address, std::uint64_t bytes, int device);
  // None unless a region begins there.
  std::optional<Region> remove(const void* address);
  const Region* find(std::uintptr_t address) const;
  const Region* find(const void* address) const { return find(reinterpret_cast<std::uintptr_t>(address)); }
  // Whether the bytes begin in a region and leave it.
  bool overflows(const void* address, std::uint64_t bytes) const;
  Region& at(std::uintptr_t first) { return regions_.at(first); }
  const std::map<std::uintptr_t, Region>& regions() const { return regions_; }

  // Takes so much of a device's capacity, unless too little is left.
  bool take(int device, std::uint64_t bytes, std::uint64_t capacity);
  void give_back(int device, std::uint64_t bytes) { used_[device] -= bytes; }
  std::uint64_t used(int device) { return used_[device]; }

  void place(const void* address, std::uint64_t bytes, FrameId stack);
  FrameId placed_by(const void* address) const;

  // The host's ordinary memory gets no ranges.
  Operand operand_of(const TensorUse& tensor) const;
  Operand operand_of(const void* address, std::uint64_t bytes, DType dtype = DType::u8,
                     std::uint64_t element_bytes = 1) const;

 private:
  static inline std::atomic<bool> has_had_any_ = false;

  Part& part_;
  std::map<std::uintptr_t, Region> regions_;
  Span registered_{~std::uintptr_t{0}, 0};
  std::map<int, std::uint64_t> used_;
  std::map<const void*, FrameId> placements_;
};

}  // namespace rehearse::detail::gpu
