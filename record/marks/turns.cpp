#include "record/marks/turns.h"

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <thread>

#include "record/marks/stillness.h"
#include "record/marks/strategy.h"
#include "record/process/caller.h"
#include "record/process/native.h"
#include "record/process/rank.h"

namespace rehearse::detail::recorder {
namespace {

std::optional<Strategy> strategy_of_run() {
  const char* seed = std::getenv(thread_seed_variable);
  const char* rank = std::getenv(rank_variable);
  if (!seed || !rank) return std::nullopt;
  return Strategy(mix(std::strtoull(seed, nullptr, 10), std::strtoull(rank, nullptr, 10)));
}

// No thread of ours schedules. One of those that wait does, until it has chosen.
class TurnKeeper {
 public:
  // Returns false if the threads run freely.
  bool wait_for_turn(std::uint32_t thread) {
    std::unique_lock lock(mutex_);
    if (turns_ >= (strategy_ ? Forcing::most_turns : script_.size()) && waiting_.empty()) return false;
    waiting_.insert(thread);
    while (chosen_ != thread) {
      if (chosen_ || is_choosing_) {
        changed_.wait(lock);
        continue;
      }
      is_choosing_ = true;
      chosen_ = choose(lock);
      is_choosing_ = false;
      changed_.notify_all();
    }
    waiting_.erase(thread);
    stillness_.note_mark_of_caller();
    return true;
  }

  void end_turn() {
    const std::lock_guard lock(mutex_);
    chosen_.reset();
    ++turns_;
    changed_.notify_all();
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  std::uint32_t choose(Lock& lock) {
    if (turns_ >= (strategy_ ? Forcing::most_turns : script_.size())) return *waiting_.begin();
    if (rank_status()->threads > 1) {
      lock.unlock();
      if (strategy_) std::this_thread::sleep_for(strategy_->lull());
      stillness_.wait();
      lock.lock();
    }
    return strategy_ ? strategy_->choose(waiting_) : follow_script(lock);
  }

  // The thread that is next may need a message first. If it never comes, the program has gone another way.
  std::uint32_t follow_script(Lock& lock) {
    using namespace std::chrono_literals;
    const std::uint32_t next = script_[turns_];
    const auto end = std::chrono::steady_clock::now() + 5s;
    while (!waiting_.contains(next) && std::chrono::steady_clock::now() < end) {
      lock.unlock();
      keep_messages_moving();
      std::this_thread::sleep_for(200us);
      stillness_.wait();
      lock.lock();
    }
    if (waiting_.contains(next)) return next;
    script_ = {};
    return *waiting_.begin();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<std::uint32_t> waiting_;
  std::optional<std::uint32_t> chosen_;
  bool is_choosing_ = false;
  std::size_t turns_ = 0;
  std::span<const std::uint32_t> script_ = forcing().turns;
  // These two are for the one thread that chooses, or has been chosen.
  std::optional<Strategy> strategy_ = strategy_of_run();
  Stillness stillness_;
};

// It is never destroyed, since threads may make marks while the process exits.
TurnKeeper& turn_keeper() {
  static auto* const keeper = new TurnKeeper;
  return *keeper;
}

}  // namespace

ThreadTurn::ThreadTurn() : is_taken_(turn_keeper().wait_for_turn(caller().thread.value_or(0))) {}

ThreadTurn::~ThreadTurn() {
  if (is_taken_) turn_keeper().end_turn();
}

}  // namespace rehearse::detail::recorder
