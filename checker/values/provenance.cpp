#include "checker/values/provenance.h"

#include <algorithm>
#include <ranges>

#include "checker/values/outputs.h"
#include "runtime/access.h"

namespace rehearse::detail {
namespace {

// Block `position` of `count` equal ones along axis 0.
Box block_of(const Shape& shape, std::int64_t position, std::int64_t count) {
  Box block = whole_box(shape);
  block.shape[0] /= count;
  block.begin[0] = position * block.shape[0];
  return block;
}

bool splits_into(const Shape& whole, std::int64_t count) { return !whole.empty() && whole[0] % count == 0; }

}  // namespace

std::int64_t addend_at(const Layout& layout, const Shape& mesh, std::size_t position) {
  const Shape coordinates = mesh_coordinates(mesh, position);
  std::int64_t addend = 0;
  for (std::size_t axis = 0; axis < layout.size(); ++axis) {
    if (layout[axis] == AxisLayout::partial()) addend = addend * mesh[axis] + coordinates[axis];
  }
  return addend;
}

std::int64_t addend_count(const Layout& layout, const Shape& mesh) {
  return addend_at(layout, mesh, static_cast<std::size_t>(element_count(mesh) - 1)) + 1;
}

Provenance::Provenance(const PreparedPlan& prepared, const Graph& graph)
    : prepared_(prepared),
      plan_(prepared.plan),
      graph_(graph),
      claims_(graph.nodes.size(), nullptr),
      results_(prepared.pairing) {
  for (const NodeId id : graph.nodes.ids()) {
    const Graph::Node& node = graph.nodes[id];
    const auto* input = std::get_if<Graph::Input>(&node.work);
    const bool is_move = std::holds_alternative<Graph::Move>(node.work);
    sources_.add(input     ? inputs_.try_emplace(input->name, id).first->second
                 : is_move ? sources_[node.operands[0]]
                           : id);
  }
  for (const Rank rank : plan_.ranks.ids()) {
    const RankPlan& own = plan_.ranks[rank];
    Table<BufferId, Writer>& writers = writers_[writers_.add(Table<BufferId, Writer>(own.buffers.size()))];
    for (const TaskId task : own.tasks.ids()) {
      for_each_access(own, own.tasks[task], [&](const Access& access) {
        Writer& writer = writers[access.buffer];
        if (access.use == Use::read) return;
        writer = writer.is_shared || writer.task != none<TaskId> ? Writer{.is_shared = true} : Writer{task};
      });
      const auto* compute = std::get_if<Compute>(&own.tasks[task].work);
      if (!compute || compute->outputs.count == 0) continue;
      const std::optional<Claim>& claim = plan_.kernels[compute->kernel].claim;
      if (claim && is_well_formed(*claim, rank) && !claims_[claim->node]) claims_[claim->node] = &*claim;
    }
  }
}

bool Provenance::is_well_formed(const Claim& claim, Rank rank) const {
  if (!graph_.nodes.has(claim.node)) return false;
  const Graph::Node& node = graph_.nodes[claim.node];
  const Placement& placement = graph_.placements[node.placement];
  return position_of(placement, rank) && is_layout_of(claim.layouts.result, node.type.shape, placement.mesh);
}

NodeId Provenance::input_named(std::string_view name) const {
  const auto input = inputs_.find(name);
  return input == inputs_.end() ? none<NodeId> : input->second;
}

Patch Provenance::whole_value(NodeId node, const Box& held) const {
  const NodeId source = sources_[node];
  const Claim* claim = claims_[source];
  const Shape& mesh = graph_.placements[graph_.nodes[source].placement].mesh;
  return patch_of(source, held, 0, claim ? addend_count(claim->layouts.result, mesh) : 1);
}

const Contents* Provenance::contents_of(Rank rank, BufferId buffer) {
  // No compiler chains so many moves, and a cycle of them finds its own entry still empty.
  constexpr std::uint32_t longest_chain = 200;
  const auto [entry, is_new] = known_.try_emplace({rank, buffer});
  if (is_new && depth_ < longest_chain) {
    ++depth_;
    entry->second = derive(rank, buffer);
    --depth_;
  }
  return entry->second ? &*entry->second : nullptr;
}

std::optional<Contents> Provenance::derive(Rank rank, BufferId id) {
  const Buffer& buffer = plan_.ranks[rank].buffers[id];
  if (buffer.initially == Initially::input) {
    return plan_.inputs[buffer.input].box.shape == plan_.types[buffer.type].shape
               ? input_contents(buffer.input, buffer)
               : std::nullopt;
  }
  const Writer& writer = writers_[rank][id];
  if (writer.task == none<TaskId>) {
    return buffer.initially == Initially::zero && !writer.is_shared ? std::optional(Contents{})
                                                                    : std::nullopt;
  }
  // One that starts out written is state, so its readers get what was written a step earlier.
  if (buffer.initially == Initially::zero) return std::nullopt;
  std::optional<Contents> contents = written_by(rank, writer.task, id);
  // A buffer with one value a step keeps only the last of the micro-batches that are written to it.
  for (std::size_t i = 0; contents && i < contents->size() && buffer.rate != graph_.microbatches; ++i) {
    Patch& patch = (*contents)[i];
    if (graph_.nodes[patch.node].timing == Graph::Timing::each_microbatch &&
        patch.microbatch == Patch::own_microbatch) {
      patch.microbatch = graph_.microbatches - 1;
    }
  }
  return contents;
}

std::optional<Contents> Provenance::written_by(Rank rank, TaskId id, BufferId buffer) {
  const RankPlan& own = plan_.ranks[rank];
  const Task& task = own.tasks[id];
  for (const PartyId party : prepared_.pairing.parties_of(prepared_.acts.id(rank, id, 0))) {
    if (prepared_.pairing.buffer_taken_by(party) == buffer) return received(party);
  }
  const auto* compute = std::get_if<Compute>(&task.work);
  if (!compute) return std::nullopt;
  const Kernel& kernel = plan_.kernels[compute->kernel];
  if (kernel.claim) return claimed_contents(*kernel.claim, rank);
  if (kernel.accumulates) return std::nullopt;
  if (const auto* how = std::get_if<Rearrange>(&kernel.function)) return rearranged(rank, task, *how);
  const Shape& shape = plan_.type_of(rank, buffer).shape;
  if (const auto* feed = std::get_if<Feed>(&kernel.function);
      feed && plan_.inputs[feed->input].box.shape == shape) {
    return input_contents(feed->input, own.buffers[buffer]);
  }
  if (!std::holds_alternative<Copy>(kernel.function)) return std::nullopt;
  const BufferId original = own.inputs_of(*compute)[0];
  const Contents* contents =
      plan_.type_of(rank, original).shape == shape ? contents_of(rank, original) : nullptr;
  return contents ? std::optional(*contents) : std::nullopt;
}

const Shape* Provenance::other_shape_in(Rank rank, BufferId buffer) {
  const Pairing& pairing = prepared_.pairing;
  const TaskId writer = writer_of(rank, buffer);
  if (writer == none<TaskId>) return nullptr;
  const Shape& own = plan_.type_of(rank, buffer).shape;
  for (const PartyId party : pairing.parties_of(prepared_.acts.id(rank, writer, 0))) {
    if (pairing.buffer_taken_by(party) != buffer || !is_steady(party)) continue;
    if (!pairing.message_of(party) && pairing.collective_of(party)->pattern != Pattern::all_reduce) continue;
    const PartyId giver = pairing.message_of(party) ? pairing.partner_of(party)
                                                    : pairing.members_of(pairing.meeting_of(party)).front();
    const BufferId given = pairing.buffer_given_by(giver);
    if (given == none<BufferId>) continue;
    const Shape& shape = plan_.type_of(pairing.rank_of(giver), given).shape;
    if (shape == own || element_count(shape) != element_count(own)) continue;
    const Contents* contents = contents_of(pairing.rank_of(giver), given);
    if (contents && contents->size() == 1) return &shape;
  }
  return nullptr;
}

std::optional<Contents> Provenance::input_contents(InputId id, const Buffer& buffer) const {
  const Input& input = plan_.inputs[id];
  const NodeId node = input_named(plan_.names[input.name]);
  if (node == none<NodeId> || input.box.shape.size() != graph_.nodes[node].type.shape.size())
    return std::nullopt;
  // State would keep a feed's first step for ever, and a feed would undo a variable's updates.
  const bool is_state = buffer.initially == Initially::input;
  if (is_state == (graph_.nodes[node].timing == Graph::Timing::each_microbatch)) return std::nullopt;
  Patch patch = patch_of(node, input.box, 0, 1);
  // A feed that does not move on by one micro-batch with each act is right for the first alone.
  const bool is_cut = whole_type(graph_, node) != graph_.nodes[node].type;
  if (is_cut &&
      (buffer.rate != graph_.microbatches || input.rows_per_act != graph_.nodes[node].type.shape[0]))
    patch.microbatch = 0;
  Contents contents;
  add_patch(contents, std::move(patch));
  return contents;
}

std::optional<Contents> Provenance::claimed_contents(const Claim& claim, Rank rank) const {
  if (!is_well_formed(claim, rank)) return std::nullopt;
  const Graph::Node& node = graph_.nodes[claim.node];
  const Placement& placement = graph_.placements[node.placement];
  const std::size_t position = *position_of(placement, rank);
  const Layout& layout = claim.layouts.result;
  Contents contents;
  add_patch(contents, patch_of(claim.node, box_held(node.type.shape, layout, placement.mesh, position),
                               addend_at(layout, placement.mesh, position), 1));
  return contents;
}

std::optional<Contents> Provenance::rearranged(Rank rank, const Task& task, const Rearrange& how) {
  struct Operand {
    BufferId buffer;
    std::uint32_t microbatch;
  };
  const RankPlan& own = plan_.ranks[rank];
  std::vector<Operand> operands;
  for (const BufferId input : own.inputs_of(std::get<Compute>(task.work))) {
    const std::uint32_t run = values_of(own.buffers[input], task, 0).count;
    if (run > 1 && run != graph_.microbatches) return std::nullopt;
    for (std::uint32_t i = 0; i < run; ++i) operands.push_back({input, run > 1 ? i : Patch::own_microbatch});
  }
  Contents result;
  for (const Rearrange::Piece& piece : how.pieces) {
    const Contents* source = contents_of(rank, operands[piece.operand].buffer);
    if (!source || std::ranges::any_of(
                       *source, [&](const Patch& patch) { return patch.shift.size() != piece.to.size(); }))
      return std::nullopt;
    Contents dated = *source;
    for (Patch& patch : dated) {
      const bool varies = graph_.nodes[patch.node].timing == Graph::Timing::each_microbatch;
      if (varies && patch.microbatch == Patch::own_microbatch)
        patch.microbatch = operands[piece.operand].microbatch;
      if (__builtin_mul_overflow(patch.divisor, how.divisor, &patch.divisor)) return std::nullopt;
    }
    add_moved(result, dated, piece.from, piece.to);
  }
  return result;
}

// Null unless the party gives a buffer of this shape, since only then do positions carry over.
const Contents* Provenance::given_by(PartyId party, const Shape& shape) {
  const BufferId buffer = party == none<PartyId> ? none<BufferId> : prepared_.pairing.buffer_given_by(party);
  if (buffer == none<BufferId> || plan_.type_of(prepared_.pairing.rank_of(party), buffer).shape != shape)
    return nullptr;
  const Contents* contents = contents_of(prepared_.pairing.rank_of(party), buffer);
  return contents && (contents->empty() || contents->front().shift.size() == shape.size()) ? contents
                                                                                           : nullptr;
}

// What a task's first act gets stands for its other acts only if they all meet the same tasks.
bool Provenance::is_steady(PartyId party) {
  const Pairing& pairing = prepared_.pairing;
  const MeetingId first = pairing.meeting_of(party);
  const auto [steady, is_new] = steady_.try_emplace(first, pairing.is_complete(first));
  const auto task_of = [&](PartyId member) { return &prepared_.acts.task(pairing.act_of(member)); };
  const std::size_t parties_per_act = pairing.parties_of(pairing.act_of(party)).size();
  for (std::uint32_t act = 1; is_new && steady->second && act < task_of(party)->acts; ++act) {
    const MeetingId later = pairing.meeting_of(id_at<PartyId>(index(party) + act * parties_per_act));
    steady->second =
        std::ranges::equal(pairing.members_of(first), pairing.members_of(later), {}, task_of, task_of);
  }
  return steady->second;
}

std::optional<Contents> Provenance::received(PartyId party) {
  const Pairing& pairing = prepared_.pairing;
  if (!is_steady(party)) return std::nullopt;
  if (!pairing.message_of(party)) return collected(party);
  const Contents* sent = given_by(
      pairing.partner_of(party), plan_.type_of(pairing.rank_of(party), pairing.buffer_taken_by(party)).shape);
  return sent ? std::optional(*sent) : std::nullopt;
}

std::optional<Contents> Provenance::collected(PartyId party) {
  const Pairing& pairing = prepared_.pairing;
  const Collective& collective = *pairing.collective_of(party);
  const Rank rank = pairing.rank_of(party);
  if (collective.leaves_output_undefined_on(rank) || !is_agreed(pairing.meeting_of(party)))
    return std::nullopt;
  Boxes boxes{*this};
  Boxes::Value taken = results_.taken_by(party, boxes);
  if (!taken || taken->shape != plan_.type_of(rank, collective.output).shape) return std::nullopt;
  return std::move(taken->contents);
}

bool Provenance::is_agreed(MeetingId meeting) {
  const auto [agreed, is_new] = agreed_.try_emplace(meeting);
  if (is_new) agreed->second = members_agree(plan_, prepared_.pairing, meeting);
  return agreed->second;
}

Provenance::Boxes::Value Provenance::Boxes::given_by(PartyId party) const {
  const Pairing& pairing = provenance.prepared_.pairing;
  if (pairing.collective_of(party)->splits.count > 0) return std::nullopt;
  const Shape& shape = provenance.plan_.type_of(pairing.rank_of(party), pairing.buffer_given_by(party)).shape;
  const Contents* given = provenance.given_by(party, shape);
  return given ? Value({shape, *given}) : std::nullopt;
}

Provenance::Boxes::Value Provenance::Boxes::cut(const Value& whole, const Cut& cut) {
  if (!whole || !splits_into(whole->shape, cut.parts)) return std::nullopt;
  const Box block = block_of(whole->shape, cut.position, cut.parts);
  Filled part{block.shape};
  add_moved(part.contents, whole->contents, block, Shape(block.shape.size()));
  return part;
}

Provenance::Boxes::Value Provenance::Boxes::stack(std::span<const Value> parts) {
  if (!have_one_shape(parts) || parts[0]->shape.empty()) return std::nullopt;
  Filled whole{parts[0]->shape};
  whole.shape[0] *= std::ssize(parts);
  std::int64_t place = 0;
  for (const Value& part : parts)
    add_moved(whole.contents, part->contents, whole_box(part->shape),
              block_of(whole.shape, place++, std::ssize(parts)).begin);
  return whole;
}

Provenance::Boxes::Value Provenance::Boxes::reduce(Reduction reduction, std::span<const Value> parts) {
  if (reduction != Reduction::sum || !have_one_shape(parts)) return std::nullopt;
  Filled sum{parts[0]->shape};
  // Taking the parts' first patches first keeps neighbours together where each has one for each micro-batch.
  const std::size_t most = std::ranges::max(
      parts | std::views::transform([](const Value& part) { return part->contents.size(); }));
  for (std::size_t i = 0; i < most; ++i) {
    for (const Value& part : parts) {
      if (i < part->contents.size())
        add_moved(sum.contents, {part->contents[i]}, whole_box(sum.shape), Shape(sum.shape.size()));
    }
  }
  return sum;
}

bool Provenance::Boxes::have_one_shape(std::span<const Value> parts) {
  return std::ranges::all_of(parts,
                             [&](const Value& part) { return part && part->shape == parts[0]->shape; });
}

}  // namespace rehearse::detail
