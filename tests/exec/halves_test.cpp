#include <gmock/gmock.h>

#include "formats/npy.h"
#include "tests/half_precision_training.h"
#include "tests/launch.h"

namespace rehearse::detail {
namespace {

TEST(RealHalves, TrainingPassesAndReplays) {
  const Scratch scratch;
  const std::string file = scratch.write("halves.yaml", half_precision_training);
  for (const std::string dtype : {"bf16", "f16"}) {
    const std::string trace = scratch.path(dtype + ".trace");
    Json result = json_from(run(file, {"--set", "dtype=" + dtype, "--trace", trace}));
    EXPECT_EQ(result["verdict"], "passed") << result;
    EXPECT_EQ(json_from({REHEARSE_PROGRAM, "replay", trace})["verdict"], "passed");
  }
}

TEST(RealHalves, FedValuesAreRoundedAndReduced) {
  const Scratch scratch;
  const std::string file = scratch.write("sum.yaml", R"(version: 1
ranks: 2
graph: |
  with placement([0, 1]):
      for dtype in ["bf16", "f16"]:
          fetch(dtype, sum(feed(dtype, [2, 2], dtype=dtype, layout="S0"), 0))
)");
  write_npy(scratch.path("x.npy"), tensor_of<float>({2, 2}, {256, 0.1F, 1, -0.5}));
  const Words feeds{"--feed", "bf16=" + scratch.path("x.npy"), "--feed", "f16=" + scratch.path("x.npy")};
  ASSERT_EQ(outcome_of(run(file, feeds + Words{"--out", scratch.path("out")})).status, 0);
  const auto written = [&](const std::string& name) {
    return read_npy(scratch.path("out/" + name + ".rank1.step0.npy"), Limits{}.tensor_bytes);
  };
  EXPECT_EQ(written("bf16"), tensor_of<float>({2}, {256, -0.400390625}));
  EXPECT_EQ(written("f16"), tensor_of<float>({2}, {257, -0.39990234375}));
}

}  // namespace
}  // namespace rehearse::detail
