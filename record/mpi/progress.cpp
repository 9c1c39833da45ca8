#include "record/mpi/progress.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <thread>

#include "record/mpi/deferred.h"
#include "record/mpi/picks.h"

namespace rehearse::detail::mpi_layer {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t outbox_bytes = 256 << 20;
constexpr std::uint32_t most_spins = 200;  // Before a thread gives way.

// Sends that the program takes for complete.
class Outbox {
 public:
  std::uint64_t add(MPI_Request real, Shadow shadow) {
    bytes_ += weight_of(shadow);
    reals_.push_back(real);
    shadows_.push_back(std::move(shadow));
    const std::uint64_t ticket = tickets_.emplace_back(++last_ticket_);
    // A long backlog is swept only as it doubles.
    constexpr std::size_t few = 16;
    if (reals_.size() <= few || reals_.size() >= 2 * left_at_sweep_) sweep();
    if (bytes_ > limit_) drain();
    return ticket;
  }

  bool has(std::uint64_t ticket) const { return std::ranges::binary_search(tickets_, ticket); }

  // Returns whether any has ended.
  bool sweep() {
    if (reals_.empty()) return false;
    int count = 0;
    ended_.resize(reals_.size());
    REAL(Testsome)
    (static_cast<int>(reals_.size()), reals_.data(), &count, ended_.data(), MPI_STATUSES_IGNORE);
    if (count > 0) remove_ended();
    left_at_sweep_ = reals_.size();
    return count > 0;
  }

  // The real MPI may still read the shadows, so they stay.
  void abandon() {
    sweep();
    for (MPI_Request& real : reals_) REAL(Request_free)(&real);
    reals_.clear();
  }

 private:
  // MPI keeps something for each message too.
  static std::uint64_t weight_of(const Shadow& shadow) {
    return std::max<std::uint64_t>(shadow.capacity(), 4096);
  }

  void remove_ended() {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < reals_.size(); ++i) {
      if (reals_[i] == MPI_REQUEST_NULL) {
        bytes_ -= weight_of(shadows_[i]);
        continue;
      }
      std::swap(reals_[kept], reals_[i]);
      tickets_[kept] = tickets_[i];
      std::swap(shadows_[kept++], shadows_[i]);
    }
    reals_.resize(kept);
    shadows_.resize(kept);
    tickets_.resize(kept);
    if (bytes_ <= outbox_bytes / 2) limit_ = outbox_bytes;
  }

  // Holds a sender that is far ahead, but only while its receivers are taking messages.
  void drain() {
    constexpr auto patience = 200ms;
    const std::uint64_t wanted = limit_ - outbox_bytes / 4;
    for (auto last_moved = Clock::now(); bytes_ > wanted; give_way()) {
      if (sweep()) last_moved = Clock::now();
      if (Clock::now() - last_moved > patience) {
        limit_ = bytes_ + outbox_bytes / 4;
        return;
      }
    }
  }

  std::vector<MPI_Request> reals_;
  std::vector<Shadow> shadows_;
  std::vector<std::uint64_t> tickets_;
  std::uint64_t last_ticket_ = 0;
  std::vector<int> ended_;
  std::size_t left_at_sweep_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t limit_ = outbox_bytes;
};

struct Background {
  Outbox outbox;
  std::vector<Request*> requests;
};

Background& background() {
  static auto* const work = new Background;
  return *work;
}

}  // namespace

void send_in_background(Request& send) {
  send.is_done = true;
  int is_complete = 0;
  REAL(Test)(&send.real, &is_complete, MPI_STATUS_IGNORE);
  if (is_complete == 0)
    send.ticket = background().outbox.add(std::exchange(send.real, MPI_REQUEST_NULL), std::move(send.shadow));
  send.shadow = Shadow();
}

void wait_for_background_send(std::uint64_t ticket) {
  Outbox& outbox = background().outbox;
  wait_until([&] {
    outbox.sweep();
    return !outbox.has(ticket);
  });
}

void linger_over(const Request& send) {
  if (send.ticket == 0 || send.mode == SendMode::buffered) return;
  // It shrinks in a program whose receivers do not come.
  constexpr Clock::duration most_patience = 10ms;
  static Clock::duration patience = most_patience;
  const Clock::time_point end =
      Clock::now() + patience + static_cast<std::int64_t>(send.buffer.bytes()) * 2ns;
  Outbox& outbox = background().outbox;
  for (std::uint32_t spins = 0; outbox.has(send.ticket); ++spins) {
    if (Clock::now() > end) {
      patience /= 2;
      return;
    }
    if (!outbox.sweep() && (spins > most_spins || is_crowded())) give_way();
  }
  patience = std::min(most_patience, patience + patience / 8 + 1us);
}

void finish_in_background(Request& request) {
  background().requests.push_back(&request);
  // A test lets MPI go on with a collective, which this rank may not ask about for long.
  test(request);
}

void settle_background_requests() {
  std::vector<Request*>& requests = background().requests;
  for (std::size_t i = 0; i < requests.size();) {
    Request& request = *requests[i];
    if (!test(request)) {
      ++i;
      continue;
    }
    requests[i] = requests.back();
    requests.pop_back();
    settle(request);
    delete_request(request);
  }
}

void keep_moving() {
  // Even with no request of ours to test, MPI must answer other ranks.
  int has_message = 0;
  REAL(Iprobe)(MPI_ANY_SOURCE, 0, own_world(), &has_message, MPI_STATUS_IGNORE);
  background().outbox.sweep();
  settle_background_requests();
  note_matches();
}

void abandon_background_sends() { background().outbox.abandon(); }

void give_way() {
  const Unlocked unlocked;
  sched_yield();
}

bool is_crowded() {
  // A rank that is bound to one core has that to itself, so its own affinity says nothing.
  static const bool has_more_ranks = world().size() > sysconf(_SC_NPROCESSORS_ONLN);
  return has_more_ranks;
}

void Waiting::pause() {
  if (++spins_ < most_spins && !is_crowded() && !is_lock_wanted()) return;
  now_ = Clock::now();
  if (start_ == Clock::time_point()) last_moved_ = start_ = now_;
  const bool is_long = lasted() > 2ms;
  // A wait that sleeps for a small part of what it has lasted ends hardly later, and frees a core.
  const bool sleeps = is_long && !has_worked();
  if (now_ - last_moved_ > 2ms) {
    release_late_sends_after(lasted());
    keep_moving();
    last_moved_ = Clock::now();
  }
  if (sleeps) {
    const Unlocked unlocked;
    std::this_thread::sleep_for(std::min<Clock::duration>(lasted() / 32, 1ms));
  } else {
    give_way();
  }
  if (is_long) cpu_at_pause_ = cpu_time_of_thread();
}

// MPI copies a long message piece by piece as it is tested, and a sleep would hold up each piece.
bool Waiting::has_worked() { return cpu_time_of_thread() - cpu_at_pause_ > 20us; }

void wait_for(Request& request) {
  release(request);
  wait_until([&] { return test(request); });
}

void wait_for_members(MPI_Comm communicator) {
  Request barrier;
  REAL(Ibarrier)(communicator, &barrier.real);
  wait_for(barrier);
  settle(barrier);
}

int call_blocking(const std::function<int()>& call) {
  release_late_sends();
  note_matches();
  const recorder::Blocked blocked;
  const Unlocked unlocked;
  return call();
}

void synchronise(Request& collective) {
  if (!recorder::forcing().synchronises) return;
  Request* holder = &collective;
  if (!is_synchronised(collective.id)) {
    holder = &new_request(Request::Kind::collective, nullptr);
    holder->communicator = collective.communicator;
  }
  REAL(Ibarrier)(collective.communicator->handle, &holder->barrier);
  if (holder != &collective) finish_in_background(*holder);
}

std::chrono::nanoseconds cpu_time_of_thread() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

}  // namespace rehearse::detail::mpi_layer
