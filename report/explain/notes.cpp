#include <fmt/core.h>

#include <algorithm>

#include "base/overloaded.h"
#include "base/text.h"
#include "report/explain/classes.h"
#include "report/explain/explain.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"

namespace rehearse::detail {
namespace {

std::string under_model(Model model) { return "under " + ticked(name_of(model)); }

std::string gap_text(const gaps::PicksLeft& picks) {
  return fmt::format("the budget ran out after {} of picks; raise it with --budget",
                     counted(picks.tried, "combination"));
}

std::string gap_text(gaps::ScriptLeft /*gap*/) {
  return "the budget ran out while a script was running; raise it with --budget";
}

std::string gap_text(const gaps::TurnsLeft& turns) {
  return under_model(turns.model) +
         ", the budget ran out before every order of the calls was covered; raise it with --budget";
}

std::string gap_text(const gaps::PeaksLeft& peaks) {
  return fmt::format("{}, rank {} was not seen to pass its memory limit, but {}", under_model(peaks.model),
                     index(peaks.rank),
                     peaks.is_out_of_budget
                         ? "the budget ran out before every order was covered; raise it with --budget"
                         : "other ranks' calls compete for turns, and only one order of those was tried");
}

std::string gap_text(const gaps::UnboundedSkew& skew) {
  return fmt::format(
      "{}, {} on rank {} can get {} or more ahead of {} on rank {}, and both {}, so the search covers only "
      "{}; "
      "an edge with a depth between them would let it cover all",
      under_model(skew.model), text_of(skew.leader), index(skew.leading_rank), counted(skew.lead, "step"),
      text_of(skew.laggard), index(skew.lagging_rank),
      skew.rivalry == gaps::UnboundedSkew::Rivalry::memory ? "hold memory" : "take turns",
      counted(skew.steps_covered, "step"));
}

std::string gap_text(const gaps::LogsStopEarly& logs) {
  const std::string what = logs.have_died ? ranks_that(logs.ranks, "has died", "have died")
                                          : ranks_that(logs.ranks, "is", "are") + " recorded only in part";
  return what + ", so later calls are not covered";
}

std::string gap_text(const gaps::WildcardReceives& receives) {
  return ranks_that(receives.ranks, "has", "have") +
         " receives that take any sender or tag, and only the pairing that was seen is covered";
}

std::string gap_text(const gaps::UndecidedEdge& edge) {
  return fmt::format("without {} the check is inconclusive, so that edge is not listed", ticked(edge.name));
}

std::string gap_text(const gaps::UnclearDumps& dumps) { return text_of(dumps); }

std::string gap_text(const UndecidedValues& values) { return text_of(values); }

std::string gap_text(const gaps::WeakNumbers& weak) {
  constexpr std::size_t most_named = 4;
  std::vector<std::string> names(std::min(weak.names.size(), most_named));
  std::transform(weak.names.begin(), weak.names.begin() + std::ssize(names), names.begin(), ticked);
  if (weak.names.size() > names.size())
    names.push_back(with_commas(weak.names.size() - names.size()) + " more");
  if (weak.why == gaps::WeakNumbers::Why::not_finite) {
    return fmt::format(
        "every element of {} is NaN or infinite, in the reference too, so nothing was compared there; "
        "`sim` and `run` take other inputs with --feed",
        listed(names));
  }
  if (weak.why == gaps::WeakNumbers::Why::lost_in_rounding)
    return fmt::format(
        "a fault in {} could be lost in rounding or clipping; give the kernels claims, or use f64 and clip "
        "nothing",
        listed(names));
  return fmt::format(
      "the updates of {} cannot be compared, because no buffers start as all of {} with `init=feed(...)`",
      listed(names), weak.names.size() == 1 ? "it" : "them");
}

std::string remark_text(const gaps::WeakNumbers& weak) { return gap_text(weak); }

std::string remark_text(const remarks::MatchingState& state) {
  return fmt::format(
      "after the last step, {} the eager reference",
      counted(state.compared, "tensor of training state matches", "tensors of training state match"));
}

std::string remark_text(remarks::SlicesProved /*remark*/) {
  return "each task is proved to read the right step, micro-batch and slice";
}

std::string remark_text(remarks::SlicesUnproved /*remark*/) {
  return "some data moves through kernels that make no claim or reductions that are no sum, so its slices "
         "are not proved";
}

std::string remark_text(remarks::PicksMerged /*remark*/) {
  return "the other combinations differ only in picks that no other rank can tell apart";
}

std::string remark_text(const remarks::OppositeOrders& orders) {
  return fmt::format(
      "ranks issue two groups' collectives in opposite orders, from {} and {} on; NCCL does not promise that "
      "both make progress, and --strict searches for that hang",
      text_of(orders.first), text_of(orders.second));
}

std::string remark_text(remarks::ConnectedFirst /*remark*/) {
  return "a real run makes its connections first, so it cannot show a hang at a first use; `check` finds "
         "those";
}

std::string remark_text(remarks::MemoryCountedByUse /*remark*/) {
  return "a value counts towards the memory limit from its first use to its last, and while a script's "
         "variables reach it";
}

std::string remark_text(remarks::NoEdgeDropped /*remark*/) {
  return "no edge was dropped, because the plan is not proved with all of them";
}

std::string remark_text(const remarks::TimingIgnored& timing) {
  std::vector<std::string> texts;
  texts.reserve(timing.faults.size());
  for (const PlacedFault& fault : timing.faults) texts.push_back(text_of(fault));
  return fmt::format(
      "`check` covers every timing, so it changes nothing that {}; `sim` and `run` apply delays",
      listed(texts));
}

std::string remark_text(const remarks::TensorsPastLimit& tensors) {
  return "no numbers were computed, because " + tensors.limit.refusal("the memory of all ranks");
}

std::string remark_text(const remarks::MatchingNumbers& numbers) {
  if (numbers.compared == 0) return "no fetched tensor was compared with a reference";
  const std::string subject = counted(numbers.compared, "fetched tensor matches", "fetched tensors match");
  if (numbers.arithmetic == Arithmetic::modular) return subject + " the reference exactly";
  std::string text = fmt::format("{} the eager reference; the largest relative error is {:.2g}", subject,
                                 numbers.largest_error);
  if (numbers.not_finite == 0) return text;
  return fmt::format("{}, but {} of {} {} NaN or infinite, and a match there shows little", text,
                     with_commas(numbers.not_finite), counted(numbers.elements, "element"),
                     numbers.not_finite == 1 ? "is" : "are");
}

std::string remark_text(const remarks::DumpsMissing& missing) {
  return "there is no dump of " + ranks_text(missing.ranks);
}

std::string remark_text(remarks::MessagesUnlogged /*remark*/) {
  return "gloo logs no sends or receives, so a hang among those cannot be seen";
}

std::string remark_text(const remarks::FilesIgnored& files) {
  return fmt::format("ignored {}, such as {}", counted(files.count, "other file"), ticked(files.first_name));
}

void add_notes_on_values(const ValueChecks& values, Dialect dialect, std::vector<std::string>& notes) {
  if (values.replicated > 0) {
    notes.push_back(
        fmt::format("the copies of {} were equal after every step", counted(values.replicated, "parameter")));
  }
  if (values.referenced == 0) return;
  notes.push_back(
      fmt::format("{} the {}{}; the largest relative error is {:.2g}",
                  counted(values.referenced, "tensor matches", "tensors match"),
                  dialect == Dialect::native ? "reference" : "run on one rank",
                  values.reference_steps > 0 ? " over " + counted(values.reference_steps, "step") : "",
                  values.largest_error));
}

}  // namespace

std::vector<std::string> notes_of(const Result& result) {
  std::vector<std::string> notes;
  notes.reserve(result.gaps.size());
  for (const Gap& gap : result.gaps)
    notes.push_back(std::visit([](const auto& own) { return gap_text(own); }, gap));
  std::ranges::sort(notes);
  const auto add = [&](const Explanation& text) {
    notes.push_back(text.message);
    notes.insert(notes.end(), text.reasons.begin(), text.reasons.end());
  };
  for (const Remark& remark : result.remarks) {
    std::visit(Overloaded{[&](const causes::DifferingNumbers& numbers) { add(explanation_of(numbers)); },
                          [&](const causes::DifferingState& state) { add(explanation_of(state)); },
                          [&](const auto& own) { notes.push_back(remark_text(own)); }},
               remark);
  }
  if (result.checked.values && (result.verdict == Verdict::proved ||
                                (result.verdict == Verdict::passed && result.dialect == Dialect::native)))
    add_notes_on_values(*result.checked.values, result.dialect, notes);
  std::ranges::move(notes_on_classes(result), std::back_inserter(notes));
  notes.insert(notes.end(), result.notes.begin(), result.notes.end());
  return notes;
}

}  // namespace rehearse::detail
