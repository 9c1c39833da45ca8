#pragma once

#include <cstdint>
#include <vector>

#include "checker/order/history.h"

namespace rehearse::detail {

// A finding for each rank that holds more than `limit` bytes at some point of this one run. Other orders may
// hold more: `search_for_excess` goes through them.
std::vector<Finding> find_memory_excess(const History& history, std::uint64_t limit);

}  // namespace rehearse::detail
