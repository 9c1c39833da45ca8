#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/hash.h"
#include "base/hash_index.h"
#include "record/log/records.h"

namespace rehearse::detail::call_log {

enum class ViewId : std::uint32_t {};

// Numbers one rank's operands from 0, and gives the same memory under the same name the same number. A
// program uses a few buffers millions of times, and each then needs to be made only once.
class Views {
 public:
  // An all-to-all may not name one buffer twice, so its output `stands_apart` from the same memory as an
  // input.
  ViewId id_of(const Operand& operand, bool stands_apart) {
    std::uint64_t hash = mix(index(operand.dtype), index(operand.name));
    for (const Range& range : operand.ranges) {
      hash = mix(mix(hash + index(range.allocation), range.offset) + range.length,
                 range.stride << 20U ^ range.count);
    }
    const ViewId id = ids_.find_or_add(hash, id_at<ViewId>(views_.size()), [&](ViewId other) {
      const View& view = views_[other];
      return view.dtype == operand.dtype && view.name == operand.name && view.stands_apart == stands_apart &&
             std::ranges::equal(std::span(ranges_).subspan(view.first, view.count), operand.ranges);
    });
    if (views_.has(id)) return id;
    views_.add({operand.dtype, stands_apart, operand.name, ranges_.size(), operand.ranges.size()});
    ranges_.insert(ranges_.end(), operand.ranges.begin(), operand.ranges.end());
    return id;
  }

 private:
  struct View {
    DType dtype;
    bool stands_apart;
    TextId name;
    std::size_t first;  // In `ranges_`.
    std::size_t count;
  };

  HashIndex<ViewId> ids_;
  Table<ViewId, View> views_;
  std::vector<Range> ranges_;
};

}  // namespace rehearse::detail::call_log
