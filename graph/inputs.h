#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace rehearse::detail {

// Whole tensors by input name, as `--feed` gives them.
using GivenTensors = std::map<std::string, Tensor, std::less<>>;

// What the elements of an input that serves as labels or indices may be.
struct IndexBound {
  std::int64_t count;
  std::optional<std::int64_t> ignored;  // A label outside that range, which may be fed too.
};

// The values of a graph's inputs: those given, else those that the graph states, else random ones. A random
// element depends only on the seed, the name, the step and its position, so every rank and machine agrees on
// it, and a part costs no more than its own size.
class GraphInputs {
 public:
  // Throws if a given tensor is for no feed or variable, has another type, or holds an index out of range.
  // An input of 16 bits also takes f32, which it rounds.
  GraphInputs(const Graph& graph, std::uint64_t seed, GivenTensors given = {});

  // The same for one input of any role, with a tensor for each step that will be read. A variable has one.
  void give_by_step(const std::string& name, std::vector<Tensor> values);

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
    SharedTensor value;  // A scalar fills the shape.
    std::uint64_t seed;
    std::optional<IndexBound> index_bound;
    std::vector<Tensor> by_step;  // In place of `value`.
  };
  void give(const std::string& name, Tensor value);
  const Entry& entry(std::string_view name) const;

  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace rehearse::detail
