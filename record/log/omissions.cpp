#include "record/log/omissions.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace rehearse::detail::call_log {
namespace {

// A few say that nothing is proved as well as thousands would.
constexpr std::size_t most_predicates = 100;

}  // namespace

void Omissions::add(Rank rank, const Gap& gap) {
  const std::string place = declared_.at(gap.stack);
  if (gap.cause == Gap::Cause::released) {
    were_waits_released_ = true;
  } else {
    add_for(rank, fmt::format("used {}{}, which cannot be recorded", ticked(one_line(gap.detail)), place));
  }
}

void Omissions::add(Rank rank, const End& end) {
  const std::string place = declared_.at(end.stack);
  const std::string detail = one_line(end.detail);
  switch (end.how) {
    case End::How::finished:
      return;
    case End::How::raised:
      return add_for(rank, fmt::format("raised `{}`{}", detail, place));
    case End::How::died:
      return add_for(rank, fmt::format("died ({}){}", detail, place));
    case End::How::timed_out:
      why_stopped_ =
          fmt::format("no rank made a call for {} s; if the script is only slow, raise --timeout", detail);
      break;
    case End::How::interrupted:
      why_stopped_ = "the script was interrupted, so only its calls until then were checked";
      break;
    case End::How::stuck:
    case End::How::gave_up:
      break;
  }
  add_for(rank, "had to be stopped" + place);
}

void Omissions::add_call(FrameId stack, bool is_on_main_thread) {
  has_calls_ = true;
  if (is_on_main_thread || !other_threads_.empty()) return;
  const std::string place = declared_.at(stack);
  other_threads_ = fmt::format("other threads made calls{}{}, and only the order of this run was checked",
                               place.empty() ? "" : ", as", place);
}

void Omissions::add_for(Rank rank, std::string predicate) {
  if (ranks_by_predicate_.size() == most_predicates && !ranks_by_predicate_.contains(predicate)) return;
  std::vector<Rank>& ranks = ranks_by_predicate_[std::move(predicate)];
  if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
}

std::vector<std::string> Omissions::sentences(bool is_file_truncated) const {
  std::vector<std::string> all{
      is_file_truncated ? "the log's file is truncated, so only the calls before the cut were checked" : "",
      were_waits_released_
          ? "the script hung while it was recorded, so its later calls were recorded without their data"
          : "",
      why_stopped_, other_threads_};
  std::erase(all, "");
  std::vector<std::pair<std::vector<Rank>, std::string>> by_ranks;
  by_ranks.reserve(ranks_by_predicate_.size());
  for (const auto& [predicate, ranks] : ranks_by_predicate_) by_ranks.emplace_back(ranks, predicate);
  std::ranges::sort(by_ranks);
  for (const auto& [ranks, predicate] : by_ranks) all.push_back(ranks_text(ranks) + " " + predicate);
  if (all.empty() && !has_calls_) all.emplace_back("no call of a collective or a message was recorded");
  return all;
}

}  // namespace rehearse::detail::call_log
