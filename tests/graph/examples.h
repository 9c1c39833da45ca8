#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "base/random.h"
#include "graph/rule_tests.h"
#include "tests/graph/graphs.h"

// Uses of every operator, on which its rules and its kernels are tested.
namespace rehearse::detail {

struct OperatorExample {
  Operator op;
  std::vector<TensorType> operands;

  auto operator<=>(const OperatorExample&) const = default;
};

inline std::string described(const OperatorExample& example) {
  std::string text = example.op.name;
  for (const auto& [name, value] : example.op.attributes)
    text += " " + name + "=" + testing::PrintToString(value);
  for (const TensorType& type : example.operands) text += " " + text_of(type);
  return text;
}

inline void add_elementwise_examples(std::vector<OperatorExample>& examples) {
  for (const char* name :
       {"add", "sub", "mul", "div", "trunc_div", "fmod", "pow", "eq", "ne", "lt", "le", "gt", "ge"}) {
    examples.insert(examples.end(), {{{name}, {f64({5, 2}), f64({5, 2})}},
                                     {{name}, {f64({3, 1, 2}), f64({4, 1})}},
                                     {{name}, {f64({}), f64({1, 3})}},
                                     {{name}, {f64({0, 3}), f64({3})}},
                                     {{name, {{"left", 1.5}}}, {f64({5})}},
                                     {{name, {{"right", 3}}}, {f64({5})}}});
  }
  for (const char* name : {"neg", "abs", "relu", "exp", "log", "sqrt", "tanh", "sigmoid", "silu", "gelu",
                           "rsqrt", "erf", "sin", "cos", "floor"})
    examples.push_back({{name}, {f64({5, 2})}});
}

inline void add_matmul_examples(std::vector<OperatorExample>& examples) {
  for (const int a : {0, 1}) {
    for (const int b : {0, 1}) {
      const Operator op{"matmul", {{"transpose_a", a}, {"transpose_b", b}}};
      examples.insert(
          examples.end(),
          {{op, {f64(a ? Shape{2, 5} : Shape{5, 2}), f64(b ? Shape{3, 2} : Shape{2, 3})}},
           {op, {f64(a ? Shape{3, 1, 4, 2} : Shape{3, 1, 2, 4}), f64(b ? Shape{2, 3, 4} : Shape{2, 4, 3})}},
           {op, {i64({3, 3}), i64({2, 3, 3})}}});
    }
  }
}

inline void add_selection_examples(std::vector<OperatorExample>& examples) {
  examples.insert(examples.end(),
                  {{{"gather"}, {f64({5, 3}), i64({5, 4})}},
                   {{"gather", {{"axis", 1}}}, {f64({5, 3, 4}), i64({5, 2, 3})}},
                   {{"gather", {{"axis", 0}}}, {f64({3, 3}), i64({5, 3})}},
                   {{"gather", {{"axis", 0}}}, {boolean({3}), i64({5})}},
                   {{"topk_indices", {{"k", 2}}}, {f64({5, 4})}},
                   {{"topk_indices", {{"k", 4}, {"axis", 1}, {"largest", 0}}}, {i64({2, 5, 3})}}});
  for (const char* name : {"argmax", "argmin"}) {
    examples.insert(examples.end(),
                    {{{name, {{"axis", 1}}}, {i64({2, 5, 3})}}, {{name, {{"keepdims", 1}}}, {f64({5, 3})}}});
  }
}

inline void add_attention_examples(std::vector<OperatorExample>& examples) {
  const Operator causal{"attention", {{"causal", 1}}};
  const Operator scaled{"attention", {{"scale", 0.7}}};
  examples.insert(examples.end(),
                  {{causal, {f64({5, 2}), f64({4, 2}), f64({4, 3})}},
                   {causal, {f64({2, 8, 2, 1}), f64({2, 4, 3, 1}), f64({2, 4, 3, 1})}},
                   {causal, {f64({6, 3, 2}), f64({2, 3, 2}), f64({2, 3, 1}), f64({6, 1, 3})}},
                   {scaled, {f64({3, 2, 3, 2}), f64({1, 1, 2, 2}), f64({1, 1, 2, 1}), boolean({3, 1, 3, 2})}},
                   {scaled, {f64({3, 2, 2}), f64({3, 3, 2}), f64({3, 3, 2}), f64({2, 3})}},
                   {{"attention"}, {f64({2, 3, 2}), f64({2, 0, 2}), f64({2, 0, 2})}}});
}

inline void add_class_examples(std::vector<OperatorExample>& examples) {
  examples.insert(examples.end(),
                  {{{"cross_entropy", {{"ignore_index", 1}}}, {f64({5, 3}), i64({5})}},
                   {{"merge_classes", {{"parts", 2}}}, {f64({5, 6}), i64({5})}},
                   {{"merge_classes", {{"parts", 4}, {"ignore_index", 1}}}, {f64({5, 10}), i64({5})}},
                   {{"merge_classes", {{"parts", 6}}}, {f64({2, 8, 3}), i64({2, 3})}},
                   {{"merge_classes", {{"parts", 12}}}, {f64({5, 3}), i64({5})}}});
}

inline std::vector<OperatorExample> forward_examples() {
  std::vector<OperatorExample> examples{
      {{"add"}, {i64({5}), i64({5})}},
      {{"trunc_div"}, {i64({5, 1}), i64({7})}},
      {{"fmod"}, {i64({5, 1}), i64({7})}},
      {{"mul"}, {boolean({5}), boolean({5})}},
      {{"mul", {{"right", INFINITY}}}, {f32({5})}},
      {{"div", {{"right", 0}}}, {f32({5})}},
      {{"matmul"}, {f64({2, 0}), f64({0, 3})}},
      {{"cast", {{"dtype", "f64"}}}, {f64({5})}},
      {{"cast", {{"dtype", "i64"}}}, {f32({5})}},
      {{"detach"}, {f32({5})}},
      {{"full_like", {{"value", 2}}}, {f64({5, 2})}},
      {{"where"}, {boolean({5, 1}), f64({5, 2}), f64({2})}},
      {{"sum"}, {i64({5, 2})}},
      {{"softmax"}, {f64({5, 3})}},
      {{"softmax", {{"axis", 1}}}, {f64({2, 3, 4})}},
      {{"log_softmax", {{"axis", 0}}}, {f64({3, 5})}},
      {{"layer_norm"}, {f64({2, 5, 3})}},
      {{"layer_norm", {{"axis", -2}, {"eps", 0.1}}}, {f64({5, 2, 3})}},
      {{"rms_norm"}, {f64({2, 5, 3})}},
      {{"rms_norm", {{"axis", -2}, {"eps", 0.1}}}, {f64({5, 2, 3})}},
      {{"cumsum"}, {i64({5, 4})}},
      {{"cumsum", {{"axis", 1}}}, {f64({2, 5, 3})}},
      {{"arange", {{"count", 5}, {"step", -3}}}, {i64({})}},
      {{"arange", {{"count", 3}, {"step", 0.5}}}, {f64({})}},
      {{"expand", {{"shape", Shape{2, -1, 3}}}}, {f64({5, 1})}},
      {{"dropout", {{"p", 0.4}}}, {f64({5, 2, 3}), i64({1, 4})}},
      {{"mse_loss"}, {f64({5, 2}), f64({5, 2})}},
      {{"cross_entropy"}, {f64({5, 3}), i64({5})}},
      {{"cross_entropy"}, {f64({2, 3, 5}), i64({2, 5})}},
      {{"embedding"}, {i64({5, 2}), f64({3, 4})}},
      {{"embedding"}, {i64({}), f64({3, 2})}},
      {{"transpose", {{"axes", Shape{0, -1}}}}, {f64({2, 3, 5})}},
      {{"transpose"}, {f64({2, 5})}},
      {{"permute", {{"axes", Shape{1, 2, 0}}}}, {f64({2, 3, 5})}},
      {{"slice", {{"axis", 1}, {"start", 1}, {"stop", -1}}}, {f64({3, 5})}},
      {{"slice", {{"step", -2}}}, {f64({5, 3})}},
      {{"slice", {{"start", 9}}}, {f64({5, 3})}},
      {{"concat", {{"axis", -1}}}, {f64({5, 2}), f64({5, 0}), f64({5, 3})}},
      {{"unfold", {{"size", 2}}}, {f64({3, 5})}},
      {{"unfold",
        {{"size", Shape{2, 3}}, {"strides", Shape{1, 2}}, {"pads", Shape{0, 1, 1, 2}}, {"fill", 2}}},
       {f64({2, 3, 3, 4})}},
      {{"unfold", {{"size", Shape{2, 1, 2}}, {"dilations", Shape{2, 1, 1}}}}, {f64({3, 4, 2, 3})}},
      {{"amax"}, {f64({5, 3})}},
      {{"amax", {{"axis", 1}, {"keepdims", 1}}}, {f64({2, 3, 5})}},
      {{"amax", {{"axis", 0}}}, {i64({2, 3, 5})}},
      {{"weighted_sum", {{"alpha", 2}, {"beta", -0.5}}}, {f64({5, 2}), f64({5, 2})}},
      {{"adamw_step", {{"lr", 0.1}, {"beta1", 0.9}, {"beta2", 0.99}, {"eps", 1e-8}, {"weight_decay", 0.1}}},
       {f64({5}), f64({5}), f64({5}), f64({})}}};
  add_elementwise_examples(examples);
  add_matmul_examples(examples);
  add_selection_examples(examples);
  add_attention_examples(examples);
  add_class_examples(examples);
  for (const char* name : {"sum", "mean"}) {
    examples.insert(examples.end(), {{{name}, {f64({5, 2})}},
                                     {{name}, {f64({})}},
                                     {{name, {{"axes", 1}}}, {f64({2, 5, 3})}},
                                     {{name, {{"axes", Shape{-1, 0}}, {"keepdims", 1}}}, {f64({5, 2, 3})}}});
  }
  const std::vector<Shape> shapes{{24},      {4, 6},    {6, 4},       {12, 2},      {2, 12},
                                  {2, 3, 4}, {1, 4, 6}, {4, 1, 2, 3}, {1, 2, 2, 6}, {3, 8, 1}};
  for (const Shape& from : shapes)
    for (const Shape& to : shapes) examples.push_back({{"reshape", {{"shape", to}}}, {f64(from)}});
  examples.push_back({{"reshape", {{"shape", Shape{4, 0, 2}}}}, {f64({4, 3, 0})}});
  return examples;
}

inline std::vector<Tensor> random_operands(const OperatorExample& example, Random& random) {
  const bool positive =
      std::set<std::string>{"log", "sqrt", "rsqrt", "pow", "adamw_step"}.contains(example.op.name);
  std::vector<Tensor> operands;
  operands.reserve(example.operands.size());
  for (const TensorType& type : example.operands) operands.push_back(example_tensor(type, random, positive));
  return operands;
}

inline bool has_gradient(const OperatorExample& example) {
  return definition_of(example.op.name).gradient &&
         result_type(example.op, example.operands).dtype == DType::f64;
}

// The forward examples, and every operator in their backward passes.
inline std::set<OperatorExample> all_examples() {
  Random random(2);
  std::set<OperatorExample> examples;
  for (const OperatorExample& example : forward_examples()) {
    examples.insert(example);
    if (!has_gradient(example)) continue;
    const Graph graph = gradient_graph(example.op, random_operands(example, random));
    for (const Graph::Node& node : graph.nodes) {
      if (!std::holds_alternative<Operator>(node.work)) continue;
      OperatorExample found{std::get<Operator>(node.work)};
      for (const NodeId operand : node.operands) found.operands.push_back(graph.nodes[operand].type);
      examples.insert(found);
    }
  }
  return examples;
}

}  // namespace rehearse::detail
