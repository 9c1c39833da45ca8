#pragma once

#include <string>

#include "base/limits.h"
#include "formats/models/model.h"

namespace rehearse::detail {

// Whether it is a folder with a model.py.
bool is_graphnet_sample(const std::string& path);

// A node for each of the sample's calls, under PyTorch's name for it. Nothing is executed. Both throw
// `InputError`.
model::ImportedModel read_graphnet(const std::string& folder, const Limits& limits);

// Only the first two are needed.
struct GraphNetFiles {
  SharedSource model;
  SharedSource weight_meta;
  SharedSource input_meta;
  SharedSource constraints;
};
model::ImportedModel read_graphnet(const GraphNetFiles& files, const Limits& limits);

}  // namespace rehearse::detail
