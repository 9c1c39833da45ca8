#pragma once

#include "formats/models/translation.h"

namespace rehearse::detail::model {

// The symbols in the inputs' shapes, each once.
std::vector<std::string_view> symbols_of(const ImportedModel& model);

// The type of each input. A symbol has the size that is set, else that of a fed tensor, else its example's.
// Throws if a size stays open, or if a fed tensor does not fit.
std::vector<TensorType> input_types(const ImportedModel& model, const Bindings& bindings);

// Its type, if `sizes` leave none of it open.
std::optional<TensorType> settled_type(const Input& value, const Sizes& sizes);

void require_type(std::string_view name, const TensorType& declared, const TensorType& given);

}  // namespace rehearse::detail::model
