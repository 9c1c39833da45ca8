// Runs the built program with `--device cuda`. The tests of `StandIn` mean nothing on a real GPU.
#include <gmock/gmock.h>

#include "checker/search/picks.h"
#include "commands/open.h"
#include "commands/test.h"
#include "tests/half_precision_training.h"
#include "tests/launch.h"
#include "tests/unclaimed_training.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

// On real GPUs, scripts/gpu-check says how many ranks there is room for, and how ranks can share one.
const char* setting_or(const char* name, const char* usual) {
  return std::getenv(name) ? std::getenv(name) : usual;
}

Words on_gpus(std::size_t ranks, const Words& arguments) {
  return mpirun(
      Words{"-n", std::to_string(ranks), setting_or("REHEARSE_RANK_WRAPPER", "env"), REHEARSE_PROGRAM} +
      arguments + Words{"--device", "cuda"});
}

std::set<std::string> kinds_in(const Json& result) {
  std::set<std::string> kinds;
  for (const Json& finding : result.value("findings", Json::array()))
    kinds.insert(finding["kind"].get<std::string>());
  return kinds;
}

class Samples : public testing::TestWithParam<std::string> {};

TEST_P(Samples, EndAsInTheSimulatorAndReplay) {
  const std::string& path = GetParam();
  const Words size = path.ends_with("feed_and_fetch.yaml") ? Words{"--set", "rows=100"} : Words{};
  const std::size_t ranks = lower_with_seed(open_scenario(path, {}), 0).plan.ranks.size();
  if (ranks > std::stoul(setting_or("REHEARSE_MOST_RANKS", "8")))
    GTEST_SKIP() << "there is no room for " << ranks << " ranks";
  const Scratch scratch;
  const Json simulated = json_from(Words{REHEARSE_PROGRAM, "sim", path, "--assume", "unbuffered"} + size);
  const std::string timeout = kinds_in(simulated).empty() ? "60" : setting_or("REHEARSE_HANG_SECONDS", "1");
  const Words options{"--assume", "unbuffered", "--timeout", timeout, "--trace", scratch.path("run.trace")};
  Json real = json_from(Words{"STAND_IN_SEED=" + std::to_string(path.size())} +
                        on_gpus(ranks, Words{"run", path} + size + options));
  ASSERT_TRUE(real.contains("verdict")) << real;
  // Real NCCL may buffer a send, and so get past a hang.
  if (real["checked"]["models"][0] == "unbuffered" || kinds_in(simulated).empty()) {
    EXPECT_EQ(real["verdict"], simulated["verdict"]) << real;
    EXPECT_EQ(kinds_in(real), kinds_in(simulated));
  }
  EXPECT_EQ(json_from({REHEARSE_PROGRAM, "replay", scratch.path("run.trace")})["digest"], real["digest"]);
}

std::vector<std::string> samples() {
  return files_to_test(
      Words{sample("programs"), sample("schedules"), sample("graphs"), sample("tasks"), sample("bugs")});
}

INSTANTIATE_TEST_SUITE_P(Cuda, Samples, testing::ValuesIn(samples()), [](const auto& test) {
  std::string name = test.param.substr(sample("").size());
  std::ranges::replace_if(
      name, [](char c) { return std::isalnum(static_cast<unsigned char>(c)) == 0; }, '_');
  return name;
});

TEST(CudaRun, ComparesTrainingState) {
  const Scratch scratch;
  const std::string file = scratch.write("training.yaml", "version: 1\n" + unclaimed_training);
  const Outcome right = outcome_of(on_gpus(2, {"run", file}));
  EXPECT_EQ(right.status, 0) << right.out << right.err;
  EXPECT_NE(right.out.find("4 tensors of training state match"), std::string::npos) << right.out;
  const std::string trace = scratch.path("wrong.trace");
  for (const Outcome& wrong : {outcome_of(on_gpus(2, {"run", file, "--set", "sums=0", "--trace", trace})),
                               rehearse({"replay", trace})}) {
    EXPECT_EQ(wrong.status, 1) << wrong.err;
    EXPECT_NE(wrong.out.find("differs from its copy on rank 0"), std::string::npos) << wrong.out;
  }
}

TEST(CudaRun, TrainsIn16Bits) {
  const Scratch scratch;
  const std::string file = scratch.write("halves.yaml", half_precision_training);
  for (const auto& [dtype, generation] : {std::pair("f16", "9"), {"bf16", "9"}, {"bf16", "7"}}) {
    Json result = json_from(Words{std::string("STAND_IN_GENERATION=") + generation} +
                            on_gpus(2, {"run", file, "--set", std::string("dtype=") + dtype}));
    EXPECT_EQ(result["verdict"], "passed") << result;
  }
}

TEST(CudaRun, GeneratedCasesEqualEager) {
  Json summary = json_from(
      on_gpus(2, {"fuzz", "--real", "--runs", setting_or("REHEARSE_GPU_CASES", "120"), "--timeout", "60"}));
  EXPECT_EQ(summary["verdict"], "passed") << summary;
}

TEST(CudaRun, EveryCollectiveIsRight) {
  const Scratch scratch;
  const std::string file = scratch.write("all.yaml", R"(version: 1
ranks: 2
program: |
  def mine(count=4): return feed(f"x{rank}", count=count)
  def show(name, x): fetch(f"{name}{rank}", x)
  x, wide, narrow, uneven = mine(), empty(8), empty(2), empty(2 + 4 * rank)
  all_reduce(x, op="avg"); show("avg", x)
  all_gather(wide, mine()); show("gathered", wide)
  reduce_scatter(narrow, mine()); show("scattered", narrow)
  all_to_all(x, mine()); show("turned", x)
  all_to_all(uneven, mine(), splits=[1, 3], out_splits=[1 + 2 * rank] * 2); show("uneven", uneven)
  gather(wide if rank == 1 else None, mine(), 1); show("heap", wide)
  scatter(narrow, mine() if rank == 0 else None, 0); show("dealt", narrow)
  for op in ["max", "min", "product"]:
      x = mine(); all_reduce(x, op=op); show(op, x)
  with batch(): send(mine(), rank); recv(x, rank)
  show("own", x)
)");
  for (const std::string backend : {"nccl", "mpi"}) {
    EXPECT_EQ(
        outcome_of(on_gpus(2, {"run", file, "--backend", backend, "--out", scratch.path("gpu")})).status, 0);
    ASSERT_EQ(outcome_of(run(file, {"--backend", backend, "--out", scratch.path("cpu")})).status, 0);
    for (const auto& entry : std::filesystem::directory_iterator(scratch.path("cpu")))
      EXPECT_EQ(contents_of(scratch.path("gpu/" + entry.path().filename().string())),
                contents_of(entry.path()))
          << entry;
  }
}

// The host may well see each rank's receive finish before it sees the send start that the other one needed.
TEST(CudaRun, StreamsThatTheHostSeesOutOfOrderStillReplay) {
  const Scratch scratch;
  const std::string file = scratch.write("crossed.yaml", R"(version: 1
ranks: 2
groups: {a: [0,1], b: [0,1]}
program: |
  peer = 1 - rank
  mine = "a" if rank == 0 else "b"
  other = "b" if rank == 0 else "a"
  x = feed(f"x{rank}")
  for i in range(150):
      y = empty()
      h = irecv(y, peer, group=other)
      z = compute("F", x)
      s = isend(z, peer, group=mine)
      wait(h)
      wait(s)
      x = y
  fetch(f"y{rank}", x)
)");
  Json result = json_from(on_gpus(2, {"run", file}));
  EXPECT_EQ(result["verdict"], "passed") << result;
}

TEST(CudaRun, ACrashIsBlamedOnItsRank) {
  Json result =
      json_from(on_gpus(2, {"run", sample("schedules/1f1b_2_ranks.csv"), "--fault", "crash:rank=1,task=1F1",
                            "--fault", "slow_link:rank=0,delay=2", "--timeout", "2"}));
  EXPECT_EQ(result["findings"][0]["culprits"], Json::array({1})) << result;
}

// Slow kernels make sure that each of its waits has something to wait for.
const std::string relay = R"(version: 1
ranks: 1
program: |
  x = compute("A", feed("x"))
  ready = record()
  with stream("side"):
      wait(ready)
      y = compute("C", compute("B", x, cost=0))
      done = record()
  wait(done)
  fetch("y", y)
reference: |
  fetch("y", compute("C", compute("B", compute("A", feed("x")))))
)";

TEST(StandIn, ALostEventWaitGivesWrongNumbers) {
  const Scratch scratch;
  const Words command = on_gpus(1, {"run", scratch.write("relay.yaml", relay), "--time-unit", "0.5"});
  EXPECT_EQ(json_from(command)["verdict"], "passed");
  for (const std::string lost : {"1", "2"})
    EXPECT_EQ(kinds_in(json_from(Words{"STAND_IN_LOST_WAIT=" + lost} + command)),
              std::set<std::string>{"wrong_value"})
        << lost;
}

TEST(StandIn, SendsThatNcclBuffersAreJudgedAsBuffered) {
  Json result =
      json_from(Words{"STAND_IN_BUFFERS=1"} + on_gpus(2, {"run", sample("programs/exchange.yaml")}));
  EXPECT_EQ(result["verdict"], "passed") << result;
  EXPECT_EQ(result["checked"]["models"], Json::array({"buffered"}));
}

TEST(StandIn, WhatMayHangAlthoughThePlanCannotIsNoted) {
  const Scratch scratch;
  // Each tag has a communicator. Rank 2 has one, and must still ask for as few blocks as rank 1, which
  // has 12.
  const std::string file = scratch.write("tags.yaml", R"(version: 1
ranks: 3
backend: mpi
program: |
  barrier()
  for tag in range(11):
      if rank == 1: send(zeros(), 0, tag=tag)
      if rank == 0: recv(empty(), 1, tag=tag)
)");
  const Outcome many = outcome_of(on_gpus(3, {"run", file}));
  EXPECT_EQ(many.status, 0) << many.err;
  EXPECT_THAT(many.out, HasSubstr("streams that share a hardware queue"));

  const Words few = on_gpus(1, {"run", scratch.write("relay.yaml", relay)});
  EXPECT_THAT(outcome_of(few).out, testing::Not(HasSubstr("may hang")));
  EXPECT_THAT(outcome_of(Words{"CUDA_MODULE_LOADING=LAZY"} + few).out,
              HasSubstr("CUDA_MODULE_LOADING is not EAGER"));
}

TEST(StandIn, WhatTheMachineLacksIsExitFour) {
  for (const auto& [setting, cause] : std::map<std::string, std::string>{
           {"STAND_IN_GPUS=-1", "needs NVIDIA's driver"},
           {"STAND_IN_GPUS=0", "needs a GPU"},
           {"STAND_IN_NCCL=22105", "needs NCCL 2.22 or later, and has loaded 2.21"},
           {"STAND_IN_STARTED_EARLY=1", "export CUDA_MODULE_LOADING=EAGER"},
           {"STAND_IN_FAILURE=3", "a remote process failed"},
           {"REHEARSE_CUDA_MODULE=/missing.so", "cannot load the CUDA back end"}}) {
    const Outcome outcome =
        outcome_of(Words{setting} + run(sample("schedules/1f1b_2_ranks.csv"), {"--device", "cuda"}));
    EXPECT_EQ(outcome.status, 4) << setting;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace rehearse::detail
