#include <gmock/gmock.h>

#include "tests/inline_scenario.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

TEST(At, PutsFindingsAtTheLinesOfAnotherFile) {
  const Result result = checked(R"(ranks: 2
program: |
  for line in [40, 7]:
      at('train.py', line, '  exchange()' if rank == 1 else None)
      if line == 7 and rank == 0: barrier()
)");
  const Place place = explain(result.findings.at(0)).labels.at(0).place;
  EXPECT_EQ(place.source->path(), "train.py");
  EXPECT_EQ(place.location, (Location{7, 3, 10}));
  EXPECT_EQ(place.source->line(7), "  exchange()");
}

TEST(At, RefusesWhatIsNoLine) {
  for (const std::string arguments : {"0", "10**9", R"(1, 'a\nb')"}) {
    EXPECT_THAT(refusal_of([&] { job_of("ranks: 1\nprogram: |\n  at('f', " + arguments + ")\n"); }),
                testing::HasSubstr("of `at` must be"));
  }
}

}  // namespace
}  // namespace rehearse::detail
