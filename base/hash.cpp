#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace rehearse::detail {

std::uint64_t hash_bytes(std::string_view bytes) { return XXH64(bytes.data(), bytes.size(), 0); }

}  // namespace rehearse::detail
