#include "report/real_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace rehearse::detail {
namespace {

std::string predicate_of_real(const RealRank& rank) {
  // Without debug information, the file is a function and an address.
  const std::string place = rank.file.empty() ? ""
                            : rank.line == 0  ? " at " + rank.file
                                              : fmt::format(" at {}:{}", rank.file, rank.line);
  if (rank.state == RealRank::State::failed) return fmt::format("fails{} ({})", place, rank.cause);
  if (rank.state == RealRank::State::waits) return "waits" + place;
  return place.empty() ? "still runs" : "still runs, after its call" + place;
}

}  // namespace

std::string as_text(const RealRun& real, const Paint& paint) {
  constexpr std::array outcomes{"the program ended well this time", "the program really fails",
                                "the program really hangs",
                                "the program was stopped before it hung or ended"};
  std::string text =
      fmt::format("{} {}\n", paint.bold("real run:"), outcomes.at(static_cast<std::size_t>(real.outcome)));
  for (std::size_t number = 0; number < real.ranks.size(); ++number) {
    const RealRank& rank = real.ranks[number];
    if (rank.state == RealRank::State::ended) continue;
    text += fmt::format("  rank {}{} {}\n", number,
                        rank.process > 0 ? fmt::format(" (process {})", rank.process) : "",
                        paint.plain(predicate_of_real(rank)));
  }
  const auto most_telling = std::ranges::min_element(real.ranks, {}, [](const RealRank& rank) {
    return std::pair(!rank.is_alive || rank.process == 0, rank.state != RealRank::State::failed);
  });
  if (real.is_held && most_telling->is_alive && most_telling->process > 0) {
    text += fmt::format("{} the ranks stay until Ctrl-C; attach to one with `gdb -p {}`\n",
                        paint.bold("held:"), most_telling->process);
  }
  return text;
}

}  // namespace rehearse::detail
