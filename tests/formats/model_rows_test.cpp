// Which nodes keep the rows of a batch apart, as language models write them.
#include <gmock/gmock.h>

#include "base/random.h"
#include "graph/compare.h"
#include "tests/formats/model_sketch.h"

namespace rehearse::detail::model {
namespace {

const Arrangement two_microbatches{.microbatches = 2};

void expect_same_in_parts(const Sketch& sketch, const GivenTensors& feeds, const Tensor& expected) {
  for (const std::uint32_t parts : {1, 2, 4})
    EXPECT_TRUE(compare(sketch.output(feeds, {.microbatches = parts}), expected).close()) << parts;
}

void expect_mixing(const Sketch& sketch) {
  EXPECT_EQ(sketch.refusal(), "no error");
  EXPECT_THAT(sketch.refusal(two_microbatches), testing::HasSubstr("cannot run on 2 micro-batches"));
}

const GivenTensors tens{{"x", tensor_of<float>({4, 3}, {0, 1, 2, 12, 11, 10, 20, 22, 21, 32, 30, 31})}};

Sketch picking_pairs(const Shape& pairs) {
  return Sketch({4, 3}).weight("i", tensor_of({4, 1, 2, 2}, pairs)).node("GatherND", {"x", "i"}, {"y"});
}

Sketch picking_flat(const Shape& shape, const Shape& indices) {
  return Sketch({4, 3})
      .weight("i", tensor_of(shape, indices))
      .node("Flatten", {"x"}, {"flat"}, {{"axis", 2}})
      .node("Gather", {"flat", "i"}, {"y"});
}

TEST(ModelRows, EachRowMayPickItsOwnElementsByItsNumber) {
  const std::vector<float> picked{2, 0, 10, 12, 21, 20, 31, 32};
  expect_same_in_parts(picking_pairs({0, 2, 0, 0, 1, 2, 1, 0, 2, -1, 2, 0, -1, 2, 3, 0}), tens,
                       tensor_of({4, 1, 2}, picked));
  expect_same_in_parts(picking_flat({4, 2}, {2, 0, 5, 3, 8, 6, 11, 9}), tens, tensor_of({4, 2, 1}, picked));
  expect_same_in_parts(picking_flat({8}, {2, 0, 5, 3, 8, 6, 11, 9}), tens, tensor_of({8, 1}, picked));
}

TEST(ModelRows, PickingFromAnotherRowOrAtOtherPlacesIsRefused) {
  expect_mixing(picking_pairs({0, 2, 0, 0, 1, 2, 1, 0, 2, 2, 0, 0, 3, 2, 3, 0}));
  expect_mixing(picking_pairs({0, 2, 0, 0, 1, 2, 1, 0, 2, 2, 2, 1, 3, 2, 3, 0}));
  expect_mixing(picking_flat({4}, {9, 6, 3, 0}));
}

// Whatever the indices, the whole batch gives what they name, and micro-batches give that too or are refused.
TEST(ModelRows, NoIndicesGiveOtherValuesInParts) {
  Random random(3);
  int accepted = 0;
  for (int round = 0; round < 300; ++round) {
    const Shape within{static_cast<std::int64_t>(random.below(3)),
                       static_cast<std::int64_t>(random.below(3))};
    const bool is_turned = random.below(3) == 0;
    Shape indices;
    std::vector<float> expected;
    for (std::int64_t at = 0; at < 8; ++at) {
      const std::int64_t own = is_turned ? at % 4 * 3 + within[at / 4] : at / 2 * 3 + within[at % 2];
      indices.push_back(random.below(8) == 0 ? static_cast<std::int64_t>(random.below(12)) : own);
      expected.push_back(tens.at("x").values<float>()[indices.back()]);
    }
    const Sketch sketch = picking_flat(is_turned ? Shape{2, 4} : Shape{4, 2}, indices);
    const Tensor whole = sketch.output(tens);
    ASSERT_THAT(whole.values<float>(), testing::ElementsAreArray(expected));
    if (sketch.refusal(two_microbatches) != "no error") continue;
    ASSERT_EQ(sketch.output(tens, two_microbatches), whole);
    ++accepted;
  }
  EXPECT_GT(accepted, 40);
  EXPECT_LT(accepted, 200);
}

Sketch picking_best(const Shape& offsets) {
  return Sketch({4, 3})
      .weight("offsets", listed_integers(offsets))
      .node("ArgMax", {"x"}, {"best"}, {{"axis", 1}, {"keepdims", 0}})
      .node("Flatten", {"x"}, {"flat"}, {{"axis", 2}})
      .node("Add", {"best", "offsets"}, {"i"})
      .node("Gather", {"flat", "i"}, {"y"});
}

TEST(ModelRows, EachRowMayPickAComputedPosition) {
  const std::vector<float> best{2, 12, 22, 32};
  expect_same_in_parts(picking_best({0, 3, 6, 9}), tens, tensor_of({4, 1}, best));
  expect_same_in_parts(Sketch({4, 3})
                           .weight("rows", tensor_of({4, 1}, Shape{0, 1, 2, 3}))
                           .node("ArgMax", {"x"}, {"best"}, {{"axis", 1}})
                           .node("Concat", {"rows", "best"}, {"i"}, {{"axis", -1}})
                           .node("GatherND", {"x", "i"}, {"y"}),
                       tens, tensor_of({4}, best));
  expect_same_in_parts(Sketch({4, 3})
                           .node("ArgMax", {"x"}, {"i"}, {{"axis", 1}})
                           .node("GatherND", {"x", "i"}, {"y"}, {{"batch_dims", 1}}),
                       tens, tensor_of({4}, best));
  expect_same_in_parts(Sketch({4, 3})
                           .node("ArgMax", {"x"}, {"i"}, {{"axis", 1}})
                           .node("GatherElements", {"x", "i"}, {"y"}, {{"axis", 1}}),
                       tens, tensor_of({4, 1}, best));
}

TEST(ModelRows, AComputedPositionThatMayLeaveItsRowIsRefused) {
  expect_mixing(picking_best({1, 4, 7, 10}));
  expect_mixing(Sketch({4, 3})
                    .input("last", {DType::i64, {4}})
                    .weight("offsets", listed_integers({0, 3, 6, 9}))
                    .node("Flatten", {"x"}, {"flat"}, {{"axis", 2}})
                    .node("Add", {"last", "offsets"}, {"i"})
                    .node("Gather", {"flat", "i"}, {"y"}));
}

TEST(ModelRows, EachRowMayReplaceItsOwnElements) {
  expect_same_in_parts(Sketch({4, 3})
                           .weight("i", tensor_of({4, 2}, Shape{0, 1, 1, 1, 2, 1, 3, 1}))
                           .node("ReduceSum", {"x"}, {"sums"}, {{"axes", Shape{1}}, {"keepdims", 0}})
                           .node("ScatterND", {"x", "i", "sums"}, {"y"}),
                       tens, tensor_of<float>({4, 3}, {0, 3, 2, 12, 33, 10, 20, 63, 21, 32, 93, 31}));
}

// PyTorch's MultiheadAttention puts the batch second, and joins the first two axes for its products.
Sketch joined_behind_length(const std::string& op, const Tensor& operand) {
  return Sketch({4, 3, 2})
      .weight("joined", listed_integers({12, 2}))
      .weight("apart", listed_integers({3, 4, 2}))
      .weight("w", operand)
      .node("Transpose", {"x"}, {"turned"}, {{"perm", Shape{1, 0, 2}}})
      .node("Reshape", {"turned", "joined"}, {"rows"})
      .node(op, {"rows", "w"}, {"h"})
      .node("Reshape", {"h", "apart"}, {"again"})
      .node("Transpose", {"again"}, {"y"}, {{"perm", Shape{1, 0, 2}}});
}

TEST(ModelRows, TheBatchMayBeJoinedBehindAnotherAxis) {
  const GivenTensors x{{"x", wavy({4, 3, 2})}};
  const Tensor by_position = tensor_of<float>({12, 1}, {1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3});
  for (const Sketch& sketch :
       {joined_behind_length("MatMul", wavy({2, 2})), joined_behind_length("Add", by_position)})
    expect_same_in_parts(sketch, x, sketch.output(x));
  // Its two halves are equal, but those are not the micro-batches.
  expect_mixing(joined_behind_length("Add", tensor_of<float>({12, 1}, {1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6})));
  Sketch unfinished = joined_behind_length("Add", by_position);
  unfinished.network.outputs = {"h"};
  EXPECT_THAT(unfinished.refusal(two_microbatches), testing::HasSubstr("interleaved within axis 0"));
}

TEST(ModelRows, CausalQueriesAreNoBatch) {
  expect_mixing(Sketch({4, 2}, 23)
                    .weight("one_head", listed_integers({1, 1, 4, 2}))
                    .weight("rows", listed_integers({4, 2}))
                    .weight("keys", wavy({1, 1, 4, 2}))
                    .node("Reshape", {"x", "one_head"}, {"queries"})
                    .node("Attention", {"queries", "keys", "keys"}, {"h"}, {{"is_causal", 1}})
                    .node("Reshape", {"h", "rows"}, {"y"}));
}

TEST(ModelRows, AnInputThatAllRowsShareNeedNotBeFed) {
  const Sketch sketch = Sketch({4, 3})
                            .input("shared", {DType::f32, {1, 3}})
                            .weight("all", listed_integers({4, 3}))
                            .node("Expand", {"shared", "all"}, {"wide"})
                            .node("Relu", {"wide"}, {"positive"})
                            .node("Concat", {"x", "positive"}, {"y"}, {{"axis", 1}});
  EXPECT_EQ(sketch.output(tens, two_microbatches), sketch.output(tens));
}

}  // namespace
}  // namespace rehearse::detail::model
