#pragma once

#include <string>
#include <vector>

#include "graph/eager.h"
#include "graph/functions.h"

namespace rehearse::detail {

inline TensorType f32(Shape shape) { return {DType::f32, std::move(shape)}; }
inline TensorType f64(Shape shape) { return {DType::f64, std::move(shape)}; }
inline TensorType i64(Shape shape) { return {DType::i64, std::move(shape)}; }
inline TensorType boolean(Shape shape) { return {DType::boolean, std::move(shape)}; }

inline void move_to_rank(GraphBuilder& builder, std::uint32_t rank) {
  builder.context.placement = builder.placement(placement_of({Rank{rank}}));
}

// For a job of 8 ranks. It starts on rank 0.
inline GraphBuilder new_builder(std::uint32_t microbatches = 1) {
  GraphBuilder builder(8, 1, microbatches);
  move_to_rank(builder, 0);
  return builder;
}

// The fetches of the last step.
inline std::vector<Tensor> run_eagerly(const Graph& graph, GivenTensors given = {}, int steps = 1) {
  const GraphInputs inputs(graph, 0, std::move(given));
  Eager eager(graph, inputs, Limits{}.tensor_bytes);
  for (int step = 1; step < steps; ++step) eager.step();
  return eager.step();
}

}  // namespace rehearse::detail
