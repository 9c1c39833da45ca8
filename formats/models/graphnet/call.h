#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/source.h"
#include "formats/models/graphnet/term.h"

namespace rehearse::detail::graphnet {

// A function, a method or an operator. Nothing is changed in place: `x += y` is `add`, and later reads of `x`
// name its result.
struct TorchCall {
  std::string function;  // Without its module, as in `conv2d`. A method's owner is its first argument.
  std::vector<Term> positional;
  std::vector<std::pair<std::string, Term>> keywords;
  std::string variable;  // What the result is assigned to, if anything.
  std::string result;    // Unique, and no name of Python's.
  Location location;
  // At most one: the call that is translated in this one's place, as `split(x, n, part=i)` for `parts[i]`.
  // For `write_through_view` it is the call that made the view.
  std::vector<TorchCall> meaning;
  bool is_in_place = false;   // The result has the type of the first argument.
  bool gives_number = false;  // A Python number, or a tuple of them.
  bool may_copy = false;      // Of a call that makes a view: the sample does not show that it always does.
  bool changes_base = false;  // Of `write_through_view`.
};

// What a tensor (the first argument) holds once its base or its view has become the second.
constexpr std::string_view write_through_view = "write_through_view";

// Calls `action` with each tensor or computed number among the arguments.
template <class Action>
void for_each_value(Term& term, const Action& action) {
  if (term.is_value()) action(term);
  for (Term& item : term.items) for_each_value(item, action);
}
template <class Action>
void for_each_value(TorchCall& call, const Action& action) {
  for (Term& term : call.positional) for_each_value(term, action);
  for (auto& keyword : call.keywords) for_each_value(keyword.second, action);
}

// One function has many spellings. Those that keep their module take their arguments in another order.
std::string function_named(const std::string& dotted_name);
std::string method_named(std::string_view name);

// Drops PyTorch's ways to ask for a result in place, which are a name such as `relu_` and the flag `inplace`.
bool take_in_place(TorchCall& call);

// Whether a result shares its elements with the first argument.
enum class Sharing : std::uint8_t { never, always, if_dense, if_unconverted };
Sharing sharing_of(std::string_view function);
// Whether the result's elements surely lie in row-major order, without gaps.
bool gives_dense(std::string_view function, bool takes_dense);

// Whether the result is a Python number, or a tuple of them, which `+=` replaces rather than changes.
bool gives_number(std::string_view function, bool takes_tensor);

// Whether the result is a tuple of tensors. Its translator takes a position as the keyword `part`.
bool gives_parts(const TorchCall& call);

// It only logs, asserts what tracing assumed, or switches a mode that does not change an inference in f32.
bool has_no_effect(std::string_view function);

}  // namespace rehearse::detail::graphnet
