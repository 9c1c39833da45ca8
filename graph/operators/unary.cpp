// Functions of each element. `NAME_gradient` takes the gradient of the result, then the argument or the
// result.

#include "graph/element.h"
#include "graph/operators/rules.h"

namespace rehearse::detail {
namespace {

using namespace operators;

template <class Function, Domain domain>
void apply_function(const Operator&, Operands operands, Tensor& result) {
  with_type_in<domain>(result.dtype(), [&]<class T>(T) {
    std::ranges::transform(operands[0]->values<T>(), result.values<T>().begin(),
                           [](T x) { return Function::value(x); });
  });
}

template <class Function>
void apply_gradient(const Operator&, Operands operands, Tensor& result) {
  with_real_type(result.dtype(), [&]<class T>(T) {
    std::ranges::transform(operands[0]->values<T>(), operands[1]->values<T>(), result.values<T>().begin(),
                           [](T gradient, T at) { return Function::gradient(gradient, at); });
  });
}

template <class Function, Domain domain = Domain::reals>
void add_function(OperatorFamily& family, const std::string& name) {
  family.push_back({.name = name,
                    .arity = {1, 1},
                    .domain = domain,
                    .type = same_type,
                    .kernel = apply_function<Function, domain>,
                    .gradient =
                        [](const Backward& back) {
                          const NodeId at = Function::from_result ? back.result : back.operand();
                          return back.apply(back.op.name + "_gradient", {back.gradient, at});
                        },
                    .layouts = nonlinear_layouts});
  family.push_back({.name = name + "_gradient",
                    .arity = {2, 2},
                    .domain = Domain::reals,
                    .type = same_type,
                    .kernel = apply_gradient<Function>,
                    .layouts = [](const TypedOperator& typed, std::int64_t) {
                      return elementwise_splits(typed) + linear_in(typed, {0});
                    }});
}

}  // namespace

OperatorFamily unary_operators() {
  OperatorFamily family{{.name = "neg",
                         .arity = {1, 1},
                         .domain = Domain::numbers,
                         .type = same_type,
                         .kernel = apply_function<element::Neg, Domain::numbers>,
                         .gradient = [](const Backward& back) { return back.apply("neg", {back.gradient}); },
                         .layouts = linear_layouts}};
  add_function<element::Abs, Domain::numbers>(family, "abs");
  add_function<element::Relu, Domain::numbers>(family, "relu");
  add_function<element::Exp>(family, "exp");
  add_function<element::Log>(family, "log");
  add_function<element::Sqrt>(family, "sqrt");
  add_function<element::Tanh>(family, "tanh");
  add_function<element::Sigmoid>(family, "sigmoid");
  add_function<element::Silu>(family, "silu");
  add_function<element::Gelu>(family, "gelu");
  add_function<element::Erf>(family, "erf");
  add_function<element::Sin>(family, "sin");
  add_function<element::Cos>(family, "cos");
  add_function<element::Floor>(family, "floor");
  return family;
}

}  // namespace rehearse::detail
