#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/stack.h"
#include "base/text.h"
#include "report/explain/explain.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"

namespace rehearse::detail {

Explanation explanation_of(const causes::Crash& crash) {
  const auto rank = index(crash.rank);
  // Some errors are a page of advice, which would not do for a headline.
  const std::string_view detail = crash.detail;
  const std::string_view first_sentence = detail.substr(0, detail.find(". "));
  Explanation text{.message = crash.has_raised ? fmt::format("rank {} raises {}", rank, first_sentence)
                                               : fmt::format("rank {} dies ({})", rank, first_sentence),
                   .labels = {{crash.place, crash.is_last_seen_there ? "the last that was recorded of it"
                                                                     : "it ends here"}}};
  if (first_sentence.size() + 2 < detail.size())
    text.notes.emplace_back(detail.substr(first_sentence.size() + 2));
  // The label shows what lies below the user's line.
  std::vector<StackFrame> callers = frames_of(crash.place.stack);
  callers.resize(callers.size() - frames_from_users_line(crash.place.stack).size());
  for (const StackFrame& caller : callers) {
    if (caller.owner == FrameOwner::user) text.reasons.push_back("called from " + text_of(caller));
  }
  std::ranges::reverse(text.reasons);
  return text;
}

Explanation explanation_of(const causes::IgnoredTags& tags) {
  return {.message = fmt::format("{} asks for tag {}, but gets what {} sends with tag {}",
                                 text_of(tags.receive), tags.wanted, text_of(tags.send), tags.given),
          .labels = {label_on(tags.receive, fmt::format("asks for tag {}", tags.wanted)),
                     label_on(tags.send, fmt::format("has tag {}", tags.given))},
          .reasons = {"NCCL ignores tags: the k-th send to a rank lands in that rank's k-th receive"},
          .help = "receive the messages in the order in which they are sent"};
}

Explanation explanation_of(const causes::UnlikeLayouts& layouts) {
  const auto label = [](const causes::UnlikeLayouts::End& end) {
    return label_on(end.call, fmt::format("rank {}: shape [{}], strides [{}]", index(end.call.rank()),
                                          fmt::join(end.sizes, ", "), fmt::join(end.strides, ", ")));
  };
  return {
      .message =
          fmt::format("{} pairs with {}, but their tensors differ in {}", text_of(layouts.first.call),
                      text_of(layouts.second.call), layouts.differ_in_order ? "layout in memory" : "shape"),
      .labels = {label(layouts.first), label(layouts.second)},
      .reasons = {"a call moves memory as it lies, so elements land at other indices than they came from"},
      .help =
          layouts.differ_in_order ? "use `.contiguous()` tensors at both ends" : "give both ends one shape"};
}

Explanation explanation_of(const causes::UnwrittenArrival& memory) {
  const std::string parameter = memory.name.empty() ? "a parameter" : ticked(memory.name);
  const std::string sink = memory.sink == UnwrittenSink::host       ? "a value that the host reads"
                           : memory.sink == UnwrittenSink::gradient ? "the gradient of " + parameter
                                                                    : parameter;
  return {.message = fmt::format("memory that nothing wrote reaches {} on rank {}", sink, index(memory.rank)),
          .labels = {{memory.origin, "the memory is made here"}, {memory.arrival, "and has arrived by here"}},
          .reasons = {"it holds whatever was there before, which is often zeros in a short test"},
          .help = "make it with `torch.zeros`, or write all of it before it is read"};
}

Explanation explanation_of(const causes::TurnedBranch& turned) {
  const std::string ranks = ranks_text(turned.ranks);
  return {.message = fmt::format("{} if this branch goes the other way on {} alone",
                                 turned.symptom->kind == Kind::wrong_value ? "the replicas part"
                                                                           : "the ranks' calls stop matching",
                                 ranks),
          .labels = {{turned.branch, "decided on a value that the ranks have not agreed on"}},
          .reasons = {fmt::format("the script was run again, and {} read {} at {}:{}", ranks, turned.value,
                                  turned.read.source->path(), turned.read.location.line),
                      "then " + explain(*turned.symptom, Dialect::torch).message},
          .help = "agree on the decision first: all-reduce the value or a flag, and branch on the result"};
}

Explanation led_by(const causes::Divergence& divergence, Explanation symptom) {
  const auto& [odd, other] = divergence;
  symptom.reasons.insert(
      symptom.reasons.begin(),
      {"calls pair by position, so these ranks are out of step from there on", "later, " + symptom.message});
  symptom.message =
      fmt::format("the ranks' calls first differ where {} pairs with {}", text_of(odd), text_of(other));
  symptom.labels.insert(
      symptom.labels.begin(),
      {label_on(odd, fmt::format("rank {} makes this call", index(odd.rank()))),
       label_on(other, fmt::format("and it pairs with this one of rank {}", index(other.rank())))});
  symptom.help = "make every member of the group take the same branches and loops around these calls";
  return symptom;
}

}  // namespace rehearse::detail
