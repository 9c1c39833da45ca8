#include "record/process/arena.h"

#include <sys/mman.h>

#include "record/process/fail.h"

namespace rehearse::detail::recorder {
namespace {

class KernelMemory : public std::pmr::memory_resource {
  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) fail("cannot get memory for the recorder");
    return pages;
  }
  void do_deallocate(void* pages, std::size_t bytes, std::size_t /*alignment*/) override {
    munmap(pages, bytes);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace

std::pmr::memory_resource& Arena::kernel() {
  static auto* const memory = new KernelMemory;  // Static destructors make calls too.
  return *memory;
}

}  // namespace rehearse::detail::recorder
