#include "formats/models/graphnet/arguments.h"

#include <fmt/core.h>

#include "base/text.h"

namespace rehearse::detail::graphnet {
namespace {

std::vector<std::string_view> split_at(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t begin = 0, end = 0; end != std::string_view::npos; begin = end + 1) {
    end = text.find(separator, begin);
    parts.push_back(text.substr(begin, end - begin));
  }
  return parts;
}

[[noreturn]] void refuse_argument(std::string_view name, std::string_view kind) {
  throw InputError(fmt::format("`{}` must be {}", name, kind));
}

}  // namespace

Arguments::Arguments(model::NodeContext& at, const TorchCall& call, std::string_view parameters)
    : context(at) {
  if (context.input_count() > 0) context.all_inputs();
  std::map<std::string_view, std::string_view> spellings;
  auto next = call.positional.begin();
  const auto end = call.positional.end();
  for (std::string_view parameter : split_at(parameters, ' ')) {
    const bool takes_rest = parameter.starts_with('*');
    const std::vector<std::string_view> names = split_at(parameter.substr(takes_rest ? 1 : 0), '|');
    for (const std::string_view name : names) spellings[name] = names[0];
    if (next == end) continue;
    terms_[names[0]] = takes_rest && end - next > 1 ? list_term({next, end}) : *next;
    next = takes_rest ? end : next + 1;
  }
  if (next != end) throw InputError("it has more arguments than are supported");
  for (const auto& [keyword, term] : call.keywords) {
    const auto name = spellings.find(keyword);
    if (name != spellings.end()) {
      terms_[name->second] = term;
    } else if (keyword != "device" && keyword != "requires_grad" && keyword != "memory_format") {
      require(term.is_none(), keyword);
    }
  }
}

const Term& Arguments::operator[](std::string_view name) const {
  static const Term nothing;
  const auto found = terms_.find(name);
  return found == terms_.end() ? nothing : found->second;
}

const Term& Arguments::given(std::string_view name) const {
  if (!has(name)) throw InputError(fmt::format("`{}` is missing", name));
  return (*this)[name];
}

void Arguments::require(bool is_usual, std::string_view name) {
  if (!is_usual) throw InputError(fmt::format("this value of {} is not supported", ticked(name)));
}

NodeId Arguments::tensor_in(const Term& term) const {
  if (term.is_value()) return context.translation().value_named(term.text);
  if (term.kind == Term::Kind::integer) return context.constant(tensor_of({}, Shape{term.integer}));
  if (!term.is_number()) throw InputError("an argument is not a tensor, where one is needed");
  return context.scalar(term.real, term.is_whole() ? DType::boolean : DType::f32);
}

NodeId Arguments::tensor(std::string_view name) const { return tensor_in(given(name)); }

std::optional<NodeId> Arguments::optional(std::string_view name) const {
  return has(name) ? std::optional(tensor(name)) : std::nullopt;
}

NodeOrNumber Arguments::operand(std::string_view name) const {
  const Term& term = given(name);
  if (term.kind == Term::Kind::boolean) return term.integer != 0;
  if (term.kind == Term::Kind::integer) return term.integer;
  return term.is_number() ? NodeOrNumber(term.real) : tensor(name);
}

std::int64_t Arguments::integer_in(const Term& term) const {
  if (term.is_whole()) return term.integer;
  const Tensor* const value = term.is_value() ? &context.translation().known(tensor_in(term)) : nullptr;
  if (!value || value->count() != 1 || value->dtype() != DType::i64)
    throw InputError("an argument is not a whole number, where one is needed");
  return value->values<std::int64_t>()[0];
}

std::int64_t Arguments::integer(std::string_view name, std::optional<std::int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : integer_in(given(name));
}

double Arguments::real(std::string_view name, std::optional<double> fallback) const {
  if (fallback && !has(name)) return *fallback;
  if (given(name).is_number()) return given(name).real;
  const Tensor& value = context.translation().known(tensor(name));
  if (value.count() != 1) refuse_argument(name, "a number");
  return value.number_at(0);
}

std::optional<DType> Arguments::dtype() const {
  const std::optional<DType> named = dtype_for((*this)["dtype"].text);
  require(named || !has("dtype"), "dtype");
  return named;
}

std::size_t Arguments::axis(std::string_view name, std::optional<std::int64_t> fallback) const {
  return axis_within(shape(), integer(name, fallback));
}

Shape Arguments::integers(std::string_view name) const {
  const Term& term = given(name);
  if (term.is_value()) {
    const Tensor& sizes = context.translation().known(tensor(name));
    if (sizes.dtype() != DType::i64) refuse_argument(name, "whole numbers");
    return {sizes.values<std::int64_t>().begin(), sizes.values<std::int64_t>().end()};
  }
  if (!term.is_list()) return {integer_in(term)};
  Shape list;
  for (const Term& item : term.items) list.push_back(integer_in(item));
  return list;
}

Shape Arguments::per_axis(std::string_view name, std::size_t count, const Shape& fallback) const {
  Shape list = has(name) ? integers(name) : Shape{};
  if (list.empty()) list = fallback;
  if (list.size() == 1) list = Shape(count, list[0]);
  if (list.size() != count) refuse_argument(name, counted(count, "whole number"));
  return list;
}

NodeId Arguments::onnx(const std::string& op, const std::vector<std::string_view>& inputs,
                       decltype(model::Node::attributes) attributes) const {
  model::Node node{.op = op, .attributes = std::move(attributes)};
  for (const std::string_view name : inputs) {
    if (has(name) && !given(name).is_value()) refuse_argument(name, "a tensor");
    node.inputs.push_back((*this)[name].text);
  }
  model::NodeContext inner(context.translation(), node);
  return model::translators().at(op)(inner);
}

}  // namespace rehearse::detail::graphnet
