// A budget of time bounds the work of scripts too. These would run for days.
#include <gmock/gmock.h>

#include "tests/launch.h"

namespace rehearse::detail {
namespace {

const std::string endless = "for i in range(10 ** 13): pass";

Json checked_in_time(const std::string& keys, const std::string& budget = "50ms") {
  const Scratch scratch;
  return json_from({REHEARSE_PROGRAM, "check", scratch.write("s.yaml", "version: 1\nranks: 2\n" + keys),
                    "--budget", budget, "--max-script-steps", "1000000000000000", "--report",
                    scratch.path("page.html")});
}

TEST(Budget, EndsAScriptOfAnyForm) {
  for (const std::string& keys :
       {"program: |\n  " + endless, "graph: |\n  " + endless, "tasks: |\n  " + endless,
        "program: pass\nreference: |\n  " + endless,
        std::string("memory_limit: sum(0 for i in range(10 ** 13))\nprogram: pass")}) {
    Json json = checked_in_time(keys);
    EXPECT_EQ(json["verdict"], "inconclusive") << keys << json;
    EXPECT_THAT(json["notes"].dump(), testing::HasSubstr("--budget"));
  }
}

TEST(Budget, APickThatWasCutShortIsNotProved) {
  const std::string program = "program: |\n  if rank == 0 and choose([False, True]):\n    " + endless;
  EXPECT_EQ(checked_in_time(program, "1s")["verdict"], "inconclusive");
  // What an earlier pick showed still stands.
  EXPECT_EQ(checked_in_time(program + "\n  recv(empty(), 1 - rank)", "1s")["verdict"], "violated");
}

}  // namespace
}  // namespace rehearse::detail
