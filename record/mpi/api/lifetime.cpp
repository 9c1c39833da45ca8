#include <string>

#include "record/mpi/api/replace.h"
#include "record/mpi/datatypes.h"
#include "record/mpi/deferred.h"
#include "record/mpi/errors.h"
#include "record/mpi/polls.h"
#include "record/mpi/progress.h"

namespace rehearse::detail::mpi_layer {
namespace {

void move_messages_from_outside() {
  if (!may_call_from_outside()) return;
  const Locked locked;
  release_late_sends();
  keep_moving();
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the newest first, and libraries make their
// last calls then. This is the oldest.
int finalize_layer(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
  const Locked locked;
  release_late_sends();
  stop_watching_all_buffers();
  note_matches();
  part().act(MpiFinalize{caller().stack});
  // Until all have come, another rank may yet receive what this one has buffered.
  wait_for_members(own_world());
  keep_moving();
  discard_unreceived_messages();
  wait_for_members(own_world());
  abandon_background_sends();
  end_following();
  return MPI_SUCCESS;
}

int initialised(int code) {
  if (code != MPI_SUCCESS || !recorder::is_recording_natively()) return code;
  declare_first_communicators();
  find_datatype(MPI_BYTE);  // Its record shows that MPI has begun, so that MPI_Finalize must follow.
  replace_fatal_handlers();
  int key = MPI_KEYVAL_INVALID;
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finalize_layer, &key, nullptr);
  PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  int level = MPI_THREAD_SINGLE;
  PMPI_Query_thread(&level);
  begin_following(level == MPI_THREAD_MULTIPLE);
  recorder::set_message_mover(move_messages_from_outside);
  MPI_Comm parent = MPI_COMM_NULL;
  PMPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) part().gap("MPI_Comm_spawn");
  return code;
}

}  // namespace

// clang-format off
DEFINE(Init, (int* count, char*** arguments), {
  invocation.pass_on();
  return initialised(REAL(Init)(count, arguments));
})

DEFINE(Init_thread, (int* count, char*** arguments, int required, int* provided), {
  invocation.pass_on();
  return initialised(REAL(Init_thread)(count, arguments, required, provided));
})

DEFINE(Finalize, (), {
  const Unlocked unlocked;
  return REAL(Finalize)();
})

DEFINE(Abort, (MPI_Comm communicator, int code), {
  if (!recorder::is_recording_natively()) return REAL(Abort)(communicator, code);
  if (invocation.is_followed()) note_matches();
  recorder::end_with_error("MPI_Abort with error code " + std::to_string(code));
})
// clang-format on

extern "C" double PMPI_Wtime() {
  note_clock_reading();
  return REAL(Wtime)();
}
extern "C" [[gnu::alias("PMPI_Wtime")]] decltype(PMPI_Wtime) MPI_Wtime;

}  // namespace rehearse::detail::mpi_layer
