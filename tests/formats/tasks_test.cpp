#include <gmock/gmock.h>

#include "commands/open.h"
#include "commands/stored_findings.h"
#include "commands/test.h"
#include "formats/dot.h"
#include "formats/scenario/tasks/write.h"
#include "tests/inline_scenario.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

Job read_back(const Job& job) {
  const std::string text = tasks_scenario_text(job, {});
  return job_of(text.substr(text.find('\n')));
}

TEST(PrintedPlan, EverySampleReadsBackToTheSameTextAndFindings) {
  for (const std::string& path : files_to_test(std::vector<std::string>{REHEARSE_SOURCE_DIR "/scenarios"})) {
    if (path.ends_with("feed_and_fetch.yaml"))
      continue;  // Its tensors are large, and its plan is no different.
    const Job job = lower_with_seed(open_scenario(path, {}), 0);
    const Job again = read_back(job);
    EXPECT_EQ(tasks_scenario_text(again, {}), tasks_scenario_text(job, {})) << path;
    EXPECT_EQ(error_kinds(checked(again)), error_kinds(checked(job))) << path;
  }
}

TEST(PrintedPlan, KeepsFaultsAndTheMemoryLimit) {
  const Job job = job_of(R"(ranks: 2
memory_limit: 1.5kB
faults: [crash: {rank: 1, task: F, skip: 1}, jitter: {delay: 0.25}, slow_link: {rank: 0, peer: 1, delay: 3}]
program: "[compute('F') for i in range(3)]"
)");
  const Job again = read_back(job);
  EXPECT_EQ(again.plan.faults, job.plan.faults);
  EXPECT_EQ(again.memory_limit, 1500);
}

TEST(PrintedPlan, KeepsAUsersTextAsText) {
  const Job job = job_of(R"(ranks: 1
program: |
  fetch("\"]; evil \\", compute("a\nb: '#{}"))
)");
  EXPECT_EQ(tasks_scenario_text(read_back(job), {}), tasks_scenario_text(job, {}));
  EXPECT_THAT(as_dot(job.plan), HasSubstr(R"(\"]; evil \\)"));
}

TEST(TaskScript, MistakesAreRefusedAtTheirLine) {
  for (const auto& [line, cause] :
       std::map<std::string, std::string>{{"task('c', 2)", "rank"},
                                          {"task('a', 0)", "already"},
                                          {"task('c', 0, role='lanch')", "did you mean `launch`"},
                                          {"data(a, task('c', 0, acts=3))", "multiple"},
                                          {"control(a, a)", "itself"},
                                          {"control(a, b, depth=-1)", "depth"},
                                          {"queue(a, b, 4)", "rank"},
                                          {"send(None, 1)", "`does`"}}) {
    EXPECT_THAT(refusal_of([&, &line = line] {
                  job_of("ranks: 2\ntasks: |\n  a, b = task('a', 0, acts=2), task('b', 1)\n  " + line + "\n");
                }),
                testing::AllOf(HasSubstr("test.yaml:5:"), HasSubstr(cause)))
        << line;
  }
}

}  // namespace
}  // namespace rehearse::detail
