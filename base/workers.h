#pragma once

#include <cstddef>

namespace rehearse::detail {

// Calls `body(context)` so many times, side by side as far as there are cores. It must not throw. This is for
// `in_parallel`, which is what the passes use.
void call_on_workers(std::size_t times, void (*body)(void*), void* context);

}  // namespace rehearse::detail
