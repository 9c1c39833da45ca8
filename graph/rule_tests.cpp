#include "graph/rule_tests.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "graph/compare.h"
#include "graph/eager.h"
#include "graph/gradients.h"
#include "graph/signatures.h"

namespace rehearse::detail {
namespace {

// Central differences are only as good as the coarser of the operand's and the result's dtypes.
struct Differencing {
  double step;
  double tolerance;  // A share of the largest slope.
  double rounding;   // A share of each term of the loss.
};
constexpr Differencing f32_differencing{1e-2, 5e-3, 1.2e-7};
constexpr Differencing f64_differencing{1e-6, 1e-6, 2.3e-16};

Tensor as_f64(const Tensor& tensor) { return evaluated(cast_operator(DType::f64), {&tensor, 1}); }

// The slopes of the result's weighted sum are in f64, and `slack` is how far off they may be.
struct Slopes {
  Tensor values;
  double slack = 0;
};

Slopes finite_differences(const Operator& op, std::vector<Tensor> operands, std::size_t wanted,
                          const Tensor& weights) {
  const bool is_fine = operands[wanted].dtype() == DType::f64 && weights.dtype() == DType::f64;
  const Differencing how = is_fine ? f64_differencing : f32_differencing;
  Slopes slopes{Tensor({DType::f64, operands[wanted].shape()})};
  double* slope = slopes.values.values<double>().data();
  with_real_type(operands[wanted].dtype(), [&]<class T>(T) {
    for (T& value : operands[wanted].values<T>()) {
      const T middle = value;
      const T high = value = static_cast<T>(middle + how.step);
      const Tensor above = evaluated(op, operands);
      const T low = value = static_cast<T>(middle - how.step);
      const Tensor below = evaluated(op, operands);
      value = middle;
      double noise = 0;
      for (std::int64_t i = 0; i < weights.count(); ++i) {
        if (above.number_at(i) == below.number_at(i)) continue;
        const double factor = weights.number_at(i) / (high - low);
        *slope += factor * (above.number_at(i) - below.number_at(i));
        noise += std::abs(factor * above.number_at(i)) * how.rounding;
      }
      slopes.slack = std::max(slopes.slack, noise);
      ++slope;
    }
  });
  slopes.slack += how.tolerance * scale_of(slopes.values);
  return slopes;
}

// Random addends of `sum`, which are exact for integers and booleans.
std::vector<Tensor> random_addends(const Tensor& sum, std::int64_t count, Random& random) {
  std::vector<Tensor> addends{sum};
  while (std::ssize(addends) < count) {
    const std::array both{addends[0], example_tensor(sum.type(), random)};
    const bool is_boolean = sum.dtype() == DType::boolean;
    addends.push_back(is_boolean ? evaluated({"mul"}, both) : both[1]);
    addends[0] = evaluated({is_boolean ? "gt" : "sub"}, both);
  }
  return addends;
}

// Each rank's part, found one mesh axis at a time.
std::vector<Tensor> distribute(const Tensor& whole, const Layout& layout, const Shape& mesh, Random& random) {
  std::vector<Tensor> parts{whole};
  for (std::size_t level = 0; level < mesh.size(); ++level) {
    for (const Tensor& outer : std::exchange(parts, {})) {
      const std::vector<Tensor> sources = layout[level] == AxisLayout::partial()
                                              ? random_addends(outer, mesh[level], random)
                                              : std::vector(mesh[level], outer);
      for (std::size_t i = 0; i < sources.size(); ++i)
        parts.push_back(read_box(sources[i], box_held(outer.shape(), {layout[level]}, {mesh[level]}, i)));
    }
  }
  return parts;
}

// The whole that the parts make up, taking copies from the rank at `copy` on each mesh axis that has so many.
Tensor assemble(const std::vector<Tensor>& parts, const TensorType& type, const Layout& layout,
                const Shape& mesh, std::int64_t copy) {
  Tensor whole(type);
  for (std::size_t position = 0; position < parts.size(); ++position) {
    const Shape coordinates = mesh_coordinates(mesh, position);
    bool counts = true;
    for (std::size_t level = 0; level < mesh.size(); ++level)
      counts &= layout[level] != AxisLayout::broadcast() || coordinates[level] == copy % mesh[level];
    if (!counts) continue;
    Tensor placed(type);
    write_box(placed, box_held(type.shape, layout, mesh, position), parts[position]);
    add_to(whole, placed);
  }
  return whole;
}

std::vector<TensorType> types_of(const std::vector<Tensor>& tensors) {
  std::vector<TensorType> types(tensors.size());
  std::ranges::transform(tensors, types.begin(), &Tensor::type);
  return types;
}

// Why the ranks' results are not the parts of `expected`, if they are not.
std::optional<std::string> signature_fault(const Operator& op, const std::vector<Tensor>& operands,
                                           const Tensor& expected, const MeshSignature& signature,
                                           const Shape& mesh) {
  Random random(0);
  std::vector<std::vector<Tensor>> held(element_count(mesh));
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::vector<Tensor> parts = distribute(operands[i], signature.operands[i], mesh, random);
    for (std::size_t position = 0; position < held.size(); ++position)
      held[position].push_back(parts[position]);
  }
  std::vector<Tensor> results;
  for (std::size_t position = 0; position < held.size(); ++position) {
    try {
      results.push_back(
          evaluated(local_form(op, types_of(operands), signature, mesh, position), held[position]));
    } catch (const InputError& error) {
      return fmt::format("part {} is refused: {}", position, error.cause());
    }
    const TensorType part{expected.dtype(),
                          box_held(expected.shape(), signature.result, mesh, position).shape};
    if (results.back().type() != part)
      return fmt::format("part {} is {} and should be {}", position, text_of(results.back().type()),
                         text_of(part));
  }
  for (std::int64_t copy = 0; copy < std::ranges::max(mesh); ++copy) {
    const TensorComparison comparison =
        compare(assemble(results, expected.type(), signature.result, mesh, copy), expected);
    if (!comparison.close()) return text_of(comparison);
  }
  return std::nullopt;
}

}  // namespace

Graph gradient_graph(const Operator& op, const std::vector<Tensor>& operands) {
  GraphBuilder builder(1);
  builder.context.placement = builder.placement(placement_of({Rank{0}}));
  std::vector<NodeId> nodes;
  nodes.reserve(operands.size());
  for (const Tensor& operand : operands) nodes.push_back(builder.constant(operand));
  const NodeId result = builder.apply(op, nodes);
  const NodeId weights = builder.variable("weights", builder.node(result).type);
  const NodeId loss = builder.apply({"sum"}, {builder.apply({"mul"}, {result, weights})});
  const std::vector<NodeId> gradients = add_gradients(builder, loss, nodes);
  for (std::size_t i = 0; i < nodes.size(); ++i)
    builder.fetch(std::to_string(i),
                  gradients[i] == none<NodeId> ? builder.constant(Tensor(operands[i].type())) : gradients[i]);
  return std::move(builder).finish();
}

std::vector<std::string> gradient_faults(const Operator& op, const std::vector<Tensor>& operands) {
  const TensorType result = result_type(op, types_of(operands));
  if (!definition_of(op.name).gradient || !is_real(result.dtype)) return {};
  Random random(0);
  const Tensor weights = example_tensor(result, random);
  const Graph graph = gradient_graph(op, operands);
  const GraphInputs inputs(graph, 0, {{"weights", weights}});
  const std::vector<Tensor> gradients = Eager(graph, inputs, Limits{}.tensor_bytes).step();
  std::vector<std::string> faults;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!is_real(operands[i].dtype())) continue;
    const auto [slopes, slack] = finite_differences(op, operands, i, weights);
    const std::span<const double> values = slopes.values<double>();
    const TensorComparison comparison =
        compare_part(as_f64(gradients[i]), slopes, whole_box(slopes.shape()), scale_of(slopes), slack);
    const std::string subject = fmt::format("the gradient of {} for operand {}", ticked(op.name), i);
    // NaNs would equal each other, and so hide any rule.
    if (!std::ranges::all_of(values, [](double slope) { return std::isfinite(slope); })) {
      faults.push_back(subject + " cannot be tested, because its slopes are not finite at these operands");
    } else if (!comparison.close()) {
      faults.push_back(
          fmt::format("{} is not what finite differences give: {}", subject, text_of(comparison)));
    }
  }
  return faults;
}

std::vector<std::string> layout_faults(const Operator& op, const std::vector<Tensor>& operands) {
  const Tensor expected = evaluated(op, operands);
  std::vector<std::string> faults;
  for (const Shape& mesh : {Shape{2}, Shape{3}, Shape{4}, Shape{2, 2}, Shape{3, 2}}) {
    for (const MeshSignature& signature : mesh_signatures(op, types_of(operands), mesh)) {
      const std::optional<std::string> fault = signature_fault(op, operands, expected, signature, mesh);
      if (!fault) continue;
      std::vector<std::string> layouts;
      layouts.reserve(operands.size());
      for (const Layout& layout : signature.operands) layouts.push_back(text_of(layout));
      faults.push_back(fmt::format("the layout rule of {} says that {} gives {}, but on a mesh of {}, {}",
                                   ticked(op.name), listed(layouts, "with"), text_of(signature.result),
                                   text_of(mesh), *fault));
    }
    if (!faults.empty()) break;
  }
  return faults;
}

Tensor example_tensor(const TensorType& type, Random& random, bool positive) {
  Tensor tensor(type);
  with_element_type(type.dtype, [&]<class T>(T) {
    for (T& value : tensor.values<T>()) {
      const double real = (positive || random.below(2) == 0 ? 1 : -1) * (0.25 + random.uniform());
      value = is_real(type.dtype) ? static_cast<T>(real) : static_cast<T>(random.below(3));
    }
  });
  return tensor;
}

}  // namespace rehearse::detail
