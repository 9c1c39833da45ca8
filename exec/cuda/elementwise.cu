// Operators whose every element depends on one element of each operand.
#include <functional>

#include "exec/cuda/halves.h"
#include "exec/cuda/launch.h"
#include "graph/operators/geometry.h"
#include "graph/operators/rules.h"

namespace rehearse::detail::cuda {
namespace {

using operators::Domain;
using operators::with_type_in;

// A null operand stands for the number.
template <class Function, class T, class Out>
struct BinaryItem {
  Walk<2> walk;
  const T* left;
  const T* right;
  T number;
  Out* output;

  constexpr void operator()(std::int64_t i) const {
    const auto at = walk[i];
    output[i] = Function{}(left ? left[at[0]] : number, right ? right[at[1]] : number);
  }
};

template <class Function, Domain domain>
void binary(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  const Shape& shape = result.type.shape;
  const bool has_left = !op.attributes.contains("left");
  const bool has_right = !op.attributes.contains("right");
  const Walk<2> walk(shape, {broadcast_view(operands.front().type.shape, shape.size()),
                             broadcast_view(operands.back().type.shape, shape.size())});
  with_type_in<domain>(operands[0].type.dtype, [&]<class T>(T number) {
    using Out = decltype(Function{}(number, number));
    if (const char* side = has_left ? "right" : "left"; operands.size() == 1)
      number = std::is_floating_point_v<T> ? static_cast<T>(real_attribute(op, side))
                                           : static_cast<T>(integer_attribute(op, side));
    launch(queue, result.type.count(),
           BinaryItem<Function, T, Out>{walk, has_left ? operands.front().as<T>() : nullptr,
                                        has_right ? operands.back().as<T>() : nullptr, number,
                                        result.as<Out>()});
  });
}

template <class Function>
struct ValueOf {
  constexpr auto operator()(auto x) const { return Function::value(x); }
};

template <class Function>
struct GradientOf {
  constexpr auto operator()(auto gradient, auto at) const { return Function::gradient(gradient, at); }
};

template <class Function, Domain domain>
void unary(const Queue& queue, const Operator&, DeviceOperands operands, const DeviceTensor& result) {
  with_type_in<domain>(result.type.dtype,
                       [&]<class T>(T) { map<T>(queue, ValueOf<Function>{}, result, operands[0]); });
}

template <class Function, Domain domain = Domain::reals>
void add_with_gradient(OperatorKernels& kernels, const std::string& name) {
  kernels[name] = unary<Function, domain>;
  kernels[name + "_gradient"] = [](const Queue& queue, const Operator&, DeviceOperands operands,
                                   const DeviceTensor& result) {
    with_real_type(result.type.dtype, [&]<class T>(T) {
      map<T>(queue, GradientOf<Function>{}, result, operands[0], operands[1]);
    });
  };
}

void cast(const Queue& queue, const Operator&, DeviceOperands operands, const DeviceTensor& result) {
  cast_elements(queue, operands[0], result);
}

template <class T>
struct WhereItem {
  Walk<3> walk;
  const bool* condition;
  const T* yes;
  const T* no;
  T* output;

  constexpr void operator()(std::int64_t i) const {
    const auto at = walk[i];
    output[i] = condition[at[0]] ? yes[at[1]] : no[at[2]];
  }
};

void where(const Queue& queue, const Operator&, DeviceOperands operands, const DeviceTensor& result) {
  std::array<View, 3> views;
  for (std::size_t v = 0; v < views.size(); ++v)
    views[v] = broadcast_view(operands[v].type.shape, result.type.shape.size());
  with_element_type(result.type.dtype, [&]<class T>(T) {
    launch(queue, result.type.count(),
           WhereItem<T>{{result.type.shape, views},
                        operands[0].as<bool>(),
                        operands[1].as<T>(),
                        operands[2].as<T>(),
                        result.as<T>()});
  });
}

template <class T>
struct WeightedSum {
  T alpha;
  T beta;
  constexpr T operator()(T a, T b) const { return alpha * a + beta * b; }
};

void weighted_sum(const Queue& queue, const Operator& op, DeviceOperands operands,
                  const DeviceTensor& result) {
  with_real_type(result.type.dtype, [&]<class T>(T) {
    map<T>(queue,
           WeightedSum<T>{static_cast<T>(real_attribute(op, "alpha")),
                          static_cast<T>(real_attribute(op, "beta"))},
           result, operands[0], operands[1]);
  });
}

void stage_loss_gradient(const Queue& queue, const Operator&, DeviceOperands operands,
                         const DeviceTensor& result) {
  with_real_type(result.type.dtype, [&]<class T>(T) {
    const T slope = 2 / static_cast<T>(result.type.count());
    map<T>(queue, WeightedSum<T>{slope, -slope}, result, operands[0], operands[1]);
  });
}

// The number of the step is a tensor, which only the device can read.
template <class T, class Step>
struct AdamAtStep {
  element::AdamSettings settings;
  const Step* step;
  constexpr T operator()(T weight, T mean, T mean_square) const {
    return settings.at<T>(static_cast<double>(*step))(weight, mean, mean_square);
  }
};

void adamw_step(const Queue& queue, const Operator& op, DeviceOperands operands, const DeviceTensor& result) {
  with_real_type(result.type.dtype, [&]<class T>(T) {
    with_element_type(operands[3].type.dtype, [&]<class Step>(Step) {
      map<T>(queue, AdamAtStep<T, Step>{operators::adam_settings(op), operands[3].as<Step>()}, result,
             operands[0], operands[1], operands[2]);
    });
  });
}

}  // namespace

void add_elementwise_kernels(OperatorKernels& kernels) {
  kernels.insert({{"add", binary<element::Add, Domain::any>},
                  {"sub", binary<element::Sub, Domain::numbers>},
                  {"mul", binary<element::Mul, Domain::any>},
                  {"div", binary<element::Div, Domain::reals>},
                  {"trunc_div", binary<element::TruncDiv, Domain::numbers>},
                  {"fmod", binary<element::Fmod, Domain::numbers>},
                  {"pow", binary<element::Pow, Domain::numbers>},
                  {"eq", binary<std::equal_to<>, Domain::any>},
                  {"ne", binary<std::not_equal_to<>, Domain::any>},
                  {"lt", binary<std::less<>, Domain::any>},
                  {"le", binary<std::less_equal<>, Domain::any>},
                  {"gt", binary<std::greater<>, Domain::any>},
                  {"ge", binary<std::greater_equal<>, Domain::any>},
                  {"neg", unary<element::Neg, Domain::numbers>},
                  {"cast", cast},
                  {"where", where},
                  {"weighted_sum", weighted_sum},
                  {"stage_loss_gradient", stage_loss_gradient},
                  {"adamw_step", adamw_step}});
  kernels["full_like"] = [](const Queue& queue, const Operator& op, DeviceOperands,
                            const DeviceTensor& result) {
    fill_tensor(queue, result, real_attribute(op, "value"));
  };
  add_with_gradient<element::Abs, Domain::numbers>(kernels, "abs");
  add_with_gradient<element::Relu, Domain::numbers>(kernels, "relu");
  add_with_gradient<element::Exp>(kernels, "exp");
  add_with_gradient<element::Log>(kernels, "log");
  add_with_gradient<element::Sqrt>(kernels, "sqrt");
  add_with_gradient<element::Tanh>(kernels, "tanh");
  add_with_gradient<element::Sigmoid>(kernels, "sigmoid");
  add_with_gradient<element::Silu>(kernels, "silu");
  add_with_gradient<element::Gelu>(kernels, "gelu");
  add_with_gradient<element::Erf>(kernels, "erf");
  add_with_gradient<element::Sin>(kernels, "sin");
  add_with_gradient<element::Cos>(kernels, "cos");
  add_with_gradient<element::Floor>(kernels, "floor");
}

}  // namespace rehearse::detail::cuda
