#include <gtest/gtest.h>

#include "graph/compare.h"
#include "graph/eager.h"
#include "graph/gradients.h"

namespace rehearse::detail {
namespace {

std::vector<Tensor> loss_and_gradient(std::uint32_t microbatches) {
  GraphBuilder builder(2, 1, microbatches);
  builder.context.placement = builder.placement(placement_of({Rank{0}}));
  const NodeId w = builder.variable("w", {DType::f32, {3, 2}});
  const NodeId h = builder.apply({"matmul"}, {builder.feed("x", {DType::f32, {6, 3}}), w});
  builder.context.placement = builder.placement(placement_of({Rank{1}}));
  const NodeId loss =
      builder.apply({"mse_loss"}, {builder.apply({"tanh"}, {h}), builder.feed("y", {DType::f32, {6, 2}})});
  builder.fetch("loss", loss);
  builder.fetch("gradient", add_gradients(builder, loss, {&w, 1})[0]);
  const GraphInputs inputs(builder.graph(), 0);
  return Eager(builder.graph(), inputs, Limits{}.tensor_bytes).step();
}

TEST(Training, MicrobatchesAverageToTheWholeBatch) {
  const std::vector<Tensor> whole = loss_and_gradient(1);
  const std::vector<Tensor> cut = loss_and_gradient(3);
  EXPECT_GT(scale_of(whole[1]), 0);
  EXPECT_TRUE(compare(cut[0], whole[0]).close());
  EXPECT_TRUE(compare(cut[1], whole[1]).close());
}

}  // namespace
}  // namespace rehearse::detail
