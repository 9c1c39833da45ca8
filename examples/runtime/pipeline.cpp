// Two stages on three ranks. Rank 0 is fed `x` and returns nothing. Ranks 1 and 2 are fed nothing, and return
// their columns of `scores` and `value`. `value` has one column, so rank 2's part of it is empty.
#include <mpi.h>
#include <rehearse/marks.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "session.h"

namespace example {
namespace {

constexpr int steps = 4;
constexpr int ranks = 3;
constexpr std::int64_t batch = 4;

struct Model {
  Tensor x{"x", batch, 3, {0}};
  Tensor w{"w", 3, 5, {0}};
  std::array<Tensor, 2> heads{{{"w_scores", 5, 3, {1, 2}}, {"w_value", 5, 1, {1, 2}}}};
  std::array<Tensor, 2> outputs{{{"scores", batch, 3, {1, 2}}, {"value", batch, 1, {1, 2}}}};
};

// It stands for a data set and a checkpoint.
Values made_up(const Part& part, int seed) {
  Values values;
  for (std::int64_t row = 0; row < part.shape[0]; ++row) {
    for (std::int64_t column = 0; column < part.shape[1]; ++column)
      values.push_back(std::sin(static_cast<float>(seed + 7 * row + 2 * (part.begin[1] + column))));
  }
  return values;
}

Values weights_of(const Tensor& tensor, int rank) {
  return made_up(tensor.part_on(rank).value(), static_cast<int>(tensor.name.size()));
}

Values product(const Values& left, const Values& right) {
  const std::size_t inner = left.size() / batch;
  const std::size_t columns = right.size() / inner;
  Values result(batch * columns);
  for (std::size_t i = 0; i < result.size(); ++i) {
    for (std::size_t k = 0; k < inner; ++k)
      result[i] += left[i / columns * inner + k] * right[k * columns + i % columns];
  }
  return result;
}

Values relu(Values values) {
  for (float& value : values) value = std::max(value, 0.0F);
  return values;
}

ActorId add_layer(Session& session, const Tensor& weight, int rank, ActorId input, bool has_relu) {
  const auto act = [part = weight.part_on(rank).value(), name = weight.name,
                    weights = weights_of(weight, rank),
                    has_relu](int step, const Inputs& inputs, Values& output) {
    if (step == 0)
      REHEARSE_VARIABLE_PART(name.c_str(), weights.data(), weights.size() * sizeof(float), 2,
                             part.begin.data(), part.shape.data());
    const Values result = has_relu ? relu(product(*inputs[0], weights)) : product(*inputs[0], weights);
    output.assign(result.begin(), result.end());
  };
  return session.compute(
      {.name = "times " + weight.name, .rank = rank, .worker = 0, .inputs = {input}, .act = act});
}

// Returns whether each part that came back is what one plain thread computes.
bool run(int rank) {
  const Model model;
  std::array<std::array<std::optional<Values>, 2>, steps> results;
  Session session(rank, ranks);
  const ActorId hidden = add_layer(session, model.w, 0, session.feed(model.x, 0), true);
  for (const int own : {1, 2}) {
    for (const int i : {0, 1})
      session.fetch(model.outputs.at(i), own, add_layer(session, model.heads.at(i), own, hidden, false));
  }
  session.start(steps);

  for (int step = 0; step < steps; ++step) {
    const auto fill = [step](const Part& part, Values& values) { values = made_up(part, step); };
    const auto keep_in = [](std::optional<Values>& result) {
      return [&result](const Part&, Values& values) {
        REHEARSE_WRITE("a result", &result, sizeof result);
        result = values;
      };
    };
    auto& [scores, value] = results.at(step);
    session.launch(step, {{"x", fill}, {"scores", keep_in(scores)}, {"value", keep_in(value)}});
  }
  bool is_right = true;
  for (int step = 0; step < steps; ++step) {
    session.wait(step);
    const Values h = relu(product(made_up(model.x.part_on(0).value(), step), weights_of(model.w, 0)));
    for (const int i : {0, 1}) {
      const std::optional<Values>& result = results.at(step).at(i);
      REHEARSE_READ("a result", &result, sizeof result);
      if (rank > 0)
        is_right = is_right && result.value_or(Values()) == product(h, weights_of(model.heads.at(i), rank));
    }
  }
  return is_right;
}

}  // namespace
}  // namespace example

int main(int count, char** words) {
  int level = 0;
  int rank = 0;
  int size = 0;
  MPI_Init_thread(&count, &words, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (level != MPI_THREAD_MULTIPLE || size != example::ranks) {
    std::fputs("this needs 3 ranks, and an MPI that has threads\n", stderr);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  const bool is_right = example::run(rank);
  std::printf("rank %d: %s\n", rank, is_right ? "right" : "WRONG");
  MPI_Finalize();
  return is_right ? 0 : 1;
}
