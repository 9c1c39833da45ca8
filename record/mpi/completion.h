#pragma once

#include "record/mpi/requests.h"

// The calls that start, wait for, test and free requests.
namespace rehearse::detail::mpi_layer {

// One call of MPI_Wait, MPI_Test or any of their like.
struct CompletionCall {
  Quorum quorum = Quorum::all;
  int count = 1;
  MPI_Request* requests = nullptr;
  MPI_Status* statuses = nullptr;  // Null if they are ignored.
  bool has_one_status = false;     // Otherwise each has the error of its request.
  bool is_test = false;
  bool keeps_requests = false;  // As MPI_Request_get_status does.
};

struct Completions {
  bool is_over = true;       // A test may find that it is not.
  bool has_active = true;    // Otherwise all were null or inactive.
  std::vector<int> indices;  // Unless the quorum is `all`.
  int error = MPI_SUCCESS;
};

Completions complete(const CompletionCall& call);

Outcome start_requests(int count, MPI_Request* requests);
Outcome free_request(MPI_Request* request);

}  // namespace rehearse::detail::mpi_layer
