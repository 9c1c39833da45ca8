#include "exec/device/executor.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "base/text.h"
#include "exec/device/calls.h"
#include "exec/late_starts.h"
#include "runtime/rank_state.h"

namespace rehearse::detail {
namespace {

// An act is issued when it is put on a stream. It starts and finishes when the host sees that it has.
//
// A task on a stream or a queue with a fixed order is issued ahead: as soon as all that it needs has been
// issued, with a wait for each of those that is on another stream. Any other task is issued once it can
// really start, so that is when a whichever-is-ready lane picks. Two states of the one runtime answer the two
// questions.
class DeviceExecutor : public Executor {
 public:
  DeviceExecutor(std::shared_ptr<const Plan> whole, std::unique_ptr<Accelerator> device, const Inputs& inputs,
                 const Limit& tensor_bytes, const ExecutorOptions& options, Team& team)
      : Executor(std::move(whole), team.rank(), options.state),
        options_(options),
        team_(team),
        rank_(team.rank()),
        own_(plan().ranks[rank_]),
        wiring_(plan(), rank_),
        issued_(wiring_, options.model, issuable_),
        state_(wiring_, options.model, ready_),
        delays_(plan(), plan().faults, rank_, options.seed),
        routes_(plan()),
        device_(std::move(device)),
        streams_(choose_streams()),
        memory_(plan(), rank_, inputs, tensor_bytes, *device_, streams_, options.state),
        calls_(plan(), rank_, routes_, *device_, memory_),
        flights_(own_.tasks.size()),
        lanes_(own_.lanes.size()),
        hazards_(hazards_on_any_rank()) {}

  std::vector<std::string> notes() const override { return hazards_; }

  void connect() override { calls_.connect(team_); }

  Heartbeat heartbeat() const override {
    const bool is_computing =
        std::ranges::any_of(running_, [&](TaskId task) { return !own_.tasks[task].is_call(); });
    const bool is_delayed = (late_starts_ && late_starts_->is_holding()) || Clock::now() < delayed_until_;
    return {event_count(), state_.has_ended(), is_computing && !has_crashed_, false,
            is_delayed && !has_crashed_};
  }

  void abandon_calls() override {
    device_->abort_communicators();
    // Freeing waits for the device, which a kernel of a run that did not end may keep busy for ever.
    if (state_.has_ended()) device_.reset();
  }

 private:
  // An act that has been issued and has not finished.
  using Flight = std::vector<std::pair<StreamId, MarkId>>;

  struct LaneTraffic {
    std::size_t launches_in_flight = 0;
    TaskId last = none<TaskId>;
  };

  // Kernels that have no fixed order never wait on the device, so one stream does for all of them.
  Table<TaskId, StreamId> choose_streams() {
    std::map<LaneId, StreamId> of_lanes;
    Table<TaskId, StreamId> streams;
    for (const Task& task : own_.tasks) {
      if (const auto* op = plan().function_if<Operator>(task); op && !device_->has_kernel_for(*op))
        throw MachineError(
            fmt::format("the operator {} has no kernel for {}", ticked(op->name), device_->name()));
      const auto [stream, is_new] = of_lanes.try_emplace(task.lane);
      if (is_new) stream->second = device_->add_stream(true);
      streams.add(stream->second);
    }
    return streams;
  }

  // Ranks differ only in their number of streams, so the longest list says it all.
  std::vector<std::string> hazards_on_any_rank() const {
    std::vector<std::string> most;
    for (const Rank rank : plan().ranks.ids()) {
      std::set<LaneId> lanes;
      for (const Task& task : plan().ranks[rank].tasks) lanes.insert(task.lane);
      const std::uint32_t communicators = routes_.count_on(rank);
      std::vector<std::string> own =
          device_->hazards(static_cast<std::uint32_t>(lanes.size()) + communicators, communicators);
      if (own.size() > most.size()) most = std::move(own);
    }
    return most;
  }

  void begin() override {
    if (!plan().faults.empty()) late_starts_.emplace(delays_, options_.fault_unit);
  }

  bool move() override {
    constexpr std::chrono::milliseconds between_checks(1);
    if (const auto now = Clock::now(); now - checked_at_ > between_checks) {
      device_->check_communicators();
      checked_at_ = now;
    }
    if (has_crashed_) return false;
    const std::uint64_t before = event_count() + issues_;
    issue_ahead();
    start_ready_tasks();
    finish_what_is_done();
    return event_count() + issues_ != before;
  }

  Tensor last_value(BufferId buffer) override { return memory_.last_value(streams_[TaskId{0}], buffer); }

  // A fault's delay counts from when an act is really ready, so with faults nothing goes ahead.
  bool goes_ahead(TaskId id) const {
    const Task& task = own_.tasks[id];
    if (task.lane == none<LaneId> || task.detached || state_.takes_call_turn(id) ||
        plan().connects(rank_, task) || !plan().faults.empty())
      return false;
    if (!own_.lanes[task.lane].is_ordered() || own_.lanes[task.lane].kind == LaneKind::host) return false;
    const auto* exchange = std::get_if<Exchange>(&task.work);
    const auto* collective = std::get_if<Collective>(&task.work);
    if (!exchange && !collective) return true;
    return routes_
        .all()[collective ? routes_.of(*collective) : routes_.of(rank_, own_.messages_of(*exchange)[0])]
        .follows_a_lane;
  }

  // At most, with its waits and its event.
  std::size_t launches_for(TaskId task) const {
    constexpr std::size_t for_any_act = 6;
    const auto* compute = std::get_if<Compute>(&own_.tasks[task].work);
    const auto* how = plan().function_if<Rearrange>(own_.tasks[task]);
    return for_any_act + wiring_.needs_of(task).size() + (compute ? 2 * compute->inputs.count : 0) +
           (how ? how->pieces.size() : 0) + memory_.copies_for(task);
  }

  // A full stream would hold the host, and the pinned memory of a feed or a fetch has to be free.
  bool has_room_for(TaskId task) const {
    constexpr std::size_t most_launches_ahead = 600;
    const std::size_t in_flight = lanes_[own_.tasks[task].lane].launches_in_flight;
    return (in_flight == 0 || in_flight + launches_for(task) <= most_launches_ahead) &&
           (!memory_.is_staged(task) || flights_[task].size() < DeviceMemory::acts_staged);
  }

  void issue_ahead() {
    for (const TaskId task : std::exchange(issuable_, {})) {
      if (is_stopped() || !goes_ahead(task) || !issued_.can_start(task)) continue;
      if (has_room_for(task)) {
        wait_for_causes_of(task);
        issue(task);
        ready_.push_back(task);
      } else {
        issuable_.push_back(task);
      }
    }
  }

  void wait_for_causes_of(TaskId task) {
    const auto wait_for = [&](TaskId giver, std::uint64_t acts) {
      if (acts <= state_.acts_finished(giver)) return;
      for (const auto& [stream, mark] : flights_[giver][acts - 1 - state_.acts_finished(giver)]) {
        if (stream != streams_[task]) device_->wait(streams_[task], mark);
      }
    };
    for (const Dependency& dependency : wiring_.needs_of(task)) {
      if (dependency.giver != none<TaskId>)
        wait_for(dependency.giver, wiring_.acts_needed(dependency, issued_.acts_finished(task)));
    }
    const TaskId last = lanes_[own_.tasks[task].lane].last;
    if (last != none<TaskId> && !own_.tasks[last].detached) wait_for(last, issued_.acts_finished(last));
  }

  void start_ready_tasks() {
    if (late_starts_) late_starts_->release(ready_);
    for (const TaskId task : std::exchange(ready_, {})) {
      const std::uint32_t act = state_.acts_finished(task);
      has_crashed_ = has_crashed_ || (late_starts_ && state_.is_ready(task) && delays_.crashes_at(task, act));
      if (has_crashed_ || is_stopped()) return;
      if (!state_.can_start(task) || (late_starts_ && late_starts_->holds(task, act))) continue;
      if (goes_ahead(task) && flights_[task].empty()) continue;
      record({task, Phase::start});
      state_.start(task, ready_);
      running_.push_back(task);
      if (flights_[task].empty()) issue(task);
    }
  }

  void issue(TaskId id) {
    const Task& task = own_.tasks[id];
    const std::uint32_t act = issued_.acts_finished(id);
    // A wait that is really ready has nothing left to wait for, and connections were made beforehand.
    const bool is_over =
        (std::holds_alternative<Wait>(task.work) && !goes_ahead(id)) || plan().connects(rank_, task);
    const std::vector<StreamId> streams = is_over          ? std::vector<StreamId>{}
                                          : task.is_call() ? issue_call(id, act)
                                                           : issue_kernel(id, act);
    if (is_stopped()) return;
    Flight& flight = flights_[id].emplace_back();
    for (const StreamId stream : streams) flight.emplace_back(stream, device_->mark(stream));
    if (task.lane != none<LaneId>)
      lanes_[task.lane] = {lanes_[task.lane].launches_in_flight + launches_for(id), id};
    issued_.start(id, issuable_);
    issued_.finish(id, issuable_);
    ++issues_;
  }

  // The watchdog may abort the communicators only while no other thread is inside them, so this keeps the
  // lock but for the pauses of a wait.
  std::vector<StreamId> issue_call(TaskId task, std::uint32_t act) {
    const auto delay_to = [&](Rank peer) { return delayed_by(delays_.link_to(peer) * options_.fault_unit); };
    return calls_.start(streams_[task], task, act, delay_to, [&] {
      std::this_thread::yield();  // NCCL's own thread may have no other core.
      lock().yield_if_wanted();
      return !is_stopped();
    });
  }

  std::vector<StreamId> issue_kernel(TaskId task, std::uint32_t act) {
    const Work& work = own_.tasks[task].work;
    if (const auto* compute = std::get_if<Compute>(&work)) {
      const double cost = plan().kernels[compute->kernel].cost;
      const Seconds duration =
          cost * options_.time_unit + delayed_by(cost * (delays_.slowdown() - 1) * options_.fault_unit);
      if (duration > Seconds(0)) device_->pause(streams_[task], duration);
    }
    if (!std::holds_alternative<Wait>(work))
      lock().unlocked_for([&] { memory_.run(streams_[task], task, act); });
    return {streams_[task]};
  }

  Seconds delayed_by(Seconds delay) {
    if (delay > Seconds(0)) delayed_until_ = later_by(std::max(delayed_until_, Clock::now()), delay);
    return delay;
  }

  void finish_what_is_done() {
    if (is_stopped()) return;
    std::erase_if(running_, [&](TaskId task) {
      const bool is_done = std::ranges::all_of(
          flights_[task].front(), [&](const auto& part) { return device_->is_reached(part.second); });
      if (is_done) finish(task);
      return is_done;
    });
  }

  void finish(TaskId id) {
    const Task& task = own_.tasks[id];
    for (const auto& [stream, mark] : flights_[id].front()) device_->hand_back(mark);
    flights_[id].erase(flights_[id].begin());
    if (task.lane != none<LaneId>) lanes_[task.lane].launches_in_flight -= launches_for(id);

    if (plan().function_if<Fetch>(task)) fetches().push_back(memory_.fetched(id, state_.acts_finished(id)));
    record({id, Phase::finish});
    state_.finish(id, ready_);
  }

  ExecutorOptions options_;
  Team& team_;
  Rank rank_;
  const RankPlan& own_;
  Wiring wiring_;
  std::vector<TaskId> issuable_;
  std::vector<TaskId> ready_;
  RankState issued_;  // Here an act starts and finishes as it is issued.
  RankState state_;
  Delays delays_;
  Routes routes_;
  std::unique_ptr<Accelerator> device_;
  Table<TaskId, StreamId> streams_;
  DeviceMemory memory_;
  DeviceCalls calls_;
  Table<TaskId, std::vector<Flight>> flights_;  // The oldest first.
  Table<LaneId, LaneTraffic> lanes_;
  std::vector<std::string> hazards_;
  std::vector<TaskId> running_;
  std::uint64_t issues_ = 0;
  std::optional<LateStarts> late_starts_;  // Only if the plan has faults.
  Clock::time_point delayed_until_;
  Clock::time_point checked_at_;

  bool has_crashed_ = false;
};

}  // namespace

std::shared_ptr<Executor> device_executor(std::shared_ptr<const Plan> plan,
                                          std::unique_ptr<Accelerator> device, const Inputs& inputs,
                                          const Limit& tensor_bytes, const ExecutorOptions& options,
                                          Team& team) {
  return std::make_shared<DeviceExecutor>(std::move(plan), std::move(device), inputs, tensor_bytes, options,
                                          team);
}

}  // namespace rehearse::detail
