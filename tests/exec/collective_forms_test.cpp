// Reduce ops, uneven all-to-alls, gathers and scatters: checked, printed as a plan, and run on real ranks.
#include <gtest/gtest.h>

#include "tests/launch.h"

namespace rehearse::detail {
namespace {

const std::string forms = sample("programs/collective_forms.yaml");

std::string three_ranks(const Scratch& scratch, const std::string& program) {
  std::ofstream(scratch.path("job.yaml")) << "version: 1\nranks: 3\nprogram: |\n  " << program << "\n";
  return scratch.path("job.yaml");
}

TEST(CollectiveForms, RealRanksAgreeWithTheReferenceUnderEachModel) {
  for (const char* model : {"unbuffered", "buffered"})
    EXPECT_EQ(json_from(run(forms, {"--assume", model}))["verdict"], "passed") << model;
}

TEST(CollectiveForms, APrintedPlanKeepsThem) {
  const Scratch scratch;
  ASSERT_EQ(rehearse({"compile", forms, "--out", scratch.path("plan.yaml")}).status, 0);
  const std::string plan = contents_of(scratch.path("plan.yaml"));
  for (const char* part : {"op=\"avg\"", "op=\"max\"", "out_splits=[", "gather(", "scatter("})
    EXPECT_NE(plan.find(part), std::string::npos) << part;
  EXPECT_EQ(json_from({REHEARSE_PROGRAM, "check", scratch.path("plan.yaml")})["verdict"], "proved");
}

TEST(CollectiveForms, DisagreementIsAMismatchInCheckAndInARealRun) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {R"(all_reduce(feed("x"), op="max" if rank == 1 else "sum"))", "reduce op"},
      {R"(gather(empty(3 + 3 * rank), feed("x", count=1 + rank), 0))", "count"},
      {R"(scatter(empty(), feed("x", count=3), min(rank, 1)))", "root"},
      {R"(all_to_all(empty(3), feed("x", count=3), splits=[1, 1, 1] if rank else [0, 2, 1], out_splits=[1] * 3))",
       "splits"}};
  for (const auto& [program, difference] : faults) {
    for (const char* command : {"check", "run"}) {
      const Scratch scratch;
      const Json finding =
          json_from({REHEARSE_PROGRAM, command, three_ranks(scratch, program)})["findings"][0];
      EXPECT_EQ(finding["kind"], "mismatch") << command << ": " << program;
      EXPECT_NE(finding["message"].dump().find(difference), std::string::npos) << finding["message"];
    }
  }
}

TEST(CollectiveForms, SizesThatDoNotFitOneCallAreBadInput) {
  for (const char* program : {R"(all_reduce(zeros(), op="median"))", "gather(empty(2), zeros(), 0)",
                              "scatter(empty(), None, 0)", "all_to_all(empty(3), zeros(3), splits=[1, 1, 1])",
                              "all_to_all(empty(3), zeros(3), splits=[4, -1, 0], out_splits=[1, 1, 1])",
                              "all_to_all(empty(3), zeros(3), splits=[1, 1, 2], out_splits=[1, 1, 1])"}) {
    const Scratch scratch;
    EXPECT_EQ(rehearse({"check", three_ranks(scratch, program)}).status, 2) << program;
  }
}

}  // namespace
}  // namespace rehearse::detail
