#include "formats/scenario/tasks/arguments.h"

#include <algorithm>

#include "base/text.h"
#include "script/dict.h"
#include "script/format.h"

namespace rehearse::detail::tasks {
namespace {

std::vector<std::int64_t> integers_of(script::Heap& heap, Value value, std::string_view subject) {
  const script::Values* items = script::items_of(value);
  if (!items) fail("{} must be a list of ints, not {}", subject, script::a_type(value));
  heap.budget.spend_keeping(items->size() * sizeof(std::int64_t));
  std::vector<std::int64_t> integers;
  for (const Value& item : *items) {
    if (!script::is<std::int64_t>(item)) fail("{} must hold ints, not {}", subject, script::a_type(item));
    integers.push_back(item.get<std::int64_t>());
  }
  return integers;
}

Attribute attribute_of(script::Heap& heap, Value value, std::string_view name) {
  if (const auto integer = script::as_integer(value)) return *integer;
  if (const auto number = script::as_number(value)) return *number;
  if (const auto* string = script::as<const script::String>(value)) {
    heap.budget.spend_keeping(string->text.size());
    return std::string(string->text);
  }
  return integers_of(heap, value, fmt::format("the attribute {}, if it is no number or str,", ticked(name)));
}

}  // namespace

void Runner::define(std::string_view declaration, std::function<Value(const Call&)> function) {
  interpreter_.define(functions_.emplace_back(declaration, [body = std::move(function)](const Call& call) {
    try {
      return body(call);
    } catch (const InputError& error) {
      if (error.place().source) throw;
      throw script::Fault{error.cause()};
    }
  }));
}

script::Values items_at(const Call& call, std::size_t parameter, std::string_view expected) {
  if (!script::items_of(call[parameter]) && !script::is<const script::Range*>(call[parameter]))
    call.refuse(parameter, expected);
  return script::collect(call.heap, call[parameter]);
}

std::uint32_t count_at(const Call& call, std::size_t parameter, std::uint32_t least,
                       std::uint32_t otherwise) {
  constexpr std::int64_t most = std::int64_t{1} << 30;
  if (!call.has(parameter)) return otherwise;
  const std::int64_t count = call.integer(parameter);
  if (count < least || count > most) call.refuse(parameter, fmt::format("from {} to 2**30", least));
  return static_cast<std::uint32_t>(count);
}

Rank rank_of(Value value, std::uint32_t rank_count, std::string_view subject) {
  const auto rank = value.get_if<std::int64_t>();
  if (!rank) fail("{} must hold ints, not {}", subject, script::a_type(value));
  if (*rank < 0 || *rank >= rank_count)
    fail("{} has rank {}, but the ranks are 0 to {}", subject, *rank, rank_count - 1);
  return id_at<Rank>(static_cast<std::size_t>(*rank));
}

Rank rank_at(const Call& call, std::size_t parameter, std::uint32_t rank_count) {
  const std::int64_t rank = call.integer(parameter);
  if (rank < 0 || rank >= rank_count) call.refuse(parameter, fmt::format("from 0 to {}", rank_count - 1));
  return id_at<Rank>(static_cast<std::size_t>(rank));
}

std::vector<Rank> ranks_at(const Call& call, std::size_t parameter, std::uint32_t rank_count) {
  std::vector<Rank> ranks;
  if (!call.has(parameter)) return ranks;
  const std::string subject = call.subject(parameter);
  for (const Value& item : items_at(call, parameter, "a list of ranks"))
    ranks.push_back(rank_of(item, rank_count, subject));
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

Shape shape_of(script::Heap& heap, Value value, std::string_view subject) {
  Shape shape = integers_of(heap, value, subject);
  double count = 1;
  for (const std::int64_t length : shape) {
    if (length < 0) fail("{} cannot hold the negative number {}", subject, length);
    count *= static_cast<double>(std::max<std::int64_t>(length, 1));
  }
  if (count > 0x1p56) fail("{} stands for more than 2**56 elements", subject);
  return shape;
}

Shape shape_at(const Call& call, std::size_t parameter) {
  return shape_of(call.heap, call[parameter], call.subject(parameter));
}

TensorType type_at(const Call& call, std::size_t shape_parameter) {
  return {choice_at(call, shape_parameter + 1, dtype_names(), "dtype", DType::f32),
          call.has(shape_parameter) ? shape_at(call, shape_parameter) : Shape{1}};
}

Layout layout_of(script::Heap& heap, Value value) {
  const script::Values* items = script::items_of(value);
  Layout layout;
  for (const Value& entry : items ? std::span<const Value>(*items) : std::span<const Value>(&value, 1)) {
    const auto* name = script::as<const script::String>(entry);
    if (!name) fail("a layout is a str such as \"S0\", or a list of them, not {}", script::a_type(entry));
    heap.budget.spend_keeping(sizeof(AxisLayout));
    layout.push_back(axis_layout_named(name->text));
  }
  return layout;
}

Operator operator_at(const Call& call, std::size_t name_parameter) {
  Operator op{std::string(call.text(name_parameter))};
  if (!call.has(name_parameter + 1)) return op;
  const auto* attributes = script::as<script::Dict>(call[name_parameter + 1]);
  if (!attributes) call.refuse(name_parameter + 1, "a dict");
  for (std::size_t position = 0; const script::Dict::Entry* entry = attributes->next(position);) {
    const auto* name = script::as<const script::String>(entry->key);
    if (!name) fail("an attribute's name must be a str, not {}", script::a_type(entry->key));
    call.heap.budget.spend_keeping(sizeof(Attributes::value_type) + name->text.size());
    op.attributes.emplace(name->text, attribute_of(call.heap, entry->value, name->text));
  }
  return op;
}

}  // namespace rehearse::detail::tasks
