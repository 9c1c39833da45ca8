#include "exec/supervisor/watchdog.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>

#include "exec/supervisor/stall_detector.h"

namespace rehearse::detail {
namespace {

using namespace std::chrono_literals;

// No round counts for more than this. A job that was suspended, or starved of the processor, has not hung.
constexpr Seconds longest_round = 200ms;
constexpr Seconds shortest_rest = 200us;

using HeartbeatBytes = std::array<char, sizeof(Heartbeat)>;

// One rank's side of the watch. The leader orders `stop` twice: first to end the work, and again once it has
// everyone's last records.
class Watchdog {
 public:
  Watchdog(Team& team, const std::shared_ptr<Executor>& executor, Seconds timeout, const RecordSink& sink)
      : team_(team),
        control_(team.control()),
        executor_(*executor),
        longest_rest_(std::clamp<Seconds>(timeout / 10, shortest_rest, 20ms)),
        sink_(sink),
        stall_detector_(team.size(), timeout) {
    // Nothing can interrupt a kernel, so the thread is never joined and shares the executor instead.
    std::thread([executor] { executor->run(); }).detach();
  }
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() {
    const std::lock_guard lock(executor_.lock());
    executor_.stop();
    executor_.abandon_calls();
    if (last_heartbeat_.has_ended) team_.note_end_of_run();
  }

  void watch() {
    for (Clock::time_point last = Clock::now(); stops_heard_ < 2;) {
      rest();
      const Clock::time_point now = Clock::now();
      const Mail mail = exchange_mail();
      if (team_.leads()) lead(mail, std::min<Seconds>(now - last, longest_round));
      last = now;
    }
  }

 private:
  // What the ranks have sent to the leader.
  struct Mail {
    std::vector<ControlMessage> heartbeats;
    std::vector<ControlMessage> records;
  };

  // Each round may take the rank's core, so they are rare while it works. After that they begin short, so
  // that the run is over soon after its last task.
  void rest() {
    if (is_handing_over_) {
      std::this_thread::yield();
    } else if (idle_since_) {
      std::this_thread::sleep_for(
          std::clamp<Seconds>((Clock::now() - *idle_since_) / 20, shortest_rest, longest_rest_));
    } else if (stops_heard_ > 0 || executor_.ends_within(working_rest_)) {
      idle_since_ = Clock::now();
    }
  }

  // Records wait in memory for the next round, so a rank that makes many gets shorter rests.
  void pace(const Records& records) {
    constexpr std::size_t most_bytes = 1U << 16U;
    constexpr std::size_t least_bytes_of_a_fetch = 128;
    const std::size_t bytes = records.events.digits().size() + std::span(records.times).size_bytes() +
                              records.fetches.size() * least_bytes_of_a_fetch;
    working_rest_ *= bytes > most_bytes ? 0.5 : 2;
    working_rest_ = std::clamp(working_rest_, shortest_rest, longest_rest_);
  }

  // Taking the lock costs the executor more than what is done under it, so a round takes it once.
  Mail exchange_mail() {
    const std::lock_guard lock(executor_.lock());
    report();
    if (!team_.leads()) return {};
    return {receive_all(Topic::heartbeat), receive_all(Topic::records)};
  }

  void report() {
    team_.check_for_failure();
    Records records = executor_.take_records();
    pace(records);
    if (control_.receive(Topic::stop)) records.are_last = ++stops_heard_ == 1;
    if (records.are_last) executor_.stop();
    if (records.are_last || !records.events.empty() || !records.fetches.empty()) {
      control_.send(Team::leader, Topic::records, encode(records));
    }
    const Heartbeat heartbeat = executor_.heartbeat();
    if (heartbeat != last_heartbeat_) {
      const auto bytes = std::bit_cast<HeartbeatBytes>(heartbeat);
      control_.send(Team::leader, Topic::heartbeat, {bytes.begin(), bytes.end()});
      last_heartbeat_ = heartbeat;
    }
    is_handing_over_ = stops_heard_ > 0 && control_.has_messages_in_flight();
  }

  void lead(const Mail& mail, Seconds elapsed) {
    stall_detector_.pass(elapsed);
    for (const ControlMessage& message : mail.heartbeats) {
      HeartbeatBytes bytes{};
      message.bytes.copy(bytes.data(), bytes.size());
      stall_detector_.hear(message.sender, std::bit_cast<Heartbeat>(bytes));
    }
    for (const ControlMessage& message : mail.records) {
      Records records = decode_records(message.bytes, executor_.plan(), message.sender);
      ranks_done_ += records.are_last ? 1 : 0;
      sink_(message.sender, std::move(records));
    }
    if ((stops_ordered_ == 0 && stall_detector_.is_over()) ||
        (stops_ordered_ == 1 && ranks_done_ == team_.size())) {
      const std::lock_guard lock(executor_.lock());
      team_.send_to_all(Topic::stop, {});
      ++stops_ordered_;
    }
  }

  std::vector<ControlMessage> receive_all(Topic topic) {
    std::vector<ControlMessage> messages;
    while (std::optional<ControlMessage> message = control_.receive(topic))
      messages.push_back(std::move(*message));
    return messages;
  }

  Team& team_;
  ControlChannel& control_;
  Executor& executor_;
  Seconds longest_rest_;  // Far below the time-out, or the leader would take a rank's rest for a hang.
  Seconds working_rest_ = std::min<Seconds>(2ms, longest_rest_);
  Heartbeat last_heartbeat_;
  std::optional<Clock::time_point> idle_since_;
  int stops_heard_ = 0;
  bool is_handing_over_ = false;

  // Only the leader uses these.
  const RecordSink& sink_;
  StallDetector stall_detector_;
  int stops_ordered_ = 0;
  std::uint32_t ranks_done_ = 0;
};

}  // namespace

void execute(Team& team, const std::shared_ptr<Executor>& executor, const Watch& watch,
             const RecordSink& sink) {
  team.keep(executor);
  team.set_timeout(watch.timeout);
  team.meet(0);  // Connecting blocks, so a rank that has failed by now must be heard of first.
  {
    const auto lock = team.lock_mpi();
    executor->connect();
  }
  const Plan& plan = executor->plan();
  const bool is_made =
      !watch.crash_log_path.empty() && CrashLog::make(watch.crash_log_path, watch.trace, plan);
  if (team.leads()) team.send_to_all(Topic::crash_log, is_made ? watch.crash_log_path : "");
  const std::string path = team.await(Topic::crash_log).bytes;
  // The file stays only if the job is killed or given up, since then this is never called.
  const auto close = [&](Executor* stopped) {
    team.on_loss({});
    const std::lock_guard lock(stopped->lock());
    stopped->record_in(nullptr);
    if (is_made && !watch.keeps_crash_log) std::remove(path.c_str());
  };
  const std::unique_ptr<Executor, decltype(close)> closer(executor.get(), close);
  executor->record_in(CrashLog::join(path, watch.trace.size(), plan, team.rank()));
  team.on_loss([&](Rank lost) {
    return CrashLog::blame(path, watch.trace.size(), plan, lost) ? "; " + CrashLog::hint_for(path) : "";
  });
  team.meet(0);                       // The clock starts only once all are connected.
  const auto lock = team.lock_mpi();  // The executor's own lock shares it between the two threads.
  Watchdog(team, executor, watch.timeout, sink).watch();
}

}  // namespace rehearse::detail
