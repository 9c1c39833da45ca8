// The kernels of a plan that are no operators.
#include "exec/cuda/launch.h"
#include "runtime/data/elements.h"
#include "runtime/data/opaque.h"

namespace rehearse::detail::cuda {
namespace {

template <class T>
struct Constant {
  T value;
  constexpr T operator()() const { return value; }
};

struct TimesResidue {
  std::int64_t factor;
  constexpr std::int64_t operator()(std::int64_t value) const {
    return (value % modulus + modulus) % modulus * factor % modulus;
  }
};

struct TimesReal {
  double factor;
  template <class T>
  constexpr T operator()(T value) const {
    return element::convert<T>(static_cast<double>(value) * factor);
  }
};

// `stored` is where earlier kernels have left the seed, if they have.
template <class T>
struct SeededItem {
  T* output;
  std::uint64_t seed;
  const std::uint64_t* stored;
  bool is_modular;

  constexpr void operator()(std::int64_t i) const {
    output[i] = seeded_element<T>(stored ? *stored : seed, i, is_modular);
  }
};

template <class T>
struct HashTerm {
  const T* operand;
  constexpr std::uint64_t operator()(std::int64_t, std::int64_t i) const {
    return element_hash(operand[i], i);
  }
};

struct MixIntoSeed {
  std::uint64_t first;
  bool is_first;
  std::uint64_t* seed;
  constexpr void operator()(std::int64_t, std::uint64_t hash) const {
    *seed = mix(is_first ? first : *seed, hash);
  }
};

void fill_from_seed(const Queue& queue, Arithmetic arithmetic, const DeviceTensor& tensor, std::uint64_t seed,
                    const std::uint64_t* stored) {
  with_element_type(tensor.type.dtype, [&]<class T>(T) {
    launch(queue, tensor.type.count(),
           SeededItem<T>{tensor.as<T>(), seed, stored, arithmetic == Arithmetic::modular});
  });
}

void run_opaque(const Queue& queue, const Plan& plan, const Opaque& opaque, DeviceOperands operands,
                const DeviceTensor& result) {
  const std::uint64_t first = opaque_seed(plan.names[opaque.name], result.type.bytes());
  auto* seed = reinterpret_cast<std::uint64_t*>(queue.workspace + Queue::workspace_bytes) - 1;
  for (const DeviceTensor& operand : operands) {
    with_element_type(operand.type.dtype, [&]<class T>(T) {
      fold(queue, 1, operand.type.count(), std::uint64_t{0}, HashTerm<T>{operand.as<T>()},
           MixIntoSeed{first, &operand == operands.data(), seed});
    });
  }
  fill_from_seed(queue, plan.arithmetic, result, first, operands.empty() ? nullptr : seed);
}

void concatenate(const Queue& queue, DeviceOperands parts, const DeviceTensor& whole) {
  std::span<std::byte> rest = whole.bytes();
  for (const DeviceTensor& part : parts) {
    copy_bytes(queue, rest, part.bytes());
    rest = rest.subspan(part.bytes().size());
  }
}

void rearrange(const Queue& queue, const Rearrange& how, DeviceOperands operands,
               const DeviceTensor& result) {
  fill_tensor(queue, result, 0);
  for (const auto& [operand, from, to] : how.pieces)
    copy_view<true>(queue, from.shape, operands[operand], view_from(operands[operand].type.shape, from.begin),
                    result, view_from(result.type.shape, to));
  if (how.divisor != 1) scale(queue, Arithmetic::floating, {1, how.divisor}, result, result);
}

}  // namespace

void copy_bytes(const Queue& queue, std::span<std::byte> to, std::span<const std::byte> from) {
  if (!from.empty())
    require(cudaMemcpyAsync(to.data(), from.data(), from.size(), cudaMemcpyDefault, queue.stream),
            "queue a copy");
}

void fill_tensor(const Queue& queue, const DeviceTensor& tensor, double value) {
  with_element_type(tensor.type.dtype,
                    [&]<class T>(T) { map<T>(queue, Constant<T>{element::convert<T>(value)}, tensor); });
}

void evaluate_function(const Queue& queue, const Plan& plan, const Function& function,
                       DeviceOperands operands, const DeviceTensor& result) {
  const std::size_t size = result.bytes().size();
  if (const auto* opaque = std::get_if<Opaque>(&function))
    return run_opaque(queue, plan, *opaque, operands, result);
  if (const auto* scaling = std::get_if<Scale>(&function))
    return scale(queue, plan.arithmetic, scaling->factor, operands[0], result);
  if (const auto* part = std::get_if<Part>(&function))
    return copy_bytes(queue, result.bytes(), operands[0].bytes().subspan(part->position * size, size));
  if (const auto* how = std::get_if<Rearrange>(&function)) return rearrange(queue, *how, operands, result);
  if (!std::holds_alternative<Add>(function)) {
    ENSURE(std::holds_alternative<Copy>(function) || std::holds_alternative<Concat>(function));
    return concatenate(queue, operands, result);
  }
  concatenate(queue, operands.first(1), result);
  for (const DeviceTensor& addend : operands.subspan(1)) add_to(queue, plan.arithmetic, result, addend);
}

void add_to(const Queue& queue, Arithmetic arithmetic, const DeviceTensor& sum, const DeviceTensor& addend) {
  with_element_type(sum.type.dtype, [&]<class T>(T) { map<T>(queue, element::Add{}, sum, sum, addend); });
  if (arithmetic == Arithmetic::modular) scale(queue, arithmetic, {1, 1}, sum, sum);
}

void scale(const Queue& queue, Arithmetic arithmetic, Fraction factor, const DeviceTensor& operand,
           const DeviceTensor& result) {
  if (arithmetic == Arithmetic::modular)
    return map<std::int64_t>(queue, TimesResidue{residue_of(factor)}, result, operand);
  const double real = static_cast<double>(factor.numerator) / static_cast<double>(factor.denominator);
  with_element_type(result.type.dtype, [&]<class T>(T) { map<T>(queue, TimesReal{real}, result, operand); });
}

void fill_with_garbage(const Queue& queue, Arithmetic arithmetic, const DeviceTensor& tensor,
                       std::uint64_t seed) {
  if (is_real(tensor.type.dtype)) return fill_tensor(queue, tensor, NAN);
  fill_from_seed(queue, arithmetic, tensor, seed, nullptr);
}

}  // namespace rehearse::detail::cuda
