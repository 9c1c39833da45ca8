// `cross_entropy` over logits that are split by class.

#include <fmt/core.h>

#include "tests/graph/scripts.h"

namespace rehearse::detail {
namespace {

struct Head {
  std::int64_t rows = 6;
  std::int64_t classes = 10;
  std::string batch = "'B'";
  std::string weights = "'S1'";
  std::string options;
  std::string dtype = "f32";
};

GraphScript classifier(const Head& head, int ranks, const std::string& placement = "list(range(world))") {
  return {fmt::format("w = variable('w', [4, {1}], layout={3}, dtype='{5}')\n"
                      "logits = feed('x', [{0}, 4], layout={2}, dtype='{5}') @ w\n"
                      "loss = cross_entropy(logits, feed('labels', [{0}], 'i64', {2}), {4})\n"
                      "fetch('loss', loss)\nminimize(loss, lr=0.5)",
                      head.rows, head.classes, head.batch, head.weights, head.options, head.dtype),
          fmt::format("ranks: {}\nsteps: 2", ranks), placement};
}

// Of each of rank 0's collectives, the larger of its two buffers.
std::uint64_t collective_bytes(const GraphScript& script) {
  const Plan plan = script.job().plan;
  std::uint64_t bytes = 0;
  for (const Task& task : plan.ranks[Rank{0}].tasks) {
    EXPECT_FALSE(std::holds_alternative<Exchange>(task.work));
    if (const auto* const call = std::get_if<Collective>(&task.work))
      bytes +=
          std::max(plan.type_of(Rank{0}, call->input).bytes(), plan.type_of(Rank{0}, call->output).bytes());
  }
  return bytes;
}

// A row has a number for each part and one for its label. They go out in the forward pass, their gradients
// come back, and the loss is summed.
TEST(SplitClasses, OnlyAFewNumbersOfEachRowMove) {
  for (const std::int64_t classes : {128'256, 50'257})
    EXPECT_LE(collective_bytes(classifier({.rows = 4096, .classes = classes}, 2)),
              2 * 4096 * (2 + 1) * 4 + 4);
  EXPECT_LE(collective_bytes(classifier({.rows = 4096, .classes = 128'256}, 8)), 2 * 4096 * (8 + 1) * 4 + 4);
}

TEST(SplitClasses, MoreReplicasAddOnlyTheWeightsGradient) {
  const Head head{
      .rows = std::int64_t{16} * 4096, .classes = 128'256, .batch = "['S0', 'B']", .weights = "['B', 'S1']"};
  const std::uint64_t weights = std::uint64_t{4} * (128'256.0 / 4) * 4;
  EXPECT_LE(collective_bytes(classifier(head, 64, "[[4 * i + j for j in range(4)] for i in range(16)]")),
            weights + std::uint64_t{2} * 4096 * (4 + 1) * 4 + 8);
}

TEST(SplitClasses, ARankHoldsOnlyItsLogitsAndTheirGradient) {
  const double part = 4096.0 * (128'256.0 / 4) * 4;
  EXPECT_LT(static_cast<double>(classifier({.rows = 4096, .classes = 128'256}, 4).peak_bytes()), 2.01 * part);
}

TEST(SplitClasses, AnyCutTrainsAsTheWholeDoes) {
  for (const std::int64_t classes : {1, 3, 10, 12}) {
    for (const char* options : {"", "ignore_index=2"}) {
      const double whole = classifier({.classes = classes, .options = options}, 1).fetches(2)[0].number_at(0);
      for (const auto& [batch, weights] : {std::pair("'B'", "'S1'"), {"['S0', 'B']", "['B', 'S1']"}}) {
        const GraphScript script =
            classifier({6, classes, batch, weights, options}, 6, "[[0, 1, 2], [3, 4, 5]]");
        EXPECT_NEAR(script.fetches(2)[0].number_at(0), whole, 1e-5) << classes << weights << options;
        EXPECT_EQ(script.objection(), "") << classes << weights << options;
      }
    }
  }
}

TEST(SplitClasses, HalfLogitsGiveAHalfLoss) {
  const GraphScript script = classifier({.dtype = "bf16"}, 2);
  const Tensor whole = classifier({.dtype = "bf16"}, 1).fetches(2)[0];
  EXPECT_EQ(script.fetches(2)[0].type(), whole.type());
  EXPECT_NEAR(script.fetches(2)[0].number_at(0), whole.number_at(0), 0.03);
  EXPECT_EQ(script.objection(), "");
}

TEST(SplitClasses, MicrobatchesStillAverageIt) {
  GraphScript script = classifier({}, 2);
  script.keys += "\nmicrobatches: 2";
  EXPECT_EQ(script.objection(), "");
}

// The numbers are PyTorch's. The second fetch is the logits less their gradient.
TEST(SplitClasses, LargeAndMaskedLogitsAndIgnoredRowsAreExact) {
  for (const int ranks : {1, 2, 3}) {
    const GraphScript script{
        "z = variable('z', [3, 4], [[1e4, 1e4 - 1, 0, 0], [0, 0, 1, 2], [5, 6, 7, 8]], 'S1', 'f64')\n"
        "masked = z + constant([[0, 0, 0, 0], [-float('inf')] * 2 + [0, 0], [0, 0, 0, 0]])\n"
        "loss = cross_entropy(masked, constant([1, 2, -100]), ignore_index=-100)\n"
        "fetch('loss', loss)\nfetch('z', z)\nminimize(loss, lr=1)",
        fmt::format("ranks: {}\nsteps: 2", ranks)};
    EXPECT_THAT(numbers_in(script.fetches()[0]), are_near({1.313262}));
    EXPECT_THAT(numbers_in(script.fetches(2)[1]),
                are_near({9999.634471, 9999.365529, 0, 0, 0, 0, 1.365529, 1.634471, 5, 6, 7, 8}));
    EXPECT_EQ(script.objection(), "");
  }
}

TEST(SplitClasses, ALabelThatIsNoClassGivesNaN) {
  for (const char* label : {"-1", "4"}) {
    const GraphScript script{
        fmt::format("fetch('loss', cross_entropy(feed('z', [1, 4], layout='S1'), constant([{}])))", label),
        "ranks: 2"};
    EXPECT_THAT(numbers_in(script.fetches()[0]), are_near({NAN}));
  }
}

}  // namespace
}  // namespace rehearse::detail
