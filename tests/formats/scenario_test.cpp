#include "formats/scenario/scenario.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

Scenario read(const std::string& text, const ReadOptions& options = {}) {
  return read_scenario(std::make_shared<const Source>("s.yaml", text), options);
}

Job lower(const std::string& text, const ReadOptions& options = {}) {
  return read(text, options).lower([](Rank, std::uint32_t count) { return count - 1; });
}

// The script is on line 5, from column 3.
std::string with_program(const std::string& script, const std::string& more = "") {
  return fmt::format("version: 1\nranks: 3\ngroups: {{pair: [2, 0]}}\nprogram: |\n  {}\n{}", script, more);
}

void expect_refusal(const std::string& text, const std::string& expected, const ReadOptions& options = {}) {
  const std::string refusal = refusal_of([&] { lower(text, options); });
  EXPECT_NE(refusal.find(expected), std::string::npos) << text.substr(0, 300) << "\ngave " << refusal;
}

template <class Kind>
const Kind& work_of(const RankPlan& rank, std::size_t task) {
  return std::get<Kind>(rank.tasks.items.at(task).work);
}

TEST(Scenario, ReadsEveryKey) {
  const std::string text = R"yaml(version: 1
params: {n: 2, rate: 1e-3, fast: true, name: "7", nothing: ~, sizes: [1, [2]], peers: {0: 1, a: b}}
ranks: 2 * n
backend: gloo
groups: {ends: [world - 1, 0], even: "range(0, world, 2)"}
assume: [buffered]
expect: hang
steps: 1
program: |
  assert (rate, fast, name, nothing) == (0.001, True, "7", None) and peers == {0: 1, "a": "b"}
  assert sizes == [1, [2]], "each rank has its own copy"
  sizes[1].append(rank)
---
)yaml";
  const Scenario scenario = read(text);
  EXPECT_EQ(scenario.backend, Backend::gloo);
  EXPECT_EQ(scenario.assume, std::vector{Model::buffered});
  EXPECT_EQ(scenario.expected_kind, Kind::hang);

  const Plan plan = lower(text, {.backend = Backend::mpi, .params = {{"n", "9"}, {"n", "3"}}}).plan;
  EXPECT_EQ(plan.world().backend, Backend::mpi);
  EXPECT_EQ(plan.ranks.size(), 6U);
  EXPECT_EQ(plan.groups[GroupId{1}].members.ranks(), (std::vector{Rank{0}, Rank{5}}));
  EXPECT_EQ(plan.groups[GroupId{2}].members.ranks(), (std::vector{Rank{0}, Rank{2}, Rank{4}}));

  expect_refusal(text, "--set rat=1: the file has no param `rat`; did you mean `rate`?",
                 {.params = {{"rat", "1"}}});
  expect_refusal(text, "`fast` is a number or a bool in the file", {.params = {{"fast", "flase"}}});
}

TEST(Scenario, ReadsAFileAsWindowsSavesIt) {
  const Scratch scratch;
  const std::string path =
      scratch.write("s.yaml", "\xEF\xBB\xBFversion: 1\r\nranks: 1\r\nprogram: |\r\n  x = = 1");
  EXPECT_EQ(refusal_of([&] { read_scenario(path, {}); }), path + ":4:7: expected a value, but found `=`");
}

TEST(Scenario, CountsPlacesFromTheTopOfTheFile) {
  const Cases cases{
      {"|\n  x = 1\n  oops", "5:3"},
      {"|-  # déjà\n\n      x = 'é'; oops", "5:16"},
      {"|+\n  if 1:\n\n     oops\n\n", "6:6"},
      {"|2\n    # A comment.\n  oops", "5:3"},
      {"&anchor !!str |\n  x = '''\n  ''' + oops", "5:9"},
      {"\n  # A comment.\n  |\n    oops", "6:5"},
      {"len(oops)", "3:14"},
      {"'len(''a''); oops'", "3:23"},
      {R"("n = \"\u00e9\"\nn = oops")", "3:31"},
      {"\"x = 1  # A long\\\n  \\ comment.\\noops\"", "4:15"},
      {">\n  x = 1\n\n  oops", "6:3"},
  };
  for (const auto& [script, place] : cases) {
    expect_refusal("version: 1\nranks: 1\nprogram: " + script,
                   fmt::format("s.yaml:{}: on rank 0: `oops`", place));
  }
}

TEST(Scenario, RefusesBadFiles) {
  const std::string rest = "\nversion: 1\nranks: 2\nprogram: pass\n";
  std::string bomb = "params:\n  a0: &a0 [x, x]";
  for (int i = 1; i < 60; ++i) bomb += fmt::format("\n  a{0}: &a{0} [*a{1}, *a{1}]", i, i - 1);
  const Cases cases{
      {"# Nothing.", "s.yaml: the file is empty"},
      {"- 1", "a scenario must be a YAML map"},
      {",", "s.yaml"},
      {"version: 2\nnovel: 1", "1:10: unknown version `2`"},
      {"ranks: 1\nprogram: pass", "needs `version: 1`"},
      {"version: 1\nprogram: pass", "needs `ranks`"},
      {"version: 1\nranks: 1", "needs one of `program`"},
      {"version: 1\nranks:\n\nprogram: pass", "2:1: `ranks` must be an int, or an expression"},
      {"version: 1\nranks: 0\nprogram: pass", "2:8: `ranks` must be at least 1"},
      {"version: 1\nranks: 4 / 2\nprogram: pass", "2:8: `ranks` must be an int, not a float"},
      {"version: 1\nranks: 2 * n\nprogram: pass", "2:12: `n` is not defined"},
      {"version: 1\nranks: 10**10\nprogram: pass", "--max-ranks"},
      {"version: 1\nranks: 1\nprogram: [a]", "3:10: `program` must hold a script"},
      {"version: 1\nranks: 1\nprogram: |\nreference: pass", "`program` must hold a script"},
      {"version: 1\nranks: 1\nprogram: >\n  # Wait.\n  barrier()", "YAML joins these lines"},
      {"version: 1\nranks: 1\nprogram: 'pass  # Wait.\n  barrier()'", "YAML joins these lines"},
      {"version: 1\nranks: 1\nprogram: |\n  if 1:\n\tpass", "5:1: this line is indented with a tab"},
      {"version: 1\nranks: 1\nprogram: |\n    pass\n  pass", "5:3: this is not valid YAML"},
      {"version: 1\nranks: 1\nprogram: |\n  pass\x04\n  oops", "4:7: the control character"},
      {"version: 1\nranks: 1\nprogram: 'pass\n", "a quote is still open"},
      {"```yaml" + rest, "1:1: this is a Markdown fence"},
      {"version: 1\nranks:\u00A01\nprogram: pass", "2:7: this is a no-break space"},
      {"version: 1\nprogram: |\n\u00A0\u00A0pass\nranks: 1", "3:1: this is a no-break space"},
      {"My job" + rest, "1:1: this line is not `key: value`"},
      {"# A comment.\nMy job\n# Another." + rest, "2:1: this line is not `key: value`"},
      {"bakend: gloo" + rest, "1:1: unknown key `bakend`; did you mean `backend`?"},
      {"backend: glue" + rest, "1:10: unknown backend `glue`"},
      {"ranks: 3" + rest, "3:1: the key `ranks` is given twice"},
      {"tasks: pass" + rest, "never both"},
      {rest + "---\nranks: 3", "6:1: a second YAML document"},
      {"expect: hung" + rest, "did you mean `hang`?"},
      {"backend: mpi\nassume: [fused_batches]" + rest,
       "2:10: the model `fused_batches` does not apply to `mpi`"},
      {"steps: 2" + rest, "`steps` does not apply to a `program`"},
      {"schedule: 1f1b" + rest, "`schedule` does not apply to a `program`"},
      {"params: [1]" + rest, "`params` must be a map"},
      {"params: {a-b: 1}" + rest, "a param's name must be one that a script can use"},
      {"params: {rank: 1}" + rest, "scripts already have `rank`"},
      {"params: {overlap: no}" + rest, "1:19: `no` could be a bool or a str"},
      {"params: {a: 010}" + rest, "could mean octal"},
      {"params: {a: !!int '1'}" + rest, "YAML tag"},
      {"params: &p {a: *p}" + rest, "this alias lies inside what it stands for"},
      {"params: {a: " + std::string(5000, '[') + std::string(5000, ']') + "}" + rest, "--max-nesting"},
      {bomb + rest, "--max-file-bytes"},
      {"groups: {g: [0, 2]}" + rest, "1:17: the group `g` has rank 2, but the ranks are 0 to 1"},
      {"groups: {g: [0, 0]}" + rest, "has rank 0 twice"},
      {"groups: {g: []}" + rest, "has no members"},
      {"groups: {g: 1}" + rest, "must be a list of ranks"},
      {"groups: {world: [0]}" + rest, "`world` always holds every rank"},
  };
  for (const auto& [text, expected] : cases) expect_refusal(text, expected);
}

TEST(Program, LowersKernelsAndBuffers) {
  const Plan plan = lower(with_program(R"(x = feed(f"x{rank}", count=4, dtype="f16")
  y = compute("F", x, cost=2.5)
  scale(part(concat(*[x, y]), 1, 4), 0.1); fill(y, "next"); compute("G"))"))
                        .plan;
  const RankPlan& rank = plan.ranks[Rank{2}];
  const Buffer& x = rank.buffers[BufferId{0}];
  EXPECT_EQ(plan.names[plan.inputs[x.input].name], "x2");
  EXPECT_EQ(plan.names[plan.sites[x.site].variable], "x");
  EXPECT_EQ(plan.sites[rank.tasks[TaskId{0}].site].location, (Location{6, 7, 25}));
  std::string buffers;
  for (const Buffer& buffer : rank.buffers)
    buffers += text_of(plan.types[buffer.type]) + (buffer.is_activation ? "* " : " ");
  EXPECT_EQ(buffers, "f16[4] f16[4]* f16[8] f16[2] f16[2] f32[1]* ");
  EXPECT_EQ(plan.kernels[work_of<Compute>(rank, 0).kernel].cost, 2.5);
  EXPECT_EQ(plan.kernels[work_of<Compute>(rank, 3).kernel], (Kernel{Scale{{1, 10}}}));
  EXPECT_EQ(rank.lanes[rank.tasks[TaskId{4}].lane].kind, LaneKind::host);
}

TEST(Program, GivesEachTurnOfALoopItsOwnTypeAndKernel) {
  const Plan plan = lower(with_program("for n in [1, 2, 1]: compute(f'F{n}', zeros(n))")).plan;
  EXPECT_EQ(plan.types.size(), 2U);
  EXPECT_EQ(plan.kernels.size(), 2U);
  EXPECT_EQ(plan.type_of(Rank{0}, BufferId{4}).count(), 1);
}

TEST(Program, IssuesABatchWhenItsBlockEnds) {
  const Plan plan = lower(with_program(R"(with stream("side"), batch(async_op=True) as h:
      sending = isend(compute("F"), dst=(rank + 1) % world)
      recv(tensor=empty(), src=(rank - 1) % world)
  assert sending is h
  h.wait())") + "\nconnected: true\n")
                        .plan;
  const RankPlan& rank = plan.ranks[Rank{0}];
  const auto messages = rank.messages_of(work_of<Exchange>(rank, 1));
  ASSERT_EQ(messages.size(), 2U);
  EXPECT_EQ(messages[1].peer, Rank{2});
  EXPECT_EQ(plan.sites[messages[1].site].location.line, 7U);
  EXPECT_EQ(plan.sites[rank.tasks[TaskId{1}].site].location, (Location{5, 24, 20}));
  EXPECT_EQ(rank.edges.items, (std::vector<Edge>{{TaskId{0}, TaskId{1}}, {TaskId{1}, TaskId{2}}}));
  EXPECT_EQ(plan.names[rank.lanes[rank.tasks[TaskId{2}].lane].name], "main");
}

TEST(Program, AsksThePickerOnlyForRealChoices) {
  const Job job =
      lower(with_program("assert rank > 0 or (choose([5]), any_order('abc')) == (5, ['c', 'b', 'a'])"));
  ASSERT_EQ(job.picks.size(), 2U);
  EXPECT_EQ(job.picks[0].text, "'c'");
  EXPECT_EQ(job.picks[1].location, (Location{5, 36, 16}));
}

TEST(Program, RunsTheReferenceOnce) {
  const Scenario scenario =
      read(with_program("pass", "reference: fetch('a', zeros()); fetch('b', zeros(), ranks=[world - 1, 0])"));
  const auto reference = scenario.lower({}).reference.program();
  EXPECT_EQ(reference, scenario.lower({}).reference.program());
  EXPECT_EQ(reference->plan.ranks.size(), 1U);
  ASSERT_EQ(reference->outputs.size(), 2U);
  EXPECT_EQ(reference->outputs[0].owners.size(), 3U);
  EXPECT_EQ(reference->outputs[1].owners, (std::vector{Rank{0}, Rank{2}}));

  expect_refusal(with_program("pass", "reference: zeros(rank)"), "6:18: `reference` has no `rank`");
  expect_refusal(with_program("pass", "reference: barrier()"), "`reference` has no `barrier`");
  expect_refusal(with_program("pass", "reference: fetch('a', zeros(), [3])"), "`ranks` has rank 3");
}

TEST(Program, FollowsWhatGlooAllows) {
  const ReadOptions gloo{.backend = Backend::gloo};
  const Job job = lower(
      with_program("with stream('main'): isend(zeros(), rank, tag=4).wait(); synchronize(record())"), gloo);
  ASSERT_EQ(job.findings.size(), 1U);
  EXPECT_EQ(job.findings[0].severity, Severity::error);
  EXPECT_EQ(job.findings[0].ranks.size(), 3U);
  EXPECT_EQ(job.plan.channels[ChannelId{0}].tag, 4);
  expect_refusal(with_program("record_stream(zeros(), 'side')"), "`gloo` has no streams", gloo);
}

TEST(Program, RefusesBadArguments) {
  const Cases cases{
      {"send(zeros(), rank + 1)", "5:3: on rank 2: `dst` of `send` must be a rank from 0 to 2, not `3`"},
      {"recv(zeros(), -1)", "must be a rank from 0 to 2"},
      {"send(zeros(), True)", "must be an int, not `True`"},
      {"send(zeros(), 1.0)", "must be an int, not `1.0`"},
      {"send(1, zeros())", "`x` of `send` must be a buffer"},
      {"send(zeros(), 1, tag=-1)", "`tag` of `send` must be from 0"},
      {"barrier(group='pair')", "on rank 1: this rank is not in the group `pair`"},
      {"barrier(group='piar')", "did you mean `pair`?"},
      {"broadcast(zeros(), 1, group='pair')", "`root` of `broadcast` is 1, but it is a global rank"},
      {"barrier(async_op='no')", "must be True or False"},
      {"zeros(-1)", "must be from 0 to 2**50"},
      {"zeros(dtype='f33')", "unknown dtype `f33`"},
      {"compute('F', [zeros()])", "argument 2 of `compute` must be a buffer, not a list"},
      {"compute('F', cost=float('nan'))", "`cost` of `compute` must be from 0"},
      {"scale(zeros(), 1e-30)", "`k` of `scale` must be 0, or"},
      {"add(zeros(2), zeros(3))", "`b` of `add` must be f32[2], like `a`, but it is f32[3]"},
      {"copy(zeros(), out=zeros(dtype='i64'))", "`out` of `copy` must be f32[1]"},
      {"concat()", "needs at least one buffer"},
      {"concat(zeros(), zeros(dtype='f64'))", "argument 2 of `concat` must be f32[1]"},
      {"concat(zeros(2**50), zeros())", "more than 2**50 elements"},
      {"part(zeros(3), 0, 2)", "cannot split 3 elements into 2 equal parts"},
      {"part(zeros(4), 2, 2)", "`i` of `part` must be from 0 to 1"},
      {"all_gather(zeros(2), zeros())", "`out` of `all_gather` must be f32[3]"},
      {"reduce_scatter(zeros(), zeros(4))", "cannot split 4 elements evenly among 3 members"},
      {"reduce_scatter(zeros(), zeros(6))", "`out` of `reduce_scatter` must be f32[2]"},
      {"x = zeros(3); all_to_all(x, x)", "cannot work in place"},
      {"fetch('y', zeros(), ranks=[0])", "`ranks` is for `fetch` in `reference`"},
      {"with batch(): barrier()", "a batch holds only sends and receives"},
      {"with batch(), batch(): pass", "cannot start inside another"},
      {"with batch(): send(zeros(), 2); send(zeros(), 2, 'pair')", "must be in one group"},
      {"with batch(): wait(isend(zeros(), 1))", "wait for it after that"},
      {"with batch(), stream('side'): send(zeros(), 1)", "one call on one stream"},
      {"stream('side')", "write `with stream(...):`"},
      {"synchronize(barrier())", "needs a handle, not None"},
      {"choose([])", "needs at least one option"},
      {"if zeros() == 0: pass", "cannot compare a buffer with an int"},
  };
  for (const auto& [script, expected] : cases) expect_refusal(with_program(script), expected);
}

TEST(Program, SharesOneBudgetAmongTheRanks) {
  ReadOptions options;
  options.limits.script_steps.most = 10'000;
  expect_refusal(with_program("for i in range(1500): pass"), "on rank 2: the loop is past the limit",
                 options);
}

}  // namespace
}  // namespace rehearse::detail
