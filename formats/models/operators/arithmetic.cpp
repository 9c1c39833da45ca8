// ONNX's operators on single elements.

#include <cmath>
#include <numbers>

#include "formats/models/element_types.h"
#include "formats/models/operators/node_context.h"

namespace rehearse::detail::model {
namespace {

// A scalar constant becomes an attribute, which saves a task and lets a product keep addends.
NodeOrNumber folded_operand(NodeContext& context, NodeId node) {
  const auto* const input = std::get_if<Graph::Input>(&context.builder().node(node).work);
  if (!input || !input->value || !context.shape(node).empty() || context.dtype(node) == DType::boolean)
    return node;
  if (context.dtype(node) == DType::i64) return input->value->values<std::int64_t>()[0];
  const double number = input->value->number_at(0);
  return std::isnan(number) ? NodeOrNumber(node)
                            : number;  // An operator that holds a NaN would not equal itself.
}

NodeId combined(NodeContext& context, const char* name, NodeId a, NodeId b) {
  return context.apply(name, {a, context.dtype(a) == context.dtype(b) ? folded_operand(context, b) : b});
}

NodeId ceiling(NodeContext& context, NodeId x) {
  return context.apply("neg", {context.apply("floor", {context.apply("neg", {x})})});
}

NodeId translate_div(NodeContext& context) {
  return combined(context, is_real(context.dtype(context[0])) ? "div" : "trunc_div", context[0], context[1]);
}

// With `fmod` the remainder has the sign of the dividend, and without it that of the divisor.
NodeId translate_mod(NodeContext& context) {
  const NodeId divisor = context[1];
  const NodeId rest = combined(context, "fmod", context[0], divisor);
  if (context.integer("fmod", 0) != 0) return rest;
  const NodeId signs_differ =
      context.apply("ne", {context.apply("lt", {rest, 0}), context.apply("lt", {divisor, 0})});
  return context.apply("where", {context.apply("mul", {signs_differ, context.apply("ne", {rest, 0})}),
                                 context.apply("add", {rest, divisor}), rest});
}

NodeId translate_pow(NodeContext& context) {
  const DType dtype = context.dtype(context[0]);
  if (dtype == context.dtype(context[1])) return combined(context, "pow", context[0], context[1]);
  return context.cast(context.apply("pow", {context.cast(context[0], DType::f64), context[1]}), dtype);
}

// A NaN in `a` stays.
NodeId larger(NodeContext& context, NodeId a, NodeOrNumber b) {
  return context.apply("where", {context.apply("lt", {a, b}), b, a});
}
NodeId smaller(NodeContext& context, NodeId a, NodeOrNumber b) {
  return context.apply("where", {context.apply("gt", {a, b}), b, a});
}
// A NaN in either stays.
template <NodeId (*pick)(NodeContext&, NodeId, NodeOrNumber)>
NodeId extreme(NodeContext& context, NodeId a, NodeOrNumber b) {
  const NodeId picked = pick(context, a, b);
  return is_real(context.dtype(picked)) ? context.apply("where", {context.apply("ne", {b, b}), b, picked})
                                        : picked;
}
NodeId added(NodeContext& context, NodeId a, NodeOrNumber b) { return context.apply("add", {a, b}); }

NodeId over_all_inputs(NodeContext& context, NodeId (*join)(NodeContext&, NodeId, NodeOrNumber)) {
  NodeId result = context[0];
  for (std::size_t input = 1; input < context.input_count(); ++input)
    result = join(context, result, context[input]);
  return result;
}

NodeId translate_clip(NodeContext& context) {
  NodeId x = context[0];
  if (context.attribute("min")) x = larger(context, x, context.real("min", 0));
  if (context.has(1)) x = larger(context, x, context[1]);
  if (context.attribute("max")) x = smaller(context, x, context.real("max", 0));
  return context.has(2) ? smaller(context, x, context[2]) : x;
}

NodeId below_zero(NodeContext& context, NodeId instead) {
  return context.apply("where", {context.apply("lt", {context[0], 0}), instead, context[0]});
}

NodeId exponential_unit(NodeContext& context, double alpha) {
  return below_zero(
      context, context.apply("mul", {context.apply("sub", {context.apply("exp", {context[0]}), 1}), alpha}));
}

NodeId hard_sigmoid(NodeContext& context, double slope, double offset) {
  return smaller(
      context,
      context.apply("relu", {context.apply("add", {context.apply("mul", {context[0], slope}), offset})}), 1);
}

// In the form that cannot overflow.
NodeId softplus(NodeContext& context) {
  const NodeId small = context.apply("exp", {context.apply("neg", {context.apply("abs", {context[0]})})});
  return context.apply(
      "add", {context.apply("relu", {context[0]}), context.apply("log", {context.apply("add", {small, 1})})});
}

NodeId translate_gelu(NodeContext& context) {
  constexpr std::array<std::string_view, 2> forms{"none", "tanh"};
  const NodeId x = context[0];
  if (position_among(forms, context.text("approximate", "none"), "approximation", {}) == 0)
    return context.apply("gelu", {x});
  const NodeId cubic =
      context.apply("add", {x, context.apply("mul", {context.apply("pow", {x, 3}), 0.044715})});
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  return context.apply(
      "mul",
      {x, context.apply("sigmoid", {context.apply("mul", {cubic, 2 * std::sqrt(2 / std::numbers::pi)})})});
}

// Zero and NaN stay.
NodeId translate_sign(NodeContext& context) {
  const NodeId x = context[0];
  return context.apply("where", {context.apply("gt", {x, 0}), 1,
                                 context.apply("where", {context.apply("lt", {x, 0}), -1, x})});
}

// Halves go to the even neighbour.
NodeId translate_round(NodeContext& context) {
  const NodeId below = context.apply("floor", {context[0]});
  const NodeId rest = context.apply("sub", {context[0], below});
  const NodeId is_odd = context.apply("ne", {context.apply("fmod", {below, 2}), 0});
  const NodeId goes_up = context.apply(
      "add",
      {context.apply("gt", {rest, 0.5}), context.apply("mul", {context.apply("eq", {rest, 0.5}), is_odd})});
  return context.apply("where", {goes_up, context.apply("add", {below, 1}), below});
}

NodeId translate_is_inf(NodeContext& context) {
  const auto equals = [&](const char* flag, double infinity) {
    return context.apply("mul", {context.apply("eq", {context[0], infinity}), context.integer(flag, 1) != 0});
  };
  return context.apply("add",
                       {equals("detect_negative", -double{INFINITY}), equals("detect_positive", INFINITY)});
}

NodeId converted(NodeContext& context, DType to) {
  for (const char* name : {"saturate", "round_mode"})
    context.attribute(name);  // They concern reals of 8 bits.
  return context.cast(context[0], to);
}

NodeId translate_dropout(NodeContext& context) {
  const double ratio = context.has(1) && context.has(2) ? context.number_in(1) : 0.5;
  if (context.has(2) && context.number_in(2) != 0 && ratio != 0)
    throw InputError("dropout in training mode is random; export the model for inference");
  context.optional(1);
  for (const char* name : {"ratio", "seed", "is_test"}) context.attribute(name);
  if (context.wants(1))
    context.give(1, context.apply("full_like", {context[0]}, {{"value", 1}, {"dtype", "bool"}}));
  return context[0];
}

Translators composed_arithmetic() {
  return {
      {"Div", translate_div},
      {"Mod", translate_mod},
      {"Pow", translate_pow},
      {"Clip", translate_clip},
      {"Gelu", translate_gelu},
      {"Sign", translate_sign},
      {"IsInf", translate_is_inf},
      {"Cast",
       [](NodeContext& context) { return converted(context, element_type(context.integer("to")).dtype); }},
      {"Dropout", translate_dropout},
      {"Softplus", softplus},
      {"Identity", [](NodeContext& context) { return context[0]; }},
      {"CastLike", [](NodeContext& context) { return converted(context, context.dtype(context[1])); }},
      {"Reciprocal",
       [](NodeContext& context) {
         return context.apply("div", {1, context[0]});
       }},
      {"Ceil", [](NodeContext& context) { return ceiling(context, context[0]); }},
      {"Not",
       [](NodeContext& context) {
         return context.apply("eq", {context[0], false});
       }},
      {"IsNaN",
       [](NodeContext& context) {
         return context.apply("ne", {context[0], context[0]});
       }},
      {"Where",
       [](NodeContext& context) {
         return context.apply("where", {context[0], context[1], context[2]});
       }},
      {"Max", [](NodeContext& context) { return over_all_inputs(context, extreme<larger>); }},
      {"Min", [](NodeContext& context) { return over_all_inputs(context, extreme<smaller>); }},
      {"Sum", [](NodeContext& context) { return over_all_inputs(context, added); }},
      {"Mean",
       [](NodeContext& context) {
         return context.apply("div",
                              {over_all_inputs(context, added), static_cast<double>(context.input_count())});
       }},
      {"LeakyRelu",
       [](NodeContext& context) {
         return below_zero(context, context.apply("mul", {context[0], context.real("alpha", 0.01)}));
       }},
      {"Elu", [](NodeContext& context) { return exponential_unit(context, context.real("alpha", 1)); }},
      {"Selu",
       [](NodeContext& context) {
         return context.apply("mul", {exponential_unit(context, context.real("alpha", 1.6732632423543772)),
                                      context.real("gamma", 1.0507009873554805)});
       }},
      {"Swish",
       [](NodeContext& context) {
         const NodeId steeper = context.apply("mul", {context[0], context.real("alpha", 1)});
         return context.apply("mul", {context[0], context.apply("sigmoid", {steeper})});
       }},
      {"Softsign",
       [](NodeContext& context) {
         return context.apply("div",
                              {context[0], context.apply("add", {context.apply("abs", {context[0]}), 1})});
       }},
      {"ThresholdedRelu",
       [](NodeContext& context) {
         return context.apply("where",
                              {context.apply("gt", {context[0], context.real("alpha", 1)}), context[0], 0});
       }},
      {"Tan",
       [](NodeContext& context) {
         return context.apply("div",
                              {context.apply("sin", {context[0]}), context.apply("cos", {context[0]})});
       }},
      {"Round", translate_round},
      {"HardSigmoid",
       [](NodeContext& context) {
         return hard_sigmoid(context, context.real("alpha", 0.2), context.real("beta", 0.5));
       }},
      {"HardSwish",
       [](NodeContext& context) {
         return context.apply("mul", {context[0], hard_sigmoid(context, 1.0 / 6, 0.5)});
       }},
      {"Mish",
       [](NodeContext& context) {
         return context.apply("mul", {context[0], context.apply("tanh", {softplus(context)})});
       }},
      {"PRelu", [](NodeContext& context) {
         if (context.opset() < 7) throw InputError("its slope broadcasts differently before opset 7");
         return below_zero(context, context.apply("mul", {context[0], context[1]}));
       }}};
}

}  // namespace

Translators arithmetic_translators() {
  using Names = std::initializer_list<std::pair<const char*, const char*>>;
  Translators family = composed_arithmetic();
  for (const auto& names : Names{{"Neg", "neg"},
                                 {"Abs", "abs"},
                                 {"Relu", "relu"},
                                 {"Exp", "exp"},
                                 {"Log", "log"},
                                 {"Sqrt", "sqrt"},
                                 {"Tanh", "tanh"},
                                 {"Sigmoid", "sigmoid"},
                                 {"Erf", "erf"},
                                 {"Sin", "sin"},
                                 {"Cos", "cos"},
                                 {"Floor", "floor"}})
    family[names.first] = [ours = names.second](NodeContext& context) {
      return context.apply(ours, {context[0]});
    };
  for (const auto& names : Names{{"Add", "add"},
                                 {"Sub", "sub"},
                                 {"Mul", "mul"},
                                 {"Equal", "eq"},
                                 {"Less", "lt"},
                                 {"LessOrEqual", "le"},
                                 {"Greater", "gt"},
                                 {"GreaterOrEqual", "ge"},
                                 {"And", "mul"},
                                 {"Or", "add"},
                                 {"Xor", "ne"}})
    family[names.first] = [ours = names.second](NodeContext& context) {
      return combined(context, ours, context[0], context[1]);
    };
  return family;
}

}  // namespace rehearse::detail::model
