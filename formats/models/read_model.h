#pragma once

#include <string>

#include "base/limits.h"
#include "formats/models/model.h"

namespace rehearse::detail::model {

// Whether the path is of a kind that `read_model` reads.
bool is_model_path(const std::string& path);

// Throws `InputError`.
ImportedModel read_model(const std::string& path, const Limits& limits);

}  // namespace rehearse::detail::model
