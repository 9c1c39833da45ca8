#include "formats/scenario/program/program.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/error.h"
#include "base/parallel.h"
#include "formats/scenario/program/host.h"

namespace rehearse::detail {
namespace {

using program::Host;

// Picks are asked for in the order of the ranks, `at` gathers lines from all of them, they share the groups
// that they make, and one omission speaks for the threads of all.
bool ties_ranks_together(const script::Script& program) {
  constexpr std::array<std::string_view, 5> calls{"choose", "any_order", "at", "new_group", "switch_thread"};
  return std::ranges::any_of(
      calls, [&](std::string_view name) { return program.scopes.front().slots.contains(name); });
}

// Gives each thread some of the ranks, and an equal share of the limits. The job is just the one that a
// single thread would make. Nothing comes back if anything goes wrong, since only a single thread can tell
// which error is the first, or whether a limit has really been passed.
std::optional<Job> lower_in_shares(const script::Script& program, const Setting& setting,
                                   const Picker& picker, std::uint32_t threads) try {
  Setting share = setting;
  share.limits.tasks.most /= threads;
  share.limits.script_steps.most /= threads;
  const IdRange<Rank> ranks{0, setting.rank_count};
  std::vector<std::unique_ptr<Host>> hosts(threads);
  in_parallel(threads, threads, [&](std::size_t i) {
    hosts[i] = std::make_unique<Host>(program, share, &picker);
    hosts[i]->lower(stretch_of(ranks, i, threads));
  });
  for (std::size_t i = 1; i < threads; ++i) {
    hosts[0]->absorb(std::move(*hosts[i]), stretch_of(ranks, i, threads));
    hosts[i].reset();
  }
  return std::move(*hosts[0]).job();
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace

Job lower_program(const script::Script& program, const Setting& setting, const Picker& picker) {
  // The first rank shows about how large the job is.
  Host host(program, setting, &picker);
  host.lower({0, 1});
  // Each thread also keeps an empty place for every rank, which is about as large as a task.
  const auto threads = static_cast<std::uint32_t>(std::min<std::uint64_t>(
      {threads_for(host.task_count() * setting.rank_count), setting.rank_count / 4, host.task_count() / 4}));
  if (threads > 1 && !ties_ranks_together(program)) {
    if (std::optional<Job> job = lower_in_shares(program, setting, picker, threads)) return *std::move(job);
  }
  host.lower({1, setting.rank_count});
  return std::move(host).job();
}

std::uint64_t fewest_tasks_in_a_sample(const script::Script& program, const Setting& setting) {
  constexpr std::size_t samples = 7;
  const Picker first_option = [](Rank, std::uint32_t) { return 0U; };
  Host host(program, setting, &first_option);
  std::uint64_t fewest = std::numeric_limits<std::uint64_t>::max();
  for (std::size_t i = 0; i < samples; ++i) {
    const IdRange<Rank> ranks = stretch_of<Rank>({0, setting.rank_count}, i, samples);
    const std::uint64_t before = host.task_count();
    // Evenly spaced ranks could all be the first of their nodes.
    const std::size_t rank = std::min(ranks.first + i, ranks.last);
    host.lower({rank, std::min(rank + 1, ranks.last)});
    fewest = std::min(fewest, host.task_count() - before);
  }
  return fewest;
}

ReferenceProgram lower_reference(const script::Script& reference, const Setting& setting) {
  return Host(reference, setting, nullptr).lower_reference();
}

}  // namespace rehearse::detail
