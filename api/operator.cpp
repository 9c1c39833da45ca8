#include <fmt/core.h>

#include <array>
#include <set>

#include "api/internals.h"
#include "base/text.h"
#include "graph/gradients.h"
#include "graph/rule_tests.h"
#include "script/builtins.h"
#include "script/parse.h"

namespace rehearse {
namespace {

using detail::ticked;

// Whatever a user's rule throws is bad input. `subject` leads the message.
template <class Rule>
auto ask_rule(const std::string& subject, const Rule& rule) try {
  return rule();
} catch (const std::bad_alloc&) {
  throw;
} catch (const std::exception& error) {
  throw detail::InputError(subject + error.what());
}

std::string rule_subject(std::string_view rule, const detail::Operator& op) {
  return fmt::format("the {} of {} failed: ", rule, ticked(op.name));
}

Call call_of(const detail::Operator& op, detail::OperandTypes types) {
  Call call{.attributes = op.attributes};
  for (const detail::TensorType& type : types) call.types.push_back(outer(type));
  return call;
}

void run_users_kernel(const Operator& own, const detail::Operator& op, detail::Operands operands,
                      detail::Tensor& result) {
  KernelCall call{call_of(op, {})};
  for (const detail::Tensor* operand : operands) {
    call.types.push_back(outer(operand->type()));
    call.operands.push_back(Internals::outer(*operand));
  }
  Tensor made(outer(result.type()));
  ask_rule(rule_subject("kernel", op), [&] { own.kernel(call, made); });
  if (inner(made.type()) != result.type())
    throw detail::InputError(fmt::format("the kernel of {} gives {}, but its shape rule says {}",
                                         ticked(op.name), text_of(inner(made.type())),
                                         text_of(result.type())));
  std::ranges::copy(Internals::bytes_of(made), result.bytes().begin());
}

detail::NodeId users_gradient(const Operator& own, const detail::Backward& backward) {
  const auto owner = std::make_shared<Internals::Owner>(Internals::Owner{&backward.builder, nullptr});
  // The rule may keep a value for longer than the builder lasts.
  const auto disown = [](Internals::Owner* lent) { *lent = {}; };
  const std::unique_ptr<Internals::Owner, decltype(disown)> loan(owner.get(), disown);
  GradientCall call{call_of(backward.op, {}),
                    {},
                    Internals::value(owner, backward.result),
                    Internals::value(owner, backward.gradient),
                    backward.wanted};
  for (const detail::NodeId operand : backward.operands) {
    call.operands.push_back(Internals::value(owner, operand));
    call.types.push_back(call.operands.back().type());
  }
  return ask_rule(rule_subject("gradient rule", backward.op), [&] {
    const std::optional<Value> gradient = own.gradient(call);
    return gradient ? Internals::node_of(*gradient, *owner) : detail::none<detail::NodeId>;
  });
}

std::vector<detail::AxisSignature> users_signatures(const Operator& own, const detail::TypedOperator& typed,
                                                    std::int64_t parts) {
  return ask_rule(rule_subject("layout rule", typed.op), [&] {
    std::vector<detail::AxisSignature> signatures;
    for (const Signature& named : own.layouts({call_of(typed.op, typed.operands), parts})) {
      signatures.push_back({.result = detail::axis_layout_named(named.result)});
      for (const std::string& operand : named.operands)
        signatures.back().operands.push_back(detail::axis_layout_named(operand));
    }
    return signatures;
  });
}

bool is_call_of_scripts(std::string_view name) {
  constexpr std::array<std::string_view, 9> calls{"placement", "feed", "reader", "variable", "fetch",
                                                  "minimize",  "to",   "world",  "rank"};
  return std::ranges::count(calls, name) > 0 ||
         std::ranges::any_of(detail::script::builtin_functions(),
                             [&](const auto& function) { return function.signature.name == name; });
}

// Scripts call the operator by its name, and give its attributes as keywords.
void check_names(const Operator& own) {
  if (!detail::script::is_name(own.name))
    throw InputError(
        fmt::format("an operator's name must be one that a script can use, not {}", ticked(own.name)));
  if (is_call_of_scripts(own.name))
    throw InputError(
        fmt::format("scripts already have {}; give the operator another name", ticked(own.name)));
  std::set<std::string> seen;
  for (const std::string& name : own.attributes) {
    // `call` takes an operator with `left` for arithmetic, which keeps a number there in place of an operand.
    if (!detail::script::is_name(name) || name == "left" || !seen.insert(name).second)
      throw InputError(
          fmt::format("{} cannot have the attribute {}; each needs a name of its own that a script "
                      "can use, other than `left`",
                      ticked(own.name), ticked(name)));
  }
}

}  // namespace

std::int64_t Call::integer(const std::string& name, std::optional<std::int64_t> fallback) const {
  return with_public_errors([&] { return detail::integer_attribute({"", attributes}, name, fallback); });
}

double Call::number(const std::string& name, std::optional<double> fallback) const {
  return with_public_errors([&] { return detail::real_attribute({"", attributes}, name, fallback); });
}

void define_operator(Operator definition) {
  constexpr std::size_t most_operands = 255;
  const auto own = std::make_shared<const Operator>(std::move(definition));
  check_names(*own);
  if (own->operands == 0 || own->operands > most_operands)
    throw InputError(fmt::format("{} must take 1 to {} operands, not {}", ticked(own->name), most_operands,
                                 own->operands));
  detail::OperatorDefinition rules{
      .name = own->name, .arity = {own->operands, own->operands}, .attributes = own->attributes};
  if (own->type) {
    rules.type = [own](const detail::Operator& op, detail::OperandTypes types) {
      return inner(ask_rule("", [&] { return own->type(call_of(op, types)); }));
    };
  }
  if (own->kernel) {
    rules.kernel = [own](const detail::Operator& op, detail::Operands operands, detail::Tensor& result) {
      run_users_kernel(*own, op, operands, result);
    };
  }
  if (own->gradient)
    rules.gradient = [own](const detail::Backward& backward) { return users_gradient(*own, backward); };
  if (own->layouts) {
    rules.layouts = [own](const detail::TypedOperator& typed, std::int64_t parts) {
      return users_signatures(*own, typed, parts);
    };
  }
  with_public_errors([&] { detail::register_operator(std::move(rules)); });
}

std::vector<std::string> test_operator(const std::string& name, const std::vector<Tensor>& operands,
                                       const OperatorTestOptions& options) {
  return with_public_errors([&] {
    std::vector<detail::Tensor> values(operands.size());
    // The kernel sees f32 in place of 16 bits, and finite differences need its digits.
    std::ranges::transform(operands, values.begin(), [](const Tensor& operand) {
      return cast_tensor(Internals::inner(operand), widened(inner(operand.type()).dtype));
    });
    const detail::Operator op{name, options.attributes};
    std::vector<std::string> faults = detail::gradient_faults(op, values);
    std::ranges::move(detail::layout_faults(op, values), std::back_inserter(faults));
    return faults;
  });
}

}  // namespace rehearse
