#pragma once

#include "record/mpi/requests.h"

// Sends and receives.
namespace rehearse::detail::mpi_layer {

// As a call gives them.
struct MessageArguments {
  const void* buffer;
  MPI_Count count;
  MPI_Datatype type;
  int peer;
  int tag;
};

Outcome send(SendMode mode, const MessageArguments& message, MPI_Comm communicator);
Outcome receive(const MessageArguments& message, MPI_Comm communicator, MPI_Status* status);
Outcome start_send(SendMode mode, const MessageArguments& message, MPI_Comm communicator,
                   MPI_Request* request);
Outcome start_receive(const MessageArguments& message, MPI_Comm communicator, MPI_Request* request);
Outcome prepare_send(SendMode mode, const MessageArguments& message, MPI_Comm communicator,
                     MPI_Request* request);
Outcome prepare_receive(const MessageArguments& message, MPI_Comm communicator, MPI_Request* request);

// With `replaces`, the two have one buffer.
Outcome send_and_receive(const MessageArguments& out, const MessageArguments& in, bool replaces,
                         MPI_Comm communicator, MPI_Status* status);
Outcome start_send_and_receive(const MessageArguments& out, const MessageArguments& in, bool replaces,
                               MPI_Comm communicator, MPI_Request* request);

int start_persistent_message(Request& message);
void post_deferred(Request& message);
Outcome cancel(MPI_Request* request);

bool is_valid_for_receive(const Communicator& communicator, const Address& address);
// A receive is about to be posted with this address, or a probe that takes what it finds.
void forget_probed(Communicator& communicator, const Address& address);

}  // namespace rehearse::detail::mpi_layer
