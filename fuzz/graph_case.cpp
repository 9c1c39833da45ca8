#include <fmt/format.h>

#include <array>

#include "fuzz/cases.h"
#include "plan/compiler/compile.h"

namespace rehearse::detail {
namespace {

// Mostly f64, in which the smallest faults show.
std::string_view some_dtype(ChoiceReader& choices) {
  constexpr std::array<std::string_view, 4> rougher{"f32", "bf16", "f32", "f16"};
  const std::uint32_t choice = choices.below(4 * rougher.size());
  return choice % 4 == 3 ? rougher[choice / 4] : "f64";
}

// Every value is a matrix, whose shape is that of one micro-batch.
class GraphWriter {
 public:
  GraphWriter(ChoiceReader& settings, const CaseOptions& options)
      : ranks_(options.ranks.value_or(1 + settings.below(4))),
        microbatches_(1 + settings.below(3)),
        dtype_(some_dtype(settings)) {
    text_ = fmt::format("version: 1\nranks: {}\nbackend: {}\nsteps: {}\nmicrobatches: {}\n", ranks_,
                        name_of(settings.one_in(4) ? Backend::mpi : Backend::nccl), 1 + settings.below(3),
                        microbatches_);
    text_ += fmt::format("schedule: {}\n", settings.among(schedule_names()));
    if (settings.one_in(4))
      text_ += settings.one_in(3) ? "client: single\nexecution: eager\n" : "client: single\n";
    text_ += "graph: |\n";
    trains_ = settings.below(3);
    place(settings);
    add_input(settings);
  }

  void add_step(ChoiceReader& choices) {
    const std::uint32_t kind = choices.below(9);
    const Matrix x = values_[values_.size() - 1 - (choices.one_in(3) ? choices.below(values_.size()) : 0)];
    if (choices.one_in(3)) place(choices);
    switch (kind) {
      case 0:
        return add_function(x, choices);
      case 1:
      case 2: {
        const std::int64_t columns = length(choices);
        return add({x.rows, columns, true},
                   fmt::format("{} @ {}", x.name, variable({x.columns, columns}, choices)));
      }
      case 3:
        return add(x, fmt::format("to({}, {})", x.name, layout(2, true, choices)));
      case 4:
        return add_arithmetic(x, choices);
      case 5:
        return add_rearrangement(x, choices);
      case 6:
        return add_input(choices);
      case 7:
        return add({x.rows, 1, x.has_variable}, fmt::format("sum({}, 1, keepdims=True)", x.name));
      default:
        return line(
            fmt::format("fetch('y{}', {})", lines_, choices.one_in(2) ? "sum(" + x.name + ")" : x.name));
    }
  }

  std::string finish() && {
    const Matrix last = values_.back();
    line(fmt::format("fetch('y', {})", last.name));
    if (trains_ > 0 && last.has_variable) {
      line(fmt::format("minimize(sum(tanh({})), lr=0.01, {})", last.name,
                       trains_ == 1 ? "momentum=0.5" : "optimizer='adamw', eps=0.01"));
    }
    return std::move(text_);
  }

 private:
  struct Matrix {
    std::int64_t rows;
    std::int64_t columns;
    bool has_variable = false;
    std::string name;
  };

  static std::int64_t length(ChoiceReader& choices) {
    return choices.among(std::array{1, 2, 3, 4, 5, 2, 3, 7, 6, 0});
  }

  void line(const std::string& text) {
    if (std::exchange(is_newly_placed_, false))
      text_ += fmt::format("  with placement({}):\n", text_of(placement_));
    text_ += "    " + text + "\n";
    ++lines_;
  }

  void place(ChoiceReader& choices) {
    placement_ = some_placement(ranks_, choices);
    is_newly_placed_ = true;
  }

  std::string layout(std::size_t axes, bool may_be_addends, ChoiceReader& choices) const {
    std::vector<std::string> names;
    for (const AxisLayout entry : some_layout(placement_.mesh, axes, may_be_addends, choices))
      names.push_back("'" + text_of(entry) + "'");
    return fmt::format("[{}]", fmt::join(names, ", "));
  }

  std::string variable(const Shape& shape, ChoiceReader& choices) const {
    return fmt::format("variable('w{}', {}, dtype='{}', layout={})", lines_, text_of(shape), dtype_,
                       layout(shape.size(), false, choices));
  }

  void add(Matrix matrix, const std::string& expression) {
    matrix.name = fmt::format("v{}", values_.size());
    line(matrix.name + " = " + expression);
    values_.push_back(std::move(matrix));
  }

  void add_input(ChoiceReader& choices) {
    const std::int64_t rows = length(choices);
    const std::int64_t columns = length(choices);
    const char* role = choices.one_in(4) ? "reader" : "feed";
    add({rows, columns}, fmt::format("{}('x{}', [{}, {}], dtype='{}', layout={})", role, lines_,
                                     rows * microbatches_, columns, dtype_, layout(2, true, choices)));
  }

  void add_function(const Matrix& x, ChoiceReader& choices) {
    constexpr std::array<std::string_view, 7> forms{"tanh({0})",
                                                    "-{0}",
                                                    "2 * {0} + 1",
                                                    "gelu({0})",
                                                    "softmax({0}, 0)",
                                                    "softmax({0}, 1)",
                                                    "layer_norm({0}, [{1}], eps=0.1)"};
    add(x, fmt::format(fmt::runtime(choices.among(forms)), x.name, x.columns));
  }

  void add_arithmetic(const Matrix& x, ChoiceReader& choices) {
    const char sign = choices.among(std::string_view("+*-"));
    const Matrix other = choices.among(values_);
    if (other.rows == x.rows && (other.columns == x.columns || other.columns == 1)) {
      add({x.rows, x.columns, x.has_variable || other.has_variable},
          fmt::format("{} {} {}", x.name, sign, other.name));
    } else {
      add({x.rows, x.columns, true}, fmt::format("{} {} {}", x.name, sign, variable({x.columns}, choices)));
    }
  }

  void add_rearrangement(const Matrix& x, ChoiceReader& choices) {
    switch (choices.below(4)) {
      case 0:
        return add({x.columns, x.rows, x.has_variable}, fmt::format("transpose({}, 0, 1)", x.name));
      case 1:
        return add({x.rows * x.columns, 1, x.has_variable},
                   fmt::format("reshape({}, [{}, 1])", x.name, x.rows * x.columns));
      case 2:
        return add({x.rows, 2 * x.columns, x.has_variable}, fmt::format("concat([{0}, -{0}], 1)", x.name));
      default:
        return add({x.rows, x.columns / 2, x.has_variable},
                   fmt::format("slice({}, axis=1, start=1, step=2)", x.name));
    }
  }

  std::uint32_t ranks_;
  std::uint32_t microbatches_;
  std::string_view dtype_;
  std::uint32_t trains_ = 0;
  Placement placement_;
  bool is_newly_placed_ = false;
  std::vector<Matrix> values_;
  std::size_t lines_ = 0;
  std::string text_;
};

}  // namespace

Placement some_placement(std::uint32_t ranks, ChoiceReader& choices) {
  const std::uint32_t count = 1 + choices.below(ranks);
  const std::uint32_t first = choices.below(ranks);
  const std::uint32_t form = choices.below(4);
  Placement placement{{count}};
  for (std::uint32_t i = 0; i < count; ++i)
    placement.ranks.push_back(Rank{(first + (form % 2 == 1 ? ranks - i : i)) % ranks});
  if (form >= 2 && count % 2 == 0) placement.mesh = {count / 2, 2};
  return placement;
}

Layout some_layout(const Shape& mesh, std::size_t axes, bool may_be_addends, ChoiceReader& choices) {
  Layout layout(mesh.size());
  for (AxisLayout& entry : layout) {
    const std::uint32_t choice = choices.below(1 + axes + (may_be_addends ? 1 : 0));
    if (choice > 0) entry = choice <= axes ? AxisLayout::split(choice - 1) : AxisLayout::partial();
  }
  return layout;
}

Case graph_case(const Recipe& recipe, const CaseOptions& options) {
  ChoiceReader settings(recipe.settings);
  GraphWriter writer(settings, options);
  for (const Recipe::Row& row : recipe.steps) {
    ChoiceReader choices(row);
    writer.add_step(choices);
  }
  return {std::move(writer).finish(), true};
}

}  // namespace rehearse::detail
