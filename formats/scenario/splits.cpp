#include "formats/scenario/splits.h"

#include "script/sequences.h"

namespace rehearse::detail {

std::vector<std::int64_t> splits_at(const script::Call& call, std::size_t input_parameter,
                                    std::size_t output_parameter, std::size_t members) {
  constexpr std::int64_t most = std::int64_t{1} << 50;
  std::vector<std::int64_t> splits;
  for (const std::size_t parameter : {input_parameter, output_parameter}) {
    if (!call.has(parameter)) script::fail("an uneven `all_to_all` needs both `splits` and `out_splits`");
    const script::Values* items = script::items_of(call[parameter]);
    if (!items || items->size() != members) call.refuse(parameter, "a list with one count for each member");
    call.heap.budget.spend_keeping(members * sizeof(std::int64_t));
    std::int64_t total = 0;
    for (const script::Value& item : *items) {
      const auto count = item.get_if<std::int64_t>();
      if (!count || *count < 0 || *count > most - total)
        call.refuse(parameter, "a list of counts that are at least 0 and add up to at most 2**50");
      total += *count;
      splits.push_back(*count);
    }
  }
  return splits;
}

}  // namespace rehearse::detail
