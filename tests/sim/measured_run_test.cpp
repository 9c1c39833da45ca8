#include "report/timeline/measured_run.h"

#include <gmock/gmock.h>

#include "tests/inline_scenario.h"

namespace rehearse::detail {
namespace {

TEST(MeasuredRun, AClockThatIsBehindPutsNoMessageBeforeItsSend) {
  const Job job =
      job_of("ranks: 2\nbackend: mpi\nprogram: isend(zeros(), 1) if rank == 0 else irecv(empty(), 0)\n");
  const PreparedPlan prepared(job.plan);
  const Journals journals(2, {{TaskId{0}, Phase::start}, {TaskId{0}, Phase::finish}});
  Table<Rank, std::vector<std::uint64_t>> times;
  times.add({5'000'000'000, 7'000'000'000});
  times.add({1'000'000'000, 3'000'000'000});
  const TimedRun timed =
      time_as_measured(prepared, Joins(prepared.pairing, Model::unbuffered), journals, times);
  const ActId receive = prepared.acts.id(Rank{1}, TaskId{0}, 0);
  EXPECT_EQ(timed.times[start_of(receive)], 1);
  EXPECT_EQ(timed.times[finish_of(receive)], 5);
  EXPECT_EQ(timed.makespan, 7);
}

}  // namespace
}  // namespace rehearse::detail
