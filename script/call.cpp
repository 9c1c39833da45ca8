#include "script/call.h"

#include <algorithm>

#include "base/text.h"
#include "script/dict.h"
#include "script/format.h"
#include "script/interpreter.h"
#include "script/lockstep.h"

namespace rehearse::detail::script {
namespace {

bool answers_to(const Parameter& parameter, std::string_view name) {
  // Names are too short for a call of `memcmp` to pay.
  if (std::ranges::equal(parameter.name, name, [](char a, char b) { return a == b; })) return true;
  for (std::string_view others = parameter.other_names; !others.empty();) {
    const std::size_t end = std::min(others.find('|', 1), others.size());
    if (others.substr(1, end - 1) == name) return true;
    others.remove_prefix(end);
  }
  return false;
}

void declare(Signature& signature, std::string_view text, bool& is_positional) {
  if (text.starts_with("**")) {
    signature.takes_keywords = true;
  } else if (text.starts_with('*')) {
    signature.takes_rest = text.size() > 1;
    is_positional = false;
  } else {
    const std::string_view names = text.substr(0, text.find('='));
    const std::string_view name = names.substr(0, names.find('|'));
    signature.parameters.push_back({name, text.ends_with('='), names.substr(name.size())});
    if (is_positional) ++signature.positional_count;
  }
}

}  // namespace

const Signature* signature_of(Value function) {
  if (const auto* native = as<const Native>(function)) return &native->signature;
  if (const Closure* closure = as<Closure>(function)) return &closure->definition->signature;
  const auto* method = as<const Method>(function);
  return method ? &method->function->signature : nullptr;
}

[[gnu::noinline]] void Call::bind(const Keyword& keyword) {
  const std::vector<Parameter>& parameters = signature_.parameters;
  const auto found =
      std::ranges::find_if(parameters, [&](const Parameter& p) { return answers_to(p, keyword.name); });
  if (found != parameters.end()) {
    Value& slot = stack_[base_ + static_cast<std::size_t>(found - parameters.begin())];
    if (is<Unbound>(std::exchange(slot, keyword.value))) return;
  } else if (keywords_) {
    const Value key = heap.string(keyword.name);
    if (!keywords_->find(key)) return keywords_->set(key, keyword.value);
  } else {
    std::vector<std::string_view> names(parameters.size());
    std::ranges::transform(parameters, names.begin(), &Parameter::name);
    fail("{} has no argument {}{}", ticked(signature_.name), ticked(keyword.name),
         suggestion(keyword.name, names));
  }
  fail("{} got the argument {} twice", ticked(signature_.name), ticked(keyword.name));
}

std::int64_t Call::integer(std::size_t parameter) const {
  const auto integer = stack_[base_ + parameter].get_if<std::int64_t>();
  if (!integer) refuse(parameter, "an int");
  return *integer;
}

double Call::number(std::size_t parameter) const {
  const auto number = as_number((*this)[parameter]);
  if (!number || is<bool>((*this)[parameter])) refuse(parameter, "a number");
  return *number;
}

std::string_view Call::text(std::size_t parameter) const {
  const auto* string = as<const String>((*this)[parameter]);
  if (!string) refuse(parameter, "a str");
  heap.budget.spend_reading(string->text.size());
  return string->text;
}

bool Call::flag(std::size_t parameter) const {
  if (!has(parameter)) return false;
  if (!as_integer((*this)[parameter])) refuse(parameter, "True or False");
  return is_true((*this)[parameter]);
}

std::string Call::subject(std::size_t parameter) const {
  const std::size_t count = signature_.parameters.size();
  const std::string name =
      parameter < count ? ticked(signature_.parameters[parameter].name)
                        : fmt::format("argument {}", parameter - count + signature_.positional_count + 1);
  return fmt::format("{} of {}", name, ticked(signature_.name));
}

void Call::refuse(std::size_t parameter, std::string_view expected) const {
  const Value value = (*this)[parameter];
  if (const Values* items = items_of(value)) std::ranges::for_each(*items, require_plain);
  const bool is_short = as_number(value) || is<const String*>(value);
  fail("{} must be {}, not {}", subject(parameter), expected,
       is_short ? ticked(shown(heap, value)) : a_type(value));
}

Native::Native(std::string_view declaration, std::function<Value(const Call&)> body) : run(std::move(body)) {
  signature.name = declaration.substr(0, declaration.find('('));
  bool is_positional = true;
  for (std::size_t start = signature.name.size() + 1; start + 1 < declaration.size();) {
    const std::size_t end = declaration.find_first_of(",)", start);
    declare(signature, declaration.substr(start, end - start), is_positional);
    start = end + 2;
  }
}

}  // namespace rehearse::detail::script
