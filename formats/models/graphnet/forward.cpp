#include "formats/models/graphnet/forward.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "formats/models/graphnet/objects.h"
#include "script/parse.h"

namespace rehearse::detail::graphnet {
namespace {

using script::Expression;
using script::fail;

// In the order of the parser's enumerators.
constexpr std::array<std::string_view, 13> binary_functions{
    "or", "xor", "and", "lshift", "rshift", "add", "sub", "mul", "matmul", "div", "floordiv", "mod", "pow"};
constexpr std::array<std::string_view, 3> unary_functions{"positive", "neg", "invert"};
constexpr std::array<std::string_view, 6> relation_functions{"eq", "ne", "lt", "le", "gt", "ge"};

class ForwardReader {
 public:
  ForwardReader(SharedSource source, const Limits& limits) : budget_(limits), forward_{std::move(source)} {}

  Forward run(const script::Definition& definition, const std::set<std::string>& sizes) && {
    for (const script::Parameter& parameter : definition.signature.parameters) {
      if (parameter.name == "self") continue;
      const std::string& name = forward_.arguments.emplace_back(parameter.name);
      variables_[parameter.name] = objects_.argument(name, sizes.contains(name));
    }
    try {
      for (const script::Statement* statement : definition.body) {
        place_ = statement->location;
        std::visit([&](const auto& node) { read(node); }, statement->node);
        if (forward_.outputs.empty()) continue;
        Term returned = list_term({});
        for (const Forward::Output& output : forward_.outputs) returned.items.push_back(output.term);
        forward_.calls = std::move(objects_).calls_for(std::move(returned));
        return std::move(forward_);
      }
      fail("`forward` returns nothing");
    } catch (const script::Fault& fault) {
      throw InputError({forward_.source, place_}, fault.cause);
    }
  }

 private:
  Term apply(TorchCall call, const script::CallSite& site, bool is_in_place = false) {
    call.variable = site.variable;
    call.location = site.location;
    call.is_in_place = is_in_place;
    return objects_.apply(std::move(call));
  }

  void read(const script::Assign& assign) {
    const Term value = term_of(*assign.value);
    for (const Expression* target : assign.targets) store(*target, value);
  }
  void read(const script::Update& update) {
    const auto& binary = std::get<script::Binary>(update.binary->node);
    const Term result = apply(call_of(binary), update.binary->site, true);
    store(*binary.left, result);
  }
  void read(const script::Return& statement) {
    if (!statement.value) return;
    const auto* const several = std::get_if<script::Sequence>(&statement.value->node);
    for (const Expression* item : several ? several->items : std::vector{statement.value}) {
      const auto* const name = std::get_if<script::Name>(&item->node);
      Term term = term_of(*item);
      objects_.settle(term, place_);
      forward_.outputs.push_back(
          {std::string(name ? name->text : "output"), std::move(term), item->site.location});
    }
  }
  void read(script::Jump /*pass*/) {}
  void read(const auto& /*statement*/) {
    fail("`forward` must be straight-line code: assignments, calls and one `return`");
  }

  void store(const Expression& target, const Term& value) {
    if (const auto* const name = std::get_if<script::Name>(&target.node)) {
      variables_[name->text] = charged(value);
    } else if (const auto* const several = std::get_if<script::Sequence>(&target.node)) {
      for (std::size_t i = 0; i < several->items.size(); ++i)
        store(*several->items[i],
              item_of(value, integer_term(static_cast<std::int64_t>(i)), several->items[i]->site));
    } else if (const auto* const item = std::get_if<script::Index>(&target.node)) {
      TorchCall call{"setitem", {term_of(*item->container), term_of(*item->index), value}};
      if (!call.positional[0].is_value()) refuse_target();
      apply(std::move(call), target.site, true);
    } else {
      refuse_target();
    }
  }
  [[noreturn]] static void refuse_target() {
    fail("`forward` can assign only to names and to parts of tensors");
  }

  // Copies are paid for, and bounded in depth, since `a = [a, a]` doubles with each line.
  const Term& charged(const Term& term) {
    const script::Budget::Level level(budget_, "the list");
    budget_.spend_keeping(sizeof(Term) + term.text.size());
    for (const Term& item : term.items) charged(item);
    return term;
  }

  Term term_of(const Expression& expression) {
    const script::Budget::Level level(budget_, "the expression");
    const auto* const name = std::get_if<script::Name>(&expression.node);
    if (const auto found = name ? variables_.find(name->text) : variables_.end(); found != variables_.end())
      return charged(found->second);
    if (std::optional<Term> constant = constant_in(expression)) return std::move(*constant);
    place_ = expression.site.location;
    return std::visit([&](const auto& node) { return term_of(node, expression.site); }, expression.node);
  }

  static Term term_of(const script::Name& name, const script::CallSite& /*site*/) {
    if (name.scope->slots.contains(name.text) && name.text != "self")
      fail("{} is used before it is assigned", ticked(name.text));
    return word_term(std::string(name.text));
  }
  Term term_of(const script::Sequence& sequence, const script::CallSite& /*site*/) {
    return {.kind = Term::Kind::list, .items = terms_of(sequence.items), .has_brackets = sequence.is_list};
  }
  Term term_of(const script::Mapping& mapping, const script::CallSite& /*site*/) {
    Term values = list_term({});
    for (const auto& [key, value] : mapping.entries) values.items.push_back(term_of(*value));
    return values;
  }
  Term term_of(const script::Unary& unary, const script::CallSite& site) {
    return apply({std::string(unary_functions[index(unary.operation)]), {term_of(*unary.operand)}}, site);
  }
  Term term_of(const script::Not& negation, const script::CallSite& site) {
    return apply({"not", {term_of(*negation.operand)}}, site);
  }
  Term term_of(const script::Binary& binary, const script::CallSite& site) {
    TorchCall call = call_of(binary);
    // TorchDynamo leaves such lists as `[None] * n` behind, and nothing reads them.
    if (call.function == "mul" && call.positional[0].is_list()) return word_term("list");
    return apply(std::move(call), site);
  }
  Term term_of(const script::Comparison& comparison, const script::CallSite& site) {
    const auto [relation, right] = comparison.links[0];
    if (comparison.links.size() > 1 || index(relation) >= relation_functions.size()) refuse_expression();
    return apply(
        {std::string(relation_functions[index(relation)]), {term_of(*comparison.first), term_of(*right)}},
        site);
  }
  Term term_of(const script::Index& item, const script::CallSite& site) {
    Term container = term_of(*item.container);
    return item_of(std::move(container), term_of(*item.index), site);
  }
  Term term_of(const script::Member& member, const script::CallSite& site) {
    Term owner = term_of(*member.owner);
    if (owner.kind == Term::Kind::word) return word_term(fmt::format("{}.{}", owner.text, member.name));
    if (member.name == "device") return word_term("cpu");
    if (objects_.holds_parts(owner) && (member.name == "values" || member.name == "indices"))
      return item_of(std::move(owner), integer_term(member.name == "values" ? 0 : 1), site);
    return apply({std::string(member.name), {std::move(owner)}}, site);
  }
  Term term_of(const script::Invocation& invocation, const script::CallSite& site) {
    const auto* const member = std::get_if<script::Member>(&invocation.function->node);
    Term head = term_of(member ? *member->owner : *invocation.function);
    TorchCall call;
    if (head.kind == Term::Kind::word) {
      call.function = function_named(member ? fmt::format("{}.{}", head.text, member->name) : head.text);
    } else {
      call = {member ? method_named(member->name) : "call", {std::move(head)}};
    }
    std::ranges::move(terms_of(invocation.positional), std::back_inserter(call.positional));
    for (const auto& [name, value] : invocation.keywords) call.keywords.emplace_back(name, term_of(*value));
    if (call.function == "device") return word_term("cpu");
    if (call.function == "Size" && call.positional.size() == 1) return std::move(call.positional[0]);
    if (call.function != "slice") return apply(std::move(call), site);
    if (call.positional.size() == 1) call.positional.emplace(call.positional.begin());
    call.positional.resize(3);
    return {.kind = Term::Kind::slice, .items = std::move(call.positional)};
  }
  static Term term_of(const auto& /*node*/, const script::CallSite& /*site*/) { refuse_expression(); }
  [[noreturn]] static void refuse_expression() {
    fail("this kind of expression cannot stand in a traced `forward`");
  }

  std::vector<Term> terms_of(const std::vector<Expression*>& expressions) {
    std::vector<Term> terms;
    terms.reserve(expressions.size());
    for (const Expression* expression : expressions) terms.push_back(term_of(*expression));
    return terms;
  }
  TorchCall call_of(const script::Binary& binary) {
    return {std::string(binary_functions[index(binary.operation)]),
            {term_of(*binary.left), term_of(*binary.right)}};
  }
  Term term_of(const script::Slice& slice, const script::CallSite& /*site*/) {
    Term bounds{Term::Kind::slice};
    for (const Expression* bound : slice.bounds) bounds.items.push_back(bound ? term_of(*bound) : Term{});
    return bounds;
  }
  Term item_of(Term container, Term position, const script::CallSite& site) {
    if (!container.is_list() || !position.is_whole())
      return apply({"getitem", {std::move(container), std::move(position)}}, site);
    const std::int64_t size = std::ssize(container.items);
    if (position.integer < -size || position.integer >= size)
      fail("the list has no item {}", position.integer);
    return std::move(container.items[(position.integer + size) % size]);
  }

  script::Budget budget_;
  Forward forward_;
  Location place_;
  Objects objects_{budget_};
  std::unordered_map<std::string_view, Term> variables_;
};

}  // namespace

Forward read_forward(const SharedSource& source, const std::set<std::string>& sizes, const Limits& limits) {
  const auto module = script::parse_module(source, limits);
  for (const script::Statement* statement : module->body) {
    const script::Definition* const owner = binding_in(*statement).definition;
    if (!owner) continue;
    for (const script::Statement* member : owner->body) {
      const Binding method = binding_in(*member);
      if (method.name == "forward" && method.definition)
        return ForwardReader(source, limits).run(*method.definition, sizes);
    }
  }
  throw InputError({source}, "there is no class with a method `forward`");
}

}  // namespace rehearse::detail::graphnet
