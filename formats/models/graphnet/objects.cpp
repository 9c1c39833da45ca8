#include "formats/models/graphnet/objects.h"

#include <fmt/core.h>

#include <ranges>

#include <algorithm>
#include <unordered_set>

namespace rehearse::detail::graphnet {
namespace {

bool is_tensor(const Term& term) { return term.is_value() && !term.is_python_number; }

Term first_argument(const TorchCall& call) {
  for (const auto& [name, term] : call.keywords)
    if (name == "input") return term;
  return call.positional.empty() ? Term{} : call.positional[0];
}

// It takes `out` from the call.
Term written_by(TorchCall& call) {
  const auto out = std::ranges::find(call.keywords, "out", &std::pair<std::string, Term>::first);
  if (out == call.keywords.end() || out->second.is_none())
    return call.is_in_place ? first_argument(call) : Term{};
  Term target = std::move(out->second);
  call.keywords.erase(out);
  return target;
}

bool stays_batched(TorchCall& call) {
  if (call.function == "_add_batch_dim") return true;
  if (call.function == "_remove_batch_dim")
    return call.positional.size() > 1 && call.positional[1].integer > 1;
  bool is_batched = false;
  for_each_value(call, [&](const Term& term) { is_batched |= term.is_batched; });
  return is_batched && !call.function.starts_with("new_");
}

}  // namespace

Term Objects::argument(std::string name, bool is_number) {
  return add({.value = std::move(name), .is_dense = true}, is_number, false);
}

Term Objects::add(Object object, bool is_number, bool is_batched) {
  if (!object.view) object.owner = object.base = objects_.size();
  objects_.push_back(std::move(object));
  return {.kind = Term::Kind::value,
          .integer = std::ssize(objects_) - 1,
          .is_python_number = is_number,
          .is_batched = is_batched};
}

Objects::Object Objects::view_of(std::size_t base, TorchCall view) const {
  const Object& viewed = objects_[base];
  const Sharing sharing = sharing_of(view.function);
  view.may_copy = sharing == Sharing::if_unconverted || (sharing == Sharing::if_dense && !viewed.is_dense);
  return {.owner = viewed.owner,
          .base = base,
          .view = std::make_shared<const TorchCall>(std::move(view)),
          .seen_writes = viewed.seen_writes};
}

// A tuple of views stands for their base, and any other for its first part.
void Objects::give_meaning(TorchCall& call) const {
  const Term first = first_argument(call);
  const TorchCall unchanged{"positive", {first}};
  if (gives_parts(call) && sharing_of(call.function) != Sharing::never) call.meaning = {unchanged};
  if (call.function != "getitem" || call.positional.size() != 2 || !holds_parts(first)) {
    for_each_value(call, [&](const Term& term) {
      if (holds_parts(term)) call.meaning = {{"tuple"}};
    });
    return;
  }
  TorchCall part = *objects_[first.integer].parts;
  const Term& position = call.positional[1];
  const bool is_view = !std::exchange(part.meaning, {}).empty();
  if (is_view && !part.positional.empty()) part.positional[0] = first;
  part.keywords.emplace_back("part", position);
  call.meaning = {!is_view && position.is_whole() && position.integer == 0 ? unchanged : part};
}

Term Objects::apply(TorchCall call) {
  call.is_in_place |= take_in_place(call);
  Term target = written_by(call);
  bool takes_tensor = false;
  for_each_value(call, [&](Term& term) {
    settle(term, call.location);
    takes_tensor |= is_tensor(term);
  });
  if (has_no_effect(call.function)) return {};
  call.is_in_place &= is_tensor(target);
  call.gives_number = gives_number(call.function, takes_tensor || !call.keywords.empty());
  give_meaning(call);
  const Location place = call.location;
  if (is_tensor(target)) {
    write(target.integer, append(std::move(call)), place);
    return target;
  }
  const Term first = first_argument(call);
  const TorchCall& meant = call.meaning.empty() ? call : call.meaning[0];
  const bool is_view = is_tensor(first) && sharing_of(meant.function) != Sharing::never;
  Object made = is_view ? view_of(first.integer, meant) : Object{};
  made.is_dense = gives_dense(call.function, first.is_value() && objects_[first.integer].is_dense);
  if (gives_parts(call)) made.parts = std::make_shared<const TorchCall>(call);
  const bool is_number = call.gives_number;
  const bool is_batched = stays_batched(call);
  made.value = append(std::move(call));
  return add(std::move(made), is_number, is_batched);
}

std::string Objects::append(TorchCall call) {
  call.result = fmt::format("{}#{}", call.variable.empty() ? call.function : call.variable, calls_.size());
  return calls_.emplace_back(std::move(call)).result;
}

// One of `from` and `to` is `view`, and the other its base.
std::string Objects::carry(const Object& view, const Object& from, const Object& to, Location place) {
  // A chain of views may be as long as the model, and each write passes along all of it.
  budget_.spend_keeping(2 * sizeof(TorchCall) + (2 + view.view->positional.size()) * sizeof(Term));
  return append({.function = std::string(write_through_view),
                 .positional = {value_term(to.value), value_term(from.value)},
                 .location = place,
                 .meaning = {*view.view},
                 .changes_base = &from == &view});
}

void Objects::refresh(std::size_t position, Location place) {
  const std::size_t writes = objects_[objects_[position].owner].seen_writes;
  std::vector<Object*> stale;
  for (; objects_[position].seen_writes != writes; position = objects_[position].base)
    stale.push_back(&objects_[position]);
  for (auto* const view : std::views::reverse(stale)) {
    view->value = carry(*view, objects_[view->base], *view, place);
    view->seen_writes = writes;
  }
}

// The bases change at once, and the other views when they are next read.
void Objects::write(std::size_t position, std::string value, Location place) {
  refresh(position, place);
  Object* written = &objects_[position];
  written->value = std::move(value);
  ++written->seen_writes;
  while (written->view) {
    Object& base = objects_[written->base];
    base.value = carry(*written, *written, base, place);
    ++base.seen_writes;
    written = &base;
  }
}

void Objects::settle(Term& term, Location place) {
  for_each_value(term, [&](Term& value) {
    refresh(value.integer, place);
    value.text = objects_[value.integer].value;
  });
}

std::vector<TorchCall> Objects::calls_for(Term outputs) && {
  std::unordered_set<std::string> seen;
  const auto see = [&](const Term& term) {
    if (term.text.starts_with(write_through_view)) seen.insert(term.text);
  };
  const auto is_unseen = [&](const TorchCall& call) {
    return call.function == write_through_view && !seen.contains(call.result);
  };
  for_each_value(outputs, see);
  for (auto& call : std::views::reverse(calls_))
    if (!is_unseen(call)) for_each_value(call, see);
  std::erase_if(calls_, is_unseen);
  return std::move(calls_);
}

}  // namespace rehearse::detail::graphnet
