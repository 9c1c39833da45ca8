// The checker answers for every order from one run. Here it is held against an explorer that tries them all.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <map>

#include "base/random.h"
#include "checker/horizon.h"
#include "sim/random_scheduler.h"
#include "sim/tensors.h"
#include "tests/checker/explorer.h"
#include "tests/inline_scenario.h"

namespace rehearse::detail {
namespace {

// Calls come in matching sets, so that no program has a mismatch, but each rank may place its own anywhere.
class ProgramMaker {
 public:
  ProgramMaker(std::uint64_t seed, Backend backend)
      : random_(seed), backend_(backend), lines_(2 + random_.below(2)) {}

  std::string make() {
    for (std::uint32_t left = 2 + random_.below(3); left > 0; --left) add_something();
    std::string text = fmt::format("ranks: {}\nbackend: {}\ngroups: {{other: [0, 1]}}\nprogram: |\n",
                                   lines_.size(), name_of(backend_));
    text += "  x = [feed(f'a{rank}'), feed(f'b{rank}'), feed(f'c{rank}')]\n  h = [record()]\n";
    for (std::size_t rank = 0; rank < lines_.size(); ++rank) {
      text += fmt::format("  if rank == {}:\n    pass\n", rank);
      for (const std::string& line : lines_[rank]) text += "    " + line + "\n";
    }
    return text + (random_.below(2) == 0 ? "  fetch('y', x[0])\n" : "");
  }

 private:
  std::string buffer() { return fmt::format("x[{}]", random_.below(3)); }

  void put(std::uint32_t rank, std::string line) {
    if (has_streams(backend_) && !line.starts_with("with") && random_.below(4) == 0)
      line = "with stream('side'): " + line;
    std::vector<std::string>& own = lines_[rank];
    own.insert(random_.below(3) == 0 ? own.begin() + random_.below(static_cast<std::uint32_t>(own.size() + 1))
                                     : own.end(),
               line);
  }

  std::string message(std::string_view call, std::uint32_t peer, std::string_view group) {
    const bool blocks = random_.below(2) == 0;
    const std::string text = fmt::format("{}({}, {}, group='{}')", call, buffer(), peer, group);
    return blocks ? text : "h.append(i" + text + ")";
  }

  void add_something() {
    const auto ranks = static_cast<std::uint32_t>(lines_.size());
    const std::uint32_t a = random_.below(ranks);
    const std::uint32_t b = (a + 1 + random_.below(ranks - 1)) % ranks;
    const std::string_view group = a + b == 1 && random_.below(2) == 0 ? "other" : "world";
    const std::array<std::string, 7> local{fmt::format("compute('K', {}, out={})", buffer(), buffer()),
                                           "wait(h[-1])",
                                           "h.append(record())",
                                           "synchronize(h[-1])",
                                           "synchronize()",
                                           "free(x[2])",
                                           "fill(x[1], 'z')"};
    switch (random_.below(7)) {
      case 0:
      case 1:
        put(a, message("send", b, group));
        return put(b, message("recv", a, group));
      case 2:
        put(a, fmt::format("with batch(): send({0}, {2}); recv({1}, {2})", buffer(), buffer(), b));
        put(b, message("recv", a, "world"));
        return put(b, message("send", a, "world"));
      case 3:
        for (std::uint32_t rank = 0; rank < ranks; ++rank)
          put(rank, fmt::format("h.append({}({}, 0, async_op=True))", collective_, buffer()));
        return;
      default:
        put(a, local[random_.below(local.size())]);
        return put(a, local[random_.below(3)]);
    }
  }

  Random random_;
  Backend backend_;
  std::vector<std::vector<std::string>> lines_;
  std::string_view collective_ = random_.below(2) == 0 ? "broadcast" : "reduce";
};

// A rank's ticks and I/O around a few kernels, with each edge left out now and then.
std::string random_wiring(std::uint64_t seed) {
  Random random(seed);
  std::string text =
      fmt::format(R"(ranks: 2
tasks: |
  launch, source = task('launch', 0, role='launch'), task('source', 0, role='source_tick')
  x, sink = task('x', 0, role='feed'), task('sink', 0, role='sink_tick')
  f = task('f', {}, acts={}, lane={})
  g = task('g', 0, lane={})
)",
                  random.below(4) / 3, 1 + random.below(2), random.below(2) == 0 ? "None" : "'device'",
                  random.below(2) == 0 ? "None" : "'device'");
  for (const char* edge : {"control(launch, source", "control(source, x", "data(x, f", "data(f, g",
                           "control(g, sink", "queue(launch, x"}) {
    if (random.below(10) > 0)
      text += fmt::format("  {}, depth={})\n", edge, random.below(16) == 0 ? 0 : 1 + random.below(4) / 3);
  }
  constexpr std::array names{"source", "x", "f", "g", "sink"};
  const std::uint32_t from = random.below(names.size());
  const std::uint32_t to = random.below(names.size());
  return from == to ? text : text + fmt::format("  control({}, {})\n", names[from], names[to]);
}

std::set<Kind> order_faults(const Job& job, Model model) {
  const Result result = check({[&](const Picker&) { return job; }}, {{{model}}}).result;
  std::set<Kind> kinds = error_kinds(result);
  kinds.erase(Kind::wrong_value);
  kinds.erase(Kind::mismatch);  // Buffered data that a stuck rank never gets to receive.
  return kinds;
}

Fetches numbers_of(const Job& job, Model model, std::uint64_t seed) {
  const Cluster cluster(job.plan);
  RandomScheduler scheduler(seed);
  return compute_fetches(cluster, simulate(cluster, Joins(cluster.pairing, model), scheduler), Inputs(job, 0),
                         Limits{}.tensor_bytes);
}

TEST(EveryOrder, OneRunFindsWhatAllOrdersOfAProgramHave) {
  std::map<std::set<Kind>, int> seen;
  for (std::uint64_t seed = 0; seed < 240; ++seed) {
    const auto backend = id_at<Backend>(seed % 4);
    const std::string text = ProgramMaker(seed, backend).make();
    const Job job = job_of(text);
    for (const Assumption& assumption : assumptions_for(backend, {}, false)) {
      const auto truth = explore_every_order(job.plan, assumption.model);
      if (!truth) continue;
      ++seen[*truth];
      ASSERT_EQ(order_faults(job, assumption.model), *truth) << name_of(assumption.model) << "\n" << text;
      if (truth->empty()) {
        ASSERT_EQ(numbers_of(job, assumption.model, 1), numbers_of(job, assumption.model, 2)) << text;
      }
    }
  }
  for (const std::set<Kind>& kinds : {std::set<Kind>{}, {Kind::hang}, {Kind::race}, {Kind::hang, Kind::race}})
    EXPECT_GT(seen[kinds], 10);
}

TEST(EveryOrder, OneRunFindsWhatAllOrdersOfAnActorPlanHave) {
  std::map<Kind, int> seen;
  int clean = 0;
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    const std::string text = random_wiring(seed);
    Job job = job_of(text);
    // Every other plan gets a producer that runs further ahead than its buffer has room for.
    for (Edge& edge : job.plan.ranks[Rank{0}].edges)
      edge.depth += seed % 2 == 1 && edge.kind == EdgeKind::data ? 1 : 0;
    extend_to_horizon(job, Limits{}.tasks);
    Plan longer = job.plan;
    ++longer.steps;
    const auto truth = explore_every_order(longer, Model::unbuffered);
    if (!truth) continue;
    for (const Kind kind : *truth) ++seen[kind];
    clean += truth->empty() ? 1 : 0;
    ASSERT_EQ(order_faults(job, Model::unbuffered), *truth) << seed << "\n" << text;
  }
  for (const Kind kind : {Kind::hang, Kind::race, Kind::tick_order})
    EXPECT_GT(seen[kind], 3) << name_of(kind);
  EXPECT_GT(clean, 3);
}

}  // namespace
}  // namespace rehearse::detail
