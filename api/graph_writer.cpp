#include "api/graph_writer.h"

#include <fmt/format.h>

#include <array>

#include "formats/scenario/tasks/literals.h"
#include "fuzz/cases.h"
#include "graph/optimizer.h"

namespace rehearse {
namespace {

using detail::ChoiceReader;

// Every step reads a choice at the same column of its row, whatever kind of step it is. So lowering one
// choice leaves the others as they were, and a step that becomes the first keeps its placement and its
// layout.
enum class Column : std::uint8_t {
  kind,
  name,
  variant,
  looks_back,
  operand,
  other,
  moves,
  placement,               // Three columns.
  layout = placement + 3,  // Two, as has the next.
  lengths = layout + 2,
  role = lengths + 2,
  breadth,
};

struct StepChoices {
  ChoiceReader operator[](Column column) const {
    return ChoiceReader(row.subspan(static_cast<std::size_t>(column)));
  }

  std::span<const std::uint8_t> row;
};

// Operators whose calls are more than a name and operands of one shape.
constexpr std::array<std::string_view, 13> special_calls{
    "add",         "sub",        "mul",       "matmul",  "sum",    "mean", "softmax",
    "log_softmax", "layer_norm", "transpose", "reshape", "concat", "slice"};

// An operator such as `div` may take a number for its second operand, but needs an attribute for that.
std::size_t operand_count(const std::string& name) {
  const auto [least, most] = detail::definition_of(name).arity;
  return most == 2 ? most : least;
}

std::optional<detail::TensorType> plain_result(const std::string& name,
                                               const detail::TensorType& operand) try {
  return detail::result_type({name}, std::vector(operand_count(name), operand));
} catch (const detail::InputError&) {
  return std::nullopt;
}

// Whether each operand of the call gets a gradient. A rule may be missing, or give none as `detach` does.
bool passes_gradients(const std::string& name, const detail::TensorType& type) try {
  for (std::size_t trained = 0; trained < operand_count(name); ++trained) {
    detail::GraphBuilder builder(1);
    builder.context.placement = builder.placement(detail::placement_of({detail::Rank{0}}));
    std::vector operands(operand_count(name), builder.feed("x", type));
    operands[trained] = builder.variable("w", type);
    minimize(builder, builder.apply({"sum"}, {builder.apply({name}, operands)}), {});
  }
  return true;
} catch (const detail::InputError&) {
  return false;
}

// Every value that a later step may use is a matrix, whose shape is that of one micro-batch.
class ScenarioWriter {
 public:
  ScenarioWriter(const planning::GraphRange& range, ChoiceReader settings) : range_(range) {
    const int spread = range.most_ranks - range.least_ranks;
    // Most faults need several ranks, so the most come twice as often.
    ranks_ = range.least_ranks + std::min<std::uint32_t>(settings.below(spread + 2), spread);
    text_ = fmt::format("version: 1\nranks: {}\n", ranks_);
    add_key("steps", std::to_string(1 + settings.below(range.most_steps)), "1");
    microbatches_ = 1 + settings.below(range.most_microbatches);
    add_key("microbatches", std::to_string(microbatches_), "1");
    const std::string_view schedule =
        settings.among(std::array{"1f1b", "gpipe", "interleaved", "zero-bubble"});
    if (microbatches_ > 1) add_key("schedule", schedule, "1f1b");
    add_key("backend", settings.among(range.backends), "nccl");
    add_key("client", settings.among(range.clients), "multi");
    dtype_ = same_in<detail::DType>(settings.among(range.dtypes));
    optimizer_ = settings.among(
        std::array{"", "lr=0.01", "lr=0.01, momentum=0.5", "optimizer=\"adamw\", lr=0.01, eps=0.01"});
    text_ += "graph: |\n";
  }

  void add_step(StepChoices choices) {
    if (values_.empty() || (range_.several_placements && choices[Column::moves].one_in(3))) place(choices);
    const std::uint32_t kind = choices[Column::kind].below(10);
    if (values_.empty() || kind == 2)
      return static_cast<void>(add_input({length(choices, 0), length(choices, 1)}, choices));
    const std::size_t back =
        choices[Column::looks_back].one_in(4) ? choices[Column::operand].below(values_.size()) : 0;
    const std::size_t x = values_.size() - 1 - back;
    if (kind == 3) return fetch(x);
    if (kind < 2 || range_.operators.empty())
      return add(values_[x].shape, {x},
                 fmt::format("to({}, {})", name(x), layout(2, range_.addends, choices)));
    add_call(choices[Column::name].among(range_.operators), x, choices);
  }

  std::string finish() && {
    for (std::size_t value = 0; value < values_.size(); ++value) {
      if (!values_[value].is_used) fetch(value);
    }
    const Matrix& last = values_.back();
    if (range_.training && !optimizer_.empty() && last.has_variable && last.has_gradient)
      line(fmt::format("minimize(sum(tanh({})), {})", name(values_.size() - 1), optimizer_));
    return std::move(text_);
  }

 private:
  struct Matrix {
    Shape shape;
    bool has_variable = false;
    bool has_gradient = true;  // No operator on the way to it lacks one.
    bool is_used = false;
  };

  static std::string name(std::size_t value) { return fmt::format("v{}", value); }

  void add_key(std::string_view key, std::string_view value, std::string_view usual) {
    if (value != usual) text_ += fmt::format("{}: {}\n", key, value);
  }

  void line(const std::string& statement) {
    if (std::exchange(written_placement_, placement_) != placement_)
      text_ += fmt::format("  with placement({}):\n", text_of(placement_));
    text_ += "    " + statement + "\n";
  }

  void place(StepChoices choices) {
    ChoiceReader reader = choices[Column::placement];
    placement_ = some_placement(ranks_, reader);
    // Most faults need several ranks, so half of the placements have them all, in a row or as a mesh.
    if (const std::uint32_t breadth = choices[Column::breadth].below(4); breadth >= 2) {
      placement_ = {breadth == 3 && ranks_ % 2 == 0 ? Shape{ranks_ / 2, 2} : Shape{ranks_}};
      for (std::uint32_t rank = 0; rank < ranks_; ++rank) placement_.ranks.push_back(detail::Rank{rank});
    }
    if (!range_.meshes) placement_ = detail::placement_of(placement_.ranks);
  }

  std::int64_t length(StepChoices choices, int axis) const {
    const auto most = static_cast<std::uint32_t>(range_.most_length);
    const auto column = static_cast<Column>(static_cast<int>(Column::lengths) + axis);
    const std::uint32_t choice = choices[column].below(2 * most + (range_.empty_tensors ? 1 : 0));
    return choice == 2 * most ? 0 : 1 + choice % most;
  }

  std::string layout(std::size_t axes, bool may_be_addends, StepChoices choices) const {
    ChoiceReader reader = choices[Column::layout];
    return detail::tasks::literal(some_layout(placement_.mesh, axes, may_be_addends, reader));
  }

  std::string input_call(std::string_view role, Shape shape, StepChoices choices) {
    const bool is_variable = role == "variable";
    if (!is_variable) shape[0] *= microbatches_;
    return fmt::format("{}(\"{}{}\", {}{}, layout={})", role, is_variable ? 'w' : 'x', inputs_++,
                       detail::text_of(shape),
                       dtype_ == detail::DType::f32 ? "" : fmt::format(", dtype=\"{}\"", name_of(dtype_)),
                       layout(shape.size(), range_.addends && !is_variable, choices));
  }

  std::size_t add_input(const Shape& shape, StepChoices choices, bool prefers_variable = false) {
    const bool is_variable = prefers_variable && range_.variables;
    const bool is_reader = range_.readers && choices[Column::role].one_in(4);
    add(shape, {}, input_call(is_variable ? "variable" : is_reader ? "reader" : "feed", shape, choices));
    values_.back().has_variable = is_variable;
    return values_.size() - 1;
  }

  void add(const Shape& shape, const std::vector<std::size_t>& operands, const std::string& expression) {
    Matrix made{shape};
    for (const std::size_t operand : operands) {
      made.has_variable |= values_[operand].has_variable;
      made.has_gradient &= values_[operand].has_gradient;
      values_[operand].is_used = true;
    }
    line(name(values_.size()) + " = " + expression);
    values_.push_back(std::move(made));
  }

  void fetch(std::size_t value, const std::string& expression = "") {
    values_[value].is_used = true;
    line(fmt::format("fetch(\"y{}\", {})", outputs_++, expression.empty() ? name(value) : expression));
  }

  // An earlier value if it has this shape, and else a new one.
  std::size_t operand_like(const Shape& shape, StepChoices choices) {
    const std::size_t other = values_.size() - 1 - choices[Column::other].below(values_.size());
    return values_[other].shape == shape ? other : add_input(shape, choices, true);
  }

  void add_call(const std::string& op, std::size_t x, StepChoices choices) {
    const Shape shape = values_[x].shape;
    const std::int64_t rows = shape[0];
    const std::int64_t columns = shape[1];
    const std::uint32_t axis = choices[Column::variant].below(2);
    const auto call = [&](const Shape& result, const std::string& arguments) {
      add(result, {x}, fmt::format("{}({}, {})", op, name(x), arguments));
    };
    // Without a bound, a chain of these would grow exponentially.
    const bool may_grow = rows * columns <= 4 * range_.most_length * range_.most_length;
    if (op == "add" || op == "sub" || op == "mul") return add_arithmetic(op, x, choices);
    if (op == "sum" || op == "mean") return add_reduction(op, x, choices);
    if (op == "softmax" || op == "log_softmax") return call(shape, std::to_string(axis));
    if (op == "layer_norm") return call(shape, fmt::format("[{}], eps=0.1", columns));
    if (op == "transpose") return call({columns, rows}, "0, 1");
    if (op == "reshape") {
      const Shape result = axis == 0 ? Shape{rows * columns, 1} : Shape{columns, rows};
      return call(result, detail::text_of(result));
    }
    if (op == "slice") {
      Shape result = shape;
      result[axis] = (result[axis] + 1) / 2;
      return call(result, fmt::format("axis={}, step=2", axis));
    }
    if (op == "matmul") {
      const std::int64_t width = may_grow ? length(choices, 1) : 1;
      const std::size_t other = operand_like({columns, width}, choices);
      return add({rows, width}, {x, other}, fmt::format("{} @ {}", name(x), name(other)));
    }
    if (op != "concat") return add_plain_call(op, x, choices);
    if (!may_grow) return;
    const std::size_t other = operand_like(shape, choices);
    Shape result = shape;
    result[axis] *= 2;
    add(result, {x, other}, fmt::format("concat([{}, {}], {})", name(x), name(other), axis));
  }

  void add_arithmetic(const std::string& op, std::size_t x, StepChoices choices) {
    const char sign = op == "add" ? '+' : op == "sub" ? '-' : '*';
    const Shape shape = values_[x].shape;
    const std::uint32_t variant = choices[Column::variant].below(4);
    if (variant == 0) return add(shape, {x}, fmt::format("{} {} 2", name(x), sign));
    if (variant == 3 && range_.variables) {
      add(shape, {x}, fmt::format("{} {} {}", name(x), sign, input_call("variable", {shape[1]}, choices)));
      values_.back().has_variable = true;
      return;
    }
    const std::size_t other = operand_like(shape, choices);
    add(shape, {x, other}, fmt::format("{} {} {}", name(x), sign, name(other)));
  }

  void add_reduction(const std::string& op, std::size_t x, StepChoices choices) {
    Shape shape = values_[x].shape;
    if (op == "mean" && detail::element_count(shape) == 0) return;  // It would be NaN, which shows nothing.
    const std::uint32_t axis = choices[Column::variant].below(3);
    if (axis == 2) return fetch(x, fmt::format("{}({})", op, name(x)));
    shape[axis] = 1;
    add(shape, {x}, fmt::format("{}({}, {}, keepdims=True)", op, name(x), axis));
  }

  void add_plain_call(const std::string& op, std::size_t x, StepChoices choices) {
    const Shape shape = values_[x].shape;
    const std::optional<detail::TensorType> result = plain_result(op, {dtype_, shape});
    if (!result) return;
    std::vector<std::size_t> operands{x};
    std::vector<std::string> names{name(x)};
    while (operands.size() < operand_count(op))
      names.push_back(name(operands.emplace_back(operand_like(shape, choices))));
    const std::string expression = fmt::format("{}({})", op, fmt::join(names, ", "));
    if (result->dtype != dtype_ || result->shape.size() != 2) return fetch(x, expression);
    add(result->shape, operands, expression);
    values_.back().has_gradient &= passes_gradients(op, {dtype_, shape});
  }

  const planning::GraphRange& range_;
  std::uint32_t ranks_ = 1;
  std::uint32_t microbatches_ = 1;
  detail::DType dtype_{};
  std::string_view optimizer_;  // The arguments of `minimize`, if the graph trains.
  detail::Placement placement_;
  detail::Placement written_placement_;
  std::vector<Matrix> values_;
  int inputs_ = 0;
  int outputs_ = 0;
  std::string text_;
};

}  // namespace

std::string graph_text(const planning::GraphRange& range, const detail::Recipe& recipe) {
  ScenarioWriter writer(range, ChoiceReader(recipe.settings));
  for (const detail::Recipe::Row& row : recipe.steps) writer.add_step({row});
  if (recipe.steps.empty()) writer.add_step({detail::Recipe::Row(recipe.settings.size())});
  return std::move(writer).finish();
}

bool can_write_call(const std::string& name, DType dtype) {
  detail::definition_of(name);
  const auto takes = [&](const Shape& shape) {
    return plain_result(name, inner(TensorType{dtype, shape})).has_value();
  };
  return std::ranges::count(special_calls, name) > 0 || takes({2, 2}) || takes({2, 3}) || takes({1, 1});
}

}  // namespace rehearse
