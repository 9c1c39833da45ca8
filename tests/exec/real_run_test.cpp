// Runs the built program on real MPI ranks.
#include <gtest/gtest.h>

#include <set>

#include "formats/npy.h"
#include "tests/launch.h"
#include "tests/unclaimed_training.h"

namespace rehearse::detail {
namespace {

const std::string schedules = REHEARSE_SOURCE_DIR "/scenarios/schedules/";

std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

std::string scenario(int ranks, const std::string& program, const std::string& reference = "") {
  const auto block = [](const std::string& key, const std::string& script) {
    std::string text = script.empty() ? "" : key + ": |\n";
    std::istringstream lines(script);
    for (std::string line; std::getline(lines, line);) text += "  " + line + "\n";
    return text;
  };
  return "version: 1\nranks: " + std::to_string(ranks) + "\n" +
         (ranks == 4 ? "groups: {odd: [1, 3], alone: [2]}\n" : "") + block("program", program) +
         block("reference", reference);
}

const std::string every_collective = scenario(4, R"(
def mine(): return feed(f"x{rank}", count=40000)
total, told, heap, odd = mine(), mine(), mine(), mine()
gathered, scattered, turned = empty(160000), empty(10000), empty(40000)
calls = [all_reduce(total, async_op=True), broadcast(told, 2, async_op=True), reduce(heap, 1, async_op=True),
         all_gather(gathered, mine(), async_op=True), reduce_scatter(scattered, mine(), async_op=True),
         all_to_all(turned, mine(), async_op=True)]
if rank % 2 == 1:
    all_reduce(odd, group="odd")
    broadcast(odd, 3, group="odd")
    fetch("odd", odd)
if rank == 2: all_reduce(odd, group="alone")
all_reduce(zeros(0))
barrier()
for call in calls: wait(call)
fetch("all", concat(total, told, gathered))
fetch(f"own{rank}", concat(scattered, turned))
if rank == 1: fetch("heap", heap))",
                                              R"(
xs = [feed(f"x{r}", count=40000) for r in range(4)]
total = add(add(xs[3], xs[1]), add(xs[0], xs[2]))
fetch("all", concat(total, xs[2], *xs))
fetch("odd", add(xs[1], xs[3]), ranks=[1, 3])
fetch("heap", total, ranks=[1])
for r in range(4): fetch(f"own{r}", concat(part(total, r, 4), *[part(x, r, 4) for x in xs]), ranks=[r]))");

const std::string both_send_first = scenario(2, R"(
theirs = empty(50000)
send(feed(f"x{rank}", count=50000), 1 - rank)
recv(theirs, 1 - rank)
fetch(f"y{rank}", theirs))",
                                             R"(
for r in range(2): fetch(f"y{r}", feed(f"x{1 - r}", count=50000), ranks=[r]))");

// Rank 1 enters the collective only after a message that the others send once they have left it.
std::string late_member(const std::string& collective) {
  return scenario(3, R"(
x = feed("x")
if rank == 1: recv(empty(), 2)
)" + collective + R"(
if rank == 2: send(x, 1))");
}

// Rank 2 receives its first message only once rank 0's has arrived, but one batch sends them both.
const std::string linked_batch = scenario(3, R"(
if rank == 0:
    recv(empty(), 1)
    send(feed("go"), 2)
if rank == 1:
    with batch():
        isend(feed("a"), 0)
        isend(feed("b"), 2)
if rank == 2:
    recv(empty(), 0)
    recv(empty(), 1))");

const std::string two_calls_at_once = scenario(4, R"(
if rank % 2 == 1:
    calls = [irecv(empty(), 4 - rank), isend(feed("x"), 4 - rank, group="odd")] if rank == 1 else [irecv(empty(), 1, group="odd")]
    for call in calls: wait(call)
if rank == 3: send(feed("y"), 1))");

const std::string many_in_flight = scenario(2, R"(
ins = [empty() for i in range(5000)]
calls = [isend(feed(f"x{i}"), 1 - rank) for i in range(5000)] + [irecv(x, 1 - rank) for x in ins]
calls += [all_reduce(zeros(), async_op=True) for i in range(1000)]
for call in calls: wait(call)
fetch("y", concat(*ins)))",
                                            R"(
fetch("y", concat(*[feed(f"x{i}") for i in range(5000)])))");

// Tag 0 carries one small type, and so takes the direct route. Tag 1 carries several, and must be probed for.
const std::string both_routes = scenario(2, R"(
counts = [1 + i % 2 * (i % 3) for i in range(400)]
ins = [empty(count) for count in counts]
calls = [isend(feed(f"x{i}", count=counts[i]), 1 - rank, tag=i % 2) for i in range(400)]
calls += [irecv(ins[i], 1 - rank, tag=tag) for tag in [1, 0] for i in range(tag, 400, 2)]
for call in calls: wait(call)
fetch("y", concat(*ins)))",
                                         R"(
fetch("y", concat(*[feed(f"x{i}", count=1 + i % 2 * (i % 3)) for i in range(400)])))");

const std::string to_itself = scenario(1, R"(
y = empty(9000)
with batch():
    isend(feed("x", count=9000), 0)
    irecv(y, 0)
fetch("y", y))",
                                       R"(fetch("y", feed("x", count=9000)))");

const std::string swapped = scenario(2, R"(
a, b = feed("a"), feed("b")
for x in [a, b] if rank == 0 else [b, a]: send(x, 1) if rank == 0 else recv(x, 0)
fetch("a", a))",
                                     R"(fetch("a", feed("a")))");

const std::string unequal_messages = scenario(2, R"(
for mine, theirs in [(90000, 1), (1, 90000), (0, 5)]:
    send(zeros(mine), 1) if rank == 0 else recv(empty(theirs), 0))");

const std::string unequal_collectives = scenario(3, R"(
all_reduce(zeros(90000 if rank == 1 else 1))
broadcast(zeros(), rank)
broadcast(zeros(), 0) if rank == 2 else all_gather(empty(3), zeros())
reduce(zeros(7), 0) if rank == 1 else barrier())");

// Were the ranks to pick by themselves, the leader's plan would not be the one that they ran.
const std::string picks = scenario(3, R"(
total = zeros()
for name in any_order(["a", "b", "c", "d"]): total = add(total, feed(name))
for i in range(choose(range(20))): compute("filler", total)
all_reduce(total)
fetch("total", total))",
                                   R"(
fetch("total", scale(add(add(feed("a"), feed("b")), add(feed("c"), feed("d"))), 3)))");

const std::string slow_kernel = scenario(2, R"(
x = feed("x")
if rank == 0:
    for i in range(8): x = compute("slow", x)
broadcast(x, 0))");

struct Case {
  std::string name;
  std::string text;
  Words options;
  std::string expected;  // The kind of the first finding, or the verdict if there is none.
};

class RealRun : public testing::TestWithParam<Case> {};

TEST_P(RealRun, EndsAsExpectedAndReplaysAlike) {
  const Case& test = GetParam();
  const Scratch scratch;
  const std::string trace = scratch.path("a run.trace");
  const bool hangs = test.expected == "hang";
  const Outcome real =
      outcome_of(run(scratch.write("a job.yaml", test.text),
                     test.options + Words{"--json", "--trace", trace, "--timeout", hangs ? "1" : "60"}));
  EXPECT_EQ(real.status, test.expected == "passed" ? 0 : 1);
  ASSERT_EQ(real.err, "");
  Json report = Json::parse(real.out);
  EXPECT_EQ(report["findings"].empty() ? report["verdict"] : report["findings"][0]["kind"], test.expected)
      << real.out;
  // Only a real run that ended has a wall time.
  for (const char* key : {"seconds", "step_seconds"}) EXPECT_EQ(report.erase(key), hangs ? 0U : 1U) << key;
  Json replayed = Json::parse(outcome_of({REHEARSE_PROGRAM, "replay", trace, "--json"}).out);
  replayed["trace"] = trace;
  // Only a real run has made connections.
  const auto erased = std::erase_if(report["notes"].get_ref<Json::array_t&>(), [](const Json& note) {
    return note.get<std::string>().starts_with("a real run makes its connections first");
  });
  EXPECT_LE(erased, report["checked"]["backend"].get<std::string>().starts_with("nccl") ? 1U : 0U);
  EXPECT_EQ(replayed, report);
}

const Words buffered{"--assume", "buffered"};
const Words fused{"--assume", "fused_batches"};
const Words in_turn{"--assume", "one_call_at_a_time"};
const Words gloo{"--backend", "gloo"};

INSTANTIATE_TEST_SUITE_P(
    Programs, RealRun,
    testing::ValuesIn(std::vector<Case>{
        {"collectives", every_collective, {}, "passed"},
        {"collectives_outstanding", every_collective, gloo, "passed"},
        {"collectives_buffered", every_collective, gloo + buffered, "passed"},
        {"collectives_in_turn", every_collective, in_turn, "passed"},
        {"sends_first", both_send_first, {}, "hang"},
        {"sends_first_buffered", both_send_first, buffered, "passed"},
        {"sends_first_after_signals", both_send_first, buffered + Words{"--backend", "nccl-lazy"}, "passed"},
        {"late_to_broadcast", late_member("broadcast(x, 0)"), gloo, "hang"},
        {"late_to_broadcast_buffered", late_member("broadcast(x, 0)"), gloo + buffered, "passed"},
        {"late_to_reduce_buffered", late_member("reduce(x, 0)"), gloo + buffered, "passed"},
        {"late_to_all_reduce_buffered", late_member("all_reduce(x)"), gloo + buffered, "hang"},
        {"linked_batch", linked_batch, {}, "passed"},
        {"linked_batch_fused", linked_batch, fused, "hang"},
        {"self_message_fused", to_itself, fused, "passed"},
        {"two_calls", two_calls_at_once, {}, "passed"},
        {"two_calls_in_turn", two_calls_at_once, in_turn, "hang"},
        {"many_in_flight", many_in_flight, gloo, "passed"},
        {"many_in_flight_buffered", many_in_flight, gloo + buffered, "passed"},
        {"both_routes", both_routes, gloo, "passed"},
        {"swapped", swapped, {}, "wrong_value"},
        {"unequal_messages", unequal_messages, {}, "mismatch"},
        {"unequal_small_message",
         scenario(2, "send(zeros(3), 1) if rank == 0 else recv(empty(2), 0)"),
         {},
         "mismatch"},
        {"unequal_collectives", unequal_collectives, {}, "mismatch"},
        {"unequal_collectives_buffered", unequal_collectives, buffered, "mismatch"},
        {"never_received", scenario(2, "if rank == 0: send(zeros(90000), 1)"), buffered, "mismatch"},
        {"picks", picks, {"--seed", "5"}, "passed"},
    }),
    [](const auto& test) { return test.param.name; });

TEST(Watchdog, ARankThatWaitsWhileAnotherWorksHasNotHung) {
  const Scratch scratch;
  const Outcome outcome =
      outcome_of(run(scratch.write("slow.yaml", slow_kernel), {"--time-unit", "0.3", "--timeout", "1.5"}));
  EXPECT_EQ(outcome.status, 0) << outcome.out;
}

TEST(Watchdog, AKernelThatOutlastsTheTimeOutIsInconclusive) {
  const Scratch scratch;
  const Outcome outcome =
      outcome_of(run(scratch.write("slow.yaml", slow_kernel), {"--time-unit", "9999", "--timeout", "1"}));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_EQ(occurrences(outcome.out, "rank 0's kernel `slow`"), 1) << outcome.out;
}

TEST(Watchdog, ExplainsAHangAsCheckDoes) {
  const Scratch scratch;
  const std::string file = scratch.write("hang.yaml", both_send_first);
  const Outcome real = outcome_of(mpirun(Words{"-n", "2"} + run(file, {"--timeout", "1"})));
  const std::string checked = outcome_of({REHEARSE_PROGRAM, "check", file, "--assume", "unbuffered"}).out;
  EXPECT_EQ(real.status, 1);
  EXPECT_TRUE(real.out.starts_with(checked.substr(0, checked.find("checked:")))) << real.out << checked;
}

TEST(Schedule, ShowsWrongGradientsAndReplaysThem) {
  const Scratch scratch;
  const Outcome real = outcome_of(run(schedules + "faulty/zbv_defer_recv_2_ranks.wrong_value.csv",
                                      gloo + Words{"--trace", scratch.path("t")}));
  EXPECT_EQ(real.status, 1);
  EXPECT_EQ(occurrences(real.out, "`grad_stage0` on rank 0 is "), 1) << real.out;
  EXPECT_TRUE(outcome_of({REHEARSE_PROGRAM, "replay", scratch.path("t")})
                  .out.starts_with(real.out.substr(0, real.out.find("replay:"))));
}

TEST(Schedule, TakesFeedsAndWritesFetches) {
  const Scratch scratch;
  const std::string zeros = scratch.path("zeros.npy");
  write_npy(zeros, Tensor({DType::f64, {2, 8}}));
  const std::string file = scratch.write("two.csv", "0F0,0B0\n1F0,1B0\n");
  const Outcome outcome = outcome_of(
      run(file, {"--feed", "x=" + zeros, "--feed", "target=" + zeros, "--out", scratch.path("new/out")}));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(occurrences(outcome.out, "3 fetched tensors"), 1) << outcome.out;
  EXPECT_EQ(read_npy(scratch.path("new/out/loss.rank1.step0.npy"), Limits{}.tensor_bytes),
            Tensor({DType::f64, {}}));
}

const std::string graphs = REHEARSE_SOURCE_DIR "/scenarios/graphs/";

void expect_to_match_eager(int ranks, const std::string& name, const std::string& tensors,
                           const Words& options = {}) {
  const Outcome outcome = outcome_of(mpirun(
      Words{"-n", std::to_string(ranks)} + run(graphs + name + ".yaml", options + Words{"--timeout", "60"})));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(occurrences(outcome.out, " " + tensors + " fetched tensors match the eager reference"), 1)
      << outcome.out;
}

TEST(GraphRun, PassesPaddlesCheckAtFullSize) { expect_to_match_eager(1, "feed_and_fetch", "2"); }

// In each of 20 steps, four ranks fetch the loss and the output.
TEST(GraphRun, TrainsATransformerOnEightRanks) { expect_to_match_eager(8, "transformer", "160"); }

TEST(GraphRun, ComparesTrainingState) {
  const Scratch scratch;
  const std::string file = scratch.write("training.yaml", "version: 1\n" + unclaimed_training);
  const Outcome right = outcome_of(run(file));
  EXPECT_EQ(right.status, 0) << right.out << right.err;
  EXPECT_NE(right.out.find("4 tensors of training state match"), std::string::npos) << right.out;
  const std::string trace = scratch.path("wrong.trace");
  for (const Outcome& wrong :
       {outcome_of(run(file, {"--set", "sums=0", "--trace", trace})), rehearse({"replay", trace})}) {
    EXPECT_EQ(wrong.status, 1) << wrong.err;
    EXPECT_NE(wrong.out.find("differs from its copy on rank 0"), std::string::npos) << wrong.out;
  }
}

TEST(GraphRun, MovesUnevenAndEmptyParts) { expect_to_match_eager(5, "uneven_parts", "36"); }

TEST(GraphRun, DispatchesEagerlyFromOneClient) { expect_to_match_eager(3, "single_client", "4"); }

TEST(GraphRun, ComparesEveryStepOfARunThatIsTooLongToReplay) {
  expect_to_match_eager(2, "asymmetric_io", "5,000", {"--set", "count=5000"});
}

// Its kernels are so brief that the executor keeps its lock, and its events are handed over in many parts.
TEST(LongRun, HasOneDigestWhetherOrNotItIsReplayed) {
  const Scratch scratch;
  const std::string file = scratch.write("long.yaml", R"(version: 1
ranks: 1
steps: 1000
tasks: |
  host = lane("host", 0, kind="host")
  order(host, [task(f"k{i}", 0, lane=host, does=compute("k", out=buffer(f"b{i}", 0, shape=[1]))) for i in range(100)])
)");
  Json unwatched = json_from(run(file));
  ASSERT_EQ(unwatched["verdict"], "passed") << unwatched;
  EXPECT_EQ(json_from(run(file, {"--trace", scratch.path("long.trace")}))["digest"], unwatched["digest"]);
  EXPECT_EQ(json_from({REHEARSE_PROGRAM, "sim", file})["digest"], unwatched["digest"]);
}

TEST(Fetches, NoNameLeavesTheFolderOrTakesAnothersFile) {
  const Scratch scratch;
  const std::string names =
      R"(["../up", "a/b", "a%2Fb", "twice", "twice", "n" * 300 + "1", "n" * 300 + "2"])";
  const std::string file =
      scratch.write("names.yaml", scenario(1, "for name in " + names + ": fetch(name, zeros())"));
  EXPECT_EQ(outcome_of(run(file, {"--out", scratch.path("out")})).status, 0);
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(scratch.path("out")))
    files.insert(entry.path().filename());
  EXPECT_EQ(files.size(), 7);
  for (const char* name : {"%2E.%2Fup.rank0.step0.npy", "a%2Fb.rank0.step0.npy", "twice.rank0.step0.2.npy"}) {
    EXPECT_TRUE(files.contains(name)) << name;
  }
}

TEST(Errors, ArePrintedOnceUnderMpirun) {
  const Scratch scratch;
  const std::string good = scratch.write("good.yaml", slow_kernel);
  const std::string lopsided = scratch.write("big.yaml", scenario(2, "x = empty(1 + rank * 1000)"));
  const auto both = [](const Words& words) { return Words{"-n", "2"} + words; };
  const auto each = [](const Words& first, const Words& second) {
    return Words{"-n", "1"} + first + Words{":", "-n", "1"} + second;
  };
  const std::vector<std::tuple<Words, int, std::string>> cases{
      {Words{"-n", "3"} + run(good), 2, "2 ranks, but was started as 3 processes"},
      {both(run(good, {"--timeout", "soon"})), 2, "--timeout needs"},
      {both(Words{"env", "REHEARSE_CUDA_MODULE=/missing.so"} + run(good, {"--device", "cuda"})), 4,
       "cannot load the CUDA back end"},
      {both(run(lopsided, {"--max-tensor-bytes", "100"})), 2, "on rank 1: "},
      {both(run(good, {"--trace", scratch.path("no/folder")})), 2, "cannot write"},
      {each(run(good), run(scratch.path("missing.yaml"))), 2, "missing.yaml: cannot read"},
      {each(run(scratch.path("missing.yaml")), run(good)), 2, "missing.yaml: cannot read"},
      {each(run(good), run(good, {"--seed", "1"})), 2, "different files or options"}};
  for (const auto& [words, status, message] : cases) {
    const Outcome outcome = outcome_of(mpirun(words));
    EXPECT_EQ(outcome.status, status) << message;
    EXPECT_EQ(occurrences(outcome.err, "error: "), 1) << outcome.err;
    EXPECT_EQ(occurrences(outcome.err, message), 1) << outcome.err;
  }
}

TEST(Launcher, RefusesTooManyProcesses) {
  const Scratch scratch;
  const Outcome outcome = outcome_of(run(scratch.write("wide.yaml", scenario(5000, "barrier()"))));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(occurrences(outcome.err, "--max-processes"), 1) << outcome.err;
}

TEST(Launcher, SaysWhenTheMpiModuleCannotBeLoaded) {
  const Scratch scratch;
  std::filesystem::copy(REHEARSE_PROGRAM, scratch.path("rehearse"));
  scratch.write("rehearse_mpi.so", "not a library");
  const std::string file = scratch.write("slow.yaml", slow_kernel);
  const Outcome outcome = outcome_of({scratch.path("rehearse"), "run", file});
  EXPECT_EQ(outcome.status, 4);
  EXPECT_EQ(occurrences(outcome.err, "error: cannot load MPI"), 1) << outcome.err;
  EXPECT_EQ(outcome_of({scratch.path("rehearse"), "check", file}).status, 0);
}

TEST(Launcher, LeavesNoProcessWhoeverIsKilled) {
  struct Blow {
    bool hits_a_rank;
    int signal;
    int status;
  };
  const Scratch scratch;
  const std::string file = scratch.write("hang.yaml", both_send_first);
  for (const Blow blow :
       {Blow{false, SIGTERM, 128 + SIGTERM}, {false, SIGKILL, 128 + SIGKILL}, {true, SIGKILL, 4}}) {
    Launch launch(run(file, {"--timeout", "600"}));
    std::vector<pid_t> second_rank;
    ASSERT_TRUE(
        eventually([&] { return !(second_rank = launch.processes("OMPI_COMM_WORLD_RANK=1")).empty(); }));
    kill(blow.hits_a_rank ? second_rank[0] : launch.pid(), blow.signal);
    EXPECT_EQ(launch.finish().status, blow.status);
  }
}

}  // namespace
}  // namespace rehearse::detail
