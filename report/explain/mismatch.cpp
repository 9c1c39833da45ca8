#include <fmt/core.h>
#include <fmt/ranges.h>

#include <array>

#include "base/error.h"
#include "base/text.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"

namespace rehearse::detail {
namespace {

std::string signature_text(const CallSignature& signature) {
  std::string text = signature.dtype.empty() ? "no data" : signature.dtype;
  if (!signature.dtype.empty() && signature.count) text = fmt::format("{} x {}", *signature.count, text);
  if (signature.reduction != Reduction::sum) text += fmt::format(" with op {}", name_of(signature.reduction));
  if (!signature.operation.empty())
    text =
        fmt::format("{}{} of {}", signature.is_nonblocking ? "non-blocking " : "", signature.operation, text);
  return signature.root == none<Rank> ? text : fmt::format("{} with root {}", text, index(signature.root));
}

}  // namespace

Explanation explanation_of(const causes::DifferingCalls& calls) {
  constexpr std::array<std::string_view, 6> differences{"operation",          "count",    "dtype", "root",
                                                        "whether they block", "reduce op"};
  ENSURE(calls.camps.size() >= 2);
  Explanation text{
      .message = fmt::format("{} pairs with {}, but they differ in {}", text_of(calls.camps.front().first),
                             text_of(calls.camps.back().first), differences.at(index(calls.difference))),
      .reasons = {calls.camps[0].signature.operation.empty()
                      ? "the k-th send to a rank pairs with that rank's k-th receive, whatever it is"
                      : "the members' collectives in a group pair by position, whatever they are"},
      .help =
          "make the two calls agree, or look above them for a call that one rank skips or makes out of turn"};
  for (const auto& [signature, first, ranks] : calls.camps)
    text.labels.push_back(
        label_on(first, fmt::format("{}: {}", ranks_text(ranks), signature_text(signature))));
  return text;
}

Explanation explanation_of(const causes::UnequalSplits& splits) {
  const auto giver = index(splits.giver.rank());
  const auto taker = index(splits.taker.rank());
  return {.message = text_of(splits.giver) +
                     (giver == taker
                          ? " has splits that differ on its own share"
                          : fmt::format(" pairs with {}, but their splits differ", text_of(splits.taker))),
          .labels = {label_on(splits.giver, fmt::format("rank {} gives {} to rank {}", giver,
                                                        counted(splits.given, "element"), taker)),
                     label_on(splits.taker, fmt::format("rank {} expects {} from rank {}", taker,
                                                        counted(splits.taken, "element"), giver))},
          .help = "exchange the split sizes first, in an even all-to-all"};
}

Explanation explanation_of(const causes::NeverReceived& message) {
  return {.message = text_of(message.call) + " is never received",
          .labels = {label_on(message.call, "its data is buffered and stays there")},
          .reasons = {"it has no partner on " + ranks_text(message.absent)},
          .notes = {"a later step's call would take this data for its own"}};
}

Explanation explanation_of(const causes::DifferingGroups& groups) {
  const auto label = [](const causes::DifferingGroups::Making& making) {
    std::vector<std::uint32_t> members;
    members.reserve(making.members.size());
    for (const Rank member : making.members) members.push_back(index(member));
    return Label{making.place, fmt::format("rank {}: [{}] on {}", index(making.rank),
                                           fmt::join(members, ", "), name_of(making.backend))};
  };
  return {.message = fmt::format("{} make the group {} differently",
                                 ranks_text({groups.first.rank, groups.second.rank}), ticked(groups.name)),
          .labels = {label(groups.first), label(groups.second)},
          .help = "give every member the same ranks, in the same order, and the same backend"};
}

Explanation explanation_of(const causes::RefusedCall& call) {
  using enum causes::RefusedCall::Reason;
  switch (call.reason) {
    case message_to_self:
      return {.message = "gloo throws on a message between a rank and itself",
              .labels = {{call.place, "the peer is the caller's own rank"}},
              .help = "use `copy` when the peer is this rank"};
    case strided_buffer:
      return {.message = "this call needs a contiguous buffer",
              .labels = {{call.place, "is given a strided view"}},
              .reasons = {"under NCCL it throws, and gloo throws or silently takes the elements that lie "
                          "next to the first"},
              .help = "`copy` the view, make the call on the copy, and `copy` any result back"};
    case average_of_integers:
      return {.message = "gloo throws on an average of integers",
              .labels = {{call.place, "has the op `avg`"}},
              .help = "sum them, and divide afterwards"};
  }
  UNREACHABLE();
}

}  // namespace rehearse::detail
