// ONNX's operators on single elements.

#include <cmath>
#include <numbers>

#include "formats/models/element_types.h"
#include "formats/models/operators/node_context.h"

namespace rehearse::detail::model {
namespace {

// A scalar constant becomes an attribute, which saves a task and lets a product keep addends.
NodeOrNumber folded_operand(Site& site, NodeId node) {
  const auto* const input = std::get_if<Graph::Input>(&site.builder().node(node).work);
  if (!input || !input->value || !site.shape(node).empty() || site.dtype(node) == DType::boolean) return node;
  if (site.dtype(node) == DType::i64) return input->value->values<std::int64_t>()[0];
  const double number = input->value->number_at(0);
  return std::isnan(number) ? NodeOrNumber(node)
                            : number;  // An operator that holds a NaN would not equal itself.
}

NodeId combined(Site& site, const char* name, NodeId a, NodeId b) {
  return site.apply(name, {a, site.dtype(a) == site.dtype(b) ? folded_operand(site, b) : b});
}

NodeId ceiling(Site& site, NodeId x) {
  return site.apply("neg", {site.apply("floor", {site.apply("neg", {x})})});
}

// Integers of up to 53 bits divide exactly as f64.
NodeId real_quotient(Site& site) {
  return site.apply("div", {site.cast(site[0], DType::f64), site.cast(site[1], DType::f64)});
}

NodeId translate_div(Site& site) {
  if (is_real(site.dtype(site[0]))) return combined(site, "div", site[0], site[1]);
  return site.cast(real_quotient(site), DType::i64);
}

NodeId translate_mod(Site& site) {
  const DType dtype = site.dtype(site[0]);
  const NodeId quotient = real_quotient(site);
  NodeId whole = site.apply("floor", {quotient});
  if (site.integer("fmod", 0) != 0)
    whole = site.apply("where", {site.apply("lt", {quotient, 0}), ceiling(site, quotient), whole});
  const DType exact = is_real(dtype) ? DType::f64 : DType::i64;
  return site.cast(site.apply("sub", {site[0], site.apply("mul", {site.cast(whole, exact), site[1]})}),
                   dtype);
}

NodeId translate_pow(Site& site) {
  const DType dtype = site.dtype(site[0]);
  if (dtype == site.dtype(site[1])) return combined(site, "pow", site[0], site[1]);
  return site.cast(site.apply("pow", {site.cast(site[0], DType::f64), site[1]}), dtype);
}

// A NaN in `a` stays.
NodeId larger(Site& site, NodeId a, NodeOrNumber b) {
  return site.apply("where", {site.apply("lt", {a, b}), b, a});
}
NodeId smaller(Site& site, NodeId a, NodeOrNumber b) {
  return site.apply("where", {site.apply("gt", {a, b}), b, a});
}
// A NaN in either stays.
template <NodeId (*pick)(Site&, NodeId, NodeOrNumber)>
NodeId extreme(Site& site, NodeId a, NodeOrNumber b) {
  const NodeId picked = pick(site, a, b);
  return is_real(site.dtype(picked)) ? site.apply("where", {site.apply("ne", {b, b}), b, picked}) : picked;
}
NodeId added(Site& site, NodeId a, NodeOrNumber b) { return site.apply("add", {a, b}); }

NodeId over_all_inputs(Site& site, NodeId (*join)(Site&, NodeId, NodeOrNumber)) {
  NodeId result = site[0];
  for (std::size_t input = 1; input < site.input_count(); ++input) result = join(site, result, site[input]);
  return result;
}

NodeId translate_clip(Site& site) {
  NodeId x = site[0];
  if (site.attribute("min")) x = larger(site, x, site.real("min", 0));
  if (site.has(1)) x = larger(site, x, site[1]);
  if (site.attribute("max")) x = smaller(site, x, site.real("max", 0));
  return site.has(2) ? smaller(site, x, site[2]) : x;
}

NodeId below_zero(Site& site, NodeId instead) {
  return site.apply("where", {site.apply("lt", {site[0], 0}), instead, site[0]});
}

NodeId exponential_unit(Site& site, double alpha) {
  return below_zero(site, site.apply("mul", {site.apply("sub", {site.apply("exp", {site[0]}), 1}), alpha}));
}

NodeId hard_sigmoid(Site& site, double slope, double offset) {
  return smaller(site, site.apply("relu", {site.apply("add", {site.apply("mul", {site[0], slope}), offset})}),
                 1);
}

// In the form that cannot overflow.
NodeId softplus(Site& site) {
  const NodeId small = site.apply("exp", {site.apply("neg", {site.apply("abs", {site[0]})})});
  return site.apply("add",
                    {site.apply("relu", {site[0]}), site.apply("log", {site.apply("add", {small, 1})})});
}

NodeId translate_gelu(Site& site) {
  constexpr std::array<std::string_view, 2> forms{"none", "tanh"};
  const NodeId x = site[0];
  if (position_among(forms, site.text("approximate", "none"), "approximation", {}) == 0)
    return site.apply("gelu", {x});
  const NodeId cubic = site.apply("add", {x, site.apply("mul", {site.apply("pow", {x, 3}), 0.044715})});
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  return site.apply(
      "mul", {x, site.apply("sigmoid", {site.apply("mul", {cubic, 2 * std::sqrt(2 / std::numbers::pi)})})});
}

NodeId translate_sign(Site& site) {
  const auto counts = [&](const char* test) {
    return site.cast(site.apply(test, {site[0], 0}), site.dtype(site[0]));
  };
  return site.apply("sub", {counts("gt"), counts("lt")});
}

NodeId translate_is_inf(Site& site) {
  const auto equals = [&](const char* flag, double infinity) {
    return site.apply("mul", {site.apply("eq", {site[0], infinity}), site.integer(flag, 1) != 0});
  };
  return site.apply("add",
                    {equals("detect_negative", -double{INFINITY}), equals("detect_positive", INFINITY)});
}

NodeId translate_cast(Site& site) {
  site.attribute("saturate");  // It concerns only reals of 8 bits.
  return site.cast(site[0], element_type(site.integer("to")).dtype);
}

NodeId translate_dropout(Site& site) {
  const double ratio = site.has(1) && site.has(2) ? site.number_in(1) : 0.5;
  if (site.has(2) && site.number_in(2) != 0 && ratio != 0)
    throw InputError("dropout in training mode is random; export the model for inference");
  site.optional(1);
  for (const char* name : {"ratio", "seed", "is_test"}) site.attribute(name);
  if (site.wants(1)) site.give(1, site.apply("full_like", {site[0]}, {{"value", 1}, {"dtype", "bool"}}));
  return site[0];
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
      {"Cast", translate_cast},
      {"Dropout", translate_dropout},
      {"Softplus", softplus},
      {"Identity", [](Site& site) { return site[0]; }},
      {"CastLike", [](Site& site) { return site.cast(site[0], site.dtype(site[1])); }},
      {"Reciprocal",
       [](Site& site) {
         return site.apply("div", {1, site[0]});
       }},
      {"Ceil", [](Site& site) { return ceiling(site, site[0]); }},
      {"Not",
       [](Site& site) {
         return site.apply("eq", {site[0], false});
       }},
      {"IsNaN",
       [](Site& site) {
         return site.apply("ne", {site[0], site[0]});
       }},
      {"Where",
       [](Site& site) {
         return site.apply("where", {site[0], site[1], site[2]});
       }},
      {"Max", [](Site& site) { return over_all_inputs(site, extreme<larger>); }},
      {"Min", [](Site& site) { return over_all_inputs(site, extreme<smaller>); }},
      {"Sum", [](Site& site) { return over_all_inputs(site, added); }},
      {"Mean",
       [](Site& site) {
         return site.apply("div", {over_all_inputs(site, added), static_cast<double>(site.input_count())});
       }},
      {"LeakyRelu",
       [](Site& site) {
         return below_zero(site, site.apply("mul", {site[0], site.real("alpha", 0.01)}));
       }},
      {"Elu", [](Site& site) { return exponential_unit(site, site.real("alpha", 1)); }},
      {"HardSigmoid",
       [](Site& site) { return hard_sigmoid(site, site.real("alpha", 0.2), site.real("beta", 0.5)); }},
      {"HardSwish",
       [](Site& site) {
         return site.apply("mul", {site[0], hard_sigmoid(site, 1.0 / 6, 0.5)});
       }},
      {"Mish",
       [](Site& site) {
         return site.apply("mul", {site[0], site.apply("tanh", {softplus(site)})});
       }},
      {"PRelu", [](Site& site) {
         if (site.opset() < 7) throw InputError("its slope broadcasts differently before opset 7");
         return below_zero(site, site.apply("mul", {site[0], site[1]}));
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
    family[names.first] = [ours = names.second](Site& site) { return site.apply(ours, {site[0]}); };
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
    family[names.first] = [ours = names.second](Site& site) {
      return combined(site, ours, site[0], site[1]);
    };
  return family;
}

}  // namespace rehearse::detail::model
