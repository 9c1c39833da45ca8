#pragma once

#include <optional>
#include <string>

#include "formats/models/translation.h"

// What can cheaply be told about the values in the middle of a model, so that a subgraph can begin there.
namespace rehearse::detail::mining {

// Its value on the model's example inputs, unless there are none or computing it takes long.
std::optional<Tensor> example_value(const model::Translation& translation, NodeId node);

// The fields of GraphNet's description of a tensor that give it valid values, one a line.
std::string example_fields(const model::Translation& translation, NodeId node);

}  // namespace rehearse::detail::mining
