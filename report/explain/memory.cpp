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
                                  counted(held.largest.count, "buffer"),
                                  held.largest.example.place.location.line)},
          .help = "make each buffer when it is needed, and drop it or `free` it after its last use"};
}

Explanation explanation_of(const causes::FullDevice& full) {
  Explanation text{
      .message = fmt::format("rank {} runs out of GPU memory: it asks for {}, with {} of {} taken",
                             index(full.rank), binary_size_text(full.requested),
                             binary_size_text(full.reserved), binary_size_text(full.capacity)),
      .labels = {{full.request, "asks for " + binary_size_text(full.requested)}},
      .help =
          "recompute activations, shard more or use smaller batches; --gpu-memory sets the size of the GPU"};
  for (const auto& [example, count, bytes] : full.largest) {
    const bool is_placed = example.form == BufferName::Form::tensor_by_place;
    text.reasons.push_back(
        fmt::format("{} are in {}{}", binary_size_text(bytes), counted(count, "tensor"),
                    is_placed ? " made " + origin_text(example.place) : " of unknown origin"));
  }
  return text;
}

}  // namespace rehearse::detail
