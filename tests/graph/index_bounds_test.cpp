#include <gtest/gtest.h>

#include "tests/graph/graphs.h"

namespace rehearse::detail {
namespace {

GivenTensors fed_indices(const Shape& shape, const std::vector<std::int64_t>& values) {
  return {{"i", tensor_of(shape, values)}};
}

TEST(IndexBounds, GathersIndicesStayWithinItsAxis) {
  GraphBuilder builder = new_builder();
  const NodeId x = builder.constant(tensor_of({1, 3}, std::vector{1.0, 1.0, 1.0}));
  builder.fetch("y", builder.apply({"gather", {{"axis", -1}}}, {x, builder.feed("i", i64({1, 20}))}));
  EXPECT_EQ(run_eagerly(builder.graph())[0], tensor_of({1, 20}, std::vector(20, 1.0)));
  EXPECT_NO_THROW(run_eagerly(builder.graph(), fed_indices({1, 20}, std::vector<std::int64_t>(20, 2))));
  EXPECT_THROW(run_eagerly(builder.graph(), fed_indices({1, 20}, std::vector<std::int64_t>(20, 3))),
               InputError);
}

TEST(IndexBounds, AnIgnoredLabelMayBeFedUnlessItAlsoServesAsAnIndex) {
  GraphBuilder builder = new_builder();
  const NodeId logits = builder.constant(Tensor(f64({2, 2})));
  const NodeId labels = builder.feed("i", i64({2}));
  builder.fetch("loss", call(builder, {"cross_entropy", {{"ignore_index", -100}}}, {logits, labels}));
  EXPECT_NEAR(run_eagerly(builder.graph(), fed_indices({2}, {1, -100}))[0].number_at(0), 0.693147, 1e-6);
  EXPECT_THROW(run_eagerly(builder.graph(), fed_indices({2}, {1, -1})), InputError);
  builder.fetch("rows", builder.apply({"embedding"}, {labels, logits}));
  EXPECT_THROW(run_eagerly(builder.graph(), fed_indices({2}, {1, -100})), InputError);
}

}  // namespace
}  // namespace rehearse::detail
