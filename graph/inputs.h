#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace rehearse::detail {

// Whole tensors by input name, as `--feed` gives them.
using GivenTensors = std::map<std::string, Tensor, std::less<>>;

// The values of a graph's inputs: those given, else those that the graph states, else random ones. A random
// element depends only on the seed, the name, the step and its position, so every rank and machine agrees on
// it, and a part costs no more than its own size.
class GraphInputs {
 public:
  // Throws if a given tensor is for no feed or variable, has another type, or holds an index out of range.
  GraphInputs(const Graph& graph, std::uint64_t seed, GivenTensors given = {});

  // The type over the whole batch, or null if there is no such input.
  const TensorType* find(std::string_view name) const;
  // Writes `box` of the whole batch into `part`, which has as many elements. A variable gives its first
  // value, whatever the step.
  void read(std::string_view name, std::uint64_t step, const Box& box, Tensor& part) const;
  Tensor whole(std::string_view name, std::uint64_t step) const;

 private:
  struct Entry {
    Graph::Role role;
    TensorType type;
    std::optional<Tensor> value;  // A scalar fills the shape.
    std::uint64_t seed;
    std::optional<std::int64_t> index_bound;
  };
  void give(const std::string& name, Tensor value);
  const Entry& entry(std::string_view name) const;

  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace rehearse::detail
