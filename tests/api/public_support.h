#pragma once

#include <gmock/gmock.h>
#include <rehearse/rehearse.h>

namespace rehearse {

// The message of the public `InputError` that `action` throws, or "no error".
template <class Action>
std::string public_refusal(const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

inline Tensor f64_vector(const std::vector<double>& values) { return {{std::ssize(values)}, values}; }

// x * x * factor, on f64. Its kernel throws at 13.
inline Operator square_named(const std::string& name) {
  return {.name = name,
          .attributes = {"factor"},
          .type = [](const Call& use) { return use.types[0]; },
          .kernel =
              [](const KernelCall& use, Tensor& result) {
                std::ranges::transform(use.operands[0].values<double>(), result.values<double>().begin(),
                                       [&](double x) {
                                         if (x == 13) throw std::domain_error("unlucky");
                                         return x * x * use.number("factor", 1);
                                       });
              },
          .gradient =
              [](const GradientCall& use) {
                return 2 * use.number("factor", 1) * use.operands[0] * use.gradient;
              },
          .layouts =
              [](const LayoutCall& use) {
                return use.types[0].shape.empty() ? std::vector<Signature>{}
                                                  : std::vector<Signature>{{{"S0"}, "S0"}};
              }};
}

// Two ranks each hold a part of the feed `x`, and fetch theirs of `y`.
inline Graph graph_through(const std::string& name) {
  Graph graph({.ranks = 2, .steps = 2});
  graph.fetch("y", call(name, {graph.feed("x", {3}, {.dtype = DType::f64, .layout = "S0"})}));
  return graph;
}

constexpr int helper_task_line = __LINE__ + 1;
inline Task helper_task(TaskGraph& tasks, const std::string& name) { return tasks.task(name, 0); }

inline const std::string both_send_first = R"(version: 1
ranks: 2
params: {first: 1}
program: |
  if first or rank == 0: send(zeros(), 1 - rank)
  if first or rank == 1: recv(empty(), 1 - rank)
)";

}  // namespace rehearse
