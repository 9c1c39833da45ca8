#pragma once

#include <cstdint>
#include <optional>

#include "checker/order/history.h"
#include "checker/search/budget.h"

namespace rehearse::detail {

// What a rank would hold with every slot of every buffer full. Without a race, no order gets past it.
std::uint64_t bytes_in_all_slots(const Plan& plan, Rank rank);

// Whether the rank is shown to keep within the limit even if its calls finish at will.
bool stays_within(const History& history, Rank rank, std::uint64_t limit, const Allowance& allowance);

struct ExcessSearch {
  std::optional<Run> excess;
  bool is_complete = true;  // It found an excess, or showed that there is none.
  Effort effort;
};

// Looks for an order in which the rank holds more than `limit` bytes. `history` is of any run that finished.
//
// A rank holds the most when each of its acts finishes as late as it can, and all other ranks are as quick as
// they can be. So the only choice is which of its tasks starts next.
ExcessSearch search_for_excess(const History& history, Rank rank, std::uint64_t limit,
                               const Allowance& allowance);

}  // namespace rehearse::detail
