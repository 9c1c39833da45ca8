#include "graph/reference.h"

#include <bit>
#include <cmath>

#include "base/hash.h"

namespace rehearse::detail {
namespace {

// One run could leave a scalar almost unchanged by chance.
constexpr std::uint64_t shaken_runs = 3;
constexpr double safety_factor = 16;

// The new last three bits depend only on the others, so that equal values stay equal. A value that ends in
// many zeros, such as 1 or infinity, was hardly rounded and stays as it is.
template <class T>
T shaken(T value, std::uint64_t seed) {
  using Bits = std::conditional_t<std::is_same_v<T, float>, std::uint32_t, std::uint64_t>;
  const auto bits = std::bit_cast<Bits>(value);
  if (std::countr_zero(bits) >= 12) return value;
  const Bits kept = bits & ~Bits{7};
  return std::bit_cast<T>(static_cast<Bits>(kept | (mix(seed, kept) & 7U)));
}

void shake(Tensor& tensor, std::uint64_t seed) {
  if (!is_real(tensor.dtype())) return;
  with_real_type(tensor.dtype(), [&]<class T>(T) {
    for (T& value : tensor.values<T>()) value = shaken(value, seed);
  });
}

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
  rounding_.clear();
}

TensorComparison GraphReference::compare(std::size_t fetch, const Box& box, const Tensor& part) {
  TensorComparison plain = compare_part(part, fetches_[fetch], box, scales_[fetch]);
  if (plain.close()) return plain;
  if (rounding_.empty()) measure_rounding();
  return compare_part(part, fetches_[fetch], box, scales_[fetch], safety_factor * rounding_[fetch]);
}

void GraphReference::measure_rounding() {
  for (std::uint64_t seed = shaken_.size(); seed < shaken_runs; ++seed)
    shaken_.emplace_back(graph_, inputs_, tensor_bytes_, [seed](Tensor& tensor) { shake(tensor, seed); });
  rounding_.assign(fetches_.size(), 0);
  for (Eager& run : shaken_) {
    while (run.steps_done() + 1 < eager_.steps_done()) run.step();
    const std::vector<Tensor> fetches = run.step();
    for (std::size_t i = 0; i < fetches.size(); ++i)
      rounding_[i] = std::max(rounding_[i], largest_finite_difference(fetches[i], fetches_[i]));
  }
}

}  // namespace rehearse::detail
