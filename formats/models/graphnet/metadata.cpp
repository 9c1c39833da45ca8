#include "formats/models/graphnet/metadata.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "script/parse.h"

namespace rehearse::detail::graphnet {
namespace {

using script::Expression;

const std::vector<Expression*>& items_in(const Expression& expression) {
  static const std::vector<Expression*> nothing;
  const auto* const sequence = std::get_if<script::Sequence>(&expression.node);
  return sequence ? sequence->items : nothing;
}

std::string_view name_in(const Expression& expression) {
  const auto* const name = std::get_if<script::Name>(&expression.node);
  return name ? name->text : "";
}

template <class T>
T element_from(double number) {
  constexpr double largest = 0x1p62;
  if constexpr (std::is_floating_point_v<T>) return static_cast<T>(number);
  return static_cast<T>(std::isnan(number) ? 0 : std::llround(std::clamp(number, -largest, largest)));
}

// The fields of one class.
class MetaClass {
 public:
  MetaClass(Place place, const script::Definition& definition) : place_(std::move(place)) {
    for (const script::Statement* statement : definition.body) {
      const Binding field = binding_in(*statement);
      const std::optional<Term> constant = field.value ? constant_in(*field.value) : std::nullopt;
      if (field.value && !(constant && constant->is_none())) fields_[field.name] = field.value;
    }
  }

  ArgumentFacts facts() const {
    ArgumentFacts facts{place_, word("name")};
    const std::optional<DType> dtype = dtype_for(word("dtype"));
    if (!dtype) refuse(field("dtype"), fmt::format("the dtype {} is not supported", ticked(word("dtype"))));
    facts.dtype = *dtype;
    for (const Expression* item : list("shape")) {
      const Term length = number(*item);
      if (!length.is_whole() || length.integer < 0)
        refuse(*item, "a size must be a whole number of 0 or more");
      facts.shape.push_back({length.integer});
    }
    if (fields_.contains("data")) facts.data = data(facts);
    // The statistics of a tensor with one element, or with infinities, are not numbers.
    facts.mean = finite("mean", 0);
    facts.deviation = finite("std", fields_.contains("mean") ? 0 : 1);
    facts.least =
        finite("min_val", !is_real(*dtype) || facts.name.ends_with("running_var_") ? 0 : facts.least);
    facts.most = finite("max_val", facts.most);
    return facts;
  }

 private:
  [[noreturn]] void refuse(const Expression& where, const std::string& cause) const {
    throw InputError({place_.source, where.site.location}, cause);
  }

  const Expression& field(std::string_view name) const {
    const auto found = fields_.find(name);
    if (found == fields_.end()) throw InputError(place_, fmt::format("this class needs a `{}`", name));
    return *found->second;
  }
  std::string word(std::string_view name) const {
    const std::optional<Term> term = constant_in(field(name));
    if (!term || term->text.empty()) refuse(field(name), fmt::format("`{}` must be a string", name));
    return term->text;
  }
  const std::vector<Expression*>& list(std::string_view name) const {
    if (!std::holds_alternative<script::Sequence>(field(name).node))
      refuse(field(name), fmt::format("`{}` must be a list", name));
    return items_in(field(name));
  }
  Term number(const Expression& expression) const {
    const std::optional<Term> term = constant_in(expression);
    if (!term || !term->is_number()) refuse(expression, "this must be a number");
    return *term;
  }
  double finite(std::string_view name, double fallback) const {
    const double value = fields_.contains(name) ? number(field(name)).real : fallback;
    return std::isfinite(value) ? value : fallback;
  }

  Tensor data(const ArgumentFacts& facts) const {
    const std::vector<Expression*>& items = list("data");
    const std::int64_t count = facts.type().count();
    if (std::ssize(items) != count) {
      refuse(field("data"), fmt::format("`data` has {}, but the shape needs {}",
                                        counted(items.size(), "element"), with_commas(count)));
    }
    Tensor tensor({facts.dtype, {count}});
    with_element_type(facts.dtype, [&]<class T>(T) {
      std::ranges::transform(items, tensor.values<T>().begin(), [&](const Expression* item) {
        const Term term = number(*item);
        return term.is_whole() ? static_cast<T>(term.integer) : element_from<T>(term.real);
      });
    });
    return tensor;
  }

  Place place_;
  std::map<std::string_view, const Expression*> fields_;
};

// Marsaglia's polar method.
class Normal {
 public:
  explicit Normal(std::uint64_t seed) : random_(seed) {}

  double next() {
    if (std::exchange(has_spare_, false)) return spare_;
    while (true) {
      const double x = 2 * random_.uniform() - 1;
      const double y = 2 * random_.uniform() - 1;
      const double square = x * x + y * y;
      if (square >= 1 || square == 0) continue;
      const double factor = std::sqrt(-2 * std::log(square) / square);
      spare_ = y * factor;
      has_spare_ = true;
      return x * factor;
    }
  }

 private:
  Random random_;
  double spare_ = 0;
  bool has_spare_ = false;
};

// A large tensor picks its elements from the first few thousand, which is many times faster.
template <class T>
void draw_normal(const ArgumentFacts& facts, std::span<T> elements) {
  constexpr std::size_t pick_bits = 12;
  constexpr std::size_t pool_size = std::size_t{1} << pick_bits;
  constexpr std::size_t most_drawn = 16 * pool_size;
  Normal normal(hash_bytes(facts.name));
  for (T& element : elements.first(std::min(elements.size(), most_drawn)))
    element = element_from<T>(
        std::max(facts.least, std::min(facts.most, facts.mean + facts.deviation * normal.next())));
  Random random(~hash_bytes(facts.name));
  T* const first = elements.data();
  for (std::size_t next = most_drawn, count = elements.size(); next < count;) {
    std::uint64_t bits = random.next();
    for (std::size_t pick = 0; pick < 64 / pick_bits && next < count; ++pick, bits >>= pick_bits)
      first[next++] = first[bits % pool_size];
  }
}

}  // namespace

TensorType ArgumentFacts::type() const {
  TensorType result{dtype};
  for (const model::Dimension& dimension : shape) result.shape.push_back(dimension.length.value_or(0));
  try {
    check_type(result);
  } catch (const InputError& error) {
    throw InputError(place, error.cause());
  }
  return result;
}

void read_metadata(const SharedSource& source, const Limits& limits, Metadata& metadata) {
  const auto module = script::parse_module(source, limits);
  for (const script::Statement* statement : module->body) {
    const script::Definition* const definition = binding_in(*statement).definition;
    if (!definition) continue;
    ArgumentFacts facts = MetaClass({source, statement->location}, *definition).facts();
    const std::string name = facts.name;
    metadata.insert_or_assign(name, std::move(facts));
  }
}

// A size that is an expression of the symbols keeps the length that the metadata gives it.
void read_constraints(const SharedSource& source, const Limits& limits, Metadata& metadata) {
  const auto module = script::parse_module(source, limits);
  std::map<std::string_view, std::int64_t> examples;
  const Expression* shapes = nullptr;
  for (const script::Statement* statement : module->body) {
    const Binding binding = binding_in(*statement);
    if (binding.name == "dynamic_dim_constraint_input_shapes") shapes = binding.value;
    if (binding.name != "dynamic_dim_constraint_symbol2example_value") continue;
    const auto* const mapping = std::get_if<script::Mapping>(&binding.value->node);
    if (!mapping) throw InputError({source, statement->location}, "the example values must be a dict");
    for (const auto& [symbol, value] : mapping->entries) {
      const std::optional<Term> example = constant_in(*value);
      if (!symbol || !example || !example->is_whole() || example->integer < 0)
        throw InputError({source, value->site.location},
                         "an example value must be a whole number of 0 or more");
      if (!name_in(*symbol).empty()) examples[name_in(*symbol)] = example->integer;
    }
  }
  if (!shapes) return;
  for (const Expression* entry : items_in(*shapes)) {
    const std::vector<Expression*>& pair = items_in(*entry);
    const std::optional<Term> name = pair.size() == 2 ? constant_in(*pair[1]) : std::nullopt;
    const auto facts = name ? metadata.find(name->text) : metadata.end();
    if (facts == metadata.end() || items_in(*pair[0]).size() != facts->second.shape.size()) continue;
    for (std::size_t axis = 0; axis < facts->second.shape.size(); ++axis) {
      const auto example = examples.find(name_in(*items_in(*pair[0])[axis]));
      if (example != examples.end())
        facts->second.shape[axis] = {example->second, std::string(example->first)};
    }
  }
}

Tensor draw(const ArgumentFacts& facts, const TensorType& type) {
  Tensor tensor(type);
  with_element_type(type.dtype, [&]<class T>(T) {
    if (facts.data && !facts.data->empty()) {
      const std::span<const T> data = facts.data->values<T>();
      std::ranges::generate(tensor.values<T>(),
                            [&, next = std::size_t{0}]() mutable { return data[next++ % data.size()]; });
      return;
    }
    if (!is_real(type.dtype) && std::isfinite(facts.most)) {
      Random random(hash_bytes(facts.name));
      for (T& element : tensor.values<T>())
        element =
            element_from<T>(facts.least + std::floor(random.uniform() * (facts.most - facts.least + 1)));
      return;
    }
    draw_normal(facts, tensor.values<T>());
  });
  return tensor;
}

}  // namespace rehearse::detail::graphnet
