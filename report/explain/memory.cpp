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

Explanation explanation_of(const causes::HeldBuffers& held) {
  return {.message = fmt::format("rank {} holds {}, which is past its limit of {}", index(held.rank),
                                 counted(held.bytes, "byte"), with_commas(held.limit)),
          .labels = {{held.statement, "after this, the script's variables reach all of them"}},
          .reasons = {fmt::format("{} are in {} made on line {}", counted(held.largest.bytes, "byte"),
                                  counted(held.largest.buffers, "buffer"), held.largest.place.location.line)},
          .help = "make each buffer when it is needed, and drop it or `free` it after its last use"};
}

}  // namespace rehearse::detail
