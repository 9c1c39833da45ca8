#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"

namespace rehearse::detail {
namespace {

std::string stop_text(const std::vector<Rank>& ranks) { return ranks_that(ranks, "stops here", "stop here"); }

std::vector<std::string> victims_note(const std::vector<Rank>& victims) {
  if (victims.empty()) return {};
  return {"this also holds up " + ranks_text(victims)};
}

std::string cycle_help(const causes::WaitCycle& cycle, Dialect dialect) {
  using enum causes::WaitCycle::Remedy;
  switch (cycle.remedy) {
    case unknown:
      return {};
    case deepen_edge:
      return "give the edge a depth of at least 1";
    case batch_alike:
      return "batch the same messages together on both sides, or split the batch";
    case connect_first:
      return "make these first calls in one order on every rank, or make each once beforehand";
    case group_gpus:
      return "a thread that drives several GPUs must put its calls for all of them between ncclGroupStart "
             "and "
             "ncclGroupEnd";
    case order_calls:
      return "order these calls in the same way on every rank, by making each wait for the one before";
    case face_transfers:
      return "give the two ranks' transfers one order: each send facing its receive";
    case batch_lines:
      if (cycle.links[0].waiter.name.name.starts_with("MPI_"))
        return "use MPI_Sendrecv, or start both calls without blocking and then wait for both";
      return fmt::format("put {} in one {}",
                         cycle.first_line == cycle.second_line
                             ? fmt::format("the calls of line {}", cycle.first_line)
                             : fmt::format("lines {} and {}", cycle.first_line, cycle.second_line),
                         dialect == Dialect::torch    ? "`batch_isend_irecv`"
                         : dialect == Dialect::native ? "group, between ncclGroupStart and ncclGroupEnd"
                                                      : "`with batch():`");
  }
  UNREACHABLE();
}

// How many calls each side makes.
std::string tally_of(const causes::MissingPartner& missing) {
  using Form = TaskName::Form;
  const Form form = missing.call.name.form;
  const auto own = index(missing.call.rank());
  const auto absent = index(missing.absent.at(0));
  if (form == Form::first_contact && missing.batches_pair_apart)
    return fmt::format("rank {} makes no unbatched call to rank {} in this group", absent, own);
  if (form == Form::first_contact)
    return fmt::format("the call connects at its first use, and rank {} makes no call that would answer",
                       absent);
  if (missing.call.name.name == name_of(Pattern::new_group))
    return "each rank of the parent group must take part in making a group, even if it is no member of the "
           "new one";
  const auto calls = [&](std::uint64_t count, bool are_sends, std::uint32_t peer) {
    if (form == Form::collective) return counted(count, "collective") + " in the group";
    return fmt::format("{} {} rank {}", counted(count, are_sends ? "send" : "receive"),
                       are_sends ? "to" : "from", peer);
  };
  const bool has_tag = form != Form::collective && missing.call.name.name.starts_with("MPI_");
  return fmt::format("{}rank {} makes {}, and rank {} makes {}",
                     has_tag ? "with this tag and communicator, " : "", own,
                     calls(missing.made, form == Form::send, absent), absent,
                     calls(missing.answered, form != Form::send, own));
}

std::string_view verb_of(causes::Halt::Manner manner) {
  using enum causes::Halt::Manner;
  switch (manner) {
    case stall:
      return "stalls for ever at";
    case crash:
      return "crashes at";
    case killed_during:
      return "was killed in";
    case killed_before:
      return "was killed before";
  }
  UNREACHABLE();
}

}  // namespace

std::string predicate_of(const causes::Waiting& waiting) {
  using enum causes::Why;
  switch (waiting.why) {
    case no_partner:
      return fmt::format("needs a call that {} will never make", ranks_text(waiting.absent));
    case unlogged:
      return fmt::format("needs a call that was not recorded on {}", ranks_text(waiting.absent));
    case partner:
    case dead_peer:
      return "needs " + text_of(waiting.awaited);
    case linked_call:
      return "is tied through batches to " + text_of(waiting.awaited);
    case lane_order:
      return fmt::format("is queued behind {} {}", text_of(waiting.awaited), text_of(waiting.lane));
    case lane_taken:
      return "cannot have its turn until the end of " + text_of(waiting.awaited);
    case token:
      return "waits for " + text_of(waiting.awaited);
    case full_queue:
      return "pushes to a full queue, from which no more will be popped";
    case full_edge:
      if (waiting.depth == 0)
        return "has no room, on an edge of depth 0, for its token to " + text_of(waiting.awaited);
      return fmt::format("may run only {} ahead of {}", waiting.depth, text_of(waiting.awaited));
    case halted:
      return "is where a fault stops its rank";
    case dead_rank:
      return "is on a dead rank";
    case nothing:
      return "can go on";
  }
  UNREACHABLE();
}

Explanation explanation_of(const causes::WaitCycle& cycle, Dialect dialect) {
  ENSURE(!cycle.links.empty());
  Explanation text{.notes = victims_note(cycle.victims), .help = cycle_help(cycle, dialect)};
  std::vector<Rank> ranks;
  for (const causes::Waiting& link : cycle.links) {
    text.reasons.push_back((ranks.empty() ? text_of(link.waiter) : text_again(link.waiter.name)) + " " +
                           predicate_of(link));
    ranks.push_back(link.waiter.rank());
  }
  text.reasons.back() += ", which closes the cycle";
  if (const auto& omission = cycle.omission) {
    text.reasons.insert(text.reasons.begin() + static_cast<std::ptrdiff_t>(omission->position),
                        fmt::format("... {} ...", counted(omission->links, "more link")));
    ranks.insert(ranks.end(), omission->ranks.begin(), omission->ranks.end());
  }
  if (cycle.is_at_a_first_use) {
    text.notes.emplace_back(
        "NCCL connects two ranks, or a group, when they are first used, and that holds the host until the "
        "others get there");
    if (dialect == Dialect::script)
      text.notes.back() += "; a scenario that begins after that says `connected: true`";
  }
  text.message = ranks_that(ranks, "waits for itself", "wait for each other");
  for (const causes::Stop& stop : cycle.stops)
    text.labels.push_back({stop.place, stop.ranks.empty() ? "never starts" : stop_text(stop.ranks)});
  if (const auto& edge = cycle.shallowest_edge)
    text.labels.push_back({edge->place, fmt::format("this edge has depth {}", edge->depth)});
  return text;
}

Explanation explanation_of(const causes::MissingPartner& missing) {
  if (missing.call.name.form == TaskName::Form::receive && missing.call.name.peer == none<Rank>) {
    return {.message = text_of(missing.call) + " waits for a message that no rank sends",
            .labels = {label_on(missing.call, stop_text(missing.present))},
            .reasons = {"each message that would fit has gone to an earlier receive, if there was any"},
            .notes = victims_note(missing.victims)};
  }
  return {.message = fmt::format("{} waits for a call that {}", text_of(missing.call),
                                 ranks_that(missing.absent, "never makes", "never make")),
          .labels = {label_on(missing.call, stop_text(missing.present))},
          .reasons = {tally_of(missing)},
          .notes = victims_note(missing.victims),
          .help = missing.batches_pair_apart
                      ? "under `nccl-lazy` a batched call never pairs with an unbatched one, so both ranks "
                        "must do alike"
                      : "calls pair by position, so the one that is missing or extra may be an earlier one"};
}

Explanation explanation_of(const causes::MisusedHandle& handle) {
  if (!handle.second_wait) {
    return {
        .message = "nothing waits for a message under gloo, so it never arrives",
        .labels = {{handle.message, "its handle is dropped"}},
        .reasons = {"gloo abandons a message whose handle goes away, and the other end then waits for ever"},
        .help = "keep the handle, and wait for it"};
  }
  return {.message = "a second wait for a message under gloo never returns",
          .labels = {{*handle.second_wait, "waits again"}, {handle.message, "for this message"}},
          .reasons = {"each wait takes one completion, and a message has only one"},
          .help = "wait for each handle exactly once"};
}

Explanation explanation_of(const causes::Halt& halt) {
  const Rank rank = halt.task.rank();
  Explanation text{.message = fmt::format("rank {} {} its {}", index(rank), verb_of(halt.manner),
                                          text_without_rank(halt.task)),
                   .labels = {label_on(halt.task, stop_text({rank}))}};
  if (!halt.victims.empty())
    text.message += fmt::format(", and {} for it", ranks_that(halt.victims, "waits", "wait"));
  for (const causes::Waiting& call : halt.calls)
    text.reasons.push_back(text_of(call.waiter) + " " + predicate_of(call));
  for (const causes::Stop& stop : halt.stops)
    text.labels.push_back({stop.place, ranks_that(stop.ranks, "waits here", "wait here")});
  return text;
}

Explanation explanation_of(const causes::QueueOverflow& queue) {
  const bool is_popped = queue.pops_per_step > 0;
  return {.message = fmt::format(
              "rank {}'s {} blocks for ever in step {}, on a queue that fills faster than it drains",
              index(queue.rank), queue.producer ? ticked(*queue.producer) : "task",
              queue.blocked_push / queue.pushes_per_step),
          .labels = {{queue.place, "holds " + counted(queue.depth, "item")}},
          .reasons = {fmt::format("each step pushes {} and pops {}", counted(queue.pushes_per_step, "item"),
                                  is_popped ? with_commas(queue.pops_per_step) : "none"),
                      fmt::format("so it is full after {}, however short a test run is",
                                  counted(queue.blocked_push, "push", "pushes"))},
          .help = is_popped ? "push as often in a step as the other end pops"
                            : "push only for the tasks that this rank has"};
}

}  // namespace rehearse::detail
