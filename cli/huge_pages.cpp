#include "cli/huge_pages.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>
#include <limits>

namespace rehearse::detail {
namespace {

bool is_limited(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

}  // namespace

void prefer_huge_pages() {
  constexpr int mebibyte = 1 << 20;
  if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA)) return;
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());

  // Advice holds only for addresses that exist, so the heap grows now. Until it is used, that costs no
  // memory.
  auto* const old_end = static_cast<char*>(sbrk(0));
  mallopt(M_TOP_PAD, 2000 * mebibyte);
  void* volatile block = std::malloc(mebibyte);
  std::free(block);
  mallopt(M_TOP_PAD, 16 * mebibyte);
  // A small job stays on small pages.
  char* const first = old_end + std::ptrdiff_t{2} * mebibyte;
  auto* const end = static_cast<char*>(sbrk(0));
  if (end > first) madvise(first, static_cast<std::size_t>(end - first), MADV_HUGEPAGE);
}

}  // namespace rehearse::detail
