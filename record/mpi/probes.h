#pragma once

#include "record/mpi/communicators.h"

namespace rehearse::detail::mpi_layer {

struct ProbeResults {
  int* flag = nullptr;             // Only if it does not block.
  MPI_Message* message = nullptr;  // Only if it takes what it finds.
  MPI_Status* status = MPI_STATUS_IGNORE;
};

Outcome probe(const Address& address, MPI_Comm communicator, const ProbeResults& results);

Outcome receive_matched(void* buffer, MPI_Count count, MPI_Datatype type, MPI_Message* message,
                        MPI_Status* status);
Outcome start_receiving_matched(void* buffer, MPI_Count count, MPI_Datatype type, MPI_Message* message,
                                MPI_Request* request);

}  // namespace rehearse::detail::mpi_layer
