#include "graph/reference.h"

#include <cmath>

#include "graph/disturbances.h"

namespace rehearse::detail {
namespace {

// Three are shaken, since one could leave a scalar almost unchanged by chance. Two between those are nudged.
constexpr std::size_t variant_count = 5;
// A nudge is already many roundings, and so needs less of a margin.
constexpr double shaken_margin = 16;
constexpr double nudged_margin = 4;

double largest_finite_difference(const Tensor& first, const Tensor& second) {
  double largest = 0;
  if (!is_real(first.dtype())) return largest;
  with_real_type(first.dtype(), [&]<class T>(T) {
    const T* other = second.values<T>().data();
    for (const T value : first.values<T>())
      if (const double difference = std::abs(value - *other++); std::isfinite(difference))
        largest = std::max(largest, difference);
  });
  return largest;
}

}  // namespace

GraphReference::GraphReference(const Graph& graph, const GraphInputs& inputs, const Limit& tensor_bytes)
    : graph_(graph), inputs_(inputs), tensor_bytes_(tensor_bytes), eager_(graph, inputs, tensor_bytes) {}

void GraphReference::advance_to(std::uint64_t step) {
  ENSURE(step + 1 >= eager_.steps_done());
  if (step < eager_.steps_done()) return;
  while (eager_.steps_done() <= step) {
    fetches_.clear();  // First, so that two steps' fetches are never held together.
    fetches_ = eager_.step();
  }
  scales_.resize(fetches_.size());
  std::ranges::transform(fetches_, scales_.begin(), scale_of);
}

TensorComparison GraphReference::compare(std::size_t fetch, const Box& box, const Tensor& part) {
  const Tensor& whole = fetches_[fetch];
  TensorComparison comparison = compare_part(part, whole, box, scales_[fetch]);
  std::vector<const Tensor*> others;
  double slack = 0;
  while (!comparison.close() && others.size() < variant_count) {
    const Variant& other = variant(others.size());
    others.push_back(&other.fetches[fetch]);
    // A jump excuses only the elements that it reaches, so a nudged run adds no slack for the rest.
    if (other.is_shaken)
      slack = std::max(slack, shaken_margin * largest_finite_difference(*others.back(), whole));
    comparison = compare_part(part, whole, box, scales_[fetch], slack, others);
  }
  return comparison;
}

StateComparison GraphReference::compare_state(NodeId node, const Box& box, const Tensor& part,
                                              const Tensor* copy) {
  constexpr double hundredth = 0.01;
  const Tensor& whole = eager_.kept(node);
  const Tensor right = read_box(whole, box);
  const double size = norm_of(right);
  double change = size;
  if (const auto* const variable = std::get_if<Graph::Input>(&graph_.nodes[node].work)) {
    Tensor first(right.type());
    inputs_.read(variable->name, 0, box, first);
    change = std::min(size, distance_between(right, first));
  }
  const double error = distance_between(part, copy != nullptr ? *copy : right);
  const double last_bits = 2 * epsilon_of(right.dtype()) * size;
  // Adam divides by the gradient, so that a change is less exact than the gradient that made it.
  const double tolerated = tolerance_of(right.dtype()) * std::min(size, change / hundredth) + last_bits +
                           least_error_of(right.dtype()) * std::sqrt(static_cast<double>(right.count()));
  bool is_close = error <= tolerated;
  for (std::size_t number = 0; !is_close && number < variant_count; ++number) {
    const Variant& other = variant(number);
    const double spread = distance_between(other.eager.kept(node), whole);
    is_close = std::isfinite(spread) &&
               error <= tolerated + (other.is_shaken ? shaken_margin : nudged_margin) * spread;
  }
  const double basis = change > 0 ? change : size;
  return {.relative_error = error == 0  ? 0
                            : basis > 0 ? error / basis
                                        : INFINITY,
          .is_relative_to_change = basis < size,
          .is_close = is_close,
          .is_telling = std::max(error, last_bits) <= hundredth * change};
}

const GraphReference::Variant& GraphReference::variant(std::size_t number) {
  if (number == variants_.size()) {
    const bool is_shaken = number % 2 == 0;
    variants_.push_back({Eager(graph_, inputs_, tensor_bytes_,
                               is_shaken ? shaking(number / 2) : nudging(graph_, number == 1)),
                         is_shaken});
  }
  Variant& run = variants_[number];
  while (run.eager.steps_done() < eager_.steps_done()) run.fetches = run.eager.step();
  return run;
}

}  // namespace rehearse::detail
