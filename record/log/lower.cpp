#include "record/log/lower.h"

#include <algorithm>
#include <istream>
#include <mutex>

#include "plan/program_builder.h"
#include "plan/quoted_lines.h"
#include "record/log/reader.h"
#include "record/log/validate.h"
#include "record/log/views.h"

namespace rehearse::detail::call_log {
namespace {

// The entry of a table that grows as it is used, and is none until it is set.
template <class Id, class T>
T& memo(Table<Id, T>& table, Id id) {
  if (!table.has(id)) table.items.resize(index(id) + 1, none<T>);
  return table[id];
}

// Hands each action to `ProgramBuilder`, which has the rules.
class Lowerer final : public Listener {
 public:
  Lowerer(const Declarations& declared, std::optional<Backend> backend, const Limits& limits)
      : declared_(declared),
        backend_(backend),
        plan_(backend.value_or(declared.header().backend), Arithmetic::modular, declared.header().ranks,
              limits) {}

  void begin_rank(Rank rank) override { own_.emplace(plan_, rank); }

  void on(const MessageCall& messages, HandleId handle) override {
    const CallOptions options = begin_call(messages.call, handle, messages.is_batch);
    const SiteId site = site_of(messages.call.stack);
    requests_.clear();
    for (const Transfer& transfer : messages.transfers) {
      requests_.push_back({.direction = transfer.direction,
                           .peer = declared_.groups()[options.group].members[transfer.peer],
                           .buffer = buffer_of(transfer.operand, messages.call.stack),
                           .tag = transfer.tag,
                           .site = site});
    }
    keep(handle, own_->builder.exchange(requests_, options, site));
  }

  void on(const CollectiveCall& collective, HandleId handle) override {
    const CallOptions options = begin_call(collective.call, handle, false);
    const FrameId stack = collective.call.stack;
    CollectiveRequest request{.pattern = collective.pattern,
                              .reduction = collective.reduction,
                              .splits = {collective.splits.begin(), collective.splits.end()}};
    if (has_root(request.pattern)) request.root = declared_.groups()[options.group].members[collective.root];
    if (collective.input) request.input = buffer_of(*collective.input, stack);
    if (collective.output)
      request.output = buffer_of(*collective.output, stack, request.pattern == Pattern::all_to_all);
    if (works_in_place(request.pattern)) request.output = request.input;
    keep(handle, own_->builder.collective(request, options, site_of(stack)));
  }

  void on(const KernelLaunch& kernel) override {
    const bool is_on_host = kernel.processor != Processor::device;
    select(kernel.stream);
    if (is_on_host && !moves_to_device()) own_->builder.select_stream(own_->builder.host());
    inputs_.clear();
    outputs_.clear();
    for (const Operand& operand : kernel.accesses.reads) inputs_.push_back(buffer_of(operand, kernel.stack));
    for (const Operand& operand : kernel.accesses.writes)
      outputs_.push_back(buffer_of(operand, kernel.stack));
    // An operator on lists may be given one tensor twice.
    std::ranges::sort(outputs_);
    outputs_.erase(std::ranges::unique(outputs_).begin(), outputs_.end());
    if (outputs_.empty()) outputs_.push_back(buffer_of(Operand{}, kernel.stack));  // A plan's kernel has one.
    const StringId name = declared_.string_of(kernel.name);
    KernelId& id = memo(kernels_, name);
    if (id == none<KernelId>) id = plan_.kernel({.function = Opaque{plan_.name(declared_[name])}, .cost = 1});
    const TaskId task = own_->builder.kernel(id, inputs_, outputs_, site_of(kernel.stack));
    if (kernel.processor == Processor::host_for_value && moves_to_device())
      own_->builder.synchronize(task, site_of(kernel.stack));
  }

  void on(const EventRecord& event, HandleId handle) override {
    select(event.stream);
    keep(handle, own_->builder.record());
  }

  void on(const StreamWait& wait) override {
    select(wait.stream);
    own_->builder.wait(own_->handles[wait.handle], site_of(wait.stack));
  }

  void on(const HostWait& wait) override {
    if (wait.handle != none<HandleId>)
      return own_->builder.synchronize(own_->handles[wait.handle], site_of(wait.stack));
    // It waits for the device, and so for no call of gloo's or MPI's.
    if (own_->builder.has_streams()) own_->builder.synchronize_all(site_of(wait.stack));
  }

  void on(const RecordStream& use) override {
    own_->builder.record_stream(allocation_of(use.allocation), lane_of(use.stream));
  }

  void on(const Deallocation& deallocation) override {
    own_->builder.free(allocation_of(deallocation.allocation), site_of(deallocation.stack));
  }

  void on(const GroupMaking& making) override {
    own_->builder.make_group(group_of(making.parent), site_of(making.stack));
  }

  void end_rank(Extent extent) override {
    RankPlan& rank = plan_[own_->rank];
    rank.extent = extent;
    own_->builder.add_misuses_to(misuses_);
    own_.reset();
    rank = RankPlan(rank);  // A copy's arrays have no slack.
  }

  Job finish() && {
    Plan plan = std::move(plan_).finish();
    lines_.finish(plan);
    std::vector<Finding> findings = findings_of(plan, misuses_);
    return {.plan = std::move(plan), .findings = std::move(findings)};
  }

 private:
  struct OnRank {
    OnRank(PlanBuilder& plan, Rank own)
        : rank(own),
          builder(plan, own,
                  {.has_streams = has_streams(plan.plan().world().backend),
                   .sets_groups_up = true,
                   .is_connected = false}) {}

    Rank rank;
    ProgramBuilder builder;
    std::map<StreamId, LaneId> lanes;
    Table<HandleId, ProgramBuilder::Handle> handles;
    Table<AllocationId, BufferId> allocations;
    Views views;
    Table<ViewId, BufferId> buffers;
  };

  // A job that ran on the host alone is checked under NCCL's rules as if all of its tensors were on the
  // device.
  bool moves_to_device() const {
    return own_->builder.has_streams() && !has_streams(declared_.header().backend);
  }

  GroupId group_of(OwnGroupId own) {
    const GroupId id = declared_.group_of(own);
    while (!plan_.plan().groups.has(id)) {
      const JobGroup& group = declared_.groups().items[plan_.plan().groups.size()];
      plan_.group(group.name, group.members, backend_.value_or(group.backend));
    }
    return id;
  }

  CallOptions begin_call(const Call& call, HandleId handle, bool is_batch) {
    select(call.stream);
    return {.group = group_of(call.group),
            .blocking = handle == none<HandleId>,
            .batched = is_batch,
            .is_on_device = !call.is_on_host || moves_to_device()};
  }

  void keep(HandleId handle, ProgramBuilder::Handle task) {
    if (handle != none<HandleId>) memo(own_->handles, handle) = task;
  }

  LaneId lane_of(StreamId stream) {
    const auto [lane, is_new] = own_->lanes.try_emplace(stream);
    if (is_new) lane->second = own_->builder.stream_named(declared_[declared_.name_of(stream)]);
    return lane->second;
  }

  void select(StreamId stream) { own_->builder.select_stream(lane_of(stream)); }

  SiteId site_of(FrameId stack) {
    SiteId& site = memo(sites_, declared_.line_of(stack));
    if (site == none<SiteId>) site = site_of(stack, none<TextId>);
    return site;
  }

  SiteId site_of(FrameId stack, TextId variable) {
    const SourceLine& line = declared_[declared_.line_of(stack)];
    const std::string& name = declared_[declared_.string_of(variable)];
    return lines_.site(plan_, lines_.add(plan_, declared_[line.file], line.number, declared_[line.text]),
                       name.empty() ? none<NameId> : plan_.name(name));
  }

  TypeId type_of(DType dtype, std::uint64_t count) {
    return plan_.type({dtype, {static_cast<std::int64_t>(count)}});
  }

  // A log has no values, so nothing is taken to be unwritten.
  BufferId fresh_buffer(TypeId type, SiteId site) {
    return own_->builder.buffer({.type = type, .site = site, .initially = Initially::zero});
  }

  BufferId allocation_of(AllocationId id) {
    BufferId& buffer = memo(own_->allocations, id);
    if (buffer != none<BufferId>) return buffer;
    const Allocation& allocation = declared_.allocation(id);
    const LaneId current = own_->builder.current_stream();
    select(allocation.stream);
    buffer = fresh_buffer(type_of(DType::u8, allocation.bytes), site_of(allocation.stack));
    own_->builder.select_stream(current);
    return buffer;
  }

  BufferId buffer_of(const Operand& operand, FrameId stack, bool stands_apart = false) {
    if (operand.ranges.empty())
      return fresh_buffer(type_of(operand.dtype, operand.count), site_of(stack, operand.name));
    const ViewId view = own_->views.id_of(operand, stands_apart);
    if (own_->buffers.has(view)) return own_->buffers[view];
    std::vector<ByteRange> ranges;
    for (const Range& range : operand.ranges)
      append_range(ranges,
                   {allocation_of(range.allocation), range.count, range.offset, range.length, range.stride});
    own_->buffers.add(own_->builder.view(
        {.type = type_of(operand.dtype, operand.count), .site = site_of(stack, operand.name)}, ranges));
    return own_->buffers[view];
  }

  const Declarations& declared_;
  std::optional<Backend> backend_;
  PlanBuilder plan_;
  QuotedLines lines_;
  Table<LineId, SiteId> sites_;
  Table<StringId, KernelId> kernels_;
  Misuses misuses_;
  std::optional<OnRank> own_;
  // These only lend their memory.
  std::vector<MessageRequest> requests_;
  std::vector<BufferId> inputs_;
  std::vector<BufferId> outputs_;
};

}  // namespace

Scenario open_log(std::shared_ptr<std::istream> in, const std::string& path, std::optional<Backend> backend,
                  const Limits& limits) {
  const Header header = BlockReader(*in, path, limits).header();
  const auto lower = [=, in = std::move(in), turn = std::make_shared<std::mutex>()](const Picker&) {
    const std::scoped_lock lock(*turn);
    LogReader reader(*in, path, limits);
    Lowerer lowerer(reader.declared(), backend, limits);
    std::vector<std::string> omissions = reader.read(lowerer);
    Job job = std::move(lowerer).finish();
    job.omissions = std::move(omissions);
    return job;
  };
  return {.lower = lower, .backend = backend.value_or(header.backend), .is_connected = false};
}

}  // namespace rehearse::detail::call_log
