#include <algorithm>

#include "base/text.h"
#include "script/builtins.h"
#include "script/dict.h"
#include "script/interpreter.h"
#include "script/lockstep.h"

namespace rehearse::detail::script {
namespace {

const Native* method_of(Value owner, std::string_view name) {
  if (const auto* varying = as<const Varying>(owner); varying && !is<const Range*>(varying->first))
    owner = varying->first;
  for (const Native& method : methods_of(owner)) {
    if (method.signature.name == name) return &method;
  }
  return nullptr;
}

[[noreturn, gnu::noinline]] void refuse_surplus(const Signature& signature, std::size_t given) {
  const std::size_t hidden = !signature.parameters.empty() && signature.parameters[0].name == "self" ? 1 : 0;
  fail("{} takes at most {}, but got {}", ticked(signature.name),
       counted(signature.positional_count - hidden, "positional argument"), given - hidden);
}

[[noreturn, gnu::noinline]] void refuse_absence(const Signature& signature, std::size_t parameter) {
  fail("{} needs the argument {}", ticked(signature.name), ticked(signature.parameters[parameter].name));
}

[[noreturn, gnu::noinline]] void refuse_callee(const Name* name, Value callee) {
  if (!name) fail("{} cannot be called", a_type(callee));
  fail("{} is {} here, which cannot be called", ticked(name->text), a_type(callee));
}

[[gnu::noinline]] Dict* new_dict(Heap& heap) { return heap.make<Dict>(heap); }

}  // namespace

// It stands beside its one caller, which inlines it.
Call::Call(Interpreter& caller, const CallSite& call_site, const Signature& signature,
           std::vector<Value>& stack, std::size_t base, std::span<const Keyword> keywords)
    : interpreter(caller),
      heap(caller.heap()),
      site(call_site),
      signature_(signature),
      stack_(stack),
      base_(base) {
  const std::size_t given = stack.size() - base;
  if (given > signature.positional_count && !signature.takes_rest) refuse_surplus(signature, given);
  const std::size_t bound = std::min(given, signature.positional_count);
  const std::size_t count = signature.parameters.size();
  heap.budget.spend((count - bound) * (keywords.size() + 1) / 8);
  // What `*rest` takes moves up, past the parameters that are still unbound.
  for (std::size_t i = bound; i < count; ++i) stack.emplace_back();
  for (std::size_t i = given; i > bound && count > bound; --i)
    stack[base + i - 1 + count - bound] = std::exchange(stack[base + i - 1], Value());
  if (signature.takes_keywords) keywords_ = new_dict(heap);
  for (const Keyword& keyword : keywords) bind(keyword);
  for (std::size_t i = bound; i < count; ++i) {
    if (!signature.parameters[i].is_optional && !is_given(i)) refuse_absence(signature, i);
  }
}

Value Interpreter::evaluate(const Lambda& node, const CallSite& /*site*/, Frame& frame) {
  Values defaults(&heap_);
  for (const Expression* value : node.definition->defaults) {
    defaults.push_back(value ? evaluate(*value, frame) : Unbound{});
  }
  return heap_.make<Closure>(node.definition, &frame, std::move(defaults));
}

Value Interpreter::evaluate(const Member& node, const CallSite& /*site*/, Frame& frame) {
  return attribute_of(evaluate(*node.owner, frame), node.name);
}

[[gnu::noinline]] Value Interpreter::attribute_of(Value owner, std::string_view name) {
  if (const Native* method = method_of(owner, name)) return heap_.make<Method>(method, owner);
  if (auto* object = as<Object>(owner)) {
    if (const auto value = object->attribute(name)) return *value;
  }
  std::vector<std::string_view> known;
  for (const Native& method : methods_of(owner)) known.push_back(method.signature.name);
  fail("{} has no {} in the script language{}", a_type(owner), ticked(name), suggestion(name, known));
}

// A method that is called at once needs no object to bind it: its owner goes straight to the arguments.
[[gnu::noinline]] Value Interpreter::callee_of(const Invocation& node, Frame& frame) {
  const auto* member = std::get_if<Member>(&node.function->node);
  if (!member) return evaluate(*node.function, frame);
  const Value owner = evaluate(*member->owner, frame);
  const Native* method = method_of(owner, member->name);
  if (!method) return attribute_of(owner, member->name);
  arguments_.push_back(owner);
  return method;
}

[[gnu::flatten, gnu::noinline]] Value Interpreter::evaluate(const Invocation& node, const CallSite& site,
                                                            Frame& frame) try {
  heap_.budget.check_stack();
  const std::size_t base = arguments_.size();
  const std::size_t first_keyword = keywords_.size();
  const auto* name = std::get_if<Name>(&node.function->node);
  const Value function = name ? evaluate(*node.function, frame) : callee_of(node, frame);
  if (name && !is<const Native*>(function) && !signature_of(function)) refuse_callee(name, function);
  for (const Expression* argument : node.positional) {
    if (const auto* starred = std::get_if<Starred>(&argument->node)) {
      spread_arguments(*starred, frame);
    } else {
      arguments_.push_back(evaluate(*argument, frame));
    }
  }
  for (const auto& [keyword, argument] : node.keywords) {
    if (keyword.empty()) {
      spread_keywords(*argument, frame);
    } else {
      keywords_.push_back({keyword, evaluate(*argument, frame)});
    }
  }
  return invoke(function, base, first_keyword, site);
} catch (const Fault& fault) {
  refuse(site.location, fault);
}

[[gnu::noinline]] void Interpreter::spread_arguments(const Starred& node, Frame& frame) {
  const Values items = collect(heap_, evaluate(*node.operand, frame));
  arguments_.insert(arguments_.end(), items.begin(), items.end());
}

[[gnu::noinline]] void Interpreter::spread_keywords(const Expression& expression, Frame& frame) {
  const Dict* dict = dict_to_spread(expression, frame);
  std::size_t position = 0;
  while (const Dict::Entry* entry = dict->next(position)) {
    if (!is<const String*>(entry->key)) fail("a keyword must be a str, not {}", a_type(entry->key));
    keywords_.push_back({as<const String>(entry->key)->text, entry->value});
  }
}

Value Interpreter::call(Value function, std::span<const Value> arguments, const CallSite& site) {
  const Budget::Level level(heap_.budget, "the chain of calls");
  const std::size_t base = arguments_.size();
  arguments_.insert(arguments_.end(), arguments.begin(), arguments.end());
  return invoke(function, base, keywords_.size(), site);
}

// Takes the arguments off their stacks.
Value Interpreter::invoke(Value function, std::size_t base, std::size_t first_keyword, const CallSite& site) {
  if (const auto* method = as<const Method>(function)) {
    arguments_.insert(arguments_.begin() + static_cast<std::ptrdiff_t>(base), method->self);
    function = method->function;
  }
  const auto* native = as<const Native>(function);
  const Signature* signature = native ? &native->signature : signature_of(function);
  if (!signature) refuse_callee(nullptr, function);
  if (lockstep_ && native && keywords_.size() == first_keyword) {
    if (const std::optional<Value> result = call_for_each_instance(*native, base, site)) return *result;
  }
  const Call call(*this, site, *signature, arguments_, base, std::span(keywords_).subspan(first_keyword));
  keywords_.erase(keywords_.begin() + static_cast<std::ptrdiff_t>(first_keyword), keywords_.end());
  const Value result = native ? native->run(call) : enter(*as<Closure>(function), call);
  arguments_.erase(arguments_.begin() + static_cast<std::ptrdiff_t>(base), arguments_.end());
  return result;
}

[[gnu::flatten, gnu::noinline]] Value Interpreter::enter(Closure& closure, const Call& call) {
  const Definition& definition = *closure.definition;
  if (closure.is_running) {
    fail("{} calls itself; {}", ticked(definition.signature.name), outside_subset("recursion", "use a loop"));
  }
  const Budget::Level level(heap_.budget, "the chain of calls");
  Frame& frame = closure.spare_frame ? *closure.spare_frame : *make_frame(*definition.scope, closure.outside);
  if (!definition.scope->has_inner_scopes) closure.spare_frame = &frame;

  heap_.budget.spend_reading(frame.slots.size() * sizeof(Value));
  auto slot = frame.slots.begin();
  for (std::size_t i = 0; i < closure.defaults.size(); ++i)
    *slot++ = call.is_given(i) ? call[i] : closure.defaults[i];
  if (definition.signature.takes_rest)
    *slot++ = heap_.tuple(Values(call.rest().begin(), call.rest().end(), &heap_));
  if (definition.signature.takes_keywords) *slot++ = call.keywords();
  std::fill(slot, frame.slots.end(), Unbound{});

  closure.is_running = true;
  running_frames_.push_back(&frame);
  const Flow flow = execute(definition.body, frame);
  running_frames_.pop_back();
  closure.is_running = false;
  return flow == Flow::leave_function ? returned_ : None{};
}

}  // namespace rehearse::detail::script
