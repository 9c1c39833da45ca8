#pragma once

#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/limits.h"
#include "formats/models/graphnet/term.h"
#include "formats/models/model.h"

namespace rehearse::detail::graphnet {

// What a sample says about one argument of `forward`.
struct ArgumentFacts {
  Place place;
  std::string name;
  DType dtype = DType::f32;
  std::vector<model::Dimension> shape;  // Each has its length.
  std::optional<Tensor> data;           // Flat.
  double mean = 0;
  double deviation = 1;
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();

  TensorType type() const;
};

using Metadata = std::map<std::string, ArgumentFacts, std::less<>>;

// Adds the classes of a weight_meta.py or an input_meta.py.
void read_metadata(const SharedSource& source, const Limits& limits, Metadata& metadata);
// Gives sizes the symbols and the example values of an input_tensor_constraints.py.
void read_constraints(const SharedSource& source, const Limits& limits, Metadata& metadata);

// Its `data`, repeated if the type is larger. Else numbers that depend only on its name: normal ones, or
// uniform ones for integers between two bounds.
Tensor draw(const ArgumentFacts& facts, const TensorType& type);

}  // namespace rehearse::detail::graphnet
