#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"

namespace rehearse::detail {
namespace {

std::string date_text(const causes::ValueDate& date) {
  if (!date.microbatch) return fmt::format("step {}", date.step);
  return fmt::format("step {}, micro-batch {}", date.step, *date.microbatch);
}

Explanation origin_text(const causes::WrongDtype& wrong) {
  return {.message = text_of(wrong.fetch) + " has another dtype than the reference",
          .labels = {label_on(wrong.fetch, "fetched here"),
                     {wrong.reference, fmt::format("this is {}", name_of(wrong.expected))}}};
}

std::string difference_text(const causes::WrongOperand::Difference& difference, std::int64_t count) {
  const auto& [begin, end, surplus, lack] = difference;
  const std::string where = end - begin == count ? "" : fmt::format("in elements [{}:{}], ", begin, end);
  if (!lack) return fmt::format("{}it has {} too much", where, text_of(surplus.value_or(Formula{"0"})));
  if (!surplus) return fmt::format("{}it lacks {}", where, text_of(*lack));
  return fmt::format("{}it has {} instead of {}", where, text_of(*surplus), text_of(*lack));
}

Explanation origin_text(const causes::WrongOperand& wrong) {
  Explanation text{.message = text_of(wrong.reader) + " reads a wrong value",
                   .labels = {label_on(wrong.reader, "reads " + text_of(wrong.got))},
                   .reasons = {fmt::format("the reference has {} in its place", text_of(wrong.expected))}};
  if (wrong.count != wrong.expected_count)
    text.reasons.push_back(
        fmt::format("it has {}, not {}", counted(wrong.count, "element"), wrong.expected_count));
  if (wrong.difference) text.reasons.push_back(difference_text(*wrong.difference, wrong.count));
  for (const auto& [call, value] : wrong.givers)
    text.reasons.push_back(fmt::format("{} gives {}", text_of(call), text_of(value)));
  if (wrong.writer) text.labels.push_back(label_on(*wrong.writer, "written here"));
  if (wrong.reference) text.labels.push_back({*wrong.reference, "the reference"});
  return text;
}

std::string journey_text(const causes::WrongMessage::Journey& journey) {
  return fmt::format("message {} is {}, which {}", journey.position, text_of(journey.send),
                     journey.receive ? "lands in " + text_of(*journey.receive) : "nothing receives");
}

Explanation origin_text(const causes::WrongMessage& wrong) {
  const auto content_text = [](const auto& content) { return text_of(content); };
  const Mention& send = wrong.delivered.send;
  const Mention& receive = wrong.delivered.receive.value();
  const auto from = index(send.rank());
  const auto to = index(receive.rank());
  Explanation text{
      .message = text_of(receive) + " gets the wrong message",
      .labels = {label_on(receive, "expects " + std::visit(content_text, wrong.expected)),
                 label_on(send, "fills it with " + std::visit(content_text, wrong.got))},
      .reasons = {fmt::format("messages from rank {} to rank {} pair by position alone", from, to),
                  journey_text(wrong.delivered)},
      .help = fmt::format("post rank {}'s receives in the order of rank {}'s sends", to, from)};
  if (!wrong.wanted) return text;
  text.message = fmt::format("two messages from rank {} to rank {} are swapped", from, to);
  if (send.name.label)
    text.message += fmt::format(": {} and {}", text_of(send.name), text_of(wrong.wanted->send.name));
  text.labels.push_back(label_on(wrong.wanted->send, "sends what it expects"));
  text.reasons.push_back(journey_text(*wrong.wanted));
  return text;
}

std::string flaw_text(const causes::FalseClaim& claim) {
  using enum causes::FalseClaim::Flaw;
  switch (claim.flaw) {
    case malformed:
      return "claims a node or a layout that its rank does not have";
    case unlike_other_ranks:
      return "computes its node in another layout than other ranks do";
    case wrong_rate:
      return "does not act, or add up, as often as its node needs";
    case wrong_operand_count:
      return "has another number of operands than its node";
    case not_a_sum:
      return "is not a plain sum over the micro-batches";
    case needs_no_kernel:
      return "claims a node that needs no kernel";
    case invalid_layouts:
      return fmt::format("uses layouts in which {} cannot be computed part by part", ticked(claim.name));
    case wrong_function:
      return "is not this rank's part of " + ticked(claim.name);
    case repeated_fetch:
      return "fetches more than once a step";
    case fetch_unlike_graph:
      return "fetches in another layout than the graph asks for";
    case fetch_unlike_other_ranks:
      return "fetches in another layout than other ranks do";
    case writes_constant:
      return fmt::format("writes {}, which the graph never updates", ticked(claim.name));
    case wrong_shape:
      return fmt::format("reads a part of shape {}, where its layout gives {}", text_of(claim.shape),
                         text_of(claim.other_shape));
    case filled_from_another:
      return fmt::format("reads a part of shape {}, which a call has filled from one of shape {}",
                         text_of(claim.shape), text_of(claim.other_shape));
  }
  UNREACHABLE();
}

std::string slice_text(const causes::WrongSlice::Slice& slice) {
  std::string ranges;
  for (std::size_t axis = 0; axis < slice.box.begin.size(); ++axis) {
    ranges += fmt::format("{}{}:{}", axis == 0 ? "" : ", ", slice.box.begin[axis],
                          slice.box.begin[axis] + slice.box.shape[axis]);
  }
  std::string text = fmt::format("[{}] of {}", ranges, ticked(slice.name));
  if (slice.node) text += fmt::format(" (node {})", *slice.node);
  if (slice.addends != slice.all_addends)
    text += fmt::format(" with {} of its {} addends", slice.addends, slice.all_addends);
  if (slice.microbatch) text += fmt::format(" for micro-batch {}", *slice.microbatch);
  if (slice.divisor != 1) text += fmt::format(" over {}", slice.divisor);
  return text;
}

std::string slices_text(const causes::WrongSlice::Slices& slices) {
  std::vector<std::string> parts;
  parts.reserve(slices.first_few.size() + 1);
  for (const auto& slice : slices.first_few)
    parts.push_back(slice_text(slice) + (slices.count > 1 ? " at " + text_of(slice.position) : ""));
  if (slices.count > parts.size()) parts.push_back(counted(slices.count - parts.size(), "more piece"));
  return parts.empty() ? "zeros" : listed(parts);
}

std::string percent_text(double share) {
  const double percent = 100 * share;
  return percent < 10 ? fmt::format("{:.2g}%", percent) : fmt::format("{:.6g}%", std::round(percent));
}

// The error is a share of the reference's largest value.
std::string real_difference(const TensorComparison& comparison) {
  if (std::isfinite(comparison.relative_error))
    return "is " + percent_text(comparison.relative_error) + " off";
  const auto& [position, actual, expected] = comparison.first.value();
  return fmt::format("has {:.4g}{} where the reference has {:.4g}", actual,
                     position.empty() ? "" : " at " + text_of(position), expected);
}

std::string output_fault(const causes::DifferingNumbers::Output& output, Arithmetic arithmetic) {
  const bool is_modular = arithmetic == Arithmetic::modular;
  if (!output.comparison) {
    const auto size = [&](const TensorType& type) {
      return is_modular ? counted(type.count(), "element") : "the type " + text_of(type);
    };
    return fmt::format("has {} where the reference has {}", size(output.type), size(output.expected_type));
  }
  if (!is_modular) return real_difference(*output.comparison);
  if (output.type.count() == 1) return "is wrong";
  return fmt::format("is wrong in {} of its {}", with_commas(output.comparison->differing),
                     counted(output.type.count(), "element"));
}

std::string state_fault(const causes::DifferingState::Fault& fault) {
  using enum causes::StateName::Part;
  const std::string_view part = fault.name.part == gradient ? "the gradient of "
                                : fault.name.part == addend ? "what is added to "
                                                            : "";
  const std::string text = fmt::format(
      "{}{} on rank {} differs from {}", part, ticked(fault.name.variable), index(fault.rank),
      fault.other_copy ? fmt::format("its copy on rank {}", index(*fault.other_copy)) : "the reference");
  if (!std::isfinite(fault.comparison.relative_error))
    return text + " beyond measure: one is zero or not finite";
  return fmt::format("{} by {} of its {}", text, percent_text(fault.comparison.relative_error),
                     fault.comparison.is_relative_to_change ? "change since the start" : "norm");
}

}  // namespace

Explanation explanation_of(const causes::MisdatedCalls& calls) {
  return {.message = fmt::format("{} pairs with {}", text_of(calls.first), text_of(calls.second)),
          .labels = {label_on(calls.first, "is for " + date_text(calls.first_date)),
                     label_on(calls.second, "is for " + date_text(calls.second_date))},
          .reasons = {"calls pair by position, so data of one step or micro-batch is taken for another's"},
          .help = "make these calls in the same order on every rank"};
}

Explanation explanation_of(const causes::StaleRead& read) {
  const std::string buffer = text_of(read.buffer);
  std::string got = read.has_first_value ? "its first value" : "memory that nothing has written";
  if (read.got)
    got = fmt::format("{} of {}", read.got->is_complete ? "the value" : "an unfinished value",
                      date_text(read.got->date));
  Explanation text{
      .message = fmt::format("{} reads {}", text_of(read.reader), got),
      .labels = {{read.place, "reads " + buffer}},
      .reasons = {fmt::format("it needs {} to hold {}", buffer,
                              read.wanted ? "the value of " + date_text(*read.wanted) : "its first value")},
      .help = "order the reader after the writer with a data edge, no deeper than the buffer has slots"};
  if (read.got) text.labels.push_back(label_on(read.got->writer, "last written here"));
  return text;
}

Explanation explanation_of(const causes::UnwrittenMemory& memory) {
  return {.message = text_of(memory.fetch) + " depends on memory that nothing wrote",
          .labels = {{memory.buffer.place, fmt::format("unwritten on rank {}", index(memory.rank))},
                     label_on(memory.fetch, "depends on it")},
          .reasons = {fmt::format("rank {} reads {} before anything has written it", index(memory.rank),
                                  text_of(memory.buffer))}};
}

Explanation explanation_of(const causes::WrongOutputs& wrong) {
  constexpr std::size_t most_named = 6;
  Explanation text = std::visit([](const auto& origin) { return origin_text(origin); }, wrong.origin);
  std::vector<std::string> names(wrong.outputs.size());
  std::ranges::transform(wrong.outputs, names.begin(), ticked);
  std::ranges::sort(names);
  if (names.size() > most_named) {
    names.resize(most_named - 1);
    names.push_back(counted(wrong.outputs.size() - names.size(), "more output"));
  }
  text.reasons.push_back(
      fmt::format("so {} differ{} from the reference", listed(names), names.size() == 1 ? "s" : ""));
  return text;
}

Explanation explanation_of(const causes::FalseClaim& claim) {
  return {.message = fmt::format("rank {}'s {} {}", index(claim.task.rank()), text_of(claim.task.name),
                                 flaw_text(claim)),
          .labels = {label_on(claim.task, "")}};
}

Explanation explanation_of(const causes::MissingUpdate& missing) {
  return {.message = fmt::format("rank {} has no single update of {}", index(missing.rank),
                                 ticked(missing.variable)),
          .labels = {{missing.place, "the graph updates it in every step"}}};
}

Explanation explanation_of(const causes::WrongSlice& wrong) {
  Explanation text{.message = fmt::format("rank {}'s {} gets the wrong slice", index(wrong.reader.rank()),
                                          text_of(wrong.reader.name)),
                   .labels = {label_on(wrong.reader, "")},
                   .reasons = {"it gets " + slices_text(wrong.got), "it needs " + slices_text(wrong.needed)}};
  if (wrong.writer) text.labels.push_back(label_on(*wrong.writer, "from " + text_of(wrong.writer->name)));
  return text;
}

Explanation explanation_of(const causes::DifferingNumbers& numbers) {
  Explanation text{.message = fmt::format("{} of {} {} from the reference", with_commas(numbers.differing),
                                          counted(numbers.compared, "fetched tensor"),
                                          numbers.differing == 1 ? "differs" : "differ"),
                   .labels = {{numbers.first_fetch, "fetched here"}}};
  for (const auto& output : numbers.first_few) {
    text.reasons.push_back(fmt::format("{} on rank {}{} {}", ticked(output.name), index(output.rank),
                                       output.step ? fmt::format(" in step {}", *output.step) : "",
                                       output_fault(output, numbers.arithmetic)));
  }
  return text;
}

Explanation explanation_of(const causes::DifferingState& state) {
  Explanation text{
      .message = fmt::format("after {}, {} of {} of training state {} wrong", counted(state.steps, "step"),
                             with_commas(state.differing), counted(state.compared, "tensor"),
                             state.differing == 1 ? "is" : "are"),
      .labels = {{state.first_buffer, "held here"}}};
  for (const auto& fault : state.first_few) text.reasons.push_back(state_fault(fault));
  if (std::ranges::any_of(state.first_few, [](const auto& fault) { return fault.other_copy.has_value(); }))
    text.help = "copies of a variable stay equal only if their gradients are summed over all of their ranks";
  return text;
}

Explanation explanation_of(const causes::UnlikeWholeBatch& unlike) {
  Explanation text{.message =
                       fmt::format("{} micro-batches give {} than the whole batch would", unlike.microbatches,
                                   unlike.fetch ? "another " + ticked(*unlike.fetch) : "other gradients")};
  switch (unlike.why) {
    case BatchDeviation::Why::summed:
      text.labels = {{unlike.origin, "reduces the rows of one micro-batch"}};
      text.reasons = {
          "scalar fetches and gradients are averaged over the micro-batches, and this is no mean"};
      text.help = "use `mean`, or divide by `x.shape[0]`, which counts the rows of one micro-batch";
      break;
    case BatchDeviation::Why::mixed:
      text.labels = {{unlike.origin, "sees only one micro-batch"}};
      text.reasons = {"this result depends on several rows of the batch, and is not a sum over them"};
      text.help = "if it must see the whole batch, set `microbatches: 1`";
      break;
    case BatchDeviation::Why::misjoined:
      text.labels = {{unlike.origin, "axis 0 of this is not the batch"}};
      text.reasons = {"a fetch that is no scalar joins its micro-batches along axis 0"};
      text.help = "fetch a tensor whose axis 0 is the batch, or a scalar mean";
      break;
  }
  return text;
}

}  // namespace rehearse::detail
