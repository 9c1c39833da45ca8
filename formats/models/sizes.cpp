#include "formats/models/sizes.h"

#include <fmt/core.h>

#include <set>

#include "base/text.h"

namespace rehearse::detail::model {
namespace {

Sizes with_fed_sizes(const ImportedModel& model, const Bindings& bindings) {
  Sizes sizes = bindings.sizes;
  for (const Input& input : model.inputs) {
    const auto fed = bindings.feeds.find(input.name);
    if (fed == bindings.feeds.end() || !input.shape) continue;
    const Shape& shape = fed->second.shape();
    if (shape.size() != input.shape->size())
      throw InputError(fmt::format("{} has {}, but the tensor given for it has shape {}", ticked(input.name),
                                   counted(input.shape->size(), "axis", "axes"), text_of(shape)));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string& symbol = (*input.shape)[axis].symbol;
      if (symbol.empty()) continue;
      if (const std::int64_t size = sizes.try_emplace(symbol, shape[axis]).first->second; size != shape[axis])
        throw InputError(fmt::format("the size {} is {}, but the tensor given for {} has {} on axis {}",
                                     ticked(symbol), size, ticked(input.name), shape[axis], axis));
    }
  }
  return sizes;
}

void require_every_size(const ImportedModel& model, const Sizes& sizes) {
  std::set<std::string> open;
  for (const Input& input : model.inputs) {
    for (const Dimension& axis : input.shape.value_or(std::vector<Dimension>{}))
      if (!axis.symbol.empty() && !axis.length && !sizes.contains(axis.symbol))
        open.insert(ticked(axis.symbol));
  }
  if (open.empty()) return;
  throw InputError(
      fmt::format("the model leaves the size of {} open; give each with --set NAME=SIZE or in a scenario's "
                  "`params`, or feed the inputs",
                  listed(std::vector(open.begin(), open.end()))));
}

TensorType type_of_input(const Input& input, const Sizes& sizes, const Tensor* fed) {
  const auto fed_shape = [&]() -> const Shape& {
    if (!fed)
      throw InputError(
          fmt::format("the model does not state all of the shape of {}, so it must be fed; `check`, `sim` "
                      "and `run` take --feed NAME=FILE",
                      ticked(input.name)));
    return fed->shape();
  };
  if (!input.shape) return {input.dtype, fed_shape()};
  TensorType type{input.dtype};
  for (const Dimension& axis : *input.shape) {
    const auto size = axis.symbol.empty() ? sizes.end() : sizes.find(axis.symbol);
    type.shape.push_back(size != sizes.end() ? size->second
                         : axis.length       ? *axis.length
                                             : fed_shape()[type.shape.size()]);
  }
  return type;
}

}  // namespace

std::vector<std::string_view> symbols_of(const ImportedModel& model) {
  std::set<std::string_view> symbols;
  for (const Input& input : model.inputs) {
    if (!input.shape) continue;
    for (const Dimension& axis : *input.shape)
      if (!axis.symbol.empty()) symbols.insert(axis.symbol);
  }
  return {symbols.begin(), symbols.end()};
}

std::optional<TensorType> settled_type(const Input& value, const Sizes& sizes) {
  const auto is_settled = [&](const Dimension& axis) { return axis.length || sizes.contains(axis.symbol); };
  if (!value.shape || !std::ranges::all_of(*value.shape, is_settled)) return std::nullopt;
  return type_of_input(value, sizes, nullptr);
}

void require_type(std::string_view name, const TensorType& declared, const TensorType& given) {
  if (given != declared)
    throw InputError(fmt::format("{} is {} in the model, but the tensor given for it is {}", ticked(name),
                                 text_of(declared), text_of(given)));
}

std::vector<TensorType> input_types(const ImportedModel& model, const Bindings& bindings) {
  std::vector<std::string_view> names;
  names.reserve(model.inputs.size() + model.weights.size());
  for (const Input& input : model.inputs) names.push_back(input.name);
  for (const Weight& weight : model.weights) names.push_back(weight.name);
  for (const auto& [name, value] : bindings.feeds) {
    if (std::ranges::find(names, name) == names.end())
      throw InputError(
          fmt::format("the model has no input or weight named {}{}", ticked(name), suggestion(name, names)));
  }
  const Sizes sizes = with_fed_sizes(model, bindings);
  require_every_size(model, sizes);
  std::vector<TensorType> types;
  for (const Input& input : model.inputs) {
    const auto found = bindings.feeds.find(input.name);
    const Tensor* const fed = found == bindings.feeds.end() ? nullptr : &found->second;
    types.push_back(type_of_input(input, sizes, fed));
    if (fed) require_type(input.name, types.back(), fed->type());
  }
  return types;
}

}  // namespace rehearse::detail::model
