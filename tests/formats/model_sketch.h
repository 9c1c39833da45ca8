#pragma once

#include <cmath>

#include "formats/models/lower.h"
#include "graph/eager.h"
#include "tests/scratch.h"

namespace rehearse::detail::model {

inline Tensor wavy(const Shape& shape) {
  Tensor tensor(TensorType{DType::f32, shape});
  float phase = 0;
  for (float& value : tensor.values<float>()) value = std::sin(phase += 0.7F);
  return tensor;
}

inline Tensor listed_integers(const Shape& values) { return tensor_of({std::ssize(values)}, values); }

// A model with the input `x` and the output `y`.
struct Sketch {
  explicit Sketch(const Shape& shape, std::int64_t opset = 18) {
    network.opset = opset;
    std::vector<Dimension>& axes = network.inputs[0].shape.emplace();
    for (const std::int64_t length : shape) axes.push_back({length});
  }
  Sketch& weight(const std::string& name, const Tensor& value) {
    network.weights.push_back({name, value.type(), [value] { return value; }});
    return *this;
  }
  Sketch& input(const std::string& name, const TensorType& type) {
    std::vector<Dimension>& axes = network.inputs.emplace_back(Input{name, type.dtype}).shape.emplace();
    for (const std::int64_t length : type.shape) axes.push_back({length});
    return *this;
  }
  Sketch& node(const std::string& op, std::vector<std::string> inputs, std::vector<std::string> outputs,
               decltype(Node::attributes) attributes = {}) {
    const Location line{static_cast<std::uint32_t>(network.nodes.size() + 1), 1};
    network.nodes.push_back(
        {op, "make_" + outputs[0], std::move(attributes), std::move(inputs), std::move(outputs), line});
    return *this;
  }
  Graph graph(const Arrangement& arrangement = {}, const GivenTensors& feeds = {}) const {
    return lower(network, {{}, feeds}, arrangement, {});
  }
  Tensor output(const GivenTensors& feeds, const Arrangement& arrangement = {}) const {
    const Graph lowered = graph(arrangement, feeds);
    return Eager(lowered, GraphInputs(lowered, 0, feeds), Limits{}.tensor_bytes).step()[0];
  }
  std::string refusal(const Arrangement& arrangement = {}) const {
    return refusal_of([&] { graph(arrangement); });
  }

  ImportedModel network{
      .source = std::make_shared<const Source>("m.onnx", ""), .inputs = {{"x"}}, .outputs = {"y"}};
};

}  // namespace rehearse::detail::model
