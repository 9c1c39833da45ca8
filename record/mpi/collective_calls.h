#pragma once

#include <functional>

#include "record/mpi/collective.h"
#include "record/mpi/requests.h"

// Runs a collective that has been described. Each `start` is the real MPI's form of it that does not block.
namespace rehearse::detail::mpi_layer {

Outcome run_collective(Collective& collective, const RealStart& start, const std::function<int()>& blocking);
Outcome start_collective(Collective& collective, MPI_Request* request, const RealStart& start);
Outcome prepare_collective(Collective& collective, MPI_Request* request, const RealStart& prepare);
int start_persistent_collective(Request& request);

}  // namespace rehearse::detail::mpi_layer
