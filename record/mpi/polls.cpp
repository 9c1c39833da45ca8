#include "record/mpi/polls.h"

#include <unordered_map>

#include "base/hash.h"
#include "record/mpi/deferred.h"
#include "record/mpi/echo.h"
#include "record/mpi/progress.h"

namespace rehearse::detail::mpi_layer {
namespace {

using namespace std::chrono_literals;

// How many more polls with one stack fail without asking.
struct Allowance {
  std::uint32_t polls = 1000;
  Clock::time_point end;
};

struct DistinctPoll {
  std::uint64_t identity;
  Allowance* allowance;
  std::uint64_t failures = 0;
};

// Tells a round that does nothing but poll from one that computes in between.
class IdleMeter {
 public:
  void begin_poll() {
    if (is_measuring()) between_ += cpu_time_of_thread() - cpu_after_poll_;
  }

  // Returns whether a whole second has been idle.
  bool end_poll(Clock::time_point now) {
    if (!is_measuring()) since_ = now;
    ++polls_;
    cpu_after_poll_ = cpu_time_of_thread();
    if (now - since_ < 1s) return false;
    // A loop that sleeps spends more on each turn than one that spins, but little in all.
    const bool is_idle = between_ < std::max<Clock::duration>(polls_ * 20us, (now - since_) / 20);
    *this = {};
    return is_idle;
  }

 private:
  bool is_measuring() const { return polls_ > 0; }

  Clock::time_point since_;
  std::int64_t polls_ = 0;
  std::chrono::nanoseconds cpu_after_poll_{};
  std::chrono::nanoseconds between_{};
};

struct Round {
  Pick pick;
  Clock::time_point start;
  Clock::time_point last_moved;
  Clock::time_point last_failure;
  std::uint64_t failures = 0;
  std::uint64_t actions = 0;  // Of the thread, after its last poll.
  std::uint32_t last_position = 0;
  bool has_failed_twice = false;
  IdleMeter idleness;
};

constinit thread_local bool has_read_clock = false;

}  // namespace

// A thread's polls.
struct Poller {
  std::unordered_map<FrameId, Allowance> allowances;
  std::optional<Round> round;
  std::vector<DistinctPoll> polls;  // Of the round.
  Clock::time_point now;
};

namespace {

// It is never destroyed, since a program may poll in the destructors of its own variables.
Poller& poller_of_thread() {
  static constinit thread_local Poller* own = nullptr;
  if (own == nullptr) own = new Poller;
  return *own;
}

std::uint32_t position_in_round(Poller& poller, std::uint64_t identity) {
  // A loop makes its polls in the same order each time.
  std::size_t position = poller.round->last_position;
  for (std::size_t tried = 0; tried < poller.polls.size(); ++tried) {
    if (++position >= poller.polls.size()) position = 0;
    if (poller.polls[position].identity == identity) return static_cast<std::uint32_t>(position);
  }
  const auto allowance =
      poller.allowances.try_emplace(caller().stack, Allowance{.end = poller.now + 50ms}).first;
  poller.polls.push_back({identity, &allowance->second});
  return static_cast<std::uint32_t>(poller.polls.size() - 1);
}

// Whether polls that are forced to fail have done so for long enough.
bool is_overdue(const Round& round, const ForcedPick& pick, Clock::time_point now) {
  const Clock::duration lasted = now - round.start;
  if (!pick.answer.is_nothing || !pick.fails_first) return round.failures >= 2000 || lasted > 200ms;
  // A loop gets the time to give up. One that spins may count its turns, which the guards can slow down.
  const bool sleeps = lasted > static_cast<std::int64_t>(round.failures) * 1ms;
  return lasted > (sleeps || round.failures > 100'000 ? 1200ms : 3500ms);
}

// What a wait does between its tests.
void go_on_between_polls(Round& round, Clock::time_point now, bool has_asked) {
  if (now - round.last_moved > 2ms || (!has_asked && round.failures % 64 == 0)) {
    release_late_sends_after(now - round.start);
    keep_moving();
    round.last_moved = now;
  }
  if (has_asked && (round.failures % (is_crowded() ? 8 : 256) == 0 || is_lock_wanted())) give_way();
  if (now - round.start > 4s && !has_read_clock && !caller().polls_idly && round.idleness.end_poll(now))
    recorder::note_idle_polling();
}

}  // namespace

Poll::Poll(Quorum quorum, std::span<const RequestId> requests)
    : poller_(poller_of_thread()), quorum_(quorum), requests_(requests) {
  std::uint64_t subject = index(quorum);
  for (const RequestId request : requests) subject = mix(subject, index(request));
  begin(subject);
}

Poll::Poll(const Envelope& probe) : poller_(poller_of_thread()), probe_(probe) {
  begin(mix(mix(~std::uint64_t{index(probe.group)}, probe.peer.value_or(~0U)), probe.tag.value_or(~0U)));
}

void Poll::begin(std::uint64_t subject) {
  poller_.now = Clock::now();
  if (!poller_.round || poller_.round->actions != caller().actions) {
    poller_.round = Round{};
    poller_.round->pick = next_pick();
    poller_.round->start = poller_.round->last_moved = poller_.now;
    poller_.polls.clear();
    has_read_clock = false;
  }
  Round& round = *poller_.round;
  if (!has_read_clock) round.idleness.begin_poll();
  position_ = round.last_position = position_in_round(poller_, mix(subject, index(caller().stack)));
  step_ = round.pick.forced != nullptr ? forced_step() : free_step();
}

Poll::Step Poll::forced_step() {
  Round& round = *poller_.round;
  const ForcedPick& pick = *round.pick.forced;
  const bool is_chosen = !pick.answer.is_nothing && pick.answer.position == position_;
  if (is_chosen ? !fits_quorum(pick.answer, quorum_, requests_.size())
                : is_overdue(round, pick, poller_.now)) {
    round.pick.forced = nullptr;
    return free_step();
  }
  return is_chosen && (round.has_failed_twice || !pick.fails_first) ? Step::force : Step::fail;
}

Poll::Step Poll::free_step() {
  const DistinctPoll& poll = poller_.polls[position_];
  if (poll.allowance->polls > 0 && poller_.now < poll.allowance->end) return Step::fail;
  // Only a second failure shows a loop in the log.
  return poll.failures > 0 && !poller_.round->has_failed_twice ? Step::fail : Step::ask;
}

const ForcedPick* Poll::forced() const { return step_ == Step::force ? poller_.round->pick.forced : nullptr; }

void Poll::fail() {
  Round& round = *poller_.round;
  DistinctPoll& poll = poller_.polls[position_];
  if (poll.allowance->polls > 0) --poll.allowance->polls;
  if (++poll.failures <= 2) log(false);
  round.has_failed_twice = round.has_failed_twice || poll.failures == 2;
  ++round.failures;
  go_on_between_polls(round, poller_.now, step_ == Step::ask);
  round.actions = caller().actions;
  const bool is_tight = poller_.now - std::exchange(round.last_failure, poller_.now) < 20us;
  if (is_tight && step_ == Step::ask && poll.failures > 4) Echo::repeat_failure();
}

void Poll::succeed() {
  log(true);
  *poller_.polls[position_].allowance = {1, Clock::time_point::max()};
  poller_.round.reset();
}

void Poll::log(bool has_found) const {
  const MpiWait test{
      caller().stack, text_of_call(), quorum_, {requests_.begin(), requests_.end()}, poller_.round->pick.id};
  part().act(MpiPoll{test, probe_, position_, has_found});
}

void note_clock_reading() { has_read_clock = true; }

}  // namespace rehearse::detail::mpi_layer
