#include "record/mpi/shadow.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>

#include "record/process/fail.h"

namespace rehearse::detail::mpi_layer {
namespace {

constexpr std::uint64_t least_shadow_bytes = 64;
// Smaller shadows are cut from slabs, and stay for good.
constexpr std::uint64_t slab_bytes = 64 << 10;
// Larger ones are kept too, up to this much, since fresh pages cost more than the copy.
constexpr std::uint64_t most_spare_bytes = 256 << 20;

struct SpareShadow {
  SpareShadow* next;
};

std::array<SpareShadow*, 64> spare_shadows{};  // By size class.
std::uint64_t spare_bytes = 0;                 // Of the larger ones.

// A datatype may span the whole address space and touch two pages of it, so nothing is reserved.
std::byte* map_shadow(std::uint64_t bytes) {
  void* pages =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) recorder::fail("cannot copy a message");
  return static_cast<std::byte*>(pages);
}

void keep_spare(std::byte* data, unsigned size_class) {
  spare_shadows[size_class] = new (data) SpareShadow{spare_shadows[size_class]};
}

}  // namespace

Shadow::Shadow(std::uint64_t bytes)
    : size_class_(static_cast<unsigned>(std::bit_width(std::max(bytes, least_shadow_bytes) - 1))) {
  if (SpareShadow* spare = spare_shadows[size_class_]) {
    spare_shadows[size_class_] = spare->next;
    if (capacity() >= slab_bytes) spare_bytes -= capacity();
    data_ = reinterpret_cast<std::byte*>(spare);
    return;
  }
  data_ = map_shadow(std::max(capacity(), slab_bytes));
  for (std::uint64_t offset = capacity(); offset < slab_bytes; offset += capacity())
    keep_spare(data_ + offset, size_class_);
}

Shadow::~Shadow() {
  if (data_ == nullptr) return;
  if (capacity() >= slab_bytes) {
    if (spare_bytes + capacity() > most_spare_bytes) {
      munmap(data_, capacity());
      return;
    }
    spare_bytes += capacity();
  }
  keep_spare(data_, size_class_);
}

}  // namespace rehearse::detail::mpi_layer
