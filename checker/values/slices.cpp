#include "checker/values/slices.h"

#include <algorithm>
#include <set>

#include "checker/describer.h"
#include "checker/values/outputs.h"
#include "checker/values/provenance.h"
#include "graph/mesh_rules.h"
#include "graph/operands.h"
#include "plan/causes/cause.h"

namespace rehearse::detail {
namespace {

// A task of one rank, and a buffer that it reads.
struct Reading {
  Rank rank;
  TaskId task;
  BufferId buffer;
};

// One P operand of one node, within one box. The ranks that hold it have an addend each.
struct Addends {
  Reading first;
  std::map<std::int64_t, const Contents*> by_position;
  std::int64_t count;
};

class SliceProver {
 public:
  SliceProver(const Job& job, const PreparedPlan& prepared)
      : job_(job),
        plan_(job.plan),
        graph_(*job.reference.graph()),
        prepared_(prepared),
        describe_(prepared),
        provenance_(prepared, graph_) {
    for (const Graph::Update& update : graph_.updates) updates_[update.variable] = update.value;
  }

  SliceProof run() && {
    for (const Rank rank : plan_.ranks.ids()) {
      for (const TaskId task : plan_.ranks[rank].tasks.ids()) check_task(rank, task);
      for (const BufferId buffer : plan_.ranks[rank].buffers.ids()) check_state(rank, buffer);
    }
    for (const auto& [key, addends] : addends_)
      check_sum(std::get<NodeId>(key), std::get<std::size_t>(key), std::get<Box>(key), addends);
    // Of a variable that is in no buffer, no update has been seen to be right.
    for (const auto& [variable, value] : updates_)
      if (!boxes_cover(boxes_updated_[variable], graph_.nodes[variable].type.shape))
        proof_.is_complete = false;
    return std::move(proof_);
  }

 private:
  using FalseClaim = causes::FalseClaim;
  using Flaw = causes::FalseClaim::Flaw;

  void check_task(Rank rank, TaskId id) {
    const Task& task = plan_.ranks[rank].tasks[id];
    const auto* compute = std::get_if<Compute>(&task.work);
    if (!compute) return;
    const Kernel& kernel = plan_.kernels[compute->kernel];
    if (std::holds_alternative<Fetch>(kernel.function))
      return check_fetch({rank, id, plan_.ranks[rank].inputs_of(*compute)[0]});
    if (!kernel.claim) return;
    if (const auto flaw = flaw_in_claim(rank, task, kernel)) return refute(rank, id, *flaw);
    const auto inputs = plan_.ranks[rank].inputs_of(*compute);
    for (std::size_t operand = 0; operand < inputs.size(); ++operand)
      check_operand({rank, id, inputs[operand]}, *kernel.claim, operand);
  }

  std::optional<FalseClaim> flaw_in_claim(Rank rank, const Task& task, const Kernel& kernel) {
    const Claim& claim = *kernel.claim;
    if (!provenance_.is_well_formed(claim, rank)) return FalseClaim{Flaw::malformed};
    if (claim != *provenance_.claim_on(claim.node)) return FalseClaim{Flaw::unlike_other_ranks};
    const Graph::Node& node = graph_.nodes[claim.node];
    const Compute& compute = std::get<Compute>(task.work);
    const bool sums = std::holds_alternative<Graph::Accumulate>(node.work);
    const bool is_repeated = sums || node.timing == Graph::Timing::each_microbatch;
    if ((is_repeated && task.acts != graph_.microbatches) ||
        (sums && plan_.ranks[rank].buffers[plan_.ranks[rank].output_of(compute)].rate != 1) ||
        (kernel.accumulates != sums && (kernel.accumulates || graph_.microbatches > 1))) {
      return FalseClaim{Flaw::wrong_rate};
    }
    if (compute.inputs.count != node.operands.size()) return FalseClaim{Flaw::wrong_operand_count};
    if (sums) {
      const bool is_plain = std::holds_alternative<Copy>(kernel.function) &&
                            claim.layouts.operands == std::vector<Layout>{claim.layouts.result};
      return is_plain ? std::nullopt : std::optional(FalseClaim{Flaw::not_a_sum});
    }
    return flaw_in_operator(rank, kernel);
  }

  std::optional<FalseClaim> flaw_in_operator(Rank rank, const Kernel& kernel) {
    const Claim& claim = *kernel.claim;
    const Graph::Node& node = graph_.nodes[claim.node];
    const Placement& placement = graph_.placements[node.placement];
    const auto* op = std::get_if<Operator>(&node.work);
    if (!op) return FalseClaim{Flaw::needs_no_kernel};
    const std::vector<TensorType> types = operand_types(graph_, node);
    // All ranks make the same claim, so one of them can vouch for its layouts.
    if (!valid_claims_.contains(claim.node) && !MeshRules(*op, types, placement.mesh).allows(claim.layouts)) {
      return FalseClaim{Flaw::invalid_layouts, std::string(op->name)};
    }
    valid_claims_.insert(claim.node);
    const Function needed =
        local_form(*op, types, claim.layouts, placement.mesh, *position_of(placement, rank));
    if (kernel.function == needed) return std::nullopt;
    return FalseClaim{Flaw::wrong_function, std::string(op->name)};
  }

  void check_operand(const Reading& reading, const Claim& claim, std::size_t position_among_operands) {
    const Graph::Node& node = graph_.nodes[claim.node];
    const NodeId operand = node.operands[position_among_operands];
    const Layout& layout = claim.layouts.operands[position_among_operands];
    const Placement& placement = graph_.placements[node.placement];
    const std::size_t position = *position_of(placement, reading.rank);
    const Box box = box_held(graph_.nodes[operand].type.shape, layout, placement.mesh, position);
    const Contents* held = contents_read(reading, box.shape);
    if (!held) return;
    const std::int64_t count = addend_count(layout, placement.mesh);
    if (count == 1) return expect(reading, *held, only(provenance_.whole_value(operand, box)));
    // A value may be split into addends in any way, but ranks that stand in for each other need the same one.
    Addends& addends =
        addends_.try_emplace({claim.node, position_among_operands, box}, Addends{reading, {}, count})
            .first->second;
    expect(reading, *held,
           *addends.by_position.try_emplace(addend_at(layout, placement.mesh, position), held).first->second);
  }

  void check_sum(NodeId node, std::size_t operand, const Box& box, const Addends& addends) {
    // A rank with no kernel for the node leaves a gap in the result, and is found there.
    if (std::ssize(addends.by_position) < addends.count) return;
    Contents sum;
    for (const auto& [position, contents] : addends.by_position)
      sum.insert(sum.end(), contents->begin(), contents->end());
    expect(addends.first, sum, only(provenance_.whole_value(graph_.nodes[node].operands[operand], box)));
  }

  void check_fetch(const Reading& reading) {
    const Task& task = plan_.ranks[reading.rank].tasks[reading.task];
    const std::optional<FetchedPart> part = part_fetched_by(job_, reading.rank, reading.task);
    if (!part) {
      return;  // That is for the checker of ownership.
    }
    const NodeId node = graph_.fetches[part->fetch].node;
    if (task.acts != 1) return refute(reading.rank, reading.task, {Flaw::repeated_fetch});
    const std::optional<Claim>& claim = plan_.kernels[std::get<Compute>(task.work).kernel].claim;
    const Layout copies(graph_.placements[graph_.nodes[node].placement].mesh.size());
    const Layout& layout = claim ? claim->layouts.result : copies;
    if (!is_asked_for(node, layout)) return refute(reading.rank, reading.task, {Flaw::fetch_unlike_graph});
    // Otherwise each part could be right, and yet some of the tensor be in none.
    if (fetch_layouts_.try_emplace(part->fetch, layout).first->second != layout)
      return refute(reading.rank, reading.task, {Flaw::fetch_unlike_other_ranks});
    if (const Contents* held = contents_read(reading, part->box.shape))
      expect(reading, *held, whole_step(node, part->box));
  }

  bool is_asked_for(NodeId node, const Layout& fetched) const {
    if (job_.client == Client::single || !graph_.nodes[node].layout) return true;
    Layout asked = *graph_.nodes[node].layout;
    std::ranges::replace(asked, AxisLayout::partial(), AxisLayout::broadcast());
    return fetched == asked;
  }

  // `box` of a fetch: the micro-batches one after another, or for a scalar their mean.
  Contents whole_step(NodeId node, const Box& box) const {
    const Shape& shape = graph_.nodes[node].type.shape;
    if (graph_.microbatches == 1 || graph_.nodes[node].timing != Graph::Timing::each_microbatch)
      return only(provenance_.whole_value(node, box));
    Contents whole;
    for (std::uint32_t microbatch = 0; microbatch < graph_.microbatches; ++microbatch) {
      Patch patch = provenance_.whole_value(node, whole_box(shape));
      patch.microbatch = microbatch;
      patch.divisor = shape.empty() ? graph_.microbatches : 1;
      add_moved(whole, {patch}, whole_box(shape), microbatch_box(graph_, node, microbatch).begin);
    }
    Contents part;
    add_moved(part, whole, box, Shape(shape.size()));
    return part;
  }

  // A variable's buffer must be given its box of the variable's next value, and no other input's may change.
  void check_state(Rank rank, BufferId id) {
    const Buffer& buffer = plan_.ranks[rank].buffers[id];
    if (buffer.initially != Initially::input) return;
    const Input& input = plan_.inputs[buffer.input];
    const auto update = updates_.find(provenance_.input_named(plan_.names[input.name]));
    const TaskId writer = provenance_.writer_of(rank, id);
    if (update == updates_.end()) {
      if (writer != none<TaskId>) refute(rank, writer, {Flaw::writes_constant, plan_.names[input.name]});
      if (provenance_.has_several_writers(rank, id)) proof_.is_complete = false;
    } else if (writer == none<TaskId>) {
      add(because(causes::MissingUpdate{rank, plan_.names[input.name], plan_.place_of(buffer.site)}), rank);
    } else if (const std::optional<Contents> next = provenance_.written_by(rank, writer, id)) {
      if (lies_within(input.box, graph_.nodes[update->first].type.shape))
        boxes_updated_[update->first].insert(input.box);
      expect({rank, writer, none<BufferId>}, *next, only(provenance_.whole_value(update->second, input.box)));
    } else {
      proof_.is_complete = false;
    }
  }

  const Contents* contents_read(const Reading& reading, const Shape& shape) {
    const Shape& actual = plan_.type_of(reading.rank, reading.buffer).shape;
    if (actual != shape) {
      refute(reading.rank, reading.task, {.flaw = Flaw::wrong_shape, .shape = actual, .other_shape = shape});
      return nullptr;
    }
    const Contents* contents = provenance_.contents_of(reading.rank, reading.buffer);
    if (contents) return contents;
    if (const Shape* other = provenance_.other_shape_in(reading.rank, reading.buffer)) {
      refute(reading.rank, reading.task,
             {.flaw = Flaw::filled_from_another, .shape = shape, .other_shape = *other});
    }
    proof_.is_complete = false;
    return nullptr;
  }

  static Contents only(Patch patch) {
    Contents contents;
    add_patch(contents, std::move(patch));
    return contents;
  }

  void expect(const Reading& reading, const Contents& held, const Contents& needed) {
    if (hold_the_same(held, needed)) return;
    const ActId act = prepared_.acts.id(reading.rank, reading.task, 0);
    causes::WrongSlice cause{describe_.mention(act), slices_in(held), slices_in(needed)};
    const TaskId writer =
        reading.buffer == none<BufferId> ? none<TaskId> : provenance_.writer_of(reading.rank, reading.buffer);
    if (writer != none<TaskId>) cause.writer = describe_.mention(prepared_.acts.id(reading.rank, writer, 0));
    add(because(std::move(cause)), reading.rank);
  }

  void refute(Rank rank, TaskId task, FalseClaim cause) {
    cause.task = describe_.mention(prepared_.acts.id(rank, task, 0));
    add(because(std::move(cause)), rank);
  }

  void add(std::shared_ptr<const Cause> cause, Rank rank) {
    proof_.findings.push_back(
        {.kind = Kind::wrong_value, .cause = std::move(cause), .ranks = {rank}, .culprits = {rank}});
  }

  causes::WrongSlice::Slices slices_in(const Contents& contents) const {
    constexpr std::size_t most_patches = 4;
    causes::WrongSlice::Slices slices{.count = contents.size()};
    for (const Patch& patch : std::span(contents).first(std::min(contents.size(), most_patches)))
      slices.first_few.push_back(slice_in(patch));
    return slices;
  }

  causes::WrongSlice::Slice slice_in(const Patch& patch) const {
    const Graph::Node& node = graph_.nodes[patch.node];
    causes::WrongSlice::Slice slice{.addends = patch.box.shape.back(),
                                    .all_addends = provenance_.whole_value(patch.node, {}).box.shape.back(),
                                    .divisor = patch.divisor,
                                    .position = Shape(patch.box.begin.begin(), patch.box.begin.end() - 1)};
    if (const auto* input = std::get_if<Graph::Input>(&node.work)) {
      slice.name = input->name;
    } else {
      const auto* op = std::get_if<Operator>(&node.work);
      slice.name = within_scope(node.scope, op ? op->name : "sum");
      slice.node = index(patch.node);
    }
    for (std::size_t axis = 0; axis < patch.shift.size(); ++axis) {
      slice.box.begin.push_back(patch.box.begin[axis] + patch.shift[axis]);
      slice.box.shape.push_back(patch.box.shape[axis]);
    }
    if (patch.microbatch != Patch::own_microbatch) slice.microbatch = patch.microbatch;
    return slice;
  }

  const Job& job_;
  const Plan& plan_;
  const Graph& graph_;
  const PreparedPlan& prepared_;
  Describer describe_;
  Provenance provenance_;
  std::map<NodeId, NodeId> updates_;
  std::map<NodeId, std::set<Box>> boxes_updated_;
  std::set<NodeId> valid_claims_;
  std::map<std::size_t, Layout> fetch_layouts_;
  std::map<std::tuple<NodeId, std::size_t, Box>, Addends> addends_;
  SliceProof proof_;
};

}  // namespace

SliceProof prove_slices(const Job& job, const PreparedPlan& prepared) {
  return SliceProver(job, prepared).run();
}

}  // namespace rehearse::detail
