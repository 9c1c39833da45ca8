#include <fmt/core.h>
#include <gtest/gtest.h>

#include <numeric>

#include "base/random.h"
#include "plan/compiler/compile.h"
#include "tests/plan/graph_scripts.h"
#include "tests/sample_size.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

class RandomGraph {
 public:
  explicit RandomGraph(std::uint64_t seed)
      : random_(seed), ranks_(1 + random_.below(8)), microbatches_(1 + random_.below(3)) {
    keys = fmt::format(
        "ranks: {}\nsteps: 2\nmicrobatches: {}\nschedule: {}\n{}", ranks_, microbatches_,
        schedule_names()[random_.below(4)],
        pick({"client: multi", "client: multi", "client: single", "client: single\nexecution: eager"}));
    const std::uint32_t rows = (1 + random_.below(5)) * microbatches_;
    script = fmt::format("n, rows, values = {}, {}, []\n", 1 + random_.below(5), rows);
    script += fmt::format("with placement({}):\n", placement());
    script += fmt::format("  shared = variable('shared', [n, n], layout={}, dtype='f64')\n",
                          layout({"'S0'", "'S1'", "'B'"}));
    script += fmt::format("  gathered = to(variable('fused', [2 * n, n], layout={}, dtype='f64'), 'B')\n",
                          layout({"'S0'", "'S1'", "'B'"}));
    for (std::uint32_t blocks = 1 + random_.below(4); blocks > 0; --blocks) {
      script += fmt::format("with placement({}){}:\n", placement(), pick({"", ", recompute()"}));
      if (values_ == 0 || random_.below(4) == 0)
        add(fmt::format("{}('x{}', [{}, n], 'f64', {})", pick({"feed", "reader"}), values_, rows, layout()));
      for (std::uint32_t count = random_.below(4); count > 0; --count) add(expression());
      script += fmt::format("  fetch('y{}', {})\n", blocks, fetched());
    }
    if (random_.below(3) > 0) {
      script += fmt::format("  minimize(mean((values[-1] * {}) ** 2), {}, lr=0.01)\n", weight(),
                            pick({"'sgd'", "'sgd', momentum=0.5", "'adamw', eps=0.1"}));
    }
  }

  std::string keys;
  std::string script;

 private:
  std::string pick(std::initializer_list<std::string> options) {
    return std::data(options)[random_.below(options.size())];
  }

  std::string placement() {
    std::vector<std::int64_t> order(ranks_);
    std::iota(order.begin(), order.end(), 0);
    for (std::uint32_t i = 1; i < ranks_; ++i) std::swap(order[i], order[random_.below(i + 1)]);
    axes_ = 1 + random_.below(3);
    Placement chosen;
    for (std::uint32_t left = ranks_; chosen.mesh.size() < axes_; left /= chosen.mesh.back()) {
      const std::uint32_t most = chosen.mesh.size() + 1 < axes_ ? std::min(left, 5 - axes_) : left;
      chosen.mesh.push_back(1 + std::max(random_.below(most), random_.below(most)));
    }
    for (std::int64_t i = 0; i < element_count(chosen.mesh); ++i)
      chosen.ranks.push_back(id_at<Rank>(order[i]));
    return text_of(chosen);
  }

  std::string layout(std::initializer_list<std::string> entries = {"'S0'", "'S1'", "'B'", "'P'"}) {
    std::string text = pick(entries);
    for (std::uint32_t axis = 1; axis < axes_; ++axis) text += ", " + pick(entries);
    return axes_ == 1 ? text : "[" + text + "]";
  }

  std::string value() {
    return fmt::format("values[{}]", std::max(random_.below(values_), random_.below(values_)));
  }

  std::string weight() {
    return fmt::format("variable('b{}', [n], layout={}, dtype='f64')", names_++, layout({"'S0'", "'B'"}));
  }

  std::string expression() {
    const std::string x = value();
    const std::string y = value();
    const std::string matrix = fmt::format("variable('w{}', [n, n], layout={}, dtype='f64')", names_++,
                                           layout({"'S0'", "'S1'", "'B'"}));
    return pick({"to(" + x + ", " + layout() + ")",
                 "to(" + x + ", " + layout() + ") + " + y,
                 x + " @ " + matrix,
                 "tanh(" + x + " @ " + matrix + ")",
                 x + " * " + y,
                 x + " - " + weight(),
                 "softmax(" + x + ", 1)",
                 x + " - mean(" + y + ", 1, True)",
                 x + " @ shared",
                 x + " @ to(" + matrix + ", 'B')",
                 x + " @ gathered[:n] + " + y + " @ tanh(gathered[n:] * shared)",
                 x + " @ transpose(to(shared, 'B'))",
                 x + " @ transpose(shared * 0.5)",
                 x + " + sum(" + y + ", 0) / 4",
                 "layer_norm(" + x + ", [n], " + weight() + ")",
                 "tanh(" + x + " @ transpose(" + y + ")) @ " + x,
                 "reshape(to(reshape(" + x + ", [-1]), " + layout({"'S0'", "'B'", "'P'"}) + "), [-1, n])",
                 "slice(concat([" + x + ", " + y + "], 1), 1, 1, n + 1)",
                 "log_softmax(" + x + ", 0)",
                 x + " + embedding(feed('ids', [rows], 'i64', " + layout({"'S0'", "'B'"}) + "), shared)"});
  }

  std::string fetched() {
    const std::string x = value();
    return pick(
        {x, "to(" + x + ", " + layout() + ")", "sum(" + x + ")", "sum(" + x + ", 0)", weight() + " * 2"});
  }

  void add(const std::string& expression) {
    script += "  values.append(" + expression + ")\n";
    ++values_;
  }

  Random random_;
  std::uint32_t ranks_;
  std::uint32_t microbatches_;
  std::uint32_t axes_ = 1;
  std::uint32_t values_ = 0;
  std::uint32_t names_ = 0;
};

void try_random_graphs(std::uint64_t first_seed, std::uint64_t count) {
  for (std::uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    const RandomGraph graph(seed);
    SCOPED_TRACE(fmt::format("seed {}\n{}\n{}", seed, graph.keys, graph.script));
    EXPECT_EQ(refusal_of([&] { EXPECT_EQ(faults_of(scenario_of(graph.keys, graph.script)), ""); }),
              "no error");
  }
}

TEST(Compiler, RandomGraphsAreProvedAndEqualEager) { try_random_graphs(0, sample_size(300)); }
// Run it with --gtest_also_run_disabled_tests.
TEST(Compiler, DISABLED_ThousandsOfRandomGraphs) { try_random_graphs(300, 5000); }

}  // namespace
}  // namespace rehearse::detail
