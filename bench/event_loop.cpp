// Times the simulator's event loop alone, once, on a plan that is ready to run.
//
//   build/bench/event_loop FILE [NAME=VALUE...]
#include <fmt/format.h>

#include <chrono>
#include <span>

#include "checker/search/picks.h"
#include "cli/huge_pages.h"
#include "commands/open.h"
#include "sim/timing/timed_run.h"

namespace rehearse::detail {
namespace {

void time_event_loop(const std::string& path, std::span<char*> settings) {
  ReadOptions read;
  for (const std::string_view setting : settings) {
    const std::size_t sign = setting.find('=');
    if (sign == std::string_view::npos) throw InputError(fmt::format("`{}` is not NAME=VALUE", setting));
    read.params.emplace_back(setting.substr(0, sign), setting.substr(sign + 1));
  }
  const Scenario scenario = open_scenario(path, read);
  const Job job = lower_with_seed(scenario, 0);
  const PreparedPlan prepared(job.plan);
  const Joins joins(prepared.pairing, assumptions_of(scenario, {}).front().model);

  const auto start = std::chrono::steady_clock::now();
  const TimedRun timed = time_in_any_order(job, prepared, joins, 0);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  if (timed.run.ending != Ending::finished) throw InputError("the job hangs");
  fmt::print("{{\"makespan\": {}, \"seconds\": {}}}\n", timed.makespan, elapsed.count());
}

}  // namespace
}  // namespace rehearse::detail

int main(int count, char** words) try {
  if (count < 2) {
    std::fputs("usage: event_loop FILE [NAME=VALUE...]\n", stderr);
    return 2;
  }
  rehearse::detail::prefer_huge_pages();  // As the program does.
  rehearse::detail::time_event_loop(words[1], {words + 2, words + count});
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
