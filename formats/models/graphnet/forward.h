#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/limits.h"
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
};

// What a value has become after a write to another view of its elements. Nothing can compute it.
constexpr std::string_view write_through_view = "write_through_view";

// The method `forward` of a sample's model.py.
struct Forward {
  struct Output {
    std::string name;  // Its variable's, where it has one of its own.
    Term term;
    Location location;
  };

  SharedSource source;
  std::vector<std::string> arguments;
  std::vector<TorchCall> calls;
  std::vector<Output> outputs;
};

// Nothing is executed, and any function is accepted. Throws `InputError` unless the code is straight-line.
// The arguments named in `sizes` are numbers, and the others tensors.
Forward read_forward(const SharedSource& source, const std::set<std::string>& sizes, const Limits& limits);

}  // namespace rehearse::detail::graphnet
