#include "exec/supervisor/team.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

#include "base/error.h"
#include "exec/supervisor/installation.h"
#include "exec/supervisor/launcher.h"

namespace rehearse::detail {
namespace {

using namespace std::chrono_literals;

constexpr char input_failure = 'i';
constexpr char machine_failure = 'm';

// Sleeps, because a rank that spins slows down those that it waits for.
template <class Condition>
void wait_until(const Condition& condition) {
  for (auto pause = 20us; !condition(); pause = std::min<decltype(pause)>(pause + 20us, 5ms)) {
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

Team::Team() try : control_(open_control_channel()) {
} catch (const MachineError&) {
  // Without MPI the ranks cannot confer. If the leader fails too, `mpirun` ends this one before it speaks.
  if (launched_rank() != index(leader)) std::this_thread::sleep_for(5s);
}

void Team::send_to_all(Topic topic, const std::string& bytes) {
  for (const Rank receiver : IdRange<Rank>{0, size()}) control_->send(receiver, topic, bytes);
}

void Team::meet(std::uint64_t fingerprint) {
  const std::string mine = std::to_string(fingerprint);
  if (!leads()) {
    control_->send(leader, Topic::ready, mine);
  } else {
    for (std::uint32_t present = 1; present < size(); ++present) {
      const ControlMessage message = await(Topic::ready);
      if (message.bytes == mine) continue;
      throw InputError(
          fmt::format("ranks 0 and {} were given different files or options", index(message.sender)));
    }
    send_to_all(Topic::ready, {});
  }
  await(Topic::ready);
}

void Team::check_for_failure() {
  const std::optional<ControlMessage> message = control_->receive(leads() ? Topic::failure : Topic::exit);
  if (!message) return;
  if (!leads()) {
    ordered_status_ = std::stoi(message->bytes);
    throw Dismissed{};
  }
  const std::string cause = fmt::format("on rank {}: {}", index(message->sender), message->bytes.substr(1));
  if (message->bytes[0] == input_failure) throw InputError(cause);
  throw MachineError(cause);
}

void Team::tell_leader(const std::exception& error) {
  if (ordered_status_) return;
  const char kind = dynamic_cast<const InputError*>(&error) ? input_failure : machine_failure;
  const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  control_->send(leader, Topic::failure, kind + std::string(lacks_memory ? "out of memory" : error.what()));
}

void Team::lose(Rank rank) {
  lost_rank_ = rank;
  throw MachineError(fmt::format("rank {} has stopped answering", index(rank)));
}

int Team::agree_on(int status) {
  if (leads()) {
    send_to_all(Topic::exit, std::to_string(status));
    ordered_status_ = status;
  }
  wait_until([&] {
    if (const std::optional<ControlMessage> order = control_->receive(Topic::exit))
      ordered_status_ = std::stoi(order->bytes);
    return ordered_status_.has_value();
  });
  return *std::exchange(ordered_status_, std::nullopt);
}

// A late heartbeat of the last run would pass for one of the next.
void Team::reopen_channel() {
  const bool have_all_calls_finished = control_->retire();
  if (std::exchange(has_ended_run_, false) && have_all_calls_finished) kept_.pop_back();
  control_ = open_control_channel();
}

void Team::regroup() {
  agree_on(0);
  reopen_channel();
}

void Team::move_on() {
  meet(0);
  reopen_channel();
}

void Team::leave(int status) {
  std::fflush(nullptr);
  const int agreed = agree_on(status);
  const int own_status = hand_over(agreed);
  if (lost_rank_) control_->abort(agreed);
  control_->close();
  // A kernel that has outlasted the time-out still shares its memory, and could be using what `exit`
  // destroys.
  if (std::ranges::any_of(kept_, [](const auto& memory) { return memory.use_count() > 1; }))
    std::_Exit(own_status);
  std::exit(own_status);
}

ControlMessage Team::await(Topic topic) {
  std::optional<ControlMessage> message;
  wait_until([&] {
    check_for_failure();
    message = control_->receive(topic);
    return message.has_value();
  });
  return std::move(*message);
}

}  // namespace rehearse::detail

// LeakSanitizer asks this at exit. Open MPI leaks from plugins that it has unloaded, which no suppression can
// name.
extern "C" int __lsan_is_turned_off() { return rehearse::detail::launched_rank() ? 1 : 0; }
