#pragma once

#include <chrono>

#include "record/mpi/requests.h"

// Messages that a forced run keeps from the real MPI for a while: sends that read their buffers late, and
// receives that must get nothing until they are cancelled. Messages still match in MPI's order.
namespace rehearse::detail::mpi_layer {

void defer(Request& message);
// Posts it if it is deferred, after those that it must not overtake.
void release(Request& message);
// Posts those that a new send, receive or probe must not overtake.
void release_before(Request::Kind kind, const Communicator& communicator, const Address& address);
// Without posting it.
void drop_deferred(Request& message);

void release_late_sends();
// A rank that has waited long may be waiting for an answer to one of them.
void release_late_sends_after(std::chrono::nanoseconds waited);

}  // namespace rehearse::detail::mpi_layer
