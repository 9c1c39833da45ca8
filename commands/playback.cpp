#include "commands/playback.h"

#include <fmt/core.h>

#include <charconv>

#include "base/text.h"

namespace rehearse::detail {

Playback::Playback(Trace trace, const Limits& limits)
    : trace_(std::move(trace)),
      limits_(limits),
      prepared_(trace_.job->plan),
      joins_(prepared_.pairing, trace_.model, trace_.buffers_at_will),
      run_(replay(prepared_, joins_, trace_.journals)) {}

std::size_t Playback::find(const std::string& wanted, std::size_t after) const {
  if (wanted == "end") return size();
  if (!wanted.empty() && wanted.find_first_not_of("0123456789") == std::string::npos) {
    std::size_t event = 0;
    const std::errc error = std::from_chars(wanted.data(), wanted.data() + wanted.size(), event).ec;
    if (error == std::errc() && event <= size()) return event;
    throw InputError(fmt::format("there is no event {}; the run has {}", wanted, size()));
  }
  for (std::size_t event = after + 1; event <= size(); ++event) {
    if (text_of(event).find(wanted) != std::string::npos) return event;
  }
  throw InputError(fmt::format("no {}event has the words {}", after > 0 ? "later " : "", ticked(wanted)));
}

Snapshot Playback::after(std::size_t event, std::vector<Rank> ranks) const {
  const auto& all = trace_.job->plan.ranks;
  for (const Rank rank : ranks) {
    if (!all.has(rank))
      throw InputError(
          fmt::format("there is no rank {}; the job has {}", index(rank), counted(all.size(), "rank")));
  }
  if (ranks.empty()) {
    for (const Rank rank : all.ids()) ranks.push_back(rank);
  }
  return snapshot_of(*trace_.job, prepared_, joins_, run_, event, ranks, limits_);
}

}  // namespace rehearse::detail
