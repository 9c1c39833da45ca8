#include <fmt/core.h>

#include <array>

#include "base/error.h"
#include "base/place_text.h"
#include "base/text.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"

namespace rehearse::detail {
namespace {

bool is_feed_or_fetch(Role role) { return role == Role::feed || role == Role::fetch; }

// "sink tick", "fetch of `y`"
std::string step_mark_text(const causes::StepMark& mark) {
  constexpr std::array<std::string_view, 6> nouns{"launch", "source tick", "feed",
                                                  "fetch",  "sink tick",   "finish"};
  return std::string(nouns.at(index(mark.role))) +
         (is_feed_or_fetch(mark.role) ? " of " + ticked(mark.name) : "");
}

std::string harm_of_early(const causes::EarlyMark& early) {
  if (is_feed_or_fetch(early.later.role))
    return "so a step's I/O can run before its rank has launched the step";
  if (is_feed_or_fetch(early.earlier.role))
    return "so the rank can report a step finished while its I/O still uses the caller's tensors";
  return "so the rank's ticks can get out of step";
}

std::string part_flaw_text(const causes::WrongPart& part) {
  using enum causes::WrongPart::Flaw;
  switch (part.flaw) {
    case undeclared:
      return "is of no variable that the reference has";
    case outside:
      return fmt::format("begins at {} and has the shape {}, which does not lie within {}",
                         text_of(part.box.begin), text_of(part.box.shape), text_of(part.whole));
    case size: {
      const TensorType type{part.whole.dtype, part.box.shape};
      return fmt::format("has {}, but {} has {}", counted(part.bytes, "byte"), text_of(type),
                         with_commas(type.bytes()));
    }
    case unlike_copy:
      return "differs from another copy of the same elements";
    case uncovered:
      return fmt::format("and all the other parts together leave some of {} out", text_of(part.whole));
  }
  UNREACHABLE();
}

}  // namespace

Explanation explanation_of(const causes::EarlyMark& early) {
  const std::string later = step_mark_text(early.later);
  const std::string earlier = step_mark_text(early.earlier);
  const std::string subject = fmt::format("in step {}, rank {}'s {} ({})", early.step, index(early.rank),
                                          later, line_text(early.later.place));
  if (early.is_missing) {
    return {.message = fmt::format("{} has no {} before it", subject, earlier),
            .labels = {{early.later.place, "this " + later + " must wait"},
                       {early.earlier.place, "for this, which only other steps reach"}},
            .reasons = {harm_of_early(early)}};
  }
  return {
      .message =
          fmt::format("{} can come before its {} ({})", subject, earlier, line_text(early.earlier.place)),
      .labels = {{early.later.place, "this " + later + " must wait"},
                 {early.earlier.place, "for this " + earlier}},
      .reasons = {fmt::format("no chain of marked queues, joins, streams and messages leads from the {} to "
                              "the {}",
                              earlier, later),
                  harm_of_early(early)},
      .help =
          "add a control edge between the two, or mark the hand-over that orders them; taking turns on "
          "a lock or a thread orders nothing"};
}

Explanation explanation_of(const causes::EarlyPop& pop) {
  const std::string item = fmt::format("item {} of {}", pop.item, ticked(pop.queue));
  if (!pop.push) {
    return {.message = fmt::format("rank {} pops {}, which has not been pushed", index(pop.rank), item),
            .labels = {{pop.pop, "pops it here"}},
            .help = "mark each push before another thread can see the item, with the same queue and number"};
  }
  return {.message = fmt::format("rank {} can take {} before it is pushed", index(pop.rank), item),
          .labels = {{pop.pop, "takes it without waiting"}, {*pop.push, "pushed here"}},
          .reasons = {"no chain of marked queues, joins, streams and messages leads from the push to this"},
          .help = "add a control edge between the two, or wait for the item"};
}

Explanation explanation_of(const causes::OverlappingFirings& firings) {
  return {.message = fmt::format("rank {}'s actor {} fires on two threads at once", index(firings.rank),
                                 ticked(firings.actor)),
          .labels = {{firings.later, "fires here"}, {firings.earlier, "while this firing has not ended"}},
          .help = "let one thread have an actor at a time, and mark the firing's end before it lets go"};
}

Explanation explanation_of(const causes::WrongHolding& holding) {
  const std::string name = ticked(holding.name);
  const bool is_by_reference = holding.witness == causes::WrongHolding::Witness::reference;
  const char* truth = holding.is_claimed
                          ? (is_by_reference ? "but it holds none" : "but never feeds or fetches it")
                          : (is_by_reference ? "but it holds one" : "but feeds or fetches it");
  Explanation text{
      .message = fmt::format("rank {} is taken to hold {} of {}, {}", index(holding.rank),
                             holding.is_claimed ? "a part" : "no part", name, truth),
      .labels = {{holding.claim, "decided here"}},
      .reasons = {holding.is_claimed
                      ? "nothing takes a callback for it, so they pile up until their queue is full"
                      : "so its caller gets no callback for it"},
      .help = "ask whether the rank is in the tensor's placement; an empty part is still a part"};
  if (holding.evidence) {
    text.labels.push_back(
        {*holding.evidence, is_by_reference ? ranks_that(holding.owners, "owns it", "own it") : "used here"});
  } else if (is_by_reference) {
    text.reasons = {"the reference has no feed or fetch of that name"};
    text.help.clear();
  }
  return text;
}

Explanation explanation_of(const causes::WrongPart& part) {
  Explanation text{.message = fmt::format("{}rank {}'s part of {} {}",
                                          part.step ? fmt::format("in step {}, ", *part.step) : "",
                                          index(part.rank), ticked(part.name), part_flaw_text(part)),
                   .labels = {{part.place, "marked here"}}};
  if (part.declaration) text.labels.push_back({*part.declaration, "declared here"});
  return text;
}

}  // namespace rehearse::detail
