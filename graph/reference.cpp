#include "graph/reference.h"

#include <cmath>

#include "graph/disturbances.h"
#include "graph/rounding_noise.h"

namespace rehearse::detail {
namespace {

// Three are shaken, since one could leave a scalar almost unchanged by chance. Two between those are nudged.
constexpr std::size_t variant_count = 5;
// A nudge is already many roundings, and so needs less of a margin.
constexpr double shaken_margin = 16;
constexpr double nudged_margin = 4;
// Noise is already a few times a plan's, and that of one pair of runs may be small by chance.
constexpr std::size_t noisy_variant_count = 10;
constexpr double noisy_margin = 2;

bool is_shaken(std::size_t variant) { return variant % 2 == 0; }

double largest_finite_difference(const Tensor& first, const Tensor& second) {
  if (!is_real(first.dtype())) return 0;
  return with_real_type(first.dtype(), [&]<class T>(T) {
    double largest = 0;
    const T* other = second.values<T>().data();
    for (const T value : first.values<T>())
      if (const double difference = std::abs(value - *other++); std::isfinite(difference))
        largest = std::max(largest, difference);
    return largest;
  });
}

// The distance within `box`. Chance may have spared a small box, so it gets at least its share of the
// whole's.
double spread_within(const Box& box, const Tensor& noisy, const Tensor& right) {
  const double share = static_cast<double>(element_count(box.shape)) / static_cast<double>(right.count());
  const double spread = std::max(distance_between(read_box(noisy, box), read_box(right, box)),
                                 distance_between(noisy, right) * std::sqrt(share));
  return std::isfinite(spread) ? spread : 0;
}

}  // namespace

GraphReference::GraphReference(const Graph& graph, const GraphInputs& inputs, const Limit& tensor_bytes)
    : graph_(graph),
      inputs_(inputs),
      tensor_bytes_(tensor_bytes),
      eager_(graph, inputs, tensor_bytes),
      is_behind_halves_(nodes_behind_half_arithmetic(graph)) {}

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
  if (is_behind_halves_[graph_.fetches[fetch].node]) return compare_behind_halves(fetch, box, part);
  const Tensor& whole = fetches_[fetch];
  TensorComparison comparison = compare_part(part, whole, box, scales_[fetch]);
  std::vector<const Tensor*> others;
  double slack = 0;
  while (!comparison.close() && others.size() < variant_count) {
    const std::size_t number = others.size();
    others.push_back(&variant(number).fetches[fetch]);
    // A jump excuses only the elements that it reaches, so a nudged run adds no slack for the rest.
    if (is_shaken(number))
      slack = std::max(slack, shaken_margin * largest_finite_difference(*others.back(), whole));
    comparison = compare_part(part, whole, box, scales_[fetch], slack, others);
  }
  return comparison;
}

// No element may be further off than noise takes any, and all of them together no further than it takes all.
// The second holds where a jump makes the first wide. Integers only jump, so there the count decides.
TensorComparison GraphReference::compare_behind_halves(std::size_t fetch, const Box& box,
                                                       const Tensor& part) {
  const Tensor& whole = fetches_[fetch];
  TensorComparison plain = compare_part(part, whole, box, scales_[fetch]);
  if (plain.close()) return plain;
  TensorComparison excused{.relative_error = plain.relative_error};
  const Tensor right = read_box(whole, box);
  const double error = distance_between(part, right) - tolerance_of(part.dtype()) * norm_of(right);
  TensorComparison comparison = plain;
  double slack = 0;
  double spread = 0;
  for (std::size_t number = 0; number < noisy_variant_count; ++number) {
    const Tensor& noisy = noisy_variant(number).fetches[fetch];
    if (!is_real(part.dtype())) {
      const auto by_noise = static_cast<double>(compare_part(read_box(noisy, box), whole, box, 0).differing);
      if (static_cast<double>(plain.differing) <= noisy_margin * by_noise) return excused;
      continue;
    }
    slack = std::max(slack, noisy_margin * largest_finite_difference(noisy, whole));
    spread = std::max(spread, noisy_margin * spread_within(box, noisy, whole));
    comparison = compare_part(part, whole, box, scales_[fetch], slack);
    if (comparison.close() && error <= spread) return excused;
  }
  return comparison.close() ? plain : comparison;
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
  const double relative = tolerance_of(right.dtype()) * std::min(size, change / hundredth) + last_bits;
  // A step may be less than the last bit of a weight of 16 bits, so only a few of its elements may tip over.
  const double tolerated =
      (is_half(right.dtype()) ? 2 * epsilon_of(right.dtype()) * scale_of(right) : relative) +
      least_error_of(right.dtype()) * std::sqrt(static_cast<double>(right.count()));
  const bool is_close =
      error <= tolerated || (is_behind_halves_[node] ? is_within_noise(node, box, error - tolerated)
                                                     : is_within_rounding(node, error - tolerated));
  const double basis = change > 0 ? change : size;
  return {.relative_error = error == 0  ? 0
                            : basis > 0 ? error / basis
                                        : INFINITY,
          .is_relative_to_change = basis < size,
          .is_close = is_close,
          .is_telling = std::max(error, last_bits) <= hundredth * change};
}

bool GraphReference::is_within_rounding(NodeId node, double excess) {
  for (std::size_t number = 0; number < variant_count; ++number) {
    const double spread = distance_between(variant(number).eager.kept(node), eager_.kept(node));
    if (std::isfinite(spread) && excess <= (is_shaken(number) ? shaken_margin : nudged_margin) * spread)
      return true;
  }
  return false;
}

bool GraphReference::is_within_noise(NodeId node, const Box& box, double excess) {
  for (std::size_t number = 0; number < noisy_variant_count; ++number) {
    if (excess <=
        noisy_margin * spread_within(box, noisy_variant(number).eager.kept(node), eager_.kept(node)))
      return true;
  }
  return false;
}

const GraphReference::Variant& GraphReference::variant(std::size_t number) {
  if (number == variants_.size()) {
    variants_.push_back({Eager(graph_, inputs_, tensor_bytes_,
                               is_shaken(number) ? shaking(number / 2) : nudging(graph_, number == 1))});
  }
  return up_to_date(variants_[number]);
}

const GraphReference::Variant& GraphReference::noisy_variant(std::size_t number) {
  if (number == noisy_variants_.size())
    noisy_variants_.push_back({Eager(graph_, inputs_, tensor_bytes_, rounding_noise(graph_, number))});
  return up_to_date(noisy_variants_[number]);
}

const GraphReference::Variant& GraphReference::up_to_date(Variant& run) const {
  while (run.eager.steps_done() < eager_.steps_done()) run.fetches = run.eager.step();
  return run;
}

}  // namespace rehearse::detail
