#include "commands/program/watch.h"

#include <algorithm>
#include <utility>

#include "exec/supervisor/child_process.h"

namespace rehearse::detail {
namespace {

// How long all must wait before the log is looked at.
constexpr Seconds usual_patience{0.3};
// After a rank's failure: the same, how long the others may compute without a call, and how long they may go
// on at all.
constexpr Seconds patience_after_failure{0.05};
constexpr Seconds stillness_after_failure{1};
constexpr Seconds time_after_failure{5};
// A busy machine may take longer to start `mpirun` than a short --timeout allows.
constexpr Seconds least_time_to_start{30};

class RankWatch {
 public:
  RankWatch(const RunFolder& folder, const WatchOptions& options) : folder_(folder), options_(options) {}

  RunEnd run() {
    for (;;) {
      // A short run is seen to end at once, and a long one is seldom disturbed.
      const Seconds round = std::clamp(age_ / 50, Seconds(0.004), Seconds(0.04));
      const Clock::time_point before = Clock::now();
      const bool is_launcher_alive = options_.wait(round);
      // A pager or Ctrl-Z may have held us up, and the ranks with us.
      look(std::min<Seconds>(Clock::now() - before, Seconds(0.5)));
      std::optional<RunEnd::Cause> cause = cause_to_end();
      if (!cause && !is_launcher_alive) cause = RunEnd::Cause::launcher_ended;
      if (cause) return {*cause, std::move(view_), std::move(stuck_log_)};
    }
  }

 private:
  bool holds_of_all(const auto& test) const { return std::ranges::all_of(view_.ranks, test); }
  bool holds_of_any(const auto& test) const { return std::ranges::any_of(view_.ranks, test); }

  void look(Seconds elapsed) {
    const RunFolder::View last = std::exchange(view_, folder_.look());
    age_ += elapsed;
    still_ += elapsed;
    if (last.ranks != view_.ranks) still_ = asked_at_ = Seconds(0);
    if (holds_of_any(&RankSighting::has_failed)) since_failure_ += elapsed;
  }

  std::optional<RunEnd::Cause> cause_to_end() {
    using Cause = RunEnd::Cause;
    if (view_.refusal) return Cause::refused;
    if (holds_of_all([](const RankSighting& rank) { return rank.has_exited || rank.is_held; }))
      return Cause::exited;
    if (is_signal_put_off()) return Cause::interrupted;
    if (is_stuck()) return Cause::stuck;
    const bool have_started = holds_of_all(&RankSighting::has_started);
    if (holds_of_any(&RankSighting::is_log_full)) return Cause::cut_short;
    if (have_started && (std::min(still_, since_failure_) > stillness_after_failure + options_.lag ||
                         since_failure_ > time_after_failure + options_.lag))
      return Cause::cut_short;
    if (still_ > (have_started ? options_.timeout : std::max(options_.timeout, least_time_to_start)))
      return Cause::timed_out;
    return std::nullopt;
  }

  bool is_stuck() {
    const Seconds patience = since_failure_ > Seconds(0) ? patience_after_failure : usual_patience;
    // Reading a long log is slow, so it gets at most a small share of the time.
    const Seconds due = std::max({patience + options_.lag, 2 * asked_at_, 4 * cost_of_asking_});
    const bool is_last_chance = still_ > options_.timeout;
    if (!options_.is_stuck || (still_ < due && !is_last_chance) || !holds_of_any(&RankSighting::is_running) ||
        holds_of_any([](const RankSighting& rank) { return rank.is_running() && !rank.is_blocked; }))
      return false;
    const Clock::time_point before = Clock::now();
    std::shared_ptr<std::stringstream> log = folder_.log(view_.ranks, call_log::End::How::stuck);
    const bool says_so = options_.is_stuck(log, still_.count());
    asked_at_ = still_;
    cost_of_asking_ = Clock::now() - before;
    // A rank that has moved in the meantime was not stuck where the log has it.
    if (!says_so || folder_.look().ranks != view_.ranks) return false;
    log->clear();
    log->seekg(0);
    stuck_log_ = std::move(log);
    return true;
  }

  const RunFolder& folder_;
  const WatchOptions& options_;
  RunFolder::View view_;
  std::shared_ptr<std::stringstream> stuck_log_;
  Seconds age_{0};
  Seconds still_{0};     // Since any rank last did anything.
  Seconds asked_at_{0};  // What `still_` was when the log was last looked at.
  Seconds cost_of_asking_{0};
  Seconds since_failure_{0};
};

}  // namespace

RunEnd watch_ranks(const RunFolder& folder, const WatchOptions& options) {
  return RankWatch(folder, options).run();
}

}  // namespace rehearse::detail
