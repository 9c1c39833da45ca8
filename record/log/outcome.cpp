#include "record/log/outcome.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace rehearse::detail::call_log {
namespace {

// A few say that nothing is proved as well as thousands would.
constexpr std::size_t most_statements = 100;

void state_of_rank(std::map<std::string, std::vector<Rank>>& statements, Rank rank, std::string predicate) {
  if (statements.size() == most_statements && !statements.contains(predicate)) return;
  std::vector<Rank>& ranks = statements[std::move(predicate)];
  if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
}

void append_sentences(std::vector<std::string>& sentences,
                      const std::map<std::string, std::vector<Rank>>& statements) {
  std::vector<std::pair<std::vector<Rank>, std::string>> by_ranks;
  by_ranks.reserve(statements.size());
  for (const auto& [predicate, ranks] : statements) by_ranks.emplace_back(ranks, predicate);
  std::ranges::sort(by_ranks);
  for (const auto& [ranks, predicate] : by_ranks) sentences.push_back(ranks_text(ranks) + " " + predicate);
}

// What gloo and NCCL raise when the process at the other end has gone.
bool tells_of_a_lost_peer(std::string_view error) {
  constexpr std::array<std::string_view, 4> signs{"Connection closed by peer", "Connection reset by peer",
                                                  "Socket unexpectedly closed", "remote process exited"};
  const auto has = [&](std::string_view sign) { return error.find(sign) != std::string_view::npos; };
  return std::ranges::any_of(signs, has) || (has("gloo") && has("Broken pipe"));
}

// SIGKILL comes from outside, and says nothing of the program.
bool was_killed(std::optional<End::How> how, std::string_view detail) {
  return how == End::How::died && detail == "Killed";
}

}  // namespace

void OutcomeBuilder::add(const Gap& gap) {
  const std::string place = declared_.at(declared_.stack_of(gap.stack));
  OnRank& own = ranks_.items.back();
  if (gap.cause == Gap::Cause::released) {
    own.was_released = true;
    return;
  }
  own.has_unrecorded_work = true;
  state_of_rank(unrecorded_, id_at<Rank>(ranks_.size() - 1),
                fmt::format("used {}{}, which cannot be recorded", ticked(one_line(gap.detail)), place));
}

void OutcomeBuilder::add(const OutOfMemory& shortage) {
  constexpr std::size_t most_holdings = 1000;
  Failure::Shortage& own = ranks_.items.back().shortage.emplace(Failure::Shortage{
      declared_.stack_of(shortage.stack), shortage.requested, shortage.capacity, shortage.reserved});
  for (const Holder& holder : shortage.holders) {
    const StackId stack = declared_.stack_of(holder.stack);
    if (own.holdings.size() < most_holdings) own.holdings.push_back({stack, holder.tensors, holder.bytes});
  }
}

void OutcomeBuilder::add(const Replacement& replacement) {
  if (replacements_.size() == most_statements) return;
  replacements_.insert(
      fmt::format("{} ran in place of {}", one_line(replacement.substitute), one_line(replacement.original)));
}

void OutcomeBuilder::add(const UnknownValues& values) {
  has_unknown_values_ = true;
  ranks_.items.back().has_unknown_values = !values.is_harmless;
}

void OutcomeBuilder::add(const End& end, FrameId last_seen) {
  OnRank& own = ranks_.items.back();
  own.how = end.how;
  own.detail = one_line(end.detail);
  own.stack = declared_.stack_of(end.stack);
  own.last_seen = declared_.stack_of(last_seen);
}

// Whatever was not seen may be why a rank broke down, even on another rank.
bool OutcomeBuilder::has_failed(const OnRank& own) const {
  return own.has_broken_down() && !was_killed(own.how, own.detail) && unrecorded_.empty() &&
         !has_unknown_values_ && !tells_of_a_lost_peer(own.detail);
}

std::string OutcomeBuilder::predicate_of(const OnRank& own) const {
  if (!own.how) return "left no record of an end";
  const std::string place = declared_.at(own.stack);
  if (own.how == End::How::raised) return fmt::format("raised `{}`{}", own.detail, place);
  if (was_killed(own.how, own.detail)) return "got SIGKILL, perhaps because this machine ran out of memory";
  if (own.how == End::How::died) return fmt::format("died ({}){}", own.detail, place);
  return "had to be stopped" + place;
}

std::string OutcomeBuilder::why_stopped() const {
  for (const OnRank& own : ranks_) {
    if (own.how == End::How::interrupted)
      return "the script was interrupted, so only its calls until then were checked";
    if (own.how == End::How::timed_out)
      return fmt::format("no rank made a call for {} s; if the script is only slow, raise --timeout",
                         own.detail);
  }
  return {};
}

Outcome OutcomeBuilder::finish(bool is_file_truncated) const {
  Outcome outcome{.replacements = {replacements_.begin(), replacements_.end()},
                  .has_unrecorded_work = !unrecorded_.empty()};
  const bool has_a_breakdown = std::ranges::any_of(ranks_, &OnRank::has_broken_down);
  const bool has_a_failure = std::ranges::any_of(ranks_, [&](const OnRank& own) { return has_failed(own); });
  Statements failed;
  Statements others = unrecorded_;
  for (const Rank rank : ranks_.ids()) {
    const OnRank& own = ranks_[rank];
    const bool has_finished = own.how == End::How::finished;
    // A rank that was stuck would never have made another call. But where one has broken down, it and those
    // that then waited for it might all have gone on.
    const bool is_final =
        own.how == End::How::stuck || own.how == End::How::raised || own.how == End::How::died;
    const bool is_cut_off =
        own.has_unrecorded_work || own.has_unknown_values ||
        (has_a_breakdown ? !has_finished || own.was_released : !has_finished && !is_final);
    outcome.extents.add(is_cut_off ? Extent::cut_off : has_finished ? Extent::whole : Extent::died);
    if (has_failed(own)) {
      const bool has_no_stack = own.stack == none<StackId>;
      outcome.failures.push_back({rank, own.how == End::How::raised, own.detail,
                                  has_no_stack ? own.last_seen : own.stack, has_no_stack, own.shortage});
      state_of_rank(failed, rank, predicate_of(own));
    } else if (!has_finished && !has_a_failure) {
      state_of_rank(others, rank, predicate_of(own));
    }
  }
  outcome.is_complete = std::ranges::all_of(ranks_, [](const OnRank& own) {
    return own.how == End::How::finished && !own.has_unrecorded_work && !own.was_released;
  });
  const bool has_hung = !has_a_failure && std::ranges::any_of(ranks_, &OnRank::was_released);
  outcome.omissions = {
      is_file_truncated ? "the log's file is truncated, so only the calls before the cut were checked" : "",
      has_hung ? "the script hung while it was recorded, so its later calls were recorded without their data"
               : "",
      why_stopped()};
  std::erase(outcome.omissions, "");
  append_sentences(outcome.omissions, others);
  append_sentences(outcome.failure_sentences, failed);
  if (outcome.omissions.empty() && !has_a_failure && !has_calls_)
    outcome.omissions.emplace_back("no call of a collective or a message was recorded");
  return outcome;
}

}  // namespace rehearse::detail::call_log
