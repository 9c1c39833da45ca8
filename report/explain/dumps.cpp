#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"

namespace rehearse::detail {
namespace {

using Stops = std::span<const causes::RanksAtCall>;

std::string description_of(const causes::LoggedMention& call) {
  constexpr std::size_t longest = 60;
  return call.group_description.empty() ? ""
                                        : fmt::format(" ({})", call.group_description.substr(0, longest));
}

std::string logged_text(const causes::LoggedMention& call) {
  return text_of(call.mention.name) + description_of(call);
}

Label stop_label(const causes::RanksAtCall& stop) {
  return label_on(stop.call.mention, ranks_that(stop.ranks, "stops here", "stop here"));
}

Explanation logged_explanation(const causes::DifferingCalls& calls, Stops stops) {
  Explanation text = explanation_of(calls);
  text.reasons.push_back(fmt::format("this is the first logged call of the group{} at which they disagree",
                                     description_of(stops[0].call)));
  return text;
}

Explanation logged_explanation(causes::Imbalance /*imbalance*/, Stops stops) {
  return {.message = fmt::format("the members of {} give more or fewer elements than they take",
                                 logged_text(stops[0].call)),
          .labels = {label_on(stops[0].call.mention,
                              ranks_that(stops[0].ranks, "calls it here", "call it here"))},
          .help = "exchange the split sizes first, in an even all-to-all"};
}

Explanation logged_explanation(const causes::LoggedCycle& logged, Stops stops) {
  Explanation text = explanation_of(logged.cycle, Dialect::torch);
  for (const auto& [call, ranks] : stops)
    text.labels.push_back(
        label_on(call.mention, ranks_that(ranks, "stops in ", "stop in ") + logged_text(call)));
  if (!logged.out_of_step.empty())
    text.notes.push_back(ranks_that(logged.out_of_step, "is", "are") + " out of step");
  const bool has_collective = std::ranges::any_of(logged.cycle.links, [](const causes::Waiting& link) {
    return link.waiter.name.form == TaskName::Form::collective;
  });
  text.help = has_collective
                  ? "make these calls in one order on every rank; a call that one rank skipped looks the same"
                  : "give each send a receive that faces it, or put both in one `batch_isend_irecv`";
  return text;
}

Explanation logged_explanation(const causes::Stall& stall, Stops stops) {
  Explanation text{
      .message =
          ranks_that(stall.ranks, "has", "have") + " stalled in a call that other members have completed",
      .labels = {stop_label(stops[0])},
      .help = "look there for a GPU error, a kernel that never ends, or a watchdog thread that died"};
  for (const causes::LoggedMention& call : stall.first_calls)
    text.reasons.push_back(
        fmt::format("rank {} shows {} as unfinished", index(call.mention.rank()), logged_text(call)));
  return text;
}

Explanation logged_explanation(const causes::Absence& absence, Stops stops) {
  Explanation text{.labels = {stop_label(stops[0])}};
  for (const auto& [waiters, absent] : absence.first_needs)
    text.reasons.push_back(fmt::format("{} issued {}, which needs {}",
                                       ranks_that(waiters.ranks, "has", "have"), logged_text(waiters.call),
                                       ranks_text(absent)));
  if (!absence.have_dumps) {
    text.message = ranks_that(absence.ranks, "left no dump, and others wait for it",
                              "left no dump, and others wait for them");
    text.help = "a rank that crashed or froze cannot dump, so read its own log; or copy its dump here";
    return text;
  }
  const std::string first = ranks_text({absence.ranks[0]});
  text.message = ranks_that(absence.ranks, "never makes", "never make") + " a call that others wait for";
  text.reasons.push_back(first + " has no call open" +
                         (absence.last_call ? ", and its last was " + logged_text(*absence.last_call) : ""));
  if (stops.size() > 1) text.labels.push_back(label_on(stops[1].call.mention, first + " was last here"));
  if (absence.may_be_in_unlogged_message)
    text.notes.push_back(first + " may be in a later send or receive, which gloo does not log");
  text.help = "look there for a call that was skipped, perhaps an earlier one, or for work that never ends";
  return text;
}

Explanation logged_explanation(causes::EndlessCall call, Stops stops) {
  return {
      .message = logged_text(stops[0].call) + " never finishes, although every known member has entered it",
      .labels = {stop_label(stops[0])},
      .help = call.are_members_guessed ? "gloo does not log who is in a group; name its members with --group"
                                       : "look at these ranks' network and GPUs, and at what is not logged: "
                                         "roots, reduce ops and splits"};
}

std::string stack_note(const causes::LoggedMention& call) {
  std::string frames;
  for (const auto& [file, function, line] : call.stack)
    frames += fmt::format("{}{}:{} in {}", frames.empty() ? "" : ", from ", file, line, function);
  return fmt::format("rank {}'s stack: {}", index(call.mention.rank()), frames);
}

std::string crowd_note(const causes::LoggedFault::Crowd& crowd) {
  const auto& [call, ranks] = crowd.waiters;
  return fmt::format(
      "this holds up {} in {}{}{}", ranks_text(ranks), crowd.is_one_call ? "" : "calls such as ",
      logged_text(call),
      call.stack.empty() ? "" : fmt::format(", at {}:{}", call.stack[0].file, call.stack[0].line));
}

}  // namespace

Explanation explanation_of(const causes::LoggedFault& fault) {
  ENSURE(!fault.stops.empty());
  Explanation text =
      std::visit([&](const auto& what) { return logged_explanation(what, fault.stops); }, fault.what);
  std::vector<std::string> stacks;
  for (const causes::RanksAtCall& stop : fault.stops) {
    if (!stop.call.stack.empty()) stacks.push_back(stack_note(stop.call));
  }
  text.notes.insert(text.notes.begin(), stacks.begin(), stacks.end());
  for (const auto& crowd : fault.crowds) text.notes.push_back(crowd_note(crowd));
  if (!fault.other_victims.empty())
    text.notes.push_back("this also holds up " + ranks_text(fault.other_victims));
  return text;
}

std::string text_of(const gaps::UnclearDumps& dumps) {
  using enum gaps::UnclearDumps::Doubt;
  const std::string name = ticked(dumps.name);
  const auto owned = [&] { return fmt::format("rank {}'s {}", index(dumps.ranks.at(0)), name); };
  switch (dumps.doubt) {
    case no_calls:
      return "the dumps hold no calls; set TORCH_FR_BUFFER_SIZE=2000 for the job";
    case unknown_name:
      return name + " is not a call that `diagnose` knows, so it cannot tell whether the ranks agree on it";
    case only_issued:
      return "`FlightRecorderHook` logs that a call such as " + owned() +
             " was issued, and not that it finished";
    case no_peer:
      return owned() + " names no peer, so it is paired with nothing";
    case maybe_batched:
      return owned() +
             " was taken for part of a finished batch, but a dump of active entries cannot show that";
    case unaligned_group:
      return "this release counts a batch of messages as a collective and the logs lack their start, so the "
             "collectives of group " +
             name + " were not compared";
    case uneven_group:
      return fmt::format(
          "in group {}, rank {} has finished a call that rank {} has not issued: the dumps are of "
          "different moments, or a buffered call has no partner",
          name, index(dumps.ranks.at(0)), index(dumps.ranks.at(1)));
    case unfinished_call:
      return fmt::format(
          "{} in a call that has not finished, such as {}: the job was still running, or the "
          "transport has failed",
          ranks_that(dumps.ranks, "is", "are"), name);
    case finished_elsewhere:
      return owned() + " is unfinished and has completed elsewhere, but no rank waits for it";
  }
  UNREACHABLE();
}

}  // namespace rehearse::detail
