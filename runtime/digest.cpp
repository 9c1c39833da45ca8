#include "runtime/digest.h"

#include <fmt/core.h>

#include "base/hash.h"

namespace rehearse::detail {

void Digest::add(Rank rank, std::span<const Event> events) {
  std::uint64_t& hash = hashes_[rank];
  for (const Event event : events)
    hash = mix(hash, std::uint64_t{index(event.task)} * 2 + index(event.phase));
}

std::string Digest::text() const {
  std::uint64_t digest = 0;
  for (const std::uint64_t hash : hashes_) digest = mix(digest, hash);
  return fmt::format("{:016x}", digest);
}

std::string digest_of(const Journals& journals) {
  Digest digest(journals.size());
  for (const Rank rank : journals.ids()) digest.add(rank, journals[rank]);
  return digest.text();
}

}  // namespace rehearse::detail
