#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "commands/check.h"
#include "commands/simulate.h"
#include "tests/graph/graphs.h"
#include "tests/inline_scenario.h"

// Graphs that are written as scripts.
namespace rehearse::detail {

struct GraphScript {
  std::string lines;  // They run on `placement`, which has all ranks.
  std::string keys = "ranks: 1";
  std::string placement = "list(range(world))";

  Scenario scenario() const {
    std::string text = keys + "\ngraph: |\n  with placement(" + placement + "):\n    ";
    for (const char c : lines) text += c == '\n' ? "\n    " : std::string(1, c);
    return scenario_of(text + "\n");
  }
  Job job() const { return scenario().lower({}); }
  std::vector<Tensor> fetches(int steps = 1) const {
    return run_eagerly(*job().reference.graph(), {}, steps);
  }

  std::string refusal() const {
    try {
      job();
    } catch (const InputError& error) {
      return error.cause();
    }
    return "";
  }

  // The first thing that a proof or a simulated run has to say against it, be it only a warning.
  std::string objection() const {
    for (const Result& result :
         {Result(check_scenario(scenario(), {})), Result(simulate_scenario(scenario(), {}))}) {
      if (!result.findings.empty()) return explain(result.findings[0]).message;
      if (result.verdict == Verdict::inconclusive) return "inconclusive";
    }
    return "";
  }

  // Of rank 0, at any size.
  std::uint64_t peak_bytes() const {
    Limits limits;
    limits.tensor_bytes.most = 1;
    return simulate_scenario(scenario(), {}, limits).timing.ranks[0].bytes;
  }
};

inline std::vector<double> numbers_in(const Tensor& tensor) {
  std::vector<double> numbers;
  numbers.reserve(tensor.count());
  for (std::int64_t i = 0; i < tensor.count(); ++i) numbers.push_back(tensor.number_at(i));
  return numbers;
}

inline auto are_near(const std::vector<double>& expected, double tolerance = 1e-6) {
  return testing::Pointwise(testing::NanSensitiveDoubleNear(tolerance), expected);
}

}  // namespace rehearse::detail
