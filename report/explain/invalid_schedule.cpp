#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"

namespace rehearse::detail {
namespace {

struct RuleText {
  std::string predicate;  // It follows the name of the action.
  std::string label;
  std::string other_label;
};

struct RuleAdvice {
  std::string_view consequence;  // What PyTorch does then.
  std::string_view help;
};

RuleText rule_text(const causes::BrokenRule& broken) {
  using enum causes::BrokenRule::Rule;
  const Action& action = broken.action;
  const std::string other = broken.other ? ticked(name_of(*broken.other)) : "";
  const bool sends = is_send(action.verb);
  switch (broken.rule) {
    case missing_compute:
    case missing_transfer:
    case missing_reduction:
      return {
          fmt::format("is missing from rank {}", broken.number),
          broken.other ? fmt::format("no `{}` goes with this", name_of(action)) : "the stage starts here"};
    case out_of_range:
      return {"is out of range: the schedule has " + counted(broken.number, "micro-batch", "micro-batches"),
              fmt::format("the last micro-batch is {}", broken.number - 1)};
    case repeated:
    case recomputed:
      return {"is repeated", "again here", "first here"};
    case repeated_reduction:
      return {"is repeated", "divides the gradients again", "already divided here"};
    case mixed_backward:
      return {"repeats half of " + other, "half of the backward", "the whole backward"};
    case too_early:
    case before_neighbour:
      return {fmt::format("comes before {}, which it needs", other), "runs here", "needs this first"};
    case feeds_itself:
      return {fmt::format("overlaps {}, which it needs", other), "needs its input before the cell starts",
              "makes that input"};
    case output_dropped:
      return {"comes after " + other, "nothing is left to send", "drops the output"};
    case early_reduction:
      return {"comes before " + other, "divides the gradients so far", "this one is never divided"};
    case loss_order:
      return {fmt::format("comes before {} on the last stage", other), "computes its loss too soon",
              "must come first"};
    case resharded:
      return {fmt::format("comes after {}, with no UNSHARD between", other), "needs the stage's weights",
              "gives them up"};
    case not_yet_unsharded:
      return {"comes before " + other, "needs the stage's weights", "gathers them"};
    case own_rank:
      return {sends ? "sends to its own rank" : "receives from its own rank",
              fmt::format("stage {} is in this row too", broken.number)};
    case no_sender:
    case no_receiver:
      return {sends ? "has no stage to send to" : "has no stage to receive from",
              fmt::format("stage {} is the {}", index(action.stage),
                          sends == goes_forward(action.verb) ? "last" : "first")};
  }
  UNREACHABLE();
}

RuleAdvice advice_on(causes::BrokenRule::Rule rule) {
  using enum causes::BrokenRule::Rule;
  constexpr std::string_view reduction_divides =
      "REDUCE_GRAD divides a stage's gradients by the number of micro-batches, with or without FSDP, so the "
      "loss is right and the gradients are silently wrong";
  switch (rule) {
    case out_of_range:
      return {"the file does not state its number of micro-batches, so this is the one that fits most cells",
              "correct the number, or give every stage that micro-batch"};
    case repeated:
      return {"PyTorch loads this, and then raises an error, hangs or computes wrong values",
              "remove one of the two"};
    case recomputed:
      return {"PyTorch computes the same output again, which only costs time", "remove one of the two"};
    case missing_compute:
      return {"every stage needs an F, and a B or an I and a W, for every micro-batch",
              "add it to that rank's row"};
    case missing_transfer:
      return {
          "a file with any cell other than F, B, I and W runs as written, so it must hold every SEND and "
          "RECV",
          "add it, or keep only the F, B, I and W cells and let PyTorch add the rest"};
    case mixed_backward:
      return {"B is the whole backward, and I and W are its two halves",
              "keep either the B, or the I and the W"};
    case too_early:
      return {"a rank runs its row from left to right, and PyTorch raises an error here",
              "move it after the action that it needs"};
    case before_neighbour:
      return {"neighbours on one rank share a slot, and PyTorch reads it without checking that it was filled",
              "move it after the action that it needs"};
    case feeds_itself:
      return {
          "PyTorch adds transfers only if an overlap has all its inputs before it starts, and so refuses the "
          "file",
          "give the two actions a cell each"};
    case output_dropped:
      return {"the backward drops the stage's output, so PyTorch raises an error here",
              "move the send before the backward"};
    case own_rank:
      return {
          "neighbours on one rank hand their tensors over directly, and PyTorch fails on a transfer between "
          "them",
          "remove the cell"};
    case no_sender:
      return {"nothing consumes this receive, so PyTorch raises an error in the next step",
              "remove the cell"};
    case no_receiver:
      return {"PyTorch sends nothing here", "remove the cell"};
    case loss_order:
      return {
          "PyTorch stores losses as they are computed but looks them up by micro-batch, so a backward takes "
          "the "
          "wrong one: it raises an error or sends zero gradients, depending on the loss",
          "run the last stage's forwards as 0, 1, 2, ..."};
    case resharded:
    case not_yet_unsharded:
      return {"under FSDP, PyTorch raises an error here; without it, UNSHARD and RESHARD do nothing",
              "put each of the stage's computations between an UNSHARD and the next RESHARD"};
    case missing_reduction:
      return {reduction_divides, "add it after the stage's last B or W"};
    case early_reduction:
      return {reduction_divides, "move it after the stage's last B or W"};
    case repeated_reduction:
      return {reduction_divides, "remove one of the two"};
  }
  UNREACHABLE();
}

struct HabitText {
  std::string_view what;
  std::string_view help;
};

HabitText habit_text(causes::UnloadableFile::Habit habit) {
  using Habit = causes::UnloadableFile::Habit;
  switch (habit) {
    case Habit::byte_order_mark:
      return {"a byte order mark", "save the file as UTF-8 without the mark"};
    case Habit::utf16:
      return {"UTF-16 text", "save the file as UTF-8"};
    case Habit::separator_line:
      return {"a `sep=` line", "remove the line"};
    case Habit::separator:
      return {"a separator other than the comma", "separate the cells with commas"};
    case Habit::blank_line:
      return {"a line without actions", "remove such lines, because PyTorch counts each as a rank"};
    case Habit::blank_cell:
      return {"a blank cell in the compute_comms form", "remove blank cells, and commas at the ends of rows"};
    case Habit::lower_case:
      return {"an action in lower case", "write actions in capitals"};
    case Habit::space_before_quote:
      return {"a space before an opening quote", "remove the spaces or the quotes"};
  }
  UNREACHABLE();
}

}  // namespace

Explanation explanation_of(const causes::BrokenRule& broken) {
  const auto [predicate, label, other_label] = rule_text(broken);
  const auto [consequence, help] = advice_on(broken.rule);
  Explanation text{.message = fmt::format("`{}` {}", name_of(broken.action), predicate),
                   .labels = {{{broken.source, broken.action.location}, label}},
                   .notes = {std::string(consequence)},
                   .help = std::string(help)};
  if (broken.other && !broken.is_missing())
    text.labels.push_back({{broken.source, broken.other->location}, other_label});
  if (broken.repeats == 0) return text;
  std::vector<std::string> names;
  names.reserve(broken.first_repeats.size() + 1);
  for (const Action& action : broken.first_repeats) names.push_back(ticked(name_of(action)));
  if (broken.repeats > names.size()) names.push_back(with_commas(broken.repeats - names.size()) + " more");
  text.message += fmt::format(" (and {} more like it)", with_commas(broken.repeats));
  text.reasons.push_back("the same goes for " + listed(names));
  return text;
}

Explanation explanation_of(const causes::ScheduleCycle& cycle) {
  Explanation text{.message = "no transfers can make this order run: " +
                              ranks_that(cycle.ranks, "waits for itself", "wait for each other"),
                   .notes = {"PyTorch refuses the file as a malformed compute schedule, and names no action"},
                   .help = "move one of the actions that are needed ahead of the one that holds it up"};
  for (const auto& [waiter, needed, owner, held_at] : cycle.first_links) {
    text.labels.push_back({{cycle.source, waiter.location}, fmt::format("waits for `{}`", name_of(needed))});
    text.reasons.push_back(fmt::format("`{}` needs `{}`, but rank {} is held up at `{}`", name_of(waiter),
                                       name_of(needed), index(owner), name_of(held_at)));
  }
  return text;
}

Explanation explanation_of(const causes::UnloadableFile& file) {
  const auto [what, help] = habit_text(file.habit);
  return {.message = fmt::format("PyTorch cannot load this file, because it has {}", what),
          .labels = {{file.place, "first seen here"}},
          .help = std::string(help)};
}

Explanation explanation_of(const causes::IgnoredTransfers& ignored) {
  return {.message = "a graph uses only the F, B, I and W of its schedule, and places its own transfers",
          .labels = {{{ignored.source}}},
          .help = "to check this file's own sends and receives, run `rehearse check` on it"};
}

}  // namespace rehearse::detail
