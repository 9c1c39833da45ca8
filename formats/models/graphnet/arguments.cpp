#include "formats/models/graphnet/arguments.h"

#include <fmt/core.h>

#include <cmath>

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
    : context(at), gives_number_(call.gives_number) {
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
    } else if (keyword != "device" && keyword != "requires_grad" && keyword != "memory_format" &&
               keyword != "pin_memory" && !term.is_none()) {
      throw InputError(fmt::format("its argument {} is not supported", ticked(keyword)));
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

void Arguments::require(bool is_usual, std::string_view name) const {
  if (is_usual) return;
  const Term& term = (*this)[name];
  const std::string value = term.kind == Term::Kind::word      ? "the value " + ticked(term.text)
                            : term.kind == Term::Kind::integer ? fmt::format("the value {}", term.integer)
                                                               : "this value";
  throw InputError(fmt::format("{} of {} is not supported", value, ticked(name)));
}

NodeId Arguments::tensor_in(const Term& term, DType literal_real) const {
  if (term.is_value()) return context.translation().value_named(term.text);
  if (term.kind == Term::Kind::integer) return context.constant(tensor_of({}, Shape{term.integer}));
  if (!term.is_number()) throw InputError("an argument is not a tensor, where one is needed");
  return context.scalar(term.real, term.is_whole() ? DType::boolean : literal_real);
}

NodeId Arguments::tensor(std::string_view name) const { return tensor_in(given(name)); }

std::optional<NodeId> Arguments::optional(std::string_view name) const {
  return has(name) ? std::optional(tensor(name)) : std::nullopt;
}

// Tensors with axes decide. Those without, and then Python's numbers, count only if they are of a higher
// kind.
DType Arguments::promoted(std::initializer_list<std::string_view> names) const {
  const auto weight_of = [&](std::string_view name) {
    const Term& term = (*this)[name];
    DType type = term.kind == Term::Kind::boolean ? DType::boolean
                 : term.is_whole()                ? DType::i64
                                                  : DType::f64;
    if (!term.is_number()) type = context.dtype(tensor_in(term));
    const int standing = term.is_number() || term.is_python_number ? 0
                         : context.shape(tensor_in(term)).empty()  ? 1
                                                                   : 2;
    if (standing == 0 && is_real(type)) type = gives_number_ ? DType::f64 : DType::f32;
    const int kind = is_real(type) ? 2 : type == DType::i64 ? 1 : 0;
    return std::tuple(kind, standing, bytes_of(type), type);
  };
  std::tuple heaviest(0, 0, std::uint32_t{0}, DType::boolean);
  for (const std::string_view name : names)
    if (has(name)) heaviest = std::max(heaviest, weight_of(name));
  return std::get<DType>(heaviest);
}

NodeOrNumber Arguments::operand(std::string_view name, DType as) const {
  const Term& term = given(name);
  // An operator that held a NaN would not equal itself.
  if (!term.is_number() || std::isnan(term.real)) return tensor(name, as);
  if (as == DType::boolean) return term.real != 0;
  if (is_real(as)) return term.real;
  return term.is_whole() ? NodeOrNumber(term.integer) : tensor(name, as);
}

std::vector<NodeId> Arguments::tensors(std::string_view name) const {
  const Term& term = given(name);
  std::vector<NodeId> nodes;
  for (const Term& item : term.is_list() ? term.items : std::vector{term}) nodes.push_back(tensor_in(item));
  if (nodes.empty()) refuse_argument(name, "one tensor or more");
  return nodes;
}

std::string Arguments::word(std::string_view name, std::string_view fallback) const {
  if (has(name) && given(name).kind != Term::Kind::word) refuse_argument(name, "a string");
  return has(name) ? given(name).text : std::string(fallback);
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

double Arguments::real_in(const Term& term) const {
  if (term.is_number()) return term.real;
  const Tensor* const value = term.is_value() ? &context.translation().known(tensor_in(term)) : nullptr;
  if (!value || value->count() != 1) throw InputError("an argument is not a number, where one is needed");
  return value->number_at(0);
}

double Arguments::real(std::string_view name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : real_in(given(name));
}

std::optional<DType> Arguments::dtype() const {
  if ((*this)["dtype"].is_value()) return context.dtype(tensor("dtype"));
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
