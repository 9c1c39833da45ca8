#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "graph/compare.h"
#include "tests/graph/graphs.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

TEST(Tensor, CopiesBoxesOutAndIn) {
  const Tensor whole = tensor_of<float>({2, 3}, {1, 2, 3, 4, 5, 6});
  const Tensor part = read_box(whole, {{0, 1}, {2, 2}});
  EXPECT_EQ(part, tensor_of<float>({2, 2}, {2, 3, 5, 6}));
  Tensor target(whole.type());
  write_box(target, {{0, 0}, {2, 2}}, part);
  add_to(target, whole);
  EXPECT_EQ(target, tensor_of<float>({2, 3}, {3, 5, 3, 9, 11, 6}));
  EXPECT_EQ(read_box(whole, {{2, 0}, {0, 3}}), Tensor(f32({0, 3})));
  EXPECT_EQ(read_box(tensor_of<bool>({}, {true}), {}), tensor_of<bool>({}, {true}));
  EXPECT_EQ(intersection({{0, 1}, {2, 4}}, {{3, 2}, {1, 9}}), (Box{{3, 2}, {0, 3}}));
}

TEST(Layout, GivesTheFirstPartsOneMoreAndSplitsTheOuterAxisFirst) {
  const auto rows = [](std::int64_t length, const Shape& mesh) {
    Shape bounds;
    for (std::int64_t position = 0; position < element_count(mesh); ++position) {
      const Box box = box_held({length}, Layout(mesh.size(), AxisLayout::split(0)), mesh, position);
      bounds.insert(bounds.end(), {box.begin[0], box.begin[0] + box.shape[0]});
    }
    return bounds;
  };
  EXPECT_EQ(rows(7, {3}), (Shape{0, 3, 3, 5, 5, 7}));
  EXPECT_EQ(rows(2, {3}), (Shape{0, 1, 1, 2, 2, 2}));
  EXPECT_EQ(rows(6, {2, 2}), (Shape{0, 2, 2, 3, 3, 5, 5, 6}));
  EXPECT_EQ(box_held({4, 6}, {AxisLayout::split(1), AxisLayout::partial()}, {2, 3}, 3),
            (Box{{0, 3}, {4, 3}}));
}

TEST(Layout, IsReadAndWrittenAsInScenarios) {
  EXPECT_EQ(text_of(Layout{axis_layout_named("S12"), axis_layout_named("P")}), "[S12, P]");
  for (const char* name : {"", "S", "S-1", "S1x", "s0", "S99999999999"})
    EXPECT_THROW(axis_layout_named(name), InputError);
  const Placement mesh{{2, 2}, {Rank{4}, Rank{1}, Rank{2}, Rank{3}}};
  EXPECT_EQ(text_of(mesh), "[[4, 1], [2, 3]]");
  EXPECT_EQ(position_of(mesh, Rank{1}), 1);
  EXPECT_EQ(position_of(mesh, Rank{0}), std::nullopt);
}

TEST(Compare, MeasuresErrorsAgainstTheTensorsScale) {
  const auto close = [](const std::vector<float>& actual, const std::vector<float>& expected) {
    return compare(tensor_of({2}, actual), tensor_of({2}, expected)).close();
  };
  EXPECT_TRUE(close({1000, 0.01F}, {1000, 0}));
  EXPECT_FALSE(close({2e-20F, 0}, {1e-20F, 0}));
  EXPECT_FALSE(close({1e-20F, 0}, {0, 0}));
  EXPECT_TRUE(close({NAN, -INFINITY}, {NAN, -INFINITY}));
  EXPECT_FALSE(close({NAN, 1}, {1, 1}));
  EXPECT_FALSE(close({INFINITY, 1}, {-INFINITY, 1}));
  EXPECT_FALSE(close({INFINITY, 2}, {INFINITY, 1}));
  EXPECT_FALSE(compare(tensor_of<std::int64_t>({}, {INT64_MAX}), tensor_of<std::int64_t>({}, {INT64_MAX - 1}))
                   .close());
  const Tensor expected = tensor_of<double>({2, 2}, {4, 0, 1, 2});
  EXPECT_EQ(
      text_of(compare_part(tensor_of<double>({1, 2}, {2, 1}), expected, {{1, 0}, {1, 2}}, 4)),
      "2 elements differ, by up to 25% of the largest value; the first, at [1, 0], is 2 and should be 1");
}

Graph classifier() {
  GraphBuilder builder = new_builder(2);
  const NodeId logits = call(
      builder, {"matmul"}, {builder.reader("x", f32({40, 100})), builder.variable("weight", f32({100, 3}))});
  const NodeId labels = builder.feed("labels", i64({40, 1}));
  move_to_rank(builder, 1);
  builder.fetch("logits", logits);
  builder.fetch("loss", call(builder, {"cross_entropy"},
                             {logits, call(builder, {"reshape", {{"shape", -1}}}, {labels})}));
  return std::move(builder).finish();
}

TEST(GraphInputs, DependOnlyOnSeedNameStepAndPosition) {
  const GraphInputs inputs(classifier(), 7);
  const Box box{{3, 50}, {2, 5}};
  Tensor part(f32(box.shape));
  inputs.read("x", 1, box, part);
  EXPECT_EQ(part, read_box(inputs.whole("x", 1), box));
  EXPECT_NE(inputs.whole("x", 0), inputs.whole("x", 1));
  EXPECT_NE(inputs.whole("x", 0), GraphInputs(classifier(), 8).whole("x", 0));
  EXPECT_EQ(inputs.whole("weight", 0), inputs.whole("weight", 1));
  // Traces hold only the seed, so this must never change.
  EXPECT_FLOAT_EQ(part.values<float>()[0], -1.5095372F);
}

TEST(GraphInputs, KeepProductsInScaleAndLabelsInRange) {
  const Tensor labels = GraphInputs(classifier(), 0).whole("labels", 0);
  const auto drawn = labels.values<std::int64_t>();
  EXPECT_EQ(std::set(drawn.begin(), drawn.end()), (std::set<std::int64_t>{0, 1, 2}));
  EXPECT_NEAR(scale_of(run_eagerly(classifier())[0]), 2.5, 1.5);
}

TEST(GraphInputs, RefuseATensorThatDoesNotFit) {
  const auto refusal = [](const char* name, const Tensor& value) {
    return refusal_of([&] { run_eagerly(classifier(), {{name, value}}); });
  };
  Tensor labels(i64({40, 1}));
  EXPECT_EQ(refusal("labels", labels), "no error");
  EXPECT_EQ(refusal("label", labels),
            "the graph has no feed or variable named `label`; did you mean `labels`?");
  EXPECT_EQ(refusal("x", labels), "`x` is a reader, which makes its own data and cannot be fed");
  EXPECT_EQ(refusal("weight", labels),
            "`weight` is declared with shape [100, 3], but the tensor given for it has shape [40, 1]");
  EXPECT_EQ(refusal("weight", Tensor(f64({100, 3}))),
            "`weight` is declared with dtype f32, but the tensor given for it has dtype f64");
  fill(labels, 3);
  EXPECT_EQ(refusal("labels", labels), "`labels` holds 3, but serves as labels or indices from 0 to 2");
}

}  // namespace
}  // namespace rehearse::detail
