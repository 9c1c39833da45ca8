#include "exec/supervisor/team.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

#include "exec/supervisor/installation.h"
#include "exec/supervisor/launcher.h"
#include "exec/supervisor/status_file.h"

namespace rehearse::detail {
namespace {

using namespace std::chrono_literals;

constexpr char input_failure = 'i';
constexpr char machine_failure = 'm';

// Sleeps, because a rank that spins slows down those that it waits for.
template <class Receive>
ControlMessage first_message_from(const Receive& receive) {
  for (auto pause = 20us;; pause = std::min<decltype(pause)>(pause + 20us, 5ms)) {
    if (std::optional<ControlMessage> message = receive()) return std::move(*message);
    std::this_thread::sleep_for(pause);
  }
}

std::unique_ptr<Session> join_launched_ranks() try {
  const char* variable = rank_variable();  // Starting MPI may unset these.
  const std::optional<std::uint32_t> announced = launched_size();
  // In a shell that `srun` started, MPI may end the process with a message that names no variable.
  if (std::getenv("SLURM_STEP_ID") && announced.value_or(1) == 1 && !StatusFile::of_launcher())
    std::fprintf(stderr, "note: %s is set, so this process is taken for a rank; unset it if it is none\n",
                 variable);
  std::unique_ptr<Session> session = open_session();
  if (session->control().size() > 1 || announced == 1) return session;
  session->close();
  throw InputError(fmt::format(
      "{0} is set, so this process was taken for a rank, but MPI knows of no launcher; unset {0} if it was "
      "inherited, or else use the mpirun of this build's MPI, {1}",
      variable, mpirun_path()));
} catch (const MachineError&) {
  // Without MPI the ranks cannot confer. If the leader fails too, `mpirun` ends this one before it speaks.
  if (launched_rank() != index(Team::leader)) std::this_thread::sleep_for(5s);
  throw;
}

}  // namespace

Team::Team(Seconds timeout, Report report)
    : report_(std::move(report)),
      rank_(id_at<Rank>(launched_rank().value())),
      size_(launched_size().value_or(1)),
      monitor_(std::make_unique<LivenessMonitor>(
          rank_, size_, timeout, [this](Rank lost, const std::string& cause) { give_up(lost, cause); })) {
  const auto lock = lock_mpi();
  session_ = join_launched_ranks();
  rank_ = control().rank();
  size_ = control().size();
  monitor_->start(control());
}

std::unique_lock<std::recursive_mutex> Team::lock_mpi() { return std::unique_lock(monitor_->mpi_mutex()); }

void Team::send(Rank receiver, Topic topic, std::string bytes) {
  const auto lock = lock_mpi();
  control().send(receiver, topic, std::move(bytes));
}

std::optional<ControlMessage> Team::receive(Topic topic) {
  const auto lock = lock_mpi();
  monitor_->poll();
  return control().receive(topic);
}

void Team::send_to_all(Topic topic, const std::string& bytes) {
  for (const Rank receiver : IdRange<Rank>{0, size()}) send(receiver, topic, bytes);
}

void Team::meet(std::uint64_t fingerprint) {
  const std::string mine = std::to_string(fingerprint);
  if (!leads()) {
    send(leader, Topic::ready, mine);
    await(Topic::ready);
    return;
  }
  for (std::uint32_t present = 1; present < size(); ++present) {
    const ControlMessage message = await(Topic::ready);
    if (message.bytes == mine) continue;
    throw InputError(
        fmt::format("ranks 0 and {} were given different files or options", index(message.sender)));
  }
  // Not to itself, since a quick rank's message for the next meeting could overtake that one.
  for (const Rank receiver : IdRange<Rank>{1, size()}) send(receiver, Topic::ready, {});
}

void Team::check_for_failure() {
  const std::optional<ControlMessage> message = receive(leads() ? Topic::failure : Topic::exit);
  if (!message) return;
  if (!leads()) {
    ordered_status_ = std::stoi(message->bytes);
    throw Dismissed{};
  }
  const std::string cause = fmt::format("on rank {}: {}", index(message->sender), message->bytes.substr(1));
  if (message->bytes[0] == input_failure) throw InputError(cause);
  throw MachineError(cause);
}

ControlMessage Team::await(Topic topic) {
  return first_message_from([&] {
    check_for_failure();
    return receive(topic);
  });
}

ControlMessage Team::wait_for(Topic topic) {
  return first_message_from([&] { return receive(topic); });
}

void Team::tell_leader(const std::exception& error) {
  if (ordered_status_) return;
  const char kind = dynamic_cast<const InputError*>(&error) ? input_failure : machine_failure;
  const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  send(leader, Topic::failure, kind + std::string(lacks_memory ? "out of memory" : error.what()));
}

void Team::on_loss(LossHandler handler) {
  const auto lock = lock_mpi();
  loss_handler_ = std::move(handler);
}

void Team::give_up(Rank lost, std::string cause) {
  constexpr int machine_status = 4;
  giving_up_.lock();  // For good: a second thread that gives up waits here until the process ends.
  const bool holds_mpi = lost != none<Rank>;
  if (holds_mpi && loss_handler_) cause += loss_handler_(lost);
  report_(MachineError(cause));
  std::fflush(stdout);
  if (const auto file = StatusFile::of_launcher()) file->write_status(machine_status);
  if (holds_mpi) session_->abort(machine_status);
  std::_Exit(machine_status);
}

// What follows it blocks inside MPI, where a rank that is still busy would be taken for a stopped one.
int Team::agree_on(int status) {
  if (leads()) send_to_all(Topic::exit, std::to_string(status));
  const int agreed = ordered_status_ ? *ordered_status_ : std::stoi(wait_for(Topic::exit).bytes);
  ordered_status_.reset();
  if (leads()) {
    for (std::uint32_t present = 1; present < size(); ++present) wait_for(Topic::done);
    send_to_all(Topic::done, {});
  } else {
    send(leader, Topic::done, {});
  }
  wait_for(Topic::done);
  return agreed;
}

void Team::reset_session() {
  auto lock = lock_mpi();
  const bool have_all_calls_finished = session_->reset();
  // That has dropped any signs of life that were under way, but all ranks have just taken part in it.
  monitor_->start(control());
  lock.unlock();
  if (std::exchange(has_ended_run_, false) && have_all_calls_finished) kept_.pop_back();
}

void Team::regroup() {
  agree_on(0);
  reset_session();
}

void Team::move_on() {
  meet(0);
  reset_session();
}

void Team::leave(int status) {
  std::fflush(nullptr);
  int own_status = agree_on(status);
  if (const auto file = StatusFile::of_launcher()) {
    if (leads()) file->write_status(own_status);
    own_status = 0;
  }
  {
    const auto lock = lock_mpi();
    session_->close();
    monitor_->stop();
  }
  // A kernel that has outlasted the time-out still shares its memory, and could be using what `exit`
  // destroys.
  if (std::ranges::any_of(kept_, [](const auto& memory) { return memory.use_count() > 1; }))
    std::_Exit(own_status);
  std::exit(own_status);
}

// Read at the start, because MPI unsets the variable when it ends.
static const bool was_launched = rank_variable() != nullptr;

}  // namespace rehearse::detail

// LeakSanitizer asks this at exit. Open MPI leaks from plugins that it has unloaded, which no suppression can
// name.
extern "C" int __lsan_is_turned_off() { return rehearse::detail::was_launched ? 1 : 0; }
