#include "formats/trace/crash_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "runtime/crash_log.h"

namespace rehearse::detail {
namespace {

template <class T>
T take_from(std::string_view& bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

// A launcher tells all survivors to end at once, a second after a death. If nobody was told, all were killed.
std::vector<Rank> dead_among(const Table<Rank, CrashLogHead>& heads) {
  constexpr std::uint64_t at_once_ms = 700;
  const std::uint32_t last =
      std::ranges::max(heads.items, {}, &CrashLogHead::dismissed_after_ms).dismissed_after_ms;
  const auto lost = std::ranges::find(heads, 1U, &CrashLogHead::is_lost);
  if (lost != heads.end()) return {id_at<Rank>(lost - heads.begin())};
  std::vector<Rank> dead;
  for (const Rank rank : heads.ids()) {
    const std::uint32_t own = heads[rank].dismissed_after_ms;
    if (last > 0 && (own == 0 || own + at_once_ms < last)) dead.push_back(rank);
  }
  return dead;
}

}  // namespace

void read_crash_log(std::string_view file, std::uint64_t trace_bytes, Trace& trace) {
  const std::vector<std::uint64_t> offsets = crash_log_offsets(trace.job->plan, trace_bytes);
  if (file.size() != offsets.back())
    throw InputError(fmt::format("it has {} bytes, and should have {}", file.size(), offsets.back()));
  Table<Rank, CrashLogHead> heads;
  for (const Rank rank : trace.journals.ids()) {
    std::string_view region =
        file.substr(offsets[index(rank)], offsets[index(rank) + 1] - offsets[index(rank)]);
    heads.add(take_from<CrashLogHead>(region));
    while (!region.empty()) {
      const auto word = take_from<std::uint32_t>(region);
      if (word == 0) break;
      trace.journals[rank].push_back(crash_log_event(word));
    }
    if (region.find_first_not_of('\0') != std::string_view::npos)
      throw InputError(fmt::format("it is corrupt: rank {}'s record has a gap", index(rank)));
  }
  const auto absent = std::ranges::find(heads, 0U, &CrashLogHead::has_joined);
  const bool has_begun = !std::ranges::all_of(trace.journals, &std::vector<Event>::empty);
  if (has_begun && absent != heads.end()) {
    throw InputError(
        fmt::format("rank {} could not write to it; give `--trace` a file that all ranks can reach",
                    absent - heads.begin()));
  }
  const auto job = std::make_shared<Job>(*trace.job);
  for (const Rank rank : dead_among(heads)) job->plan.faults.push_back({Fault::Type::crash, rank});
  trace.job = job;
  trace.is_crash_log = false;
}

}  // namespace rehearse::detail
