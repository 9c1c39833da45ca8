#include "formats/models/operators/einsum.h"

#include "base/text.h"

namespace rehearse::detail::model {
namespace {

// A letter's code, or for an axis of the ellipsis its position from the end: -1, -2 and so on.
using Subscript = int;
using Subscripts = std::vector<Subscript>;

struct Factor {
  NodeId node;
  Subscripts subscripts;
};

bool names_axis(const Subscripts& subscripts, Subscript wanted) {
  return std::ranges::find(subscripts, wanted) != subscripts.end();
}

std::size_t axis_named(const Subscripts& subscripts, Subscript wanted) {
  return std::ranges::find(subscripts, wanted) - subscripts.begin();
}

Subscripts chained(std::initializer_list<Subscripts> lists) {
  Subscripts all;
  for (const Subscripts& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Subscripts subscripts_in(std::string_view term, int ellipsis_axes) {
  Subscripts subscripts;
  const std::size_t ellipsis = term.find("...");
  for (std::size_t at = 0; at < term.size(); ++at) {
    if (at == ellipsis) {
      for (int axis = -ellipsis_axes; axis < 0; ++axis) subscripts.push_back(axis);
      at += 2;
    } else if ((term[at] >= 'a' && term[at] <= 'z') || (term[at] >= 'A' && term[at] <= 'Z')) {
      subscripts.push_back(term[at]);
    } else {
      throw InputError(fmt::format("the term {} may hold only letters and one `...`", ticked(term)));
    }
  }
  return subscripts;
}

class Summation {
 public:
  Summation(NodeContext& context, std::string equation, std::span<const NodeId> operands)
      : context_(context) {
    std::erase(equation, ' ');
    const std::size_t arrow = equation.find("->");
    read_operands(std::string_view(equation).substr(0, arrow), operands);
    if (arrow == std::string::npos) {
      infer_output();
    } else {
      read_output(std::string_view(equation).substr(arrow + 2));
    }
  }

  NodeId run() && {
    for (Factor& factor : factors_) factor = without_stretched_axes(without_repeats(factor));
    for (const Factor& factor : factors_) count_uses(factor.subscripts, 1);
    count_uses(output_, 1);
    for (Factor& factor : factors_) factor = without_own_axes(factor);
    while (factors_.size() > 1) {
      const auto [first, second] = cheapest_pair();
      Factor product = multiplied(factors_[first], factors_[second]);
      count_uses(chained({factors_[first].subscripts, factors_[second].subscripts}), -1);
      count_uses(product.subscripts, 1);
      factors_[first] = std::move(product);
      factors_.erase(factors_.begin() + as_attribute(second));
    }
    return arranged(factors_[0], output_);
  }

 private:
  void read_operands(std::string_view terms, std::span<const NodeId> operands) {
    if (const std::size_t count = std::ranges::count(terms, ',') + 1; count != operands.size())
      throw InputError(fmt::format("the equation has {}, but there are {}", counted(count, "term"),
                                   counted(operands.size(), "operand")));
    for (const NodeId operand : operands) {
      const std::string_view term = terms.substr(0, terms.find(','));
      terms.remove_prefix(std::min(term.size() + 1, terms.size()));
      const Shape shape = context_.shape(operand);
      const auto unnamed = static_cast<int>(std::ssize(shape) - std::ssize(subscripts_in(term, 0)));
      const Subscripts subscripts = subscripts_in(term, std::max(unnamed, 0));
      if (subscripts.size() != shape.size())
        throw InputError(fmt::format("the term {} does not fit the shape {}", ticked(term), text_of(shape)));
      ellipsis_axes_ = std::max(ellipsis_axes_, unnamed);
      for (std::size_t axis = 0; axis < shape.size(); ++axis) note_length(subscripts[axis], shape[axis]);
      factors_.push_back({operand, subscripts});
    }
  }

  void note_length(Subscript subscript, std::int64_t length) {
    std::int64_t& known = lengths_.try_emplace(subscript, length).first->second;
    if (known == 1) known = length;
    if (length != 1 && length != known)
      throw InputError(fmt::format(
          "{} stands for axes of the lengths {} and {}",
          ticked(subscript < 0 ? "..." : std::string(1, static_cast<char>(subscript))), known, length));
  }

  // The ellipsis, and then the letters that occur once, in the order of their codes.
  void infer_output() {
    std::map<Subscript, int> counts;
    for (const Factor& factor : factors_)
      for (const Subscript subscript : factor.subscripts) ++counts[subscript];
    for (const auto& [subscript, count] : counts)
      if (subscript < 0 || count == 1) output_.push_back(subscript);
  }

  void read_output(std::string_view term) {
    for (const Subscript subscript : subscripts_in(term, ellipsis_axes_)) {
      if (!lengths_.contains(subscript) || names_axis(output_, subscript))
        throw InputError(
            fmt::format("the result {} must have only the operands' letters, each once", ticked(term)));
      output_.push_back(subscript);
    }
  }

  void count_uses(const Subscripts& subscripts, int change) {
    for (const Subscript subscript : subscripts) uses_[subscript] += change;
  }

  // A diagonal is every (n + 1)th element of the two axes joined.
  Factor without_repeats(Factor factor) {
    for (std::size_t later = factor.subscripts.size(); later-- > 0;) {
      const Subscript repeated = factor.subscripts[later];
      const std::size_t earlier = axis_named(factor.subscripts, repeated);
      if (earlier == later) continue;
      const Shape shape = context_.shape(factor.node);
      if (shape[earlier] != shape[later])
        throw InputError(fmt::format("the shape {} has no diagonal on the axes {} and {}", text_of(shape),
                                     earlier, later));
      Shape order = first_axes(shape.size());
      order.erase(order.begin() + as_attribute(later));
      order.insert(order.begin() + as_attribute(earlier), as_attribute(later));
      Shape joined = shape;
      joined.erase(joined.begin() + as_attribute(later));
      joined[earlier] *= shape[later];
      factor.node = context_.slice(context_.reshape(context_.permute(factor.node, order), joined), earlier, 0,
                                   joined[earlier], shape[later] + 1);
      factor.subscripts.erase(factor.subscripts.begin() + as_attribute(later));
    }
    return factor;
  }

  // An axis of length 1 that is broadcast is as good as missing.
  Factor without_stretched_axes(const Factor& factor) {
    const Shape shape = context_.shape(factor.node);
    Subscripts kept;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      if (shape[axis] == lengths_.at(factor.subscripts[axis])) kept.push_back(factor.subscripts[axis]);
    return {context_.reshape(factor.node, lengths_of(kept)), kept};
  }

  // Sums over what neither another factor nor the result has.
  Factor without_own_axes(const Factor& factor) {
    Shape summed;
    Subscripts kept;
    for (std::size_t axis = 0; axis < factor.subscripts.size(); ++axis) {
      if (uses_.at(factor.subscripts[axis]) > 1) {
        kept.push_back(factor.subscripts[axis]);
      } else {
        summed.push_back(as_attribute(axis));
      }
    }
    return {summed.empty() ? factor.node : context_.apply("sum", {factor.node}, {{"axes", summed}}), kept};
  }

  Shape lengths_of(const Subscripts& subscripts) const {
    Shape shape;
    for (const Subscript subscript : subscripts) shape.push_back(lengths_.at(subscript));
    return shape;
  }

  struct Pairing {
    Subscripts shared;
    Subscripts summed;
    Subscripts left;
    Subscripts right;
  };

  Pairing pairing_of(const Factor& a, const Factor& b) const {
    Pairing pairing;
    for (const Subscript subscript : a.subscripts) {
      (!names_axis(b.subscripts, subscript) ? pairing.left
       : uses_.at(subscript) > 2            ? pairing.shared
                                            : pairing.summed)
          .push_back(subscript);
    }
    for (const Subscript subscript : b.subscripts)
      if (!names_axis(a.subscripts, subscript)) pairing.right.push_back(subscript);
    return pairing;
  }

  // The two with the smallest product. Only the first few are compared, so that the time stays linear.
  std::pair<std::size_t, std::size_t> cheapest_pair() const {
    constexpr std::size_t most_compared = 16;
    std::pair<std::size_t, std::size_t> best{0, 1};
    double least = std::numeric_limits<double>::infinity();
    for (std::size_t second = 1; second < std::min(factors_.size(), most_compared); ++second) {
      for (std::size_t first = 0; first < second; ++first) {
        const Pairing pairing = pairing_of(factors_[first], factors_[second]);
        double size = 1;
        for (const std::int64_t length : lengths_of(chained({pairing.shared, pairing.left, pairing.right})))
          size *= static_cast<double>(length);
        if (size >= least) continue;
        least = size;
        best = {first, second};
      }
    }
    return best;
  }

  // With its axes in this order, and of length 1 where it has none.
  NodeId arranged(const Factor& factor, const Subscripts& wanted) {
    Shape order;
    Shape shape;
    for (const Subscript subscript : wanted) {
      const bool is_present = names_axis(factor.subscripts, subscript);
      if (is_present) order.push_back(as_attribute(axis_named(factor.subscripts, subscript)));
      shape.push_back(is_present ? lengths_.at(subscript) : 1);
    }
    return context_.reshape(context_.permute(factor.node, order), shape);
  }

  // `row` is one subscript or none, and the summed axes become the columns.
  NodeId as_matrices(const Factor& factor, const Subscripts& batch, const Subscripts& row,
                     const Subscripts& summed) {
    const NodeId ordered = arranged(factor, chained({batch, row, summed}));
    Shape shape = context_.shape(ordered);
    shape.resize(batch.size());
    shape.insert(shape.end(), {element_count(lengths_of(row)), element_count(lengths_of(summed))});
    return context_.reshape(ordered, shape);
  }

  // The last free axis of each factor makes the matrices, and the others are broadcast.
  Factor multiplied(const Factor& a, const Factor& b) {
    Pairing pairing = pairing_of(a, b);
    if (pairing.summed.empty()) {
      const Subscripts all = chained({a.subscripts, pairing.right});
      return {context_.apply("mul", {arranged(a, all), arranged(b, all)}), all};
    }
    const auto take_last = [](Subscripts& free) {
      Subscripts last(free.end() - (free.empty() ? 0 : 1), free.end());
      free.resize(free.size() - last.size());
      return last;
    };
    const Subscripts row = take_last(pairing.left);
    const Subscripts column = take_last(pairing.right);
    const Subscripts batch = chained({pairing.shared, pairing.left, pairing.right});
    const Subscripts all = chained({batch, row, column});
    const NodeId product = context_.apply(
        "matmul", {as_matrices(a, batch, row, pairing.summed), as_matrices(b, batch, column, pairing.summed)},
        {{"transpose_b", 1}});
    return {context_.reshape(product, lengths_of(all)), all};
  }

  NodeContext& context_;
  std::vector<Factor> factors_;
  Subscripts output_;
  int ellipsis_axes_ = 0;
  std::map<Subscript, std::int64_t> lengths_;
  std::map<Subscript, int> uses_;  // By the factors that are left, and by the result.
};

}  // namespace

NodeId einsum(NodeContext& context, std::string_view equation, std::span<const NodeId> operands) {
  return Summation(context, std::string(equation), operands).run();
}

}  // namespace rehearse::detail::model
