#pragma once

#include "record/mpi/invocation.h"

// A handler of the layer's own stands in for MPI_ERRORS_ARE_FATAL, so that the log ends with the error.
namespace rehearse::detail::mpi_layer {

void replace_fatal_handlers();
Outcome set_error_handler(MPI_Comm communicator, MPI_Errhandler handler);
Outcome get_error_handler(MPI_Comm communicator, MPI_Errhandler* handler);

// Gives an error that the layer has found to the communicator's handler, and returns it.
int raise_error(MPI_Comm communicator, int code);
[[noreturn]] void end_with_code(int code);

// The layer tests a request before the program waits for it. While one of these lives, a fatal error only
// sets the flag, so that it can end the rank at that wait.
class PostponedError {
 public:
  explicit PostponedError(bool& is_fatal);
  PostponedError(const PostponedError&) = delete;
  PostponedError& operator=(const PostponedError&) = delete;
  ~PostponedError();
};

}  // namespace rehearse::detail::mpi_layer
