// Each rank has one lane, and all lanes follow one order of the whole job. So no call can wait in a cycle, no
// buffer is touched by two tasks at once, and the plan needs no edges.
#include "planner.h"

#include <algorithm>
#include <map>
#include <source_location>
#include <string>
#include <vector>

namespace example {

using namespace rehearse;
using namespace rehearse::planning;

namespace {

// A value as it lies on the ranks.
struct Spread {
  std::string name;
  TensorType type;
  Node::Timing timing;
  Placement placement;
  Layout layout;
  std::map<int, Buffer> buffers{};  // By rank.
};

Shape minus(Shape a, const Shape& b) {
  for (std::size_t axis = 0; axis < a.size(); ++axis) a[axis] -= b[axis];
  return a;
}

// Whether the rank comes first on every axis of the mesh along which the value is `form`, "B" or "P".
bool is_first(const Spread& value, int rank, const std::string& form) {
  const Shape coordinates = value.placement.coordinates_of(rank);
  for (std::size_t axis = 0; axis < coordinates.size(); ++axis) {
    if (value.layout.along(axis) == form && coordinates[axis] > 0) return false;
  }
  return true;
}

class PlanWriter {
 public:
  PlanWriter(const LogicalGraph& graph, const FindPart& find_part)
      : graph_(graph), find_part_(find_part), tasks_(graph) {}

  TaskGraph run() && {
    for (const Node& node : graph_.nodes()) values_.push_back(lower(node));
    for (const Output& output : graph_.outputs()) fetch(output);
    for (const Update& next : graph_.updates()) update(values_[next.variable], values_[next.value]);
    for (const auto& [timing, tasks] : by_timing_) {
      for (int act = 0; act < acts(timing); ++act) tasks_.order(tasks);
    }
    return std::move(tasks_);
  }

 private:
  int acts(Node::Timing timing) const {
    return timing == Node::Timing::each_microbatch ? graph_.microbatches() : 1;
  }

  // Passing `where` on makes a finding point at the caller, and not at this function.
  void add_task(const std::string& name, int rank, Node::Timing timing, TaskOptions options,
                const Where& where = std::source_location::current()) {
    options.acts = acts(timing);
    options.lane = "main";
    const int uses = ++name_uses_[{rank, name}];
    by_timing_[timing].push_back(
        tasks_.task(uses == 1 ? name : name + " #" + std::to_string(uses), rank, options, where));
  }

  // A slot for each micro-batch wastes memory, but lets a later task read them all.
  Buffer add_buffer(const Spread& value, int rank, const Shape& shape) {
    const int rate = acts(value.timing);
    return tasks_.buffer(value.name, rank, {value.type.dtype, shape}, {.rate = rate, .slots = rate});
  }

  Spread with_buffers(Spread value) {
    for (const int rank : value.placement.ranks)
      value.buffers[rank] = add_buffer(value, rank, part(value, rank).shape);
    return value;
  }

  static Box part(const Spread& value, int rank) {
    return box_held(value.type.shape, value.layout, value.placement, rank);
  }

  static Spread result_of(const Node& node, const Layout& layout) {
    return {node.name, node.type, node.timing, node.placement, layout};
  }

  Spread lower(const Node& node) {
    switch (node.kind) {
      case Node::Kind::feed:
      case Node::Kind::reader:
        return convert(read(node), node.placement, *node.layout);
      case Node::Kind::variable:
      case Node::Kind::constant:
        return state(node);
      case Node::Kind::op:
        return apply(node);
      case Node::Kind::move:
        return convert(values_[node.operands[0]], node.placement, node.layout.value_or("B"));
      case Node::Kind::accumulate:
        break;
    }
    return accumulate(node);
  }

  Spread read(const Node& node) {
    Spread value = with_buffers(result_of(node, node.layout->summed()));
    const std::int64_t rows = graph_.microbatches() > 1 ? node.type.shape[0] : 0;
    for (const auto& [rank, buffer] : value.buffers) {
      add_task("feed " + node.name, rank, node.timing,
               {.role = node.kind == Node::Kind::feed ? Role::feed : Role::compute,
                .does = Work::feed({node.name, part(value, rank), rows}, buffer)});
    }
    return value;
  }

  Spread state(const Node& node) {
    Spread value = result_of(node, *node.layout);
    for (const int rank : node.placement.ranks) {
      const Box box = part(value, rank);
      value.buffers[rank] =
          tasks_.buffer(node.name, rank, {node.type.dtype, box.shape}, {.init = InputPart{node.name, box}});
    }
    return value;
  }

  Spread apply(const Node& node) {
    // Of the layouts that the operator can run in, take those that leave the most operands as they are.
    const auto operands_in_place = [&](const Claim& option) {
      int count = 0;
      for (std::size_t i = 0; i < node.operands.size(); ++i)
        count += values_[node.operands[i]].layout == option.operands[i];
      return count;
    };
    const Claim claim = std::ranges::max(graph_.claims_for(node.id), {}, operands_in_place);
    std::map<int, std::vector<Buffer>> inputs;
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      for (const auto& [rank, buffer] :
           convert(values_[node.operands[i]], node.placement, claim.operands[i]).buffers)
        inputs[rank].push_back(buffer);
    }
    Spread value = with_buffers(result_of(node, claim.result));
    for (const auto& [rank, out] : value.buffers) {
      add_task(node.name, rank, node.timing,
               {.cost = 1, .does = Work::op(graph_.local_op(claim, rank), inputs[rank], out), .claim = claim},
               node.location);
    }
    return value;
  }

  Spread accumulate(const Node& node) {
    const Spread& addend = values_[node.operands[0]];
    Spread sum = with_buffers(result_of(node, addend.layout));
    for (const auto& [rank, out] : sum.buffers) {
      const Work copy = Work::copy(addend.buffers.at(rank), out);
      add_task(node.name, rank, addend.timing,
               {.does = graph_.microbatches() > 1 ? copy.accumulating() : copy,
                .claim = Claim{node.id, sum.layout, {sum.layout}}});
    }
    return sum;
  }

  // The same value on another placement, or in another layout.
  Spread convert(const Spread& from, const Placement& placement, const Layout& layout) {
    if (from.placement == placement && from.layout == layout) return from;
    Spread to = with_buffers({from.name, from.type, from.timing, placement, layout});
    if (from.placement == placement && from.layout == "P" && layout == "B") {
      all_reduce(from, to);
    } else {
      for (const int rank : placement.ranks) assemble(from, to, rank);
    }
    return to;
  }

  void all_reduce(const Spread& from, const Spread& to) {
    std::string group = "ranks";
    for (const int rank : to.placement.ranks) group += " " + std::to_string(rank);
    tasks_.group(group, to.placement.ranks);
    for (const auto& [rank, out] : to.buffers) {
      add_task("all_reduce " + to.name, rank, to.timing,
               {.does = Work::all_reduce(from.buffers.at(rank), out, {.group = group})});
    }
  }

  // Makes one rank's part from the pieces that the holders have of it: one of several copies, but every
  // addend. If the new layout has addends, the first gets the value and the others zeros.
  void assemble(const Spread& from, const Spread& to, int rank) {
    const Box wanted = part(to, rank);
    std::vector<Buffer> inputs;
    std::vector<Piece> pieces;
    for (const auto& [holder, buffer] : from.buffers) {
      const Box held = find_part_(from.type.shape, from.layout, from.placement, holder);
      const Box shared = intersection(held, wanted);
      if (shared.is_empty() || !is_first(from, holder, "B") || !is_first(to, rank, "P")) continue;
      pieces.push_back({inputs.size(),
                        {minus(shared.begin, held.begin), shared.shape},
                        minus(shared.begin, wanted.begin)});
      inputs.push_back(holder == rank ? buffer : transfer(from, buffer, rank));
    }
    add_task("assemble " + to.name, rank, to.timing,
             {.does = Work::rearrange(inputs, pieces, to.buffers.at(rank))});
  }

  Buffer transfer(const Spread& value, const Buffer& buffer, int receiver) {
    Buffer copy = add_buffer(value, receiver, buffer.shape());
    add_task("send " + value.name, buffer.rank(), value.timing, {.does = Work::send(buffer, receiver)});
    add_task("recv " + value.name, receiver, value.timing, {.does = Work::recv(copy, buffer.rank())});
    return copy;
  }

  void fetch(const Output& output) {
    const Spread& value = values_[output.node];
    const Layout layout = output.layout.value_or(value.layout.summed());
    const Spread whole = convert(acts(value.timing) > 1 ? joined(output) : value, value.placement, layout);
    for (const auto& [rank, buffer] : whole.buffers) {
      add_task("fetch " + output.name, rank, Node::Timing::after,
               {.role = Role::fetch,
                .does = Work::fetch(output.name, buffer),
                .claim = Claim{output.node, layout}},
               output.location);
    }
  }

  // The micro-batches one after another on axis 0, or for a scalar their mean.
  Spread joined(const Output& output) {
    const Spread each = convert(values_[output.node], values_[output.node].placement, "B");
    const Shape& shape = each.type.shape;
    std::vector<Piece> pieces;
    for (int microbatch = 0; microbatch < graph_.microbatches(); ++microbatch) {
      pieces.push_back({pieces.size(), {.shape = shape}, Shape(shape.size())});
      if (!shape.empty()) pieces.back().to[0] = microbatch * shape[0];
    }
    Spread whole = with_buffers({output.name, output.type, Node::Timing::after, each.placement, "B"});
    for (const auto& [rank, out] : whole.buffers) {
      add_task("join " + output.name, rank, whole.timing,
               {.does = Work::rearrange({each.buffers.at(rank)}, pieces, out,
                                        shape.empty() ? graph_.microbatches() : 1)});
    }
    return whole;
  }

  void update(const Spread& variable, const Spread& next) {
    for (const auto& [rank, buffer] : convert(next, variable.placement, variable.layout).buffers)
      add_task("update " + variable.name, rank, Node::Timing::after,
               {.does = Work::copy(buffer, variable.buffers.at(rank))});
  }

  const LogicalGraph& graph_;
  const FindPart& find_part_;
  TaskGraph tasks_;
  std::vector<Spread> values_;  // By node.
  std::map<Node::Timing, std::vector<Task>> by_timing_;
  std::map<std::pair<int, std::string>, int> name_uses_;
};

}  // namespace

Box part_if_even(const Shape& shape, const Layout& layout, const Placement& placement, int rank) {
  Box box = box_held(shape, layout, placement, rank);
  // The bug: the parts before this one may be longer than it is.
  if (const auto axis = layout.split_axis(); axis && placement.mesh.size() == 1)
    box.begin[*axis] = placement.coordinates_of(rank)[0] * box.shape[*axis];
  return box;
}

TaskGraph plan(const LogicalGraph& graph, const FindPart& find_part) {
  return PlanWriter(graph, find_part).run();
}

}  // namespace example
