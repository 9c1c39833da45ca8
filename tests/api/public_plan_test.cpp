#include <functional>

#include "tests/api/public_support.h"
#include "tests/scratch.h"

namespace rehearse::planning {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

std::string printed_script(const std::string& text) {
  return compile(Scenario::from_text("version: 1\n" + text));
}

TaskGraph both_send_first_in_order(const TaskGraphOptions& options = {.ranks = 2}) {
  TaskGraph tasks(options);
  for (int rank = 0; rank < 2; ++rank) {
    tasks.lane("stream", rank, {.ordered = true});
    const Buffer mine = tasks.buffer("mine", rank, {DType::f32, {1 << 20}}, {.zeros = true});
    const Buffer theirs = tasks.buffer("theirs", rank, {DType::f32, {1 << 20}});
    tasks.task("idle", rank, {.lane = "stream", .does = Work::wait()});
    tasks.task("send", rank, {.lane = "stream", .does = Work::send(mine, 1 - rank)}, {"job.plan", 10 + rank});
    tasks.task("recv", rank, {.lane = "stream", .does = Work::recv(theirs, 1 - rank)},
               {"job.plan", 20 + rank});
  }
  return tasks;
}

TEST(PublicPlan, KernelsAndViewsAreThoseOfAScript) {
  TaskGraph tasks({.ranks = 1,
                   .reference_kernels = "fetch('y', buffer('z', [2], init=0), [0])",
                   .repeats = false,
                   .omissions = {"the loader"}});
  const TensorType two{DType::f32, {2}};
  const Buffer a = tasks.buffer(
      "a", 0, two, {.init = InputPart{"w"}, .activation = true, .meaning = "it", .microbatch = 3});
  const Buffer b = tasks.buffer("b", 0, two, {.zeros = true});
  const Buffer c = tasks.buffer("c", 0, {DType::f32, {4}});
  tasks.buffer("half", 0, two, {.dtype = "bf16"});
  const Buffer odd = tasks.view("odd", {{c, 4, 4, 8, 2}}, two);
  tasks.lane("host", 0, {.ordered = true, .kind = "host"});
  int count = 0;
  for (const Work& work :
       {Work::feed({"x"}, b), Work::compute("K", {a}, {b, c}), Work::add(a, odd, b),
        Work::scale(a, 2, 6, b).accumulating(), Work::copy(a, odd), Work::concat({a, b}, c),
        Work::part(c, 1, b), Work::fetch("y", b), Work::wait(true), Work::free(a)})
    tasks.task("t" + std::to_string(count++), 0, {.lane = "host", .does = work});
  tasks.after_gap(0);
  tasks.stop_early(0, true);
  tasks.finding({.kind = Kind::race, .severity = Severity::warning, .message = "seen", .ranks = {0}});
  EXPECT_EQ(compile(tasks), printed_script(R"(ranks: 1
repeats: false
omissions: [the loader]
reference:
  kernels: fetch('y', buffer('z', [2], init=0), [0])
tasks: |
  a = buffer("a", 0, [2], init=feed("w"), activation=True, meaning="it", microbatch=3)
  b = buffer("b", 0, [2], init=0)
  c = buffer("c", 0, [4])
  buffer("half", 0, [2], "bf16")
  odd = view("odd", [(c, 4, 4, 8, 2)], [2])
  host = lane("host", 0, kind="host", ordered=True)
  for i, work in enumerate([feed("x", out=b), compute("K", a, out=[b, c]), add(a, odd, out=b),
                            scale(a, divisor=3, add_to=b), copy(a, out=odd), concat(a, b, out=c),
                            part(c, position=1, out=b), fetch("y", b), wait(transient=True), free(a)]):
    task(f"t{i}", 0, lane=host, does=work)
  after_gap(0)
  stop_early(0, died=True)
  finding("race", "seen", severity="warning", ranks=[0])
)"));
}

TEST(PublicPlan, CallsAreThoseOfAScript) {
  TaskGraph tasks({.ranks = 2, .steps = 2, .backend = "mpi"});
  tasks.group("back", {1, 0}, "gloo");
  tasks.group("back", {1, 0}, "gloo");
  const Buffer x = tasks.buffer("x", 0, {DType::f64, {2}}, {.rate = 2, .slots = 3});
  const Buffer y = tasks.buffer("y", 0, {DType::f64, {4}});
  std::vector<Task> made;
  for (const Work& work :
       {Work::send(x, 1, {.tag = 7, .mode = "synchronous"}),
        Work::batch({Work::send({}, 1), Work::recv(x, 1, {.accepts_less = true, .wildcard = true})}),
        Work::all_reduce(x, x, {.group = "back", .op = "max"}), Work::all_gather(x, y, {.nonblocking = true}),
        Work::reduce_scatter(y, x), Work::all_to_all(x, y, {.splits = {2, 0}, .out_splits = {1, 3}}),
        Work::broadcast(x, 0), Work::broadcast(x, 1), Work::reduce(x, {}, 1), Work::gather(x, y, 0),
        Work::scatter({}, x, 1), Work::barrier({.traffic = "group_setup"}), Work::new_group()})
    made.push_back(tasks.task("t" + std::to_string(made.size()), 0,
                              {.acts = 2, .lane = "q", .does = work, .detached = true}));
  tasks.order(made);
  tasks.order(made);
  EXPECT_EQ(compile(tasks), printed_script(R"(ranks: 2
steps: 2
backend: mpi
groups: {back: {ranks: [1, 0], backend: gloo}}
tasks: |
  x = buffer("x", 0, [2], "f64", rate=2, slots=3)
  y = buffer("y", 0, [4], "f64")
  q = lane("q", 0)
  works = [send(x, 1, tag=7, mode="synchronous"), [send(None, 1), recv(x, 1, accepts_less=True, wildcard=True)],
           all_reduce(x, out=x, group="back", op="max"), all_gather(x, out=y, nonblocking=True),
           reduce_scatter(y, out=x), all_to_all(x, out=y, splits=[2, 0], out_splits=[1, 3]),
           broadcast(x, root=0), broadcast(out=x, root=1), reduce(x, root=1), gather(x, out=y, root=0),
           scatter(out=x, root=1), barrier(traffic="group_setup"), new_group()]
  order(q, [task(f"t{i}", 0, acts=2, lane=q, does=work, detached=True) for i, work in enumerate(works)] * 2)
)"));
}

TEST(PublicPlan, FindingsNameThePlacesThatTheUserChose) {
  const Result result = check(both_send_first_in_order());
  ASSERT_TRUE(result.has(Kind::hang)) << result;
  EXPECT_THAT(testing::PrintToString(result.findings[0].locations),
              AllOf(HasSubstr("job.plan:10:1"), HasSubstr("job.plan:11:1")));

  const detail::Scratch scratch;
  const std::string path = scratch.write("model.plan", "first\nthe loop goes here\n");
  TaskGraph tasks;
  const Task a = tasks.task("a", 0);
  tasks.control(a, tasks.task("b", 0, {}, {path, 2, 5}), {.name = "guard"}, {path, 2, 10});
  const ControlEdge edge = check(tasks, {.edges = true}).edges.at(0);
  EXPECT_EQ(edge.name + testing::PrintToString(edge.location), "guard" + path + ":2:10");
  EXPECT_THAT(public_refusal([&] { tasks.task("c", 0, {}, {path, 1 << 20}); }), HasSubstr("line must be"));
}

TEST(PublicPlan, BadCallsAreRefusedAtTheirPlace) {
  const auto refusal_of = [](const std::function<void(TaskGraph&, const Buffer&, const Where&)>& add) {
    return public_refusal([&] {
      TaskGraph tasks({.ranks = 2});
      add(tasks, tasks.buffer("x", 0, {DType::f32, {3}}), {"job.plan", 7});
      compile(tasks);
    });
  };
  const auto expect_refused = [&](const char* cause,
                                  const std::function<Work(TaskGraph&, const Buffer&)>& work) {
    EXPECT_THAT(refusal_of([&](TaskGraph& tasks, const Buffer& x, const Where& where) {
                  tasks.task("t", 0, {.does = work(tasks, x)}, where);
                }),
                AllOf(StartsWith("job.plan:7:1: "), HasSubstr(cause)));
  };
  expect_refused("never made", [](TaskGraph&, const Buffer& x) { return Work::copy(x, {}); });
  expect_refused("another task graph",
                 [](TaskGraph&, const Buffer&) { return Work::free(TaskGraph().buffer("y", 0, {})); });
  expect_refused("buffers on rank 1",
                 [](TaskGraph& tasks, const Buffer& x) { return Work::copy(x, tasks.buffer("y", 1, {})); });
  expect_refused("the task is `t`, which reads `x` (f32[3]) and writes `y` (f32[])",
                 [](TaskGraph& tasks, const Buffer& x) { return Work::copy(x, tasks.buffer("y", 0, {})); });
  expect_refused("no rank 2; the ranks are 0 to 1; the task is rank 0's `t`",
                 [](TaskGraph&, const Buffer& x) { return Work::send(x, 2); });
  expect_refused("no group `g`", [](TaskGraph&, const Buffer&) { return Work::barrier({.group = "g"}); });
  expect_refused("only sends", [](TaskGraph&, const Buffer&) { return Work::batch({Work::barrier()}); });
  expect_refused("has a `graph`", [](TaskGraph&, const Buffer& x) { return Work::op({"neg"}, {x}, x); });
  expect_refused("`divisor`", [](TaskGraph&, const Buffer& x) { return Work::scale(x, 0, 0, x); });
  expect_refused("`repeats: false`", [](TaskGraph&, const Buffer& x) { return Work::free(x); });
  EXPECT_THAT(refusal_of([](TaskGraph& tasks, const Buffer&, const Where& where) {
                tasks.order({tasks.task("t", 0)}, where);
              }),
              StartsWith("job.plan:7:1: `t` is on no lane"));
  EXPECT_THAT(refusal_of([](TaskGraph& tasks, const Buffer&, const Where& where) {
                tasks.group("g", {1, 1}, "", where);
              }),
              HasSubstr("each once"));
  EXPECT_THAT(public_refusal([] { TaskGraph().buffer("x", 0, {}, {.rate = 1 << 30}); }),
              HasSubstr("`limits.tasks`"));
  EXPECT_THAT(public_refusal([] { simulate(TaskGraph({.steps = 1 << 30})); }), HasSubstr("`limits.tasks`"));
  EXPECT_THAT(public_refusal([] { TaskGraph({.steps = 2, .repeats = false}); }),
              HasSubstr("`repeats = false`"));
}

TEST(PublicPlan, AGraphIsReadAsItWasBuilt) {
  Graph graph({.ranks = 4, .microbatches = 2});
  graph.place_on({{2, 2}, {3, 2, 1, 0}});
  const int feed_line = __LINE__ + 1;
  const Value x = graph.feed("x", {12, 2}, {.layout = {"S0", "P"}});
  graph.fetch("x", x);
  graph.fetch("y", call("reshape", {x}, {{"shape", Shape{12}}}));
  call("neg", {x});
  const LogicalGraph logical(graph);
  const Node& feed = logical.node(0);
  EXPECT_EQ(feed.kind, Node::Kind::feed);
  EXPECT_EQ(feed.type.shape, (Shape{6, 2}));
  EXPECT_EQ(feed.location.line, feed_line);
  EXPECT_EQ(box_held(feed.type.shape, *feed.layout, feed.placement, 0), (Box{{3, 0}, {3, 2}}));
  EXPECT_EQ(logical.outputs()[0].layout, Layout("S0", "B"));
  EXPECT_EQ(logical.outputs()[1].type.shape, Shape{24});
  EXPECT_FALSE(logical.node(2).is_needed);
  EXPECT_EQ(logical.claims_for(1).front().result, "B");
  EXPECT_EQ(logical.local_op({1, {"S0", "B"}, {{"S0", "B"}}}, 0).attributes.at("shape"), Attribute(Shape{6}));
  EXPECT_THAT(public_refusal([&] { logical.claims_for(0); }), HasSubstr("no operator"));
  EXPECT_THAT(public_refusal([&] { box_held({6}, "S1", feed.placement, 0); }), HasSubstr("S1"));
  EXPECT_EQ(LogicalGraph(Scenario::from_text(logical.text())).nodes().size(), 3);

  // An empty plan owes every feed and fetch, and the finding says where the graph asks for them.
  const Result result = check(TaskGraph(logical));
  ASSERT_TRUE(result.has(Kind::ownership)) << result;
  EXPECT_EQ(result.findings[0].locations.at(0).line, feed_line);
}

// Rank 1 negates what the single client feeds on rank 0. Edges give the order, and no lane does.
TEST(PublicPlan, APlanOfAGraphIsProvedAndRuns) {
  Graph graph({.ranks = 2, .steps = 3, .client = "single"});
  graph.place({1});
  graph.fetch("y", -graph.feed("x", {3}, {.dtype = DType::f64}));
  const auto plan_with = [logical = LogicalGraph(graph)](const char* op, std::optional<int> depth) {
    TaskGraph tasks(logical);
    const auto buffer_on = [&](int rank) { return tasks.buffer("b", rank, logical.node(0).type); };
    const Buffer fed = buffer_on(0);
    const Buffer x = buffer_on(1);
    const Buffer y = buffer_on(1);
    const Buffer fetched = buffer_on(0);
    tasks.data(tasks.task("feed", 0, {.role = Role::feed, .does = Work::feed({"x", {.shape = {3}}}, fed)}),
               tasks.task("send", 0, {.does = Work::send(fed, 1)}));
    const Task negate =
        tasks.task("negate", 1, {.does = Work::op({op}, {x}, y), .claim = Claim{1, "B", {"B"}}});
    tasks.data(tasks.task("recv", 1, {.does = Work::recv(x, 0)}), negate, {.depth = depth});
    tasks.data(negate, tasks.task("send", 1, {.does = Work::send(y, 0)}));
    tasks.data(tasks.task("recv", 0, {.does = Work::recv(fetched, 1)}),
               tasks.task("fetch", 0, {.role = Role::fetch, .does = Work::fetch("y", fetched)}));
    return tasks;
  };
  EXPECT_EQ(check(plan_with("neg", 1)), Verdict::proved);
  EXPECT_TRUE(check(plan_with("tanh", 1)).has(Kind::wrong_value));
  EXPECT_TRUE(check(plan_with("neg", 2)).has(Kind::race));
  const Result result = run(plan_with("neg", 1), {.feeds = {{"x", f64_vector({1, 2, 3})}}, .fetches = {"y"}});
  ASSERT_EQ(result, Verdict::passed);
  EXPECT_EQ(result.fetched("y", 0, 2), f64_vector({-1, -2, -3}));
}

TEST(PublicOptions, AnErrorIsShrunkAndDrawn) {
  const detail::Scratch scratch;
  const Result result = check(both_send_first_in_order(), {.trace = scratch.path("trace"),
                                                           .shrink = scratch.path("small.yaml"),
                                                           .report = scratch.path("check.html"),
                                                           .perfetto = scratch.path("check.json")});
  const Scenario small = Scenario::from_file(result.shrunk);
  EXPECT_TRUE(check(small).has(Kind::hang));
  EXPECT_THAT(compile(small), testing::Not(HasSubstr("idle")));
  EXPECT_EQ(
      replay(result.trace, {.shrink = scratch.path("again.yaml"), .report = scratch.path("replay.html")})
          .shrunk,
      scratch.path("again.yaml"));
  EXPECT_EQ(run(graph_through("square"), {.report = scratch.path("run.html")}), Verdict::passed);
  const auto text_in = [&](const char* name) {
    return detail::read_file(scratch.path(name), detail::Limits{}.file_bytes);
  };
  for (const char* name : {"check.html", "check.json", "replay.html"})
    EXPECT_TRUE(text_in(name).find("job.plan") != std::string::npos) << name;
  EXPECT_TRUE(text_in("run.html").find("square_1") != std::string::npos);
  EXPECT_THAT(public_refusal([&] { simulate(small, {.report = result.shrunk}); }), HasSubstr("destroy"));
}

TEST(PublicOptions, ClustersFaultsAndLimitsApplyToABuiltJob) {
  const TaskGraph tasks = both_send_first_in_order();
  const Timing timed =
      *simulate(tasks, {.assume = "buffered", .cluster = REHEARSE_SOURCE_DIR "/tests/stored/pod_v1.cluster"})
           .timing;
  EXPECT_TRUE(timed.is_in_seconds);
  EXPECT_GT(timed.makespan, 0);
  EXPECT_EQ(simulate(tasks, {.assume = "buffered", .faults = {"late_host:rank=1,delay=5"}}).timing->makespan,
            5);
  EXPECT_TRUE(check(tasks, {.assume = {"buffered"}, .memory_limit = 1 << 20}).has(Kind::memory));
  EXPECT_THAT(public_refusal([] { check(both_send_first_in_order({.ranks = 2, .limits = {.tasks = 5}})); }),
              HasSubstr("limit of 5 tasks; raise it with `limits.tasks`"));
  EXPECT_THAT(public_refusal([] { Graph({.ranks = 3, .limits = {.ranks = 2}}); }),
              HasSubstr("`limits.ranks`"));
  EXPECT_THAT(public_refusal([] { Scenario::from_text(both_send_first, {.limits = {.ranks = 1}}); }),
              HasSubstr("`limits.ranks`"));
}

}  // namespace
}  // namespace rehearse::planning
