#pragma once

#include <deque>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "formats/scenario/program/columns.h"
#include "formats/scenario/program/held_memory.h"
#include "formats/scenario/program/origins.h"
#include "formats/scenario/setting.h"
#include "plan/job.h"
#include "plan/program_builder.h"
#include "script/interpreter.h"

namespace rehearse::detail::program {

using script::Call;
using script::fail;
using script::Value;

// The calls of a rank program. It checks their arguments and hands them to `ProgramBuilder`, which has the
// rules. The commonest calls are flattened, and what is rare is kept out of them by `noinline`.
class Host {
 public:
  // Without a picker it runs a reference.
  Host(const script::Script& script, const Setting& setting, const Picker* picker);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  // Runs the script as each of these ranks in turn.
  void lower(IdRange<Rank> ranks);
  // Runs the script once for all these ranks, which keep no plan. It also gives the groups that they make.
  Cohort lower_in_lockstep(script::Lockstep& lockstep, std::span<const Rank> ranks,
                           std::vector<Column<GroupId>>& made_groups);
  script::Heap& heap() { return heap_; }
  // Takes over these ranks from another host, which has run them. They follow all that this one has run.
  void absorb(Host&& later, IdRange<Rank> ranks);
  std::uint64_t task_count() const { return detail::task_count(plan_.plan()); }
  Job job() &&;

  ReferenceProgram lower_reference() &&;

 private:
  struct BufferObject final : script::Object {
    static constexpr std::string_view name = "buffer";
    BufferObject(Host& owner, BufferId buffer, TypeId buffer_type)
        : host(owner), id(buffer), type(buffer_type) {}
    std::string_view type_name() const override { return name; }

    std::optional<Value> slice(const script::Bounds& bounds, const script::CallSite& site) override;

    Host& host;
    BufferId id;
    TypeId type;
    std::uint64_t times_recorded = 0;  // By `record_stream`.
  };
  struct Handle final : script::Object {
    static constexpr std::string_view name = "handle";
    Handle(Host& owner, ProgramBuilder::Handle handle) : host(owner), task(handle) {}
    std::string_view type_name() const override { return name; }
    std::optional<Value> attribute(std::string_view attribute_name) override;
    bool is_handle() const override { return true; }

    Host& host;
    ProgramBuilder::Handle task;
    Handle* batch = nullptr;  // For one of its messages, which then has no task of its own.
    bool is_event = false;    // It only marks a point, as that of `record` or of a blocking batch does.
    bool is_waited_for = false;
    bool is_partly_waited_for = false;  // Through one of its messages.
  };
  class StreamBlock;
  class BatchBlock;

  struct OpenBatch {
    Handle* handle;
    LaneId stream;
    std::optional<GroupId> named_group;  // By `batch` itself.
    GroupId group = PlanBuilder::world;  // Of its messages.
  };
  struct Making {
    GroupId group;
    SiteId site;
  };

  // What a call site asked for last, which is mostly what it asks for next.
  struct Memo {
    SiteId site = none<SiteId>;
    TypeId type = none<TypeId>;
    KernelId kernel = none<KernelId>;
  };

  // host.cpp
  void define(std::string_view declaration, Value (Host::*function)(const Call&));
  void define_for_ranks(std::string_view declaration, Value (Host::*function)(const Call&));
  void begin_rank(Rank rank);
  void run(Rank rank, std::span<const script::Variable> variables);
  SiteId site_of(const Call& call) { return site_at(call.site); }
  SiteId site_at(const script::CallSite& place) {
    const SiteId known = memos_[place.index].site;
    return known != none<SiteId> && !origins_.is_active() ? known : new_site_at(place);
  }
  SiteId new_site_at(const script::CallSite& place);
  Rank rank_at(const Call& call, std::size_t parameter) const;
  // In lockstep it is the first rank's.
  static std::string_view name_at(const Call& call, std::size_t parameter);
  void add_buffers_held_by(script::Object& object, std::vector<BufferId>& buffers) const;
  Value at(const Call& call);
  Value stop_early(const Call& call);
  Value after_gap(const Call& call);
  Value choose(const Call& call);
  Value any_order(const Call& call);
  std::size_t pick(const Call& call, std::size_t count, const std::function<Value(std::size_t)>& option);

  // kernels.cpp
  const TensorType& type_of(const BufferObject& buffer) const { return plan_.plan().types[buffer.type]; }
  TypeId type_for(const Call& call, DType dtype, std::int64_t count);
  DType dtype_at(const Call& call, std::size_t parameter) const;
  TypeId declared_type(const Call& call, std::size_t count_parameter);
  KernelId kernel_for(const Call& call, const Kernel& kernel);
  KernelId opaque_kernel_for(const Call& call, std::string_view name, double cost);
  BufferObject& make_buffer(const Call& call, Buffer buffer);
  void require_type(const Call& call, std::size_t parameter, DType dtype, std::int64_t count,
                    std::string_view reason);
  BufferObject& output_for(const Call& call, std::size_t parameter, TypeId type);
  Value compute_several(const Call& call, KernelId kernel, std::span<const BufferId> inputs);
  Value run_kernel(const Call& call, KernelId kernel, std::span<const BufferId> inputs, BufferObject& output);
  std::span<const BufferId> rest_buffers(const Call& call, std::size_t first);
  std::vector<Rank> owners_of(const Call& call, std::size_t parameter) const;
  Value feed(const Call& call);
  Value empty(const Call& call);
  Value zeros(const Call& call);
  Value compute(const Call& call);
  Value add(const Call& call);
  Value scale(const Call& call);
  Value copy(const Call& call);
  Value concat(const Call& call);
  Value part(const Call& call);
  Value fill(const Call& call);
  Value fetch(const Call& call);
  Value free(const Call& call);

  // views.cpp
  Value make_view(SiteId site, DType dtype, std::span<const ByteRange> ranges);
  Value make_tensor_view(SiteId site, DType dtype, std::span<const ByteRange> ranges);
  Value strided(const Call& call);
  Value joined(const Call& call);

  // communication.cpp
  GroupId group_at(const Call& call, std::size_t parameter, GroupId otherwise = PlanBuilder::world) {
    return call.has(parameter) ? named_group_at(call, parameter) : otherwise;
  }
  GroupId named_group_at(const Call& call, std::size_t parameter);
  Rank member_at(const Call& call, std::size_t parameter, GroupId group) const;
  std::vector<Finding> groups_made_differently(const Plan& plan) const;
  Value message(const Call& call, Direction direction, bool blocking);
  Value add_to_batch(const MessageRequest& request, GroupId group, bool blocking);
  Value collective(const Call& call, CollectiveRequest request, std::size_t group_parameter);
  void check_sizes(const Call& call, Pattern pattern, std::int64_t members);
  void check_splits(const Call& call, std::span<const std::int64_t> splits);
  Value send(const Call& call) { return message(call, Direction::send, true); }
  Value isend(const Call& call) { return message(call, Direction::send, false); }
  Value recv(const Call& call) { return message(call, Direction::receive, true); }
  Value irecv(const Call& call) { return message(call, Direction::receive, false); }
  Value barrier(const Call& call) { return collective(call, {Pattern::barrier}, 0); }
  Value all_reduce(const Call& call) { return in_place(call, Pattern::all_reduce, 1); }
  Value broadcast(const Call& call) { return in_place(call, Pattern::broadcast, 2); }
  Value reduce(const Call& call) { return in_place(call, Pattern::reduce, 2); }
  Value all_gather(const Call& call) { return out_of_place(call, Pattern::all_gather); }
  Value reduce_scatter(const Call& call) { return out_of_place(call, Pattern::reduce_scatter); }
  Value all_to_all(const Call& call) { return out_of_place(call, Pattern::all_to_all); }
  Value gather(const Call& call) { return around_root(call, Pattern::gather); }
  Value scatter(const Call& call) { return around_root(call, Pattern::scatter); }
  Value around_root(const Call& call, Pattern pattern);
  Value in_place(const Call& call, Pattern pattern, std::size_t group_parameter);
  Value out_of_place(const Call& call, Pattern pattern);
  Value batch(const Call& call);
  Value new_group(const Call& call);
  Value make_group(const Call& call);
  std::vector<Rank> members_at(const Call& call, std::size_t parameter, Value listed, GroupId parent) const;
  GroupId declared_group(std::string_view name) const;
  GroupId made_group(std::string_view name, std::vector<Rank> members, Backend backend);

  // streams.cpp
  static void require_with(const Call& call);
  Handle* make_handle(ProgramBuilder::Handle task) { return heap_.make<Handle>(*this, task); }
  LaneId stream_at(const Call& call, std::size_t parameter);
  ProgramBuilder::Handle take_handle(const Call& call);
  Value stream(const Call& call);
  Value record(const Call& call);
  Value record_stream(const Call& call);
  Value wait(const Call& call);
  Value synchronize(const Call& call);
  Value on_host(const Call& call);
  Value switch_thread(const Call& call);
  Value hand_over(const Call& call);

  const Setting& setting_;
  const Picker* picker_;
  bool has_streams_;
  bool has_threads_;
  script::Heap heap_;
  script::Interpreter interpreter_;
  std::deque<script::Native> functions_;
  PlanBuilder plan_;
  SourceId source_;
  std::map<std::string_view, GroupId> groups_;
  std::map<std::tuple<std::string, std::vector<Rank>, Backend>, GroupId>
      made_groups_;  // By all ranks so far.
  std::vector<Memo> memos_;
  Origins origins_;
  Misuses misuses_;
  std::optional<SiteId> unordered_call_;
  std::optional<HeldMemory> held_memory_;              // Only with a memory limit.
  std::map<std::pair<NameId, Rank>, Making> makings_;  // By a group's name and who makes it.
  std::vector<Pick> picks_;
  std::vector<ReferenceProgram::Output> outputs_;

  // Of the rank that is running.
  Rank rank_{};
  Columns* columns_ = nullptr;  // Only if it is the first of several that run in lockstep.
  std::optional<ProgramBuilder> builder_;
  std::map<std::string_view, GroupId> own_made_groups_;  // The names are in the heap.
  std::optional<OpenBatch> batch_;
  std::vector<MessageRequest> batched_messages_;
  std::vector<BufferId> operands_;
};

}  // namespace rehearse::detail::program
