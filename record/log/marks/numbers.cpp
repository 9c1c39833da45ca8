#include "record/log/marks/numbers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "checker/values/outputs.h"
#include "graph/reference.h"
#include "plan/causes/cause.h"

namespace rehearse::detail::call_log::marks {
namespace {

using Flaw = causes::WrongPart::Flaw;
using Port = Reference::Port;

Box box_in(const Entry& entry, const Port& port) {
  return entry.box.shape.empty() ? whole_box(port.type.shape) : entry.box;
}

// A program may give any numbers, so no sum is taken.
bool is_inside(const Box& box, const Shape& shape) {
  if (box.begin.size() != shape.size() || box.shape.size() != shape.size()) return false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (box.begin[axis] < 0 || box.shape[axis] < 0 || box.shape[axis] > shape[axis] - box.begin[axis])
      return false;
  }
  return true;
}

Tensor tensor_in(const Entry& entry, const Port& port) {
  Tensor part({port.type.dtype, box_in(entry, port).shape});
  const std::span<const std::byte> bytes = std::as_bytes(std::span(entry.data.value()));
  if (part.dtype() == DType::boolean) {
    std::ranges::transform(bytes, part.values<bool>().begin(),
                           [](std::byte one) { return one != std::byte{}; });
  } else {
    std::ranges::copy(bytes, part.bytes().begin());
  }
  return part;
}

class EagerJudge {
 public:
  EagerJudge(const Plan& plan, const Reference& reference, const Limits& limits)
      : plan_(plan), reference_(reference), limits_(limits) {}

  Comparison run(const Marks& marks) && {
    for (const Entry& entry : marks.entries) admit(entry);
    if (is_sound()) require_all_inputs();
    if (is_sound()) require_cover();
    if (!is_sound()) return std::move(result_);
    GraphInputs inputs(reference_.graph(), 0);
    for (const auto& [key, steps] : parts_) {
      if (key.first != Form::fetch && port_of(key).is_needed) give(key, steps, inputs);
    }
    if (is_sound()) compare_fetches(inputs);
    return std::move(result_);
  }

 private:
  using Parts = std::vector<const Entry*>;
  using PartsByStep = std::map<std::uint64_t, Parts>;

  bool is_sound() const { return result_.findings.empty() && !result_.omission; }
  const Port& port_of(const Reference::Key& key) const { return reference_.ports().at(key); }

  void admit(const Entry& entry) {
    if (entry.is_of_a_step()) steps_.insert(entry.number);
    if (entry.form != Form::feed && entry.form != Form::fetch && entry.form != Form::variable) return;
    const Port* port = reference_.find(entry.form, entry.name);
    if (!port) return blame(Flaw::undeclared, entry);
    const Box box = box_in(entry, *port);
    if (!is_inside(box, port->type.shape)) return blame(Flaw::outside, entry);
    if (entry.bytes != TensorType{port->type.dtype, box.shape}.bytes()) return blame(Flaw::size, entry);
    if (!entry.data)
      result_.omission = fmt::format("a part of {} has more than {} MiB, so no value was compared",
                                     ticked(entry.name), Mark::most_data_bytes >> 20U);
    parts_[{entry.form, entry.name}][entry.form == Form::variable ? 0 : entry.number].push_back(&entry);
  }

  void require_all_inputs() {
    for (const auto& [key, port] : reference_.ports()) {
      if (key.first != Form::variable || !port.is_needed || parts_.contains(key) ||
          std::get<Graph::Input>(reference_.graph().nodes[port.node].work).value)
        continue;
      result_.omission = fmt::format(
          "no value was compared, since the variable {} has neither a REHEARSE_VARIABLE nor an `init` in the "
          "reference",
          ticked(key.second));
    }
    if (!steps_.empty() && *steps_.rbegin() != steps_.size() - 1)
      result_.omission = "no value was compared, since the marked steps do not count up from 0";
    if (steps_.empty())
      result_.omission = "the program has marked no step, so nothing was held against the reference";
  }

  void require_cover() {
    for (const auto& [key, steps] : parts_) {
      const Port& port = port_of(key);
      for (const auto& [step, parts] : steps) {
        std::set<Box> boxes;
        for (const Entry* part : parts) boxes.insert(box_in(*part, port));
        if (port.is_needed && !boxes_cover(boxes, port.type.shape)) blame(Flaw::uncovered, *parts[0]);
      }
    }
  }

  void give(const Reference::Key& key, const PartsByStep& steps, GraphInputs& inputs) {
    const Port& port = port_of(key);
    std::vector<Tensor> values;
    for (const auto& [step, parts] : steps)
      values.push_back(holds_addends(port) ? sum_of(parts, port) : whole_of(parts, port));
    inputs.give_by_step(key.second, std::move(values));
  }

  Tensor whole_of(const Parts& parts, const Port& port) {
    Tensor whole(port.type);
    for (const Entry* part : parts) write_box(whole, box_in(*part, port), tensor_in(*part, port));
    for (const Entry* part : parts) {
      if (read_box(whole, box_in(*part, port)) != tensor_in(*part, port)) blame(Flaw::unlike_copy, *part);
    }
    return whole;
  }

  bool holds_addends(const Port& port) const {
    const Graph::Node& node = reference_.graph().nodes[port.node];
    const bool is_whole =
        reference_.client() == Client::single && std::get<Graph::Input>(node.work).role == Graph::Role::feed;
    return !is_whole && std::ranges::count(node.layout.value(), AxisLayout::partial()) > 0;
  }

  // Of copies along another axis of the mesh, only the first counts.
  Tensor sum_of(const Parts& parts, const Port& port) const {
    const Graph::Node& node = reference_.graph().nodes[port.node];
    const detail::Placement& placement = reference_.graph().placements[node.placement];
    Tensor whole(port.type);
    for (const Entry* part : parts) {
      const auto position = position_of(placement, part->rank);
      if (!position) continue;
      const Shape at = mesh_coordinates(placement.mesh, *position);
      bool is_copy = false;
      for (std::size_t axis = 0; axis < at.size(); ++axis)
        is_copy = is_copy || (at[axis] > 0 && node.layout.value()[axis] == AxisLayout::broadcast());
      if (is_copy) continue;
      Tensor sum = read_box(whole, box_in(*part, port));
      add_to(sum, tensor_in(*part, port));
      write_box(whole, box_in(*part, port), sum);
    }
    return whole;
  }

  void compare_fetches(const GraphInputs& inputs) {
    const Graph& graph = reference_.graph();
    GraphReference eager(graph, inputs, limits_.tensor_bytes);
    std::set<std::string_view> with_numbers;
    for (const std::uint64_t step : steps_) {
      eager.advance_to(step);
      for (std::size_t fetch = 0; fetch < graph.fetches.size(); ++fetch) {
        const Reference::Key key{Form::fetch, graph.fetches[fetch].name};
        const Tensor& expected = eager.expected(fetch);
        if (expected.empty() || count_not_finite(expected) < expected.count())
          with_numbers.insert(graph.fetches[fetch].name);
        for (const Entry* part : parts_[key][step]) {
          const Tensor value = tensor_in(*part, port_of(key));
          tally(*part, value.type(), eager.compare(fetch, box_in(*part, port_of(key)), value));
        }
      }
    }
    for (const Graph::Output& fetch : graph.fetches) {
      if (!with_numbers.contains(fetch.name))
        result_.omission =
            ticked(fetch.name) + " has no finite element in the reference, so it shows nothing";
    }
    result_.agreeing = numbers_.compared - numbers_.differing;
    if (numbers_.differing == 0) return;
    result_.findings.push_back(
        {.kind = Kind::wrong_value, .cause = because(numbers_), .ranks = {wrong_.begin(), wrong_.end()}});
  }

  void tally(const Entry& part, const TensorType& type, const TensorComparison& comparison) {
    constexpr std::size_t most_told = 8;
    ++numbers_.compared;
    if (comparison.close()) {
      result_.largest_error = std::max(result_.largest_error, comparison.relative_error);
      return;
    }
    wrong_.insert(part.rank);
    if (++numbers_.differing == 1) numbers_.first_fetch = part.place_in(plan_);
    if (numbers_.differing <= most_told)
      numbers_.first_few.push_back(
          {part.name, part.rank, static_cast<std::uint32_t>(part.number), type, type, comparison});
  }

  void blame(Flaw flaw, const Entry& entry) {
    if (!blamed_.emplace(entry.rank, entry.name).second) return;
    causes::WrongPart cause{flaw,      entry.rank,  entry.name,           std::nullopt,
                            entry.box, entry.bytes, entry.place_in(plan_)};
    if (entry.is_of_a_step()) cause.step = entry.number;
    if (const Port* port = reference_.find(entry.form, entry.name)) {
      cause.box = box_in(entry, *port);
      cause.whole = port->type;
      cause.declaration = port->place;
    }
    result_.findings.push_back(
        {.kind = flaw == Flaw::size || flaw == Flaw::unlike_copy ? Kind::wrong_value : Kind::ownership,
         .cause = because(std::move(cause)),
         .ranks = {entry.rank},
         .culprits = {entry.rank}});
  }

  const Plan& plan_;
  const Reference& reference_;
  const Limits& limits_;
  std::set<std::uint64_t> steps_;
  std::map<Reference::Key, PartsByStep> parts_;
  std::set<std::pair<Rank, std::string_view>> blamed_;
  causes::DifferingNumbers numbers_{Arithmetic::floating};
  std::set<Rank> wrong_;
  Comparison result_;
};

}  // namespace

Comparison compare_with_eager(const Marks& marks, const Plan& plan, const Reference& reference,
                              const Limits& limits) {
  return EagerJudge(plan, reference, limits).run(marks);
}

}  // namespace rehearse::detail::call_log::marks
