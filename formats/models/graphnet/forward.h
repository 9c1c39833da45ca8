#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/limits.h"
#include "base/source.h"
#include "formats/models/graphnet/call.h"

namespace rehearse::detail::graphnet {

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
