#include "runtime/event.h"

#include <fmt/core.h>

#include "base/hash.h"

namespace rehearse::detail {

std::string digest_of(const Journals& journals) {
  std::uint64_t digest = 0;
  for (const std::vector<Event>& journal : journals) {
    std::uint64_t hash = 0;
    for (const Event event : journal)
      hash = mix(hash, std::uint64_t{index(event.task)} * 2 + index(event.phase));
    digest = mix(digest, hash);
  }
  return fmt::format("{:016x}", digest);
}

}  // namespace rehearse::detail
