#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <numeric>

#include "base/random.h"
#include "checker/values/outputs.h"
#include "commands/check.h"
#include "commands/simulate.h"
#include "formats/scenario/scenario.h"
#include "graph/graph_builder.h"
#include "plan/causes/cause.h"
#include "plan/compiler/compile.h"
#include "report/explain/explain.h"
#include "sim/run.h"
#include "sim/schedulers/depth_first.h"
#include "tests/sample_size.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

// The script begins on line 4 if there is one line of keys.
Scenario scenario_of(const std::string& keys, std::string_view script) {
  std::string text = "version: 1\n" + keys + "\ngraph: |\n  ";
  for (const char c : script) text += c == '\n' ? "\n  " : std::string(1, c);
  return read_scenario(std::make_shared<const Source>("test.yaml", text + "\n"), {});
}

Job job_of(const std::string& keys, std::string_view script) { return scenario_of(keys, script).lower({}); }

// Proofs cover the order and the slices, and the simulated run compares real numbers with the eager ones.
std::string faults_of(const Scenario& scenario) {
  for (const bool simulates : {false, true}) {
    const Result result = simulates ? Result(simulate_scenario(scenario, {})) : check_scenario(scenario, {});
    for (const Finding& finding : result.findings)
      if (!cause_if<causes::UnlikeWholeBatch>(finding)) return explain(finding).message;
    if (result.verdict == Verdict::inconclusive) return "inconclusive";
    for (const std::string& note : notes_of(result))
      if (note.find("not proved") != std::string::npos) return note;
  }
  return "";
}

// The collectives and messages of rank 0, by label.
std::string calls_of(const Job& job) {
  std::string calls;
  for (const Task& task : job.plan.ranks[Rank{0}].tasks) {
    const std::string& label = job.plan.names[job.plan.sites[task.site].label];
    if (task.is_call()) calls += (calls.empty() ? "" : " ") + label.substr(0, label.find(' '));
  }
  return calls;
}

class RandomGraph {
 public:
  explicit RandomGraph(std::uint64_t seed)
      : random_(seed), ranks_(1 + random_.below(6)), microbatches_(1 + random_.below(3)) {
    keys = fmt::format(
        "ranks: {}\nsteps: 2\nmicrobatches: {}\nschedule: {}\n{}", ranks_, microbatches_,
        schedule_names()[random_.below(4)],
        pick({"client: multi", "client: multi", "client: single", "client: single\nexecution: eager"}));
    const std::uint32_t rows = (1 + random_.below(5)) * microbatches_;
    script = fmt::format("n, rows, values = {}, {}, []\n", 1 + random_.below(5), rows);
    script += fmt::format("with placement({}):\n", placement());
    script += fmt::format("  shared = variable('shared', [n, n], layout={}, dtype='f64')\n",
                          layout({"'S0'", "'S1'", "'B'"}));
    for (std::uint32_t blocks = 1 + random_.below(4); blocks > 0; --blocks) {
      script += fmt::format("with placement({}):\n", placement());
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
    axes_ = 1 + random_.below(2);
    const std::uint32_t height = axes_ == 1 ? 1 : std::min(ranks_, 1 + random_.below(3));
    const std::uint32_t width = std::max(random_.below(ranks_ / height), random_.below(ranks_ / height)) + 1;
    std::string rows;
    for (auto row = order.begin(); row != order.begin() + std::ptrdiff_t{height} * width; row += width)
      rows += text_of(Shape(row, row + width)) + ",";
    return axes_ == 1 ? rows.substr(0, rows.size() - 1) : "[" + rows + "]";
  }

  std::string layout(std::initializer_list<std::string> entries = {"'S0'", "'S1'", "'B'", "'P'"}) {
    const std::string outer = pick(entries);
    return axes_ == 1 ? outer : "[" + outer + ", " + pick(entries) + "]";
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
    return pick({"to(" + x + ", " + layout() + ")", "to(" + x + ", " + layout() + ") + " + y,
                 x + " @ " + matrix, "tanh(" + x + " @ " + matrix + ")", x + " * " + y, x + " - " + weight(),
                 "softmax(" + x + ", 1)", x + " - mean(" + y + ", 1, True)", x + " @ shared",
                 x + " @ transpose(shared * 0.5)", x + " + sum(" + y + ", 0) / 4",
                 "layer_norm(" + x + ", [n], " + weight() + ")",
                 "tanh(" + x + " @ transpose(" + y + ")) @ " + x,
                 "reshape(to(reshape(" + x + ", [-1]), " + layout({"'S0'", "'B'", "'P'"}) + "), [-1, n])",
                 "slice(concat([" + x + ", " + y + "], 1), 1, 1, n + 1)", "log_softmax(" + x + ", 0)",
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

TEST(Compiler, EveryConversionOnAMeshIsRight) {
  for (const char* target : {"[[4, 0, 3], [1, 5, 2]]", "[[5, 1], [0, 6]]"}) {
    const std::string script = fmt::format(R"(entries = ["S0", "S1", "B", "P"]
layouts = [[a, b] for a in entries for b in entries]
with placement([[4, 0, 3], [1, 5, 2]]):
  sources = [feed(f"x{{i}}", [5, 2], layout=layout) * 2 for i, layout in enumerate(layouts)]
with placement({}):
  for i, x in enumerate(sources):
    for j, layout in enumerate(layouts):
      fetch(f"y{{i}}_{{j}}", to(x, layout) * 3))",
                                           target);
    EXPECT_EQ(faults_of(scenario_of("ranks: 7", script)), "") << target;
  }
}

TEST(Compiler, TheSampleScenariosAreProved) {
  for (const auto& entry : std::filesystem::directory_iterator(REHEARSE_SOURCE_DIR "/scenarios/graphs")) {
    ReadOptions options;
    if (entry.path().stem() == "feed_and_fetch") options.params = {{"rows", "10"}};
    EXPECT_EQ(faults_of(read_scenario(entry.path().string(), options)), "") << entry.path();
  }
}

TEST(Compiler, ConversionsUseTheMatchingCollective) {
  for (const auto& [from, to, calls] :
       std::initializer_list<std::array<const char*, 3>>{{"P", "B", "all_reduce"},
                                                         {"P", "S1", "reduce_scatter"},
                                                         {"S0", "B", "all_gather"},
                                                         {"S0", "S1", "all_to_all"},
                                                         {"B", "S0", ""}}) {
    const std::string script =
        fmt::format("with placement([0, 1]): fetch('y', to(feed('x', [4, 3], layout='{}'), '{}'))", from, to);
    EXPECT_EQ(calls_of(job_of("ranks: 2", script)), calls) << from << " to " << to;
  }
}

// For each kind of collective, the elements of the whole tensors that rank 0 takes part in, along one mesh
// axis.
using Volumes = std::map<Pattern, std::int64_t>;

Volumes volumes_of(const Job& job, Rank neighbour) {
  Volumes volumes;
  for (const Task& task : job.plan.ranks[Rank{0}].tasks) {
    const auto* const collective = std::get_if<Collective>(&task.work);
    EXPECT_EQ(task.is_call(), collective != nullptr);
    if (collective == nullptr || job.plan.group_of(collective->channel).members[1] != neighbour) continue;
    volumes[collective->pattern] += std::max(job.plan.type_of(Rank{0}, collective->input).count(),
                                             job.plan.type_of(Rank{0}, collective->output).count());
  }
  return volumes;
}

// Two of Megatron's blocks on a mesh of 2 replicas by 2 parts. The input is tall, so that to gather a weight
// would be the cheapest choice for one operator.
Job two_blocks(std::string_view between, std::string_view weights) {
  return job_of("ranks: 4", fmt::format(R"(whole, between = ["S0", "B"], ["S0", "{0}"]
def weight(name, shape, split):
  return to(variable(name, shape, layout=[{1}, split]), ["B", split])
with placement([[0, 1], [2, 3]]):
  x = feed("x", [2, 64, 4], layout=between)
  for i in range(2):
    h = relu(to(x, whole) @ weight(f"up{{i}}", [4, 8], "S1"))
    x = x + to(h @ weight(f"down{{i}}", [8, 4], "S0"), between)
  minimize(mean(x * x)))",
                                        between, weights));
}

TEST(Compiler, ABackwardPassMovesWhatTheTextbookSays) {
  using enum Pattern;
  constexpr Rank other_part{1};
  constexpr Rank other_replica{2};
  constexpr std::int64_t activation = 64L * 4;
  constexpr std::int64_t own_weights = 4L * (4 * 8 / 2);
  // Each block converts on the way in and on the way out. The feed needs no gradient.
  const Job tensor = two_blocks("B", "'B'");
  EXPECT_EQ(volumes_of(tensor, other_part), (Volumes{{all_reduce, 3 * activation}}));
  EXPECT_EQ(volumes_of(tensor, other_replica), (Volumes{{all_reduce, own_weights}}));
  const Job sequence = two_blocks("S1", "'B'");
  EXPECT_EQ(volumes_of(sequence, other_part),
            (Volumes{{all_gather, 4 * activation}, {reduce_scatter, 3 * activation}}));
  EXPECT_EQ(volumes_of(sequence, other_replica), (Volumes{{all_reduce, own_weights}}));
  const Job sharded = two_blocks("B", "'S0' if split == 'S1' else 'S1'");
  EXPECT_EQ(volumes_of(sharded, other_part), (Volumes{{all_reduce, 3 * activation}}));
  EXPECT_EQ(volumes_of(sharded, other_replica),
            (Volumes{{all_gather, own_weights}, {reduce_scatter, own_weights}}));
}

TEST(Compiler, FetchesKeepTheLayoutsThatUsersExpect) {
  for (const auto& [expression, layout] :
       std::initializer_list<std::array<const char*, 2>>{{"relu(rows) + whole", "S0"},
                                                         {"rows @ whole", "S0"},
                                                         {"whole @ columns", "S1"},
                                                         {"transpose(rows, 0, 1)", "S1"},
                                                         {"relu(columns @ rows)", "B"},
                                                         {"columns @ rows + whole", "B"},
                                                         {"sum(rows)", "B"},
                                                         {"sum(rows, 1)", "S0"}}) {
    const Job job = job_of("ranks: 2", fmt::format(R"(with placement([0, 1]):
  rows, columns, whole = [feed(layout, [4, 4], layout=layout) for layout in ["S0", "S1", "B"]]
  fetch("y", {}))",
                                                   expression));
    const auto fetch = std::ranges::find_if(job.plan.kernels, [](const Kernel& kernel) {
      return std::holds_alternative<Fetch>(kernel.function);
    });
    EXPECT_EQ(text_of(fetch->claim.value_or(Claim{}).layouts.result), layout) << expression;
  }
}

constexpr std::string_view pipeline = R"(with placement([0]): h = feed("x", [8, 2])
for stage in range(stages):
  with placement([stage % world]): h = tanh(h @ variable(f"w{stage}", [2, 2]))
with placement([(stages - 1) % world]): minimize(sum(h)))";

std::string pipeline_keys(const std::string& schedule, int ranks, int stages, int microbatches) {
  return fmt::format("ranks: {}\nparams: {{stages: {}}}\nmicrobatches: {}\nschedule: {}", ranks, stages,
                     microbatches, schedule);
}

Timing timing_of(const std::string& schedule, int stages) {
  return simulate_scenario(scenario_of(pipeline_keys(schedule, 4, stages, 8), pipeline), {}).timing;
}

std::string peaks_in(const Timing& timing) {
  Shape peaks;
  for (const Peaks& rank : timing.ranks) peaks.push_back(static_cast<std::int64_t>(rank.live));
  return text_of(peaks);
}

TEST(Compiler, SchedulesKeepTheirPromises) {
  EXPECT_EQ(peaks_in(timing_of("gpipe", 4)), "[8, 8, 8, 8]");
  EXPECT_EQ(peaks_in(timing_of("1f1b", 4)), "[4, 3, 2, 1]");
  EXPECT_EQ(peaks_in(timing_of("interleaved", 8)), "[11, 9, 7, 5]");
  EXPECT_LE(timing_of("1f1b", 4).makespan, timing_of("gpipe", 4).makespan);
  EXPECT_LT(timing_of("zero-bubble", 4).makespan, timing_of("1f1b", 4).makespan);
  EXPECT_LT(timing_of("interleaved", 8).makespan, timing_of("1f1b", 8).makespan);
}

TEST(Compiler, APipelineTakesItsIdealTime) {
  const auto makespan = [](const std::string& keys) {
    const Scenario scenario = scenario_of("ranks: 4\n" + keys, R"(with placement([0]): h = feed("x", [8, 2])
for stage in range(world):
  with placement([stage]): h = tanh(h)
fetch("y", h))");
    return simulate_scenario(scenario, {}).timing.makespan;
  };
  EXPECT_EQ(makespan("microbatches: 8"), 8 + 4 - 1);
  EXPECT_EQ(makespan("steps: 8"), 8 + 4 - 1);
  EXPECT_EQ(makespan("steps: 8\nclient: single\nexecution: eager"), 8 * 4);
}

TEST(Compiler, ThePlanDoesNotGrowWithTheMicrobatches) {
  const auto tasks = [](int microbatches) {
    return job_of(pipeline_keys("1f1b", 2, 2, microbatches), pipeline).plan.ranks[Rank{1}].tasks.size();
  };
  EXPECT_EQ(tasks(2), tasks(8));
}

TEST(Compiler, OneStageHasNoPipelineMachinery) {
  for (const char* schedule : {"1f1b", "interleaved", "zero-bubble"}) {
    const RankPlan plan = job_of(pipeline_keys(schedule, 1, 3, 4), pipeline).plan.ranks[Rank{0}];
    EXPECT_TRUE(std::ranges::none_of(plan.tasks, &Task::is_call)) << schedule;
    EXPECT_EQ(std::ranges::max(plan.buffers, {}, &Buffer::slots).slots, 1) << schedule;
  }
}

TEST(Compiler, AHostLaunchesFourStepsAheadAndNoMore) {
  const Job job = job_of("steps: 9\n" + pipeline_keys("1f1b", 2, 2, 2), pipeline);
  const PreparedPlan prepared(job.plan);
  for (const Rank rank : job.plan.ranks.ids()) {
    const auto& tasks = job.plan.ranks[rank].tasks;
    const auto finish = id_at<TaskId>(std::ranges::find(tasks, Role::finish, &Task::role) - tasks.begin());
    const Moment first_finish = start_of(prepared.acts.id(rank, finish, 0));
    DepthFirstScheduler scheduler(first_finish);
    const std::vector<Moment> order =
        simulate(prepared, Joins(prepared.pairing, Model::unbuffered), scheduler).order;
    const auto is_launch = [&](Moment moment) {
      const ActId act = act_of(moment);
      return moment == start_of(act) && prepared.acts[act].rank == rank &&
             prepared.acts.task(act).role == Role::launch;
    };
    EXPECT_EQ(std::count_if(order.begin(), std::ranges::find(order, first_finish), is_launch), 4);
  }
}

TEST(Compiler, AProofCostsTheSameForAnyNumberOfSteps) {
  const Scenario scenario = scenario_of("steps: 10**9\n" + pipeline_keys("1f1b", 2, 2, 2), pipeline);
  EXPECT_EQ(check_scenario(scenario, {}).verdict, Verdict::proved);
  EXPECT_NE(refusal_of([&] { simulate_scenario(scenario, {}); }).find("--max-tasks"), std::string::npos);
}

TEST(Compiler, EveryClientAndScheduleFetchesTheSameInTheOrderAsked) {
  const auto fetches_under = [](const std::string& keys) {
    std::vector<std::pair<std::string, Tensor>> fetched;
    SimulationOptions options;
    options.fetches.on_fetches = [&](const Plan& plan, const Fetches& fetches) {
      for (const Fetched& one : fetches[Rank{0}])
        fetched.emplace_back(name_fetched_by(plan, Rank{0}, one.task), one.value);
    };
    simulate_scenario(scenario_of("ranks: 3\nsteps: 3\nmicrobatches: 2\n" + keys, R"(with placement([2, 1]):
  h = tanh(feed("x", [6, 2], layout="S0") @ variable("w", [2, 2]))
with placement([0]):
  early = h * 2
  loss = mse_loss(early, feed("target", [6, 2]))
  fetch("loss", loss)
  fetch("early", early)
  minimize(loss, lr=0.5))"),
                      options);
    return fetched;
  };
  const auto expected = fetches_under("client: multi");
  ASSERT_EQ(expected.size(), 6);
  for (const char* keys : {"client: single", "client: single\nexecution: eager", "schedule: gpipe",
                           "schedule: interleaved", "schedule: zero-bubble", "backend: gloo"}) {
    EXPECT_EQ(fetches_under(keys), expected) << keys;
  }
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_EQ(expected[i].first, i % 2 == 0 ? "loss" : "early");
}

TEST(Compiler, AWrongFeedIsRefusedByName) {
  const Scenario scenario = scenario_of(
      "ranks: 1", "with placement([0]): fetch('y', feed('images', [2, 3]) + reader('noise', [2, 3]))");
  for (const auto& [name, type, expected] :
       std::initializer_list<std::tuple<const char*, TensorType, const char*>>{
           {"image", {DType::f32, {2, 3}}, "`images`"},
           {"images", {DType::f32, {3, 2}}, "shape [2, 3]"},
           {"images", {DType::f64, {2, 3}}, "dtype f32"},
           {"noise", {DType::f32, {2, 3}}, "is a reader"}}) {
    SimulationOptions options;
    options.feeds.tensors[name] = Tensor(type);
    const std::string refusal = refusal_of([&] { simulate_scenario(scenario, options); });
    EXPECT_NE(refusal.find(expected), std::string::npos) << refusal;
  }
}

TEST(Compiler, ASchedulesFileMustFitTheGraph) {
  const Scratch scratch;
  const auto outcome = [&](std::string_view csv, int stages, int microbatches) {
    const std::string keys = pipeline_keys(scratch.write("s.csv", csv), 2, stages, microbatches);
    std::string faults;
    const std::string refusal = refusal_of([&] { faults = faults_of(scenario_of(keys, pipeline)); });
    return refusal == "no error" ? faults : refusal;
  };
  const std::string_view reversed = "0F0,0F1,0B1,0B0\n1F0,1F1,1B1,1B0\n";
  EXPECT_EQ(outcome(reversed, 2, 2), "");
  for (const auto& [actual, expected] : std::initializer_list<std::pair<std::string, const char*>>{
           {outcome(reversed, 2, 4), "has 2 micro-batches, but the graph has `microbatches: 4`"},
           {outcome(reversed, 3, 2), "has 2 stages, but the graph's placements make 3"},
           {outcome("0F0,0B0\n1F0,1B0\n2F0,2B0\n", 3, 1), "stages 0 and 2 on different ranks"},
           {outcome("0F0,0B0,0F1,0B1\n1F0,1F1,1B0,1B1\n", 2, 2), "s.csv:1:5: `0B0` can never start"},
           {outcome("0F0,0F1,0B0,0B1\n1F0,1F1,1B0\n", 2, 2), "1B1"}}) {
    EXPECT_NE(actual.find(expected), std::string::npos) << actual;
  }
}

TEST(Compiler, NeedsNoScriptAndSwapsVariablesSafely) {
  GraphBuilder builder(/*rank_count=*/2, /*steps=*/3);
  builder.context.placement = builder.placement(placement_of({Rank{1}, Rank{0}}));
  const NodeId a = builder.variable("a", {DType::f32, {4}}, {}, {AxisLayout::split(0)});
  const NodeId b = builder.variable("b", {DType::f32, {4}}, {}, {AxisLayout::split(0)});
  builder.update(a, b);
  builder.update(b, a);
  builder.fetch("y", builder.to(a, {AxisLayout::broadcast()}));
  Job job = compile(std::move(builder).finish(), {.rank_count = 2});
  EXPECT_EQ(faults_of({.lower = [&](const Picker&) { return job; }}), "");
}

TEST(GraphScript, HasEveryOperatorAndKeepsPythonsOwnFunctions) {
  EXPECT_EQ(faults_of(scenario_of("ranks: 2\nmicrobatches: 2", R"(with placement([1, 0]):
  x = feed("x", [4, 3], layout="S1")
  assert x.shape == (2, 3) and x.ndim == 2 and x.dtype == "f32"
  assert sum([1, 2], 3) == 6 and abs(-2) == 2 and pow(2, 3) == 8
  y = sum([f(x) for f in [neg, detach, abs, relu, exp, tanh, sigmoid, silu, gelu, softmax, log_softmax]])
  y += sum(f(x, 2) for f in [add, sub, mul, div, pow]) + log(sqrt(1 + x ** 2)) - 1 / (2 ** -x)
  fetch("masks", concat([f(x, 0.5) for f in [eq, ne, lt, le, gt, ge]], axis=1))
  fetch("chosen", where(gt(x, 0), y, full_like(x, 2)).cast("f64").mean(axis=1, keepdims=True))
  table = variable("table", [2, 3], init=[[1, 2, 3], [4, 5, 6.5]])
  rows = embedding(feed("ids", [4], dtype="i64"), table)
  fetch("shapes", permute(transpose(reshape(rows, [-1, 3, 1]), 1, 2), [0, 2, 1]).slice(1, start=1))
  fetch("table", transpose(table))
  minimize(cross_entropy(layer_norm(y + rows, [3]), feed("labels", [4], dtype="i64")), "adamw",
           betas=(0.8, 0.9)))")),
            "");
}

TEST(GraphScript, ErrorsPointAtTheirLine) {
  for (const auto& [line, expected] : std::initializer_list<std::array<const char*, 2>>{
           {"  x @ x", "matmul"},
           {"  x + 'a'", "tensor"},
           {"  relu([x])", "a tensor or a number"},
           {"  to(x, 'S2')", "splits an axis"},
           {"  to(x, ['B', 'B'])", "2 entries"},
           {"  feed('y', [3, 3])", "2 equal micro-batches"},
           {"  feed('y', [-2])", "-2"},
           {"  feed('y', [2], dtype='f33')", "dtype"},
           {"  variable('x', [3])", "already an input"},
           {"  variable('w', [2, 2], init=[[1, 2], [3]])", "equal lengths"},
           {"  fetch('w', variable('w', [3], layout='P'))", "cannot have the layout P"},
           {"  fetch('y', x); fetch('y', x)", "already a fetch"},
           {"  minimize(sum(x))", "nothing to train"},
           {"relu(x)", "no placement"},
           {"placement([0])", "with placement"},
           {"with placement([0, 2]): pass", "rank 2"},
           {"with placement([[0, 1], [0]]): pass", "equally long"},
           {"rank", "runs once"}}) {
    const std::string script = std::string("with placement([0, 1]):\n  x = feed('x', [4, 3])\n") + line;
    const std::string refusal = refusal_of([&] { job_of("ranks: 2\nmicrobatches: 2", script); });
    EXPECT_TRUE(refusal.starts_with("test.yaml:7:")) << refusal;
    EXPECT_NE(refusal.find(expected), std::string::npos) << refusal;
  }
}

TEST(GraphScript, BadKeysAreRefused) {
  for (const auto& [key, expected] :
       std::initializer_list<std::array<const char*, 2>>{{"execution: eager", "needs `client: single`"},
                                                         {"schedule: gpip", "gpipe"},
                                                         {"schedule: absent.csv", "absent.csv"},
                                                         {"reference: x", "its own reference"},
                                                         {"microbatches: 2**30", "--max-tasks"}}) {
    const std::string keys = std::string("ranks: 1\n") + key;
    const std::string refusal =
        refusal_of([&] { job_of(keys, "with placement([0]): fetch('y', feed('x', [2**30]))"); });
    EXPECT_NE(refusal.find(expected), std::string::npos) << refusal;
  }
}

}  // namespace
}  // namespace rehearse::detail
