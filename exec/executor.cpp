#include "exec/executor.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <thread>
#include <utility>

#include "base/hash.h"

namespace rehearse::detail {
namespace {

std::uint64_t hash_of_host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return hash_bytes(name.data());
}

}  // namespace

Executor::Executor(std::shared_ptr<const Plan> plan, Rank rank, std::vector<StatePart> state)
    : plan_(std::move(plan)), state_parts_(std::move(state)) {
  for (const Task& task : plan_->ranks[rank].tasks) events_in_all_ += 2ULL * task.acts * plan_->steps;
  if (events_in_all_ == 0) has_ended_.set_value();
}

void Executor::run() {
  lock_.lock_as_owner();
  beginning_.machine = hash_of_host_name();
  began_ = Clock::now();
  // The wall clock, because machines that share a name by accident still roughly agree on it.
  beginning_.nanoseconds =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  try {
    if (!is_stopped_) begin();
    for (std::uint32_t idle_rounds = 0; !is_stopped_; lock_.yield_if_wanted()) {
      idle_rounds = move() ? 0 : idle_rounds + 1;
      idle(idle_rounds);
    }
  } catch (const std::exception&) {
    error_ = std::current_exception();
  }
  lock_.unlock();
}

Records Executor::take_records() {
  if (error_) std::rethrow_exception(error_);
  records_.beginning = beginning_;
  records_.event_count = event_count_ - std::exchange(events_taken_, event_count_);
  return std::exchange(records_, {});
}

void Executor::record_time() {
  records_.times.push_back(std::chrono::nanoseconds(Clock::now() - began_).count());
}

void Executor::record_end() {
  records_.seconds = Seconds(Clock::now() - began_).count();
  for (const StatePart& part : state_parts_) records_.state.push_back({part.buffer, last_value(part.buffer)});
  has_ended_.set_value();
}

// Spinning gives the shortest latency. But there may be more ranks than cores, and a wait may be a hang.
void Executor::idle(std::uint32_t rounds) {
  constexpr std::uint32_t spinning_rounds = 500;
  constexpr std::uint32_t yielding_rounds = 20'000;
  if (rounds <= spinning_rounds) return;
  if (rounds <= yielding_rounds || heartbeat().is_transferring) {
    std::this_thread::yield();
  } else {
    lock_.unlocked_for([] { std::this_thread::sleep_for(std::chrono::microseconds(100)); });
  }
}

}  // namespace rehearse::detail
