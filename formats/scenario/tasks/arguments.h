#pragma once

#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "formats/scenario/setting.h"
#include "graph/attributes.h"
#include "graph/layout.h"
#include "script/interpreter.h"

// What the scripts of a `tasks` scenario have in common.
namespace rehearse::detail::tasks {

using script::Call;
using script::fail;
using script::Value;

// Runs one script, once.
class Runner {
 public:
  Runner(const script::Script& script, const Setting& setting)
      : setting_(setting), heap_(setting.limits), interpreter_(script, heap_) {}

  // An `InputError` that the function throws without a place gets that of the call.
  void define(std::string_view declaration, std::function<Value(const Call&)> function);
  void run() { interpreter_.run(setting_.variables); }

 private:
  const Setting& setting_;
  script::Heap heap_;
  script::Interpreter interpreter_;
  std::deque<script::Native> functions_;
};

// What a script calls a `T`.
template <class T>
constexpr std::string_view noun_for{};

// A plain value of the host's, as a script's object.
template <class T>
struct Handle final : script::Object {
  static constexpr std::string_view name = noun_for<T>;
  explicit Handle(T held) : value(held) {}
  std::string_view type_name() const override { return name; }
  bool is_handle() const override { return name != "buffer" && name != "node"; }

  T value;
};

template <class T>
Value handle(const Call& call, T value) {
  return call.heap.make<Handle<T>>(value);
}

template <class T>
T held_at(const Call& call, std::size_t parameter) {
  return call.object<Handle<T>>(parameter).value;
}

// The items of a list, a tuple or a range.
script::Values items_at(const Call& call, std::size_t parameter, std::string_view expected);

template <class T>
std::vector<T> all_held_at(const Call& call, std::size_t parameter, std::string_view expected) {
  std::vector<T> values;
  for (const Value& item : items_at(call, parameter, expected)) {
    const auto* const held = script::as_object<Handle<T>>(item);
    if (!held) fail("{} must be {}, but holds {}", call.subject(parameter), expected, script::a_type(item));
    values.push_back(held->value);
  }
  return values;
}

// `otherwise` stands for an argument that is left out, or None.
template <class Enum>
Enum choice_at(const Call& call, std::size_t parameter, std::span<const std::string_view> names,
               std::string_view noun, Enum otherwise) {
  return call.has(parameter) ? id_at<Enum>(position_among(names, call.text(parameter), noun, {})) : otherwise;
}
std::uint32_t count_at(const Call& call, std::size_t parameter, std::uint32_t least, std::uint32_t otherwise);

Rank rank_of(Value value, std::uint32_t rank_count, std::string_view subject);
Rank rank_at(const Call& call, std::size_t parameter, std::uint32_t rank_count);
// Ascending, and each once.
std::vector<Rank> ranks_at(const Call& call, std::size_t parameter, std::uint32_t rank_count);

// Lengths or positions along axes, small enough that no count of elements overflows.
Shape shape_of(script::Heap& heap, Value value, std::string_view subject);
Shape shape_at(const Call& call, std::size_t parameter);
// From the parameters `shape` and `dtype`, which default to [1] and f32.
TensorType type_at(const Call& call, std::size_t shape_parameter);
// "S0" for a mesh of one axis, else a list with an entry for each.
Layout layout_of(script::Heap& heap, Value value);
// From the parameters `name` and `attributes`.
Operator operator_at(const Call& call, std::size_t name_parameter);

}  // namespace rehearse::detail::tasks
