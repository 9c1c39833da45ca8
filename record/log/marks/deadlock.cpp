#include "record/log/marks/deadlock.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "plan/causes/cause.h"
#include "record/log/idle_listener.h"
#include "record/log/marks/unspoken.h"

namespace rehearse::detail::call_log::marks {
namespace {

struct SleepListener final : IdleListener {
  using IdleListener::on;
  void on(const Mark& mark) override {
    if (is_sleep(mark)) seen = std::max(seen, mark.number == 0 ? Sleepers::hopeless : Sleepers::behind_ranks);
  }

  Sleepers seen = Sleepers::absent;
};

// One for each line.
std::vector<Label> labels_of_sleepers(const std::vector<const Entry*>& sleepers, const Plan& plan) {
  constexpr std::size_t most_lines = 12;
  struct Line {
    Place place;
    std::uint64_t threads = 0;
    std::set<Rank> ranks;
  };
  std::vector<Line> lines;
  for (const Entry* sleeper : sleepers) {
    const Place place = sleeper->place_in(plan);
    auto line = std::ranges::find_if(lines, [&](const Line& known) {
      return known.place.source == place.source && known.place.location == place.location;
    });
    if (line == lines.end() && lines.size() == most_lines) continue;
    if (line == lines.end()) line = lines.insert(line, {place});
    ++line->threads;
    line->ranks.insert(sleeper->rank);
  }
  std::vector<Label> labels;
  labels.reserve(lines.size());
  for (const auto& [place, threads, ranks] : lines) {
    const bool is_known = place.stack.innermost != none<StackId> && place.stack.table;
    labels.push_back(
        {place, fmt::format("{} of {} {} {}", counted(threads, "thread"),
                            ranks_text({ranks.begin(), ranks.end()}), threads == 1 ? "waits" : "wait",
                            is_known ? "here" : "with signals blocked, which hides the line")});
  }
  return labels;
}

}  // namespace

Sleepers sleepers_in(std::istream& log, const Limits& limits) {
  SleepListener listener;
  LogReader(log, "the recording", limits).read(listener);
  return listener.seen;
}

std::optional<Finding> find_deadlock(const Marks& marks, const Plan& plan) {
  // A failure, or something that was not recorded, may be why they were never woken.
  if (std::ranges::count(plan.ranks, Extent::cut_off, &RankPlan::extent) > 0) return std::nullopt;
  std::vector<const Entry*> sleepers;
  for (const Entry& entry : marks.entries) {
    if (entry.form == Form::pop) sleepers.push_back(&entry);
  }
  const auto is_behind_ranks = [](const Entry* sleeper) { return sleeper->number > 0; };
  const bool is_hopeless = !std::ranges::all_of(sleepers, is_behind_ranks);
  if (is_hopeless) std::erase_if(sleepers, is_behind_ranks);
  if (sleepers.empty()) return std::nullopt;

  std::set<Rank> stuck;
  for (const Entry* sleeper : sleepers) stuck.insert(sleeper->rank);
  const std::vector<Rank> ranks(stuck.begin(), stuck.end());
  Explanation text{
      .message = fmt::format("no thread of {} can go on", ranks_text(ranks)),
      .labels = labels_of_sleepers(sleepers, plan),
      .reasons = {"each of these waits, with no time-out, for another thread of its rank",
                  is_hopeless ? "the rank has no other thread that could wake one"
                              : "all other threads wait for other ranks, which are stuck too"},
      .help =
          "look for a wake-up that can come before its wait, an item that is never pushed, or locks that "
          "are taken in two orders"};
  return Finding{.kind = Kind::hang,
                 .cause = because(causes::Stated{std::move(text)}),
                 .ranks = ranks,
                 .culprits = ranks};
}

}  // namespace rehearse::detail::call_log::marks
