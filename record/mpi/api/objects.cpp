#include "record/mpi/api/replace.h"
#include "record/mpi/communicators.h"
#include "record/mpi/datatypes.h"
#include "record/mpi/errors.h"

// Communicators, datatypes and error handlers.
namespace rehearse::detail::mpi_layer {

// clang-format off
#define MAKES(name, arity, made, flow) \
  FOLLOW(name, arity, make_communicator(a0, Flow::flow, made, [&] { return REAL(name)(ARGUMENTS_##arity); }))

// A member needs what all the others have given.
MAKES(Comm_split, 4, a3, barrier)
MAKES(Comm_split_type, 5, a4, barrier)
MAKES(Dist_graph_create, 9, a8, barrier)

MAKES(Comm_dup, 2, a1, none)
MAKES(Comm_dup_with_info, 3, a2, none)
MAKES(Comm_create, 3, a2, none)
MAKES(Intercomm_merge, 3, a2, none)
MAKES(Cart_create, 6, a5, none)
MAKES(Cart_sub, 3, a2, none)
MAKES(Graph_create, 6, a5, none)
MAKES(Dist_graph_create_adjacent, 10, a9, none)

FOLLOW(Comm_create_group, 4, make_communicator_of_group(ARGUMENTS_4))
FOLLOW(Intercomm_create, 6, make_inter_communicator(a0, a5, [&] { return REAL(Intercomm_create)(ARGUMENTS_6); }))
FOLLOW(Comm_idup, 3, start_duplicating(a0, a1, a2, [&](MPI_Request* real) {
  return REAL(Comm_idup)(a0, a1, real);
}))
SINCE_MPI_4(
FOLLOW(Comm_idup_with_info, 4, start_duplicating(a0, a2, a3, [&](MPI_Request* real) {
  return REAL(Comm_idup_with_info)(a0, a1, a2, real);
}))
)
FOLLOW(Comm_free, 1, free_communicator(a0))

FOLLOW(Comm_set_errhandler, 2, set_error_handler(a0, a1))
FOLLOW(Comm_get_errhandler, 2, get_error_handler(a0, a1))

// MPI gives the handles of these two out again, so they must be forgotten whoever frees them.
DEFINE(Comm_disconnect, (MPI_Comm* communicator), {
  if (recorder::is_recording_natively() && communicator != nullptr) {
    const Locked locked;
    forget_communicator(*communicator);
  }
  invocation.pass_on_as_gap();
  return REAL(Comm_disconnect)(communicator);
})

DEFINE(Type_free, (MPI_Datatype* type), {
  if (recorder::is_recording_natively() && type != nullptr) {
    const Locked locked;
    forget_datatype(*type);
  }
  const Unlocked unlocked;
  return REAL(Type_free)(type);
})
// clang-format on

}  // namespace rehearse::detail::mpi_layer
