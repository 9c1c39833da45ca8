#pragma once

#include <memory_resource>

namespace rehearse::detail::recorder {

// Memory straight from the kernel. A signal's handler may take some, although the thread was in `malloc`, and
// it shares no page with a buffer that is watched. Nothing is freed until the arena ends. It has no lock.
class Arena : public std::pmr::monotonic_buffer_resource {
 public:
  Arena() : monotonic_buffer_resource(first_bytes, &kernel()) {}

 private:
  static constexpr std::size_t first_bytes = 1U << 16U;

  static std::pmr::memory_resource& kernel();
};

}  // namespace rehearse::detail::recorder
