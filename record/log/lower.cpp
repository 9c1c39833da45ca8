#include "record/log/lower.h"

#include <fmt/core.h>

#include <algorithm>
#include <istream>
#include <mutex>

#include "plan/causes/cause.h"
#include "plan/program_builder.h"
#include "plan/recording.h"
#include "record/log/cuda/relays.h"
#include "record/log/cuda/unknown_kernels.h"
#include "record/log/cuda/unseen_orders.h"
#include "record/log/failures.h"
#include "record/log/landings.h"
#include "record/log/marks/judge.h"
#include "record/log/marks/lowering.h"
#include "record/log/memo.h"
#include "record/log/mpi/early_calls.h"
#include "record/log/mpi/lowering.h"
#include "record/log/mpi/ready_sends.h"
#include "record/log/mpi/search.h"
#include "record/log/mpi/survey.h"
#include "record/log/rank_buffers.h"
#include "record/log/reader.h"
#include "record/log/swaps.h"
#include "record/log/validate.h"
#include "record/log/values.h"

namespace rehearse::detail::call_log {
namespace {

// Threads need their calls laid out in another way from the start, which would slow every other log down.
struct HasThreads : std::exception {};
// Likewise MPI's calls and a runtime's marks need a survey first.
struct HasMpi : std::exception {};

// Hands each action to `ProgramBuilder`, which has the rules.
class Lowerer final : public Listener {
 public:
  Lowerer(const Declarations& declared, std::optional<Backend> backend, bool has_threads,
          const Limits& limits)
      : declared_(declared),
        backend_(backend),
        has_threads_(has_threads),
        limits_(limits),
        plan_(backend.value_or(declared.header().backend), Arithmetic::modular, declared.header().ranks,
              limits) {}

  // The execution must outlive this, and learns which tasks its calls become.
  void take_mpi_from(mpi::Execution& execution, const mpi::Faults& faults) {
    mpi_faults_ = &faults;
    unwatched_ = execution.unwatched;
    mpi_.emplace(
        execution, faults, plan_,
        mpi::Lowering::Services{
            [this](const mpi::Origin& origin) { return sites_.of_call(origin.stack, origin.function); },
            [this](GroupId group) { declare(group); }, std::bind_front(&Lowerer::access_memory, this)});
  }

  void on(const MpiRecord& record) override {
    if (!mpi_) throw HasMpi();
    mpi_->lower(record, own_->builder);
  }

  // They must outlive this.
  void gather_marks_in(marks::Marks& marks) { marks_ = &marks; }

  void on(const Mark& mark) override {
    if (!marks_) throw HasMpi();
    own_->marks->lower(mark);
  }

  void begin_rank(Rank rank) override {
    open_rank(rank);
    swaps_.begin_rank(rank);
  }

  // Nothing has been added to the plan yet.
  void on(const FurtherRanks& further) override {
    require_own_rules();
    const std::uint32_t ranks = declared_.header().ranks;
    plan_ = PlanBuilder(plan_.plan().world().backend, Arithmetic::modular,
                        ranks + static_cast<std::uint32_t>(further.gpus.size()), limits_);
    open_rank(Rank{0});
    recording_.notes.push_back(note_on_further_ranks(ranks, further.gpus));
  }

  void on(const MessageCall& messages, HandleId handle) override {
    const CallOptions options = begin_call(messages.call, handle, messages.is_batch);
    const SiteId site = sites_.of(messages.call.stack);
    requests_.clear();
    for (const Transfer& transfer : messages.transfers) {
      requests_.push_back({.direction = transfer.direction,
                           .peer = declared_.groups()[options.group].members[transfer.peer],
                           .buffer = own_->buffers.of(transfer.operand, messages.call.stack),
                           .tag = transfer.tag,
                           .site = site});
    }
    if (const Relay* relay = relay_of(messages.call.group))
      return keep(handle, own_->relays.exchange(*relay, requests_, options, site));
    const TaskId task = end_call(messages.call, handle, own_->builder.exchange(requests_, options, site));
    swaps_.add(messages, task);
    const bool ignores_tags = has_streams(plan_.plan().groups[options.group].backend);
    for (std::uint32_t part = 0; part < messages.transfers.size(); ++part) {
      const Transfer& transfer = messages.transfers[part];
      note_landing(task, part, ignores_tags ? transfer.tag : 0, transfer.operand);
    }
  }

  void on(const CollectiveCall& collective, HandleId handle) override {
    const CallOptions options = begin_call(collective.call, handle, false);
    const FrameId stack = collective.call.stack;
    CollectiveRequest request{.pattern = collective.pattern,
                              .reduction = collective.reduction,
                              .splits = {collective.splits.begin(), collective.splits.end()}};
    if (has_root(request.pattern)) request.root = declared_.groups()[options.group].members[collective.root];
    if (collective.input) request.input = own_->buffers.of(*collective.input, stack);
    if (collective.output)
      request.output = own_->buffers.of(*collective.output, stack, request.pattern == Pattern::all_to_all);
    if (works_in_place(request.pattern)) request.output = request.input;
    if (const Relay* relay = relay_of(collective.call.group))
      return keep(handle, own_->relays.collective(*relay, request, options, sites_.of(stack)));
    const TaskId task =
        end_call(collective.call, handle, own_->builder.collective(request, options, sites_.of(stack)));
    swaps_.add(collective, task);
    if (works_in_place(request.pattern) && collective.input) note_landing(task, 0, 0, *collective.input);
  }

  void on(const KernelLaunch& kernel) override {
    select(kernel.stream, kernel.processor != Processor::device);
    swaps_.add(kernel);
    take_buffers(kernel.accesses, kernel.stack);
    const TaskId task = own_->builder.kernel(kernel_for(kernel), inputs_, outputs_, sites_.of(kernel.stack));
    if (kernel.processor == Processor::host_for_value && moves_to_device())
      own_->builder.synchronize(task, sites_.of(kernel.stack));
  }

  void on(const UnknownKernel& unknown) override {
    const KernelLaunch& kernel = unknown.launch;
    select(kernel.stream);
    take_buffers({}, kernel.stack);
    const TaskId task = own_->builder.kernel(kernel_for(kernel), inputs_, outputs_, sites_.of(kernel.stack));
    take_buffers(kernel.accesses, kernel.stack);
    unknown_kernels_.add({own_->rank, task, inputs_, outputs_, unknown.is_unbounded});
    if (unknown.host_function && marks_) own_->marks->note_host_function(*unknown.host_function, task);
  }

  void on(const UnknownValues& values) override {
    unknown_kernels_.add(UnknownKernels::Arrival{own_->rank, sites_.of(values.stack),
                                                 declared_[declared_.string_of(values.kernel)],
                                                 values.is_harmless});
    has_harmless_values_ = has_harmless_values_ || values.is_harmless;
  }

  void on(const CallsTogether& together) override {
    together.begins ? own_->relays.begin_group() : own_->relays.end_group();
  }

  void on(const EventRecord& event, HandleId handle) override {
    select(event.stream);
    keep(handle, own_->builder.record());
  }

  void on(const StreamWait& wait) override {
    select(wait.stream);
    own_->builder.wait(own_->handles[wait.handle], sites_.of(wait.stack));
    own_->last_wait = {wait.stream, wait.stack};
  }

  void on(const HostWait& wait) override {
    if (wait.handle != none<HandleId>)
      return own_->builder.synchronize(own_->handles[wait.handle], sites_.of(wait.stack),
                                       {wait.is_transient});
    // It waits for the device, and so for no call of gloo's or MPI's.
    if (own_->builder.has_streams())
      own_->builder.synchronize_all(sites_.of(wait.stack), {wait.is_transient});
  }

  void on(const RecordStream& use) override {
    own_->builder.record_stream(own_->buffers.of(use.allocation), lane_of(use.stream));
  }

  void on(const Deallocation& deallocation) override {
    own_->builder.free(own_->buffers.of(deallocation.allocation), sites_.of(deallocation.stack));
  }

  void on(const GroupMaking& making) override {
    const SiteId site = sites_.of(making.stack);
    if (relay_of(making.parent)) return own_->builder.synchronize(start(making), site);
    own_->builder.make_group(group_of(making.parent), site);
  }

  void on(const GroupStarting& starting, HandleId handle) override {
    require_own_rules();
    keep(handle, start(starting.making));
  }

  void on(const Thread& thread) override {
    if (!has_threads_) throw HasThreads();
    marks_ ? own_->marks->select_thread(thread.number) : own_->builder.select_thread(thread.number);
    unseen_orders_.note_turn(own_->rank, own_->builder.next_task(), thread.number);
  }

  void on(const HandOver& /*hand_over*/, HandleId handle) override {
    keep(handle, own_->builder.hand_over(sites_.of(none<FrameId>)));
  }

  void on_gap() override {
    own_->builder.note_gap();
    own_->relays.note_gap();
  }

  void on(const Placement& placement) override {
    own_->recorded.tenancies.push_back({own_->builder.next_task(), sites_.of(placement.stack),
                                        own_->buffers.of(placement.allocation), placement.offset,
                                        placement.length});
    swaps_.add(placement, sites_.of(placement.stack));
  }

  void on(const OptimiserStep& /*step*/) override { swaps_.add_step(); }
  void on(const TensorRole& meaning) override { swaps_.add(meaning); }
  void on(const Replica& copy) override { values_.add(own_->rank, copy); }
  void on(const ReferenceResult& comparison) override { values_.add(comparison); }

  void on(const MemoryUse& use) override {
    RankRecording& recorded = own_->recorded;
    recorded.peaks = {std::max(recorded.peaks.allocated, use.peak_allocated),
                      std::max(recorded.peaks.reserved, use.peak_reserved)};
    const TaskId next = own_->builder.next_task();
    if (recorded.memory.empty() || recorded.memory.back().before != next) recorded.memory.push_back({next});
    recorded.memory.back().bytes = use.allocated;
  }

  void end_rank(bool has_finished) override {
    RankPlan& rank = plan_[own_->rank];
    rank.extent = has_finished ? Extent::whole : Extent::cut_off;
    own_->relays.end_group();
    own_->builder.add_misuses_to(misuses_);
    if (!unordered_call_) unordered_call_ = own_->builder.unordered_call();
    recording_.ranks.add(own_->recorded);
    own_.reset();
    rank = RankPlan(rank);  // A copy's arrays have no slack.
  }

  Job finish(Outcome outcome) && {
    // Places exist only in a finished plan, which takes no more sites.
    for (const Failure& failure : outcome.failures) {
      for (const StackId stack : stacks_of(failure)) sites_.of(stack);
    }
    for (const StackId stack : values_.stacks()) sites_.of(stack);
    if (mpi_faults_)
      for (const StackId stack : mpi_faults_->stacks()) sites_.of(stack);
    // Whatever was not recorded may have written the memory.
    Observations& seen = outcome.observations;
    if (seen.has_gap) seen.arrivals.clear();
    for (const Observations::Arrival& arrival : seen.arrivals) {
      sites_.of(arrival.origin);
      sites_.of(arrival.stack);
    }
    Job job{.plan = std::move(plan_).finish(), .omissions = std::move(outcome.omissions)};
    Plan& plan = job.plan;
    sites_.finish(plan, recording_);
    for (const FurtherRanks::Gpu& gpu : declared_.further_ranks()) {
      outcome.extents.add(Extent{outcome.extents[Rank{gpu.rank}]});
      recording_.ranks.add({});
    }
    for (const Rank rank : plan.ranks.ids()) plan.ranks[rank].extent = outcome.extents[rank];
    std::ranges::move(outcome.replacements, std::back_inserter(recording_.notes));
    if (!outcome.has_unrecorded_work) recording_.values = values_.checks();
    const bool have_all_finished =
        std::ranges::count(outcome.extents, Extent::whole) == std::ssize(plan.ranks);
    if (std::string note = seen.note_on_calls_not_run(declared_); have_all_finished && !note.empty())
      recording_.notes.push_back(std::move(note));
    note_unwatched();
    if (has_harmless_values_)
      recording_.notes.emplace_back(
          "kernels do not run, so the program read wrong values in place of their results; a second run, "
          "with other values, had the same faults");
    const auto recording = std::make_shared<Recording>(std::move(recording_));
    plan.recording = recording;
    // A framework's recorder sees all that orders its threads, and a runtime that has marks says it.
    const bool has_marked_threads = marks_ && marks_->has_threads;
    if ((mpi_ || declared_.calls_nccl_itself()) && !has_marked_threads) {
      if (std::optional<std::string> omission = unseen_orders_.settle(plan))
        job.omissions.push_back(*std::move(omission));
    }
    recording->race_omissions = unknown_kernels_.settle(plan, outcome.is_complete);

    job.findings = findings_of(plan, misuses_);
    std::ranges::move(landings_.findings(plan), std::back_inserter(job.findings));
    std::ranges::move(swaps_.findings(plan), std::back_inserter(job.findings));
    const auto place_of = [&](StackId stack) { return plan.place_of(sites_.of(stack)); };
    if (!outcome.has_unrecorded_work)
      std::ranges::move(values_.findings(place_of), std::back_inserter(job.findings));
    if (mpi_faults_) std::ranges::move(mpi_faults_->findings(place_of), std::back_inserter(job.findings));
    for (const Failure& failure : outcome.failures) job.findings.push_back(finding_of(failure, place_of));
    for (const auto& [origin, stack, sink, name, ranks] : seen.arrivals) {
      const causes::UnwrittenArrival arrival{ranks[0], place_of(origin), place_of(stack), sink, name};
      job.findings.push_back(
          {.kind = Kind::wrong_value, .cause = because(arrival), .ranks = ranks, .culprits = ranks});
    }
    // Of threads that have marks, no more than a sample is claimed anyway.
    if (unordered_call_ && !has_marked_threads)
      job.omissions.push_back(omission_of_unordered_call(plan, *unordered_call_));
    return job;
  }

 private:
  struct OnRank {
    OnRank(Lowerer& whole, Rank own)
        : rank(own),
          builder(whole.plan_, own,
                  {.has_streams = has_streams(whole.plan_.plan().world().backend),
                   .sets_groups_up = true,
                   .is_connected = false,
                   .has_threads = whole.has_threads_}),
          relays(whole.plan_, builder, own),
          buffers(whole.declared_, whole.plan_, builder, whole.sites_,
                  std::bind_front(&Lowerer::lane_of, &whole)),
          main(builder.current_stream()) {}

    Rank rank;
    ProgramBuilder builder;
    Relays relays;
    RankBuffers buffers;
    LaneId main;
    std::map<StreamId, LaneId> lanes;
    Table<HandleId, ProgramBuilder::Handle> handles;
    std::pair<StreamId, FrameId> last_wait{none<StreamId>, none<FrameId>};
    RankRecording recorded;
    std::optional<marks::Lowering> marks;
  };

  void open_rank(Rank rank) {
    own_.emplace(*this, rank);
    if (!marks_) return;
    own_->marks.emplace(*marks_, declared_, plan_, own_->builder,
                        marks::Lowering::Services{[this](FrameId stack) { return sites_.of(stack); },
                                                  [this](const Mark& mark) { access_marked_memory(mark); }});
  }

  void access_marked_memory(const Mark& mark) {
    select(none<StreamId>, true);
    take_buffers(mark.accesses, mark.stack);
    const NameId name = plan_.name(mark.form == Mark::Form::write ? "write" : "read");
    own_->builder.kernel(plan_.kernel({.function = Opaque{name}}), inputs_, outputs_, sites_.of(mark.stack));
  }

  // A job that ran on the host alone is checked under NCCL's rules as if all of its tensors were on the
  // device.
  bool moves_to_device() const {
    return own_->builder.has_streams() && !has_streams(declared_.header().backend);
  }

  GroupId group_of(OwnGroupId own) { return declare(declared_.group_of(own)); }

  GroupId declare(GroupId id) {
    while (!plan_.plan().groups.has(id)) {
      const JobGroup& group = declared_.groups().items[plan_.plan().groups.size()];
      plan_.group(group.name, group.members, backend_.value_or(group.backend));
    }
    return id;
  }

  void note_unwatched() {
    if (unwatched_.empty()) return;
    recording_.are_accesses_sampled = true;
    recording_.notes.push_back(
        fmt::format("some buffers in flight, as{}, could not be watched, so not every use of them is seen",
                    declared_.at(unwatched_[0])));
  }

  void require_own_rules() const {
    if (backend_) throw BadRecord("--backend cannot put other rules in the place of this call of NCCL's");
  }

  const Relay* relay_of(OwnGroupId group) {
    const Relay* relay = declared_.relay_of(group);
    if (relay) declare(relay->link);
    return relay;
  }

  ProgramBuilder::Handle start(const GroupMaking& making) {
    const GroupId parent = group_of(making.parent);
    const Relay* relay = relay_of(making.parent);
    return relay ? own_->relays.start_making_group(*relay, parent, sites_.of(making.stack))
                 : own_->builder.start_making_group(parent, sites_.of(making.stack));
  }

  // Of a call of MPI, where streams can reach that memory too.
  TaskId access_memory(const MpiCall& call, bool lasts) {
    if (call.accesses.reads.empty() && call.accesses.writes.empty()) return none<TaskId>;
    select(none<StreamId>, true);
    take_buffers(call.accesses, call.stack);
    const KernelId kernel = kernel_for({.name = call.function});
    const SiteId site = sites_.of(call.stack);
    return lasts ? own_->builder.background_kernel(kernel, inputs_, outputs_, site)
                 : own_->builder.kernel(kernel, inputs_, outputs_, site);
  }

  // Fills `inputs_` and `outputs_`.
  void take_buffers(const Accesses& accesses, FrameId stack) {
    inputs_.clear();
    outputs_.clear();
    for (const Operand& operand : accesses.reads) inputs_.push_back(own_->buffers.of(operand, stack));
    for (const Operand& operand : accesses.writes) outputs_.push_back(own_->buffers.of(operand, stack));
    // An operator on lists may be given one tensor twice.
    std::ranges::sort(outputs_);
    outputs_.erase(std::ranges::unique(outputs_).begin(), outputs_.end());
    if (outputs_.empty()) outputs_.push_back(own_->buffers.of(Operand{}, stack));  // A plan's kernel has one.
  }

  CallOptions begin_call(const Call& call, HandleId handle, bool is_batch) {
    select(call.stream, call.is_on_host);
    return {.group = group_of(call.group), .blocking = handle == none<HandleId>, .batched = is_batch};
  }

  TaskId end_call(const Call& call, HandleId handle, TaskId task) {
    keep(handle, task);
    const LaneId stream = own_->builder.current_stream();
    if (task == none<TaskId> || stream == own_->main || stream == own_->builder.host()) return task;
    own_->recorded.side_calls.push_back({task, stream});
    if (declared_.calls_nccl_itself()) return task;
    // Within an asynchronous call, PyTorch makes a stream of its own wait for the current one.
    std::vector<LaneId>& hidden = own_->recorded.library_streams;
    if (own_->last_wait == std::pair(call.stream, call.stack) && std::ranges::count(hidden, stream) == 0)
      hidden.push_back(stream);
    return task;
  }

  void note_landing(TaskId call, std::uint32_t part, std::uint32_t ignored_tag, const Operand& operand) {
    const bool has_layout = operand.layout != none<LayoutId>;
    if (call == none<TaskId> || (!has_layout && ignored_tag == 0)) return;
    landings_.add(own_->rank, call, part, ignored_tag,
                  has_layout ? &declared_.layout(operand.layout) : nullptr);
  }

  KernelId kernel_for(const KernelLaunch& kernel) {
    const auto [known, is_new] = kernels_.try_emplace({declared_.string_of(kernel.name), kernel.flops});
    if (!is_new) return known->second;
    const std::string& name = declared_[known->first.first];
    const Workload workload{kernel.flops, name == "copy to device" || name == "copy to host"};
    return known->second =
               plan_.kernel({.function = Opaque{plan_.name(name)}, .cost = 1, .workload = workload});
  }

  void keep(HandleId handle, ProgramBuilder::Handle task) {
    if (handle != none<HandleId>) memo(own_->handles, handle) = task;
  }

  LaneId lane_of(StreamId stream) {
    const auto [lane, is_new] = own_->lanes.try_emplace(stream);
    if (is_new) lane->second = own_->builder.stream_named(declared_[declared_.name_of(stream)]);
    return lane->second;
  }

  void select(StreamId stream, bool is_on_host = false) {
    own_->builder.select_stream(is_on_host && !moves_to_device() ? own_->builder.host() : lane_of(stream));
  }

  const Declarations& declared_;
  std::optional<Backend> backend_;
  bool has_threads_;
  Limits limits_;
  PlanBuilder plan_;
  StackSites sites_{declared_, plan_};
  std::map<std::pair<StringId, std::uint64_t>, KernelId> kernels_;  // By name and flops.
  Recording recording_;
  Landings landings_;
  UnknownKernels unknown_kernels_;
  bool has_harmless_values_ = false;
  UnseenOrders unseen_orders_;
  Swaps swaps_{declared_};
  RecordedValues values_{declared_};
  std::optional<SiteId> unordered_call_;
  Misuses misuses_;
  std::optional<mpi::Lowering> mpi_;
  const mpi::Faults* mpi_faults_ = nullptr;
  marks::Marks* marks_ = nullptr;
  std::vector<StackId> unwatched_;
  std::optional<OnRank> own_;
  // These only lend their memory.
  std::vector<MessageRequest> requests_;
  std::vector<BufferId> inputs_;
  std::vector<BufferId> outputs_;
};

}  // namespace

ProgramJob lower_program(std::istream& in, const std::string& path, const Limits& limits,
                         const marks::Reference* reference) {
  LogReader first(in, path, limits);
  ProgramJob lowered{.execution = mpi::survey(first)};
  mpi::Execution& execution = lowered.execution;
  const mpi::Faults faults(execution, first.declared());
  const auto lower = [&] {
    LogReader reader(in, path, limits);
    Lowerer lowerer(reader.declared(), std::nullopt, execution.has_threads, limits);
    lowerer.take_mpi_from(execution, faults);
    lowerer.gather_marks_in(lowered.marks = {});
    Outcome outcome = reader.read(lowerer);
    lowered.job = std::move(lowerer).finish(std::move(outcome));
  };
  lower();
  std::vector<mpi::CallId> early;
  if (!execution.choices.empty())
    early = find_early_calls(execution, mpi::Causality(execution, lowered.job.plan));
  for (const mpi::CallId call : early) execution.calls[call].is_early = true;
  if (!early.empty()) lower();
  std::ranges::move(find_unready_sends(execution, lowered.job.plan),
                    std::back_inserter(lowered.job.findings));
  marks::judge_marks(lowered.marks, reference, limits, lowered.job);
  return lowered;
}

Job lower_log(std::istream& in, const std::string& path, std::optional<Backend> backend,
              const Limits& limits) try {
  const auto lower = [&](bool has_threads) {
    LogReader reader(in, path, limits);
    Lowerer lowerer(reader.declared(), backend, has_threads, limits);
    Outcome outcome = reader.read(lowerer);
    return std::move(lowerer).finish(std::move(outcome));
  };
  try {
    return lower(false);
  } catch (const HasThreads&) {
    return lower(true);
  }
} catch (const HasMpi&) {
  if (backend) throw InputError(path + ": --backend cannot put other rules in the place of MPI's");
  ProgramJob lowered = lower_program(in, path, limits);
  if (lowered.marks.has_threads) {
    lowered.job.omissions.emplace_back(
        "the threads could have passed their marks in another order than in this recording, and only "
        "`capture` "
        "can run the program again to see what follows");
    return std::move(lowered.job);
  }
  mpi::Search search(1, 0);
  search.learn(lowered);
  if (!search.is_covered())
    lowered.job.omissions.emplace_back(
        "MPI could have answered otherwise than in this recording, and only `capture` can run the program "
        "again to see what follows");
  return std::move(lowered.job);
}

Scenario open_log(std::shared_ptr<std::istream> in, const std::string& path, std::optional<Backend> backend,
                  const Limits& limits) {
  const Header header = BlockReader(*in, path, limits).header();
  const auto lower = [=, in = std::move(in), turn = std::make_shared<std::mutex>()](const Picker&) {
    const std::scoped_lock lock(*turn);
    return lower_log(*in, path, backend, limits);
  };
  return {.lower = lower, .backend = backend.value_or(header.backend), .is_connected = false};
}

}  // namespace rehearse::detail::call_log
