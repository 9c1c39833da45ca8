// A real run ends with a message, whichever of its processes stops, and leaves none behind.
#include <gmock/gmock.h>

#include <sys/stat.h>

#include <list>
#include <map>

#include "tests/launch.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

// Its kernels take a tenth of a second each, so it keeps moving for longer than any test lasts.
Words long_run(const Scratch& scratch, int ranks, const std::string& trace) {
  const std::string text =
      "version: 1\nranks: " + std::to_string(ranks) + "\nprogram: |\n  for i in range(2000): compute('F')\n";
  return run(scratch.write(trace + ".yaml", text),
             {"--time-unit", "0.1", "--timeout", "5", "--trace", scratch.path(trace)});
}

std::string shell_script(const Scratch& scratch, const std::string& name, const std::string& body) {
  std::string path = scratch.write(name, "#!/bin/sh\n" + body + "\n");
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  return path;
}

// It ignores SIGTERM, and has a child that does so too.
std::string stuck_mpirun(const Scratch& scratch) {
  return "REHEARSE_MPIRUN=" + shell_script(scratch, "stuck", "trap '' TERM; IS_STUCK=1 sleep 600 & wait");
}

// Each case has to sit out a time limit, so they all run at once.
class StoppedProcesses : public testing::Test {
 protected:
  Launch& expect_error(const Words& words, const std::string& message) {
    messages_.push_back(message);
    return launches_.emplace_back(words);
  }

  void stop_in_the_run(const Launch& launch, const std::string& trace, const std::string& setting) {
    ASSERT_TRUE(eventually([&] {
      return rehearse({"replay", scratch.path(trace), "--until", "rank 0's kernel `F`"}).status == 3;
    }));
    for (const pid_t rank : launch.processes(setting)) kill(rank, SIGSTOP);
  }

  void check_errors() {
    auto message = messages_.begin();
    for (Launch& launch : launches_) {
      const Outcome outcome = launch.finish();
      EXPECT_EQ(outcome.status, 4) << *message;
      EXPECT_THAT(outcome.err, testing::ContainsRegex("error: " + *message++));
      EXPECT_EQ(outcome.err.find("error: "), outcome.err.rfind("error: ")) << outcome.err;
    }
  }

  const Scratch scratch;

 private:
  std::list<Launch> launches_;
  std::vector<std::string> messages_;
};

TEST_F(StoppedProcesses, EndTheRunWithOneError) {
  const Words by_user = mpirun({"-n", "3"});
  const std::string leader = "OMPI_COMM_WORLD_RANK=0";
  stop_in_the_run(expect_error(long_run(scratch, 1, "all"), "the ranks have not answered"), "all", leader);
  stop_in_the_run(expect_error(long_run(scratch, 3, "ours"), "rank 0 has stopped answering; see how far"),
                  "ours", leader);
  stop_in_the_run(expect_error(by_user + long_run(scratch, 3, "users"), "rank 0 has stopped answering"),
                  "users", leader);
  stop_in_the_run(expect_error(by_user + long_run(scratch, 3, "last"), "rank 2 has stopped answering"),
                  "last", "OMPI_COMM_WORLD_RANK=2");

  const Words pair = long_run(scratch, 2, "unstarted");
  expect_error(Words{stuck_mpirun(scratch)} + pair, "mpirun has not started the ranks");
  expect_error(mpirun(Words{"-n", "1", "sleep", "600", ":", "-n", "1"} + pair), "MPI .* has not started");
  const std::string lingering = shell_script(scratch, "lingering", mpirun_path() + " \"$@\"; sleep 600");
  expect_error(
      Words{"REHEARSE_MPIRUN=" + lingering} + run(sample("schedules/1f1b_2_ranks.csv"), {"--timeout", "5"}),
      "mpirun has not ended");

  // A leader that waits to write its result is slow, and not lost, however long that takes.
  const std::string pipe = scratch.path("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const Words quick = run(sample("schedules/1f1b_2_ranks.csv"), {"--timeout", "5"});
  Launch slow(mpirun(Words{"-n", "1"} + quick + Words{"--perfetto", pipe, ":", "-n", "1"} + quick));
  check_errors();
  ASSERT_FALSE(slow.processes("OMPI_COMM_WORLD_RANK=1").empty());
  EXPECT_NE(contents_of(pipe), "");
  EXPECT_EQ(slow.finish().status, 0);
}

TEST(Interrupts, EndALauncherWhoseMpirunIsStuck) {
  const Scratch scratch;
  const Words command = Words{stuck_mpirun(scratch)} + run(sample("schedules/1f1b_2_ranks.csv"));
  std::map<int, Launch> launches;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // A test that was started in the background would pass its ignored signals on.
    const auto earlier = std::signal(signal, SIG_DFL);
    const Launch& launch = launches.try_emplace(signal, command).first->second;
    std::signal(signal, earlier);
    ASSERT_TRUE(eventually([&] { return !launch.processes("IS_STUCK=1").empty(); }));
    kill(launch.pid(), signal);
  }
  for (auto& [signal, launch] : launches) EXPECT_EQ(launch.finish().status, 128 + signal);
}

TEST(InheritedVariables, AreNamed) {
  const Words alone{"OMPI_MCA_plm=isolated", "OMPI_MCA_oob_tcp_if_include=lo", "OMPI_MCA_pml=ob1",
                    "OMPI_MCA_btl=self", "HWLOC_COMPONENTS=-gl"};
  for (const std::string name : {"PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK"}) {
    const Outcome outcome =
        outcome_of(alone + Words{name + "=1", "PMI_SIZE=2"} + run(sample("schedules/1f1b_2_ranks.csv")));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("unset " + name));
  }
  const Words in_srun{"PMI_RANK=0", "SLURM_JOBID=1", "SLURM_STEP_ID=0", "SLURM_NODELIST=localhost"};
  EXPECT_THAT(outcome_of(alone + in_srun + run(sample("schedules/1f1b_2_ranks.csv"))).err,
              HasSubstr("PMI_RANK is set"));
}

}  // namespace
}  // namespace rehearse::detail
