#pragma once

#include "record/mpi/requests.h"

// The buffer that a program gives MPI for its buffered sends. The layer keeps their messages elsewhere, so it
// applies the buffer's rules itself.
namespace rehearse::detail::mpi_layer {

void attach_buffer(std::uint64_t bytes);
// It waits until the messages have left, which may take until they are received.
void detach_buffer();

// For each send, before it is logged. Returns false if it is buffered, and may find the buffer full.
bool take_room_for(const Request& send);
// For each send, after it is logged.
void note_logged(const Request& send);
// For a buffered send that the real MPI completes only with its receive.
void hold_buffer_for(const Request& send);

}  // namespace rehearse::detail::mpi_layer
