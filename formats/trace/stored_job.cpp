#include "formats/trace/stored_job.h"

#include <algorithm>

#include "formats/trace/stored_finding.h"
#include "graph/graph.h"
#include "plan/recording.h"

// Users keep files in this form. To change it, raise the version of traces and saved plans, and read the old
// form in a migration, as `version_1.cpp` does.
namespace rehearse::detail {

void fields(Archive& archive, Location& location) { archive(location.line, location.column, location.width); }
void fields(Archive& archive, Box& box) { archive(box.begin, box.shape); }
void fields(Archive& archive, Operator& op) { archive(op.name, op.attributes); }

void fields(Archive& archive, TensorType& type) {
  archive.choice(type.dtype, DType::u8);
  archive(type.shape);
}

void fields(Archive& archive, Tensor& tensor) {
  TensorType type = tensor.type();
  archive(type);
  const std::string_view bytes =
      archive.bytes({reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()});
  if (!archive.is_reading()) return;
  check_type(type);
  const bool is_valid = type.dtype != DType::boolean ||
                        std::ranges::all_of(bytes, [](char byte) { return byte == 0 || byte == 1; });
  if (!is_valid || bytes.size() != type.bytes()) Archive::refuse();
  tensor = Tensor(type);
  std::ranges::copy(std::as_bytes(std::span(bytes)), tensor.bytes().begin());
}

// The logical graph.

void fields(Archive& archive, Placement& placement) { archive(placement.mesh, placement.ranks); }
void fields(Archive& archive, Graph::Output& output) { archive(output.name, output.node, output.location); }
void fields(Archive& archive, Graph::Update& update) { archive(update.variable, update.value); }

void fields(Archive& archive, AxisLayout& layout) {
  archive.choice(layout.form, AxisLayout::Form::partial);
  archive(layout.axis);
}

void fields(Archive& archive, Graph::Input& input) {
  archive.choice(input.role, Graph::Role::constant);
  archive(input.name);
  if (archive.number(input.value ? 1 : 0, 1) == 0) return;
  Tensor read;
  archive(archive.is_reading() ? read : const_cast<Tensor&>(*input.value));
  if (archive.is_reading()) input.value = std::move(read);
}

void fields(Archive& archive, Graph::Node& node) {
  archive.choice(node.timing, Graph::Timing::after);
  archive.choice(node.pass, Graph::Pass::update);
  archive(node.work, node.operands, node.type, node.placement, node.layout, node.origin, node.location);
  if (archive.version() > 3) archive(node.scope, node.block);
}

void fields(Archive& archive, Graph& graph) {
  archive(graph.steps, graph.microbatches, graph.placements, graph.nodes, graph.fetches, graph.updates);
}

// One rank's plan.

void fields(Archive& archive, Stretch& stretch) { archive(stretch.first, stretch.count); }
void fields(Archive& archive, Compute& compute) { archive(compute.kernel, compute.inputs, compute.outputs); }
void fields(Archive& archive, Exchange& exchange) { archive(exchange.messages); }
void fields(Archive& archive, Wait& wait) { archive(wait.is_transient); }
void fields(Archive& archive, Free& free) { archive(free.buffer); }

void fields(Archive& archive, Task& task) {
  archive.choice(task.role, Role::compute);
  archive(task.work, task.site, task.lane, task.acts, task.detached);
}

void fields(Archive& archive, Edge& edge) {
  archive.choice(edge.kind, EdgeKind::queue);
  archive(edge.from, edge.to, edge.depth, edge.site);
}

void fields(Archive& archive, Message& message) {
  archive.choice(message.direction, Direction::receive);
  archive.choice(message.rules.mode, SendMode::buffered);
  archive(message.rules.accepts_less, message.rules.is_wildcard, message.peer, message.channel,
          message.buffer, message.site);
}

void fields(Archive& archive, Collective& collective) {
  archive.choice(collective.pattern, Pattern::new_group);
  archive.choice(collective.reduction, Reduction::max);
  archive(collective.is_nonblocking, collective.channel, collective.root, collective.input, collective.output,
          collective.splits);
}

void fields(Archive& archive, Lane& lane) {
  archive.choice(lane.kind, LaneKind::allocator);
  archive(lane.name, lane.order);
}

void fields(Archive& archive, Buffer& buffer) {
  archive.choice(buffer.initially, Initially::input);
  archive(buffer.type, buffer.site, buffer.input, buffer.meaning, buffer.microbatch, buffer.is_activation,
          buffer.rate, buffer.slots, buffer.ranges);
}

void fields(Archive& archive, ByteRange& range) {
  archive(range.allocation, range.count, range.offset, range.length, range.stride);
}

void fields(Archive& archive, RankPlan& rank) {
  archive.choice(rank.extent, Extent::cut_off);
  archive(rank.tasks, rank.edges, rank.lanes, rank.buffers, rank.operands, rank.messages, rank.splits,
          rank.ranges, rank.first_after_gap);
}

// What a call log adds.

void fields(Archive& archive, StackTable::Entry& entry) {
  archive.choice(entry.owner, FrameOwner::plumbing);
  archive(entry.caller, entry.file, entry.function, entry.line, entry.outline, entry.call);
}

void fields(Archive& archive, StackTable& table) { archive(table.texts, table.entries); }
void fields(Archive& archive, RankRecording::SideCall& call) { archive(call.call, call.stream); }
void fields(Archive& archive, RankRecording::MemoryLevel& level) { archive(level.before, level.bytes); }

void fields(Archive& archive, RankRecording::Tenancy& tenancy) {
  archive(tenancy.since, tenancy.site, tenancy.allocation, tenancy.offset, tenancy.length);
}

void fields(Archive& archive, RankRecording& rank) {
  archive(rank.tenancies, rank.side_calls, rank.library_streams, rank.memory, rank.peaks.allocated,
          rank.peaks.reserved);
}

void fields(Archive& archive, Recording& recording) {
  archive(recording.stack_table, recording.stacks, recording.ranks, recording.notes);
}

// What the ranks share.

void fields(Archive& archive, Opaque& opaque) { archive(opaque.name); }
void fields(Archive& archive, Scale& scale) { archive(scale.factor.numerator, scale.factor.denominator); }
void fields(Archive& archive, Part& part) { archive(part.position); }
void fields(Archive& archive, Feed& feed) { archive(feed.input); }
void fields(Archive& archive, Fetch& fetch) { archive(fetch.name); }
void fields(Archive& archive, Rearrange::Piece& piece) { archive(piece.operand, piece.from, piece.to); }
void fields(Archive& archive, Rearrange& rearrange) { archive(rearrange.pieces, rearrange.divisor); }
void fields(Archive& archive, Claim& claim) {
  archive(claim.node, claim.layouts.operands, claim.layouts.result);
}
void fields(Archive& archive, Workload& workload) { archive(workload.flops, workload.crosses_the_bus); }
void fields(Archive& archive, Kernel& kernel) {
  archive(kernel.function, kernel.cost, kernel.accumulates, kernel.claim);
  if (archive.version() > 1) archive(kernel.workload);
}
void fields(Archive& archive, Site& site) { archive(site.source, site.location, site.label, site.variable); }
void fields(Archive& archive, Input& input) { archive(input.name, input.box, input.rows_per_act); }
void fields(Archive& archive, Group& group) {
  std::vector<Rank> members = group.members.ranks();
  archive.choice(group.backend, Backend::mpi);
  archive(group.name, members);
  if (archive.is_reading()) group.members = Members(std::move(members));
}

void fields(Archive& archive, Channel& channel) {
  archive.choice(channel.traffic, Traffic::first_use);
  archive(channel.group, channel.tag);
}

void fields(Archive& archive, Fault& fault) {
  archive.choice(fault.type, Fault::Type::crash);
  archive(fault.rank, fault.peer, fault.amount, fault.task, fault.act);
}

void fields(Archive& archive, Plan& plan) {
  archive.choice(plan.arithmetic, Arithmetic::modular);
  archive(plan.steps, plan.repeats, plan.sources, plan.names, plan.sites, plan.types, plan.kernels,
          plan.inputs, plan.groups, plan.channels, plan.ranks, plan.faults, plan.recording);
}

// The job.

void fields(Archive& archive, ReferenceProgram::Output& output) { archive(output.fetch, output.owners); }
void fields(Archive& archive, ReferenceProgram& reference) { archive(reference.plan, reference.outputs); }
void fields(Archive& archive, Pick& pick) { archive(pick.rank, pick.location, pick.text); }
void fields(Archive& archive, Reference& reference) {
  std::shared_ptr<const ReferenceProgram> program = reference.program();
  std::shared_ptr<const Graph> graph = reference.graph();
  archive(program, graph);
  if (archive.is_reading()) reference = Reference(std::move(program), std::move(graph));
}

void fields(Archive& archive, Job& job) {
  archive.choice(job.client, Client::single);
  std::vector<Kind> checked(job.checked_by_reader.begin(), job.checked_by_reader.end());
  archive(job.plan, job.reference, job.findings, job.picks, checked, job.memory_limit);
  if (archive.is_reading()) job.checked_by_reader.insert(checked.begin(), checked.end());
}

}  // namespace rehearse::detail
