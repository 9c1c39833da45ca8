#include "record/mpi/errors.h"

#include <array>
#include <cstdio>
#include <string>

namespace rehearse::detail::mpi_layer {
namespace {

MPI_Errhandler logging_handler;
// It keeps the real fatal handler, and so gives out references to it that the program may free.
MPI_Comm fatal_keeper;
constinit thread_local bool* postponed_error = nullptr;

void handle_fatal_error(MPI_Comm* /*communicator*/, int* code, ...) {
  if (postponed_error != nullptr) {
    *postponed_error = true;
    return;
  }
  const recorder::Entered entered;
  end_with_code(*code);
}

bool is_fatal_handler(MPI_Errhandler handler) {
#ifdef MPI_ERRORS_ABORT
  if (handler == MPI_ERRORS_ABORT) return true;
#endif
  return handler == MPI_ERRORS_ARE_FATAL;
}

}  // namespace

void replace_fatal_handlers() {
  REAL(Comm_dup)(MPI_COMM_SELF, &fatal_keeper);
  REAL(Comm_set_errhandler)(fatal_keeper, MPI_ERRORS_ARE_FATAL);
  PMPI_Comm_create_errhandler(handle_fatal_error, &logging_handler);
  for (MPI_Comm communicator : {MPI_COMM_WORLD, MPI_COMM_SELF}) {
    MPI_Errhandler first = MPI_ERRHANDLER_NULL;
    REAL(Comm_get_errhandler)(communicator, &first);
    if (is_fatal_handler(first)) REAL(Comm_set_errhandler)(communicator, logging_handler);
    if (first != MPI_ERRHANDLER_NULL) PMPI_Errhandler_free(&first);
  }
}

Outcome set_error_handler(MPI_Comm communicator, MPI_Errhandler handler) {
  return REAL(Comm_set_errhandler)(communicator, is_fatal_handler(handler) ? logging_handler : handler);
}

Outcome get_error_handler(MPI_Comm communicator, MPI_Errhandler* handler) {
  const int code = REAL(Comm_get_errhandler)(communicator, handler);
  if (code != MPI_SUCCESS || *handler != logging_handler) return code;
  PMPI_Errhandler_free(handler);
  return REAL(Comm_get_errhandler)(fatal_keeper, handler);
}

int raise_error(MPI_Comm communicator, int code) {
  PMPI_Comm_call_errhandler(communicator, code);
  return code;
}

void end_with_code(int code) {
  // The text of the code itself may hold addresses, which differ from run to run.
  int error_class = MPI_ERR_UNKNOWN;
  PMPI_Error_class(code, &error_class);
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  PMPI_Error_string(error_class, text.data(), &length);
  const char* function = name_of_call();
  const std::string error = (function != nullptr ? std::string(function) + ": " : "") + text.data();
  std::fprintf(stderr, "%s\n", error.c_str());
  recorder::end_with_error(error);
}

PostponedError::PostponedError(bool& is_fatal) { postponed_error = &is_fatal; }

PostponedError::~PostponedError() { postponed_error = nullptr; }

}  // namespace rehearse::detail::mpi_layer
