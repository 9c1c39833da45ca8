#include "checker/values/slices.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "checker/values/outputs.h"
#include "checker/values/provenance.h"
#include "checker/words.h"
#include "graph/signatures.h"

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
        words_(prepared),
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
    return std::move(proof_);
  }

 private:
  void check_task(Rank rank, TaskId id) {
    const Task& task = plan_.ranks[rank].tasks[id];
    const auto* compute = std::get_if<Compute>(&task.work);
    if (!compute) return;
    const Kernel& kernel = plan_.kernels[compute->kernel];
    if (std::holds_alternative<Fetch>(kernel.function))
      return check_fetch({rank, id, plan_.ranks[rank].inputs_of(*compute)[0]});
    if (!kernel.claim) return;
    if (const std::string flaw = flaw_in_claim(rank, task, kernel); !flaw.empty())
      return refute(rank, id, flaw);
    const auto inputs = plan_.ranks[rank].inputs_of(*compute);
    for (std::size_t operand = 0; operand < inputs.size(); ++operand)
      check_operand({rank, id, inputs[operand]}, *kernel.claim, operand);
  }

  std::string flaw_in_claim(Rank rank, const Task& task, const Kernel& kernel) {
    const Claim& claim = *kernel.claim;
    if (!provenance_.is_well_formed(claim, rank))
      return "claims a node or a layout that its rank does not have";
    if (claim != *provenance_.claim_on(claim.node))
      return "computes its node in another layout than other ranks do";
    const Graph::Node& node = graph_.nodes[claim.node];
    const Compute& compute = std::get<Compute>(task.work);
    const bool sums = std::holds_alternative<Graph::Accumulate>(node.work);
    const bool is_repeated = sums || node.timing == Graph::Timing::each_microbatch;
    if ((is_repeated && task.acts != graph_.microbatches) ||
        (sums && plan_.ranks[rank].buffers[plan_.ranks[rank].output_of(compute)].rate != 1) ||
        (kernel.accumulates != sums && (kernel.accumulates || graph_.microbatches > 1))) {
      return "does not act, or add up, as often as its node needs";
    }
    if (compute.inputs.count != node.operands.size()) return "has another number of operands than its node";
    if (sums) {
      return std::holds_alternative<Copy>(kernel.function) &&
                     claim.layouts.operands == std::vector<Layout>{claim.layouts.result}
                 ? ""
                 : "is not a plain sum over the micro-batches";
    }
    return flaw_in_operator(rank, kernel);
  }

  std::string flaw_in_operator(Rank rank, const Kernel& kernel) {
    const Claim& claim = *kernel.claim;
    const Graph::Node& node = graph_.nodes[claim.node];
    const Placement& placement = graph_.placements[node.placement];
    const auto* op = std::get_if<Operator>(&node.work);
    if (!op) return "claims a node that needs no kernel";
    std::vector<TensorType> types;
    types.reserve(node.operands.size());
    for (const NodeId operand : node.operands) types.push_back(graph_.nodes[operand].type);
    // All ranks make the same claim, so one of them can vouch for its layouts.
    if (!valid_claims_.contains(claim.node) &&
        std::ranges::count(mesh_signatures(*op, types, placement.mesh), claim.layouts) == 0) {
      return fmt::format("uses layouts in which {} cannot be computed part by part", ticked(op->name));
    }
    valid_claims_.insert(claim.node);
    const Function needed =
        local_form(*op, types, claim.layouts, placement.mesh, *position_of(placement, rank));
    return kernel.function == needed ? "" : fmt::format("is not this rank's part of {}", ticked(op->name));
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
    if (task.acts != 1) return refute(reading.rank, reading.task, "fetches more than once a step");
    const std::optional<Claim>& claim = plan_.kernels[std::get<Compute>(task.work).kernel].claim;
    const Layout copies(graph_.placements[graph_.nodes[node].placement].mesh.size());
    const Layout& layout = claim ? claim->layouts.result : copies;
    if (!is_asked_for(node, layout))
      return refute(reading.rank, reading.task, "fetches in another layout than the graph asks for");
    // Otherwise each part could be right, and yet some of the tensor be in none.
    if (fetch_layouts_.try_emplace(part->fetch, layout).first->second != layout)
      return refute(reading.rank, reading.task, "fetches in another layout than other ranks do");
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
      if (writer != none<TaskId>)
        refute(rank, writer,
               fmt::format("writes {}, which the graph never updates", ticked(plan_.names[input.name])));
    } else if (writer == none<TaskId>) {
      add({.message = fmt::format("rank {} has no single update of {}", index(rank),
                                  ticked(plan_.names[input.name])),
           .labels = {words_.label(buffer.site, "the graph updates it in every step")}},
          rank);
    } else if (const std::optional<Contents> next = provenance_.written_by(rank, writer, id)) {
      expect({rank, writer, none<BufferId>}, *next, only(provenance_.whole_value(update->second, input.box)));
    } else {
      proof_.is_complete = false;
    }
  }

  const Contents* contents_read(const Reading& reading, const Shape& shape) {
    const Shape& actual = plan_.type_of(reading.rank, reading.buffer).shape;
    if (actual != shape) {
      refute(reading.rank, reading.task,
             fmt::format("reads a part of shape {}, where its layout gives {}", text_of(actual),
                         text_of(shape)));
      return nullptr;
    }
    const Contents* contents = provenance_.contents_of(reading.rank, reading.buffer);
    if (contents) return contents;
    if (const Shape* other = provenance_.other_shape_in(reading.rank, reading.buffer)) {
      refute(reading.rank, reading.task,
             fmt::format("reads a part of shape {}, which a call has filled from one of shape {}",
                         text_of(shape), text_of(*other)));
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
    Finding finding{
        .message = fmt::format("rank {}'s {} gets the wrong slice", index(reading.rank), words_.name(act)),
        .labels = {words_.label(act, "")},
        .reasons = {"it gets " + describe(held), "it needs " + describe(needed)}};
    const TaskId writer =
        reading.buffer == none<BufferId> ? none<TaskId> : provenance_.writer_of(reading.rank, reading.buffer);
    if (writer != none<TaskId>) {
      const ActId writing = prepared_.acts.id(reading.rank, writer, 0);
      finding.labels.push_back(words_.label(writing, "from " + words_.name(writing)));
    }
    add(std::move(finding), reading.rank);
  }

  void refute(Rank rank, TaskId task, std::string_view flaw) {
    const ActId act = prepared_.acts.id(rank, task, 0);
    add({.message = fmt::format("rank {}'s {} {}", index(rank), words_.name(act), flaw),
         .labels = {words_.label(act, "")}},
        rank);
  }

  void add(Finding finding, Rank rank) {
    finding.kind = Kind::wrong_value;
    finding.ranks = finding.culprits = {rank};
    proof_.findings.push_back(std::move(finding));
  }

  std::string describe(const Contents& contents) const {
    constexpr std::size_t most_patches = 4;
    std::vector<std::string> parts;
    for (const Patch& patch : std::span(contents).first(std::min(contents.size(), most_patches)))
      parts.push_back(describe(patch, contents.size() > 1));
    if (contents.size() > most_patches)
      parts.push_back(counted(contents.size() - most_patches, "more piece"));
    return parts.empty() ? "zeros" : listed(parts);
  }

  std::string describe(const Patch& patch, bool with_position) const {
    const Graph::Node& node = graph_.nodes[patch.node];
    const auto* input = std::get_if<Graph::Input>(&node.work);
    const auto* op = std::get_if<Operator>(&node.work);
    std::string ranges;
    for (std::size_t axis = 0; axis < patch.shift.size(); ++axis) {
      const std::int64_t begin = patch.box.begin[axis] + patch.shift[axis];
      ranges += fmt::format("{}{}:{}", axis == 0 ? "" : ", ", begin, begin + patch.box.shape[axis]);
    }
    std::string text =
        fmt::format("[{}] of {}", ranges,
                    input ? ticked(input->name)
                          : fmt::format("{} (node {})", ticked(op ? op->name : "sum"), index(patch.node)));
    const std::int64_t addends = provenance_.whole_value(patch.node, {}).box.shape.back();
    if (patch.box.shape.back() != addends)
      text += fmt::format(" with {} of its {} addends", patch.box.shape.back(), addends);
    if (patch.microbatch != Patch::own_microbatch)
      text += fmt::format(" for micro-batch {}", patch.microbatch);
    if (patch.divisor != 1) text += fmt::format(" over {}", patch.divisor);
    const Shape position(patch.box.begin.begin(), patch.box.begin.end() - 1);
    return with_position ? text + " at " + text_of(position) : text;
  }

  const Job& job_;
  const Plan& plan_;
  const Graph& graph_;
  const PreparedPlan& prepared_;
  Words words_;
  Provenance provenance_;
  std::map<NodeId, NodeId> updates_;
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
