#include <fmt/core.h>

#include "base/text.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"

namespace rehearse::detail {

Explanation explanation_of(const causes::MemoryExcess& excess) {
  Explanation text{
      .message = fmt::format("rank {} can hold {}, which is past its limit of {}", index(excess.peak.rank()),
                             counted(excess.bytes, "byte"), with_commas(excess.limit)),
      .labels = {label_on(excess.peak, "the peak comes as this starts")},
      .reasons = {"it gets there at the start of " + text_of(excess.peak)},
      .help = "make what runs ahead wait until the earlier values have been used"};
  for (const auto& [example, values, bytes] : excess.largest) {
    text.reasons.push_back(fmt::format("{} are in {}{}", counted(bytes, "byte"), text_of(example),
                                       values > 1 ? fmt::format(", {} times over", values) : ""));
  }
  return text;
}

}  // namespace rehearse::detail
