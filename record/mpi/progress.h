#pragma once

#include <chrono>
#include <functional>

#include "record/mpi/requests.h"

// Waiting, and the work that goes on after the program has been told that it is complete.
namespace rehearse::detail::mpi_layer {

using Clock = std::chrono::steady_clock;

// Takes over the real send and its shadow, so that the request is done.
void send_in_background(Request& send);
void wait_for_background_send(std::uint64_t ticket);
// MPI moves a long message only while its sender is in a call. So where the program waits for such a send, it
// gets some milliseconds to end, or its receiver would sit out all that the sender computes next.
void linger_over(const Request& send);
// Takes over a request for which nobody will wait. It is settled and deleted once it is done.
void finish_in_background(Request& request);
// Any message may tell the program that a receive which it has freed is complete.
void settle_background_requests();
// All that a rank owes to others and to the log while it waits.
void keep_moving();
// Gives up the sends that nobody has received.
void abandon_background_sends();

// Lets other threads and ranks run, without sleeping.
void give_way();
// Whether ranks outnumber cores.
bool is_crowded();

class Waiting {
 public:
  // Between two tests. It gives the lock up.
  void pause();
  Clock::duration lasted() const { return now_ - start_; }

 private:
  bool has_worked();

  recorder::Blocked blocked_;
  std::uint32_t spins_ = 0;
  Clock::time_point start_;
  Clock::time_point now_;
  Clock::time_point last_moved_;
  std::chrono::nanoseconds cpu_at_pause_{};
};

// The real MPI is only ever tested, never waited for, so that the layer can go on with `keep_moving`.
template <class IsOver>
void wait_until(const IsOver& is_over) {
  if (!is_over()) {
    Waiting waiting;
    do waiting.pause();
    while (!is_over());
  }
  settle_background_requests();
}

void wait_for(Request& request);
void wait_for_members(MPI_Comm communicator);
// For a real call that may wait and cannot be tested. What the rank owes to others is done first.
int call_blocking(const std::function<int()>& call);
// Starts the barrier that `Forcing::synchronises` puts before a collective.
void synchronise(Request& collective);

std::chrono::nanoseconds cpu_time_of_thread();

}  // namespace rehearse::detail::mpi_layer
