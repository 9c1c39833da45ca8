#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace rehearse::detail {

// The cores that this process may use.
std::uint32_t core_count();

// Calls `work(i)` for each i below `count`, on up to `threads` threads, the caller's among them. If some
// throw, it throws what the lowest i did, so that not even an error depends on the number of threads.
void in_parallel(std::size_t count, std::uint32_t threads, const std::function<void(std::size_t)>& work);

}  // namespace rehearse::detail
