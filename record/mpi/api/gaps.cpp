#include "record/mpi/api/replace.h"

// The functions that have no records. Each goes to the real MPI, and is named in the log. Those that only
// ask about a window, a file or a session need one that these have made.
namespace rehearse::detail::mpi_layer {

// clang-format off
// One-sided communication.
GAP_BOTH(Win_create, 6) GAP_BOTH(Win_allocate, 6) GAP_BOTH(Win_allocate_shared, 6) GAP(Win_create_dynamic, 3)
GAP(Win_free, 1) GAP(Win_fence, 2) GAP(Win_post, 3) GAP(Win_start, 3) GAP(Win_complete, 1) GAP(Win_wait, 1)
GAP(Win_lock, 4) GAP(Win_unlock, 2) GAP(Win_lock_all, 2) GAP(Win_unlock_all, 1)
GAP_BOTH(Put, 8) GAP_BOTH(Get, 8) GAP_BOTH(Accumulate, 9) GAP_BOTH(Get_accumulate, 12)
GAP_BOTH(Rput, 9) GAP_BOTH(Rget, 9) GAP_BOTH(Raccumulate, 10) GAP_BOTH(Rget_accumulate, 13)
GAP(Fetch_and_op, 7) GAP(Compare_and_swap, 7)

// Files.
GAP(File_open, 5) GAP(File_close, 1) GAP(File_delete, 2) GAP(File_sync, 1) GAP(File_set_view, 6)
GAP(File_set_size, 2) GAP(File_preallocate, 2) GAP(File_set_info, 2) GAP(File_set_atomicity, 2)
GAP(File_seek_shared, 3)
#define FILE_ACCESSES(verb)                                                                             \
  GAP_BOTH(File_##verb, 5) GAP_BOTH(File_##verb##_all, 5) GAP_BOTH(File_##verb##_shared, 5)             \
  GAP_BOTH(File_##verb##_at, 6) GAP_BOTH(File_##verb##_at_all, 6)
#define SPLIT_FILE_ACCESSES(verb)                                                                       \
  GAP_BOTH(File_##verb##_all_begin, 4) GAP(File_##verb##_all_end, 3)                                    \
  GAP_BOTH(File_##verb##_at_all_begin, 5) GAP(File_##verb##_at_all_end, 3)                              \
  GAP_BOTH(File_##verb##_ordered, 5) GAP_BOTH(File_##verb##_ordered_begin, 4) GAP(File_##verb##_ordered_end, 3)
FILE_ACCESSES(read) FILE_ACCESSES(write) FILE_ACCESSES(iread) FILE_ACCESSES(iwrite)
SPLIT_FILE_ACCESSES(read) SPLIT_FILE_ACCESSES(write)

// Other processes.
GAP(Comm_spawn, 8) GAP(Comm_spawn_multiple, 9)
GAP(Comm_accept, 5) GAP(Comm_connect, 5) GAP(Comm_join, 2)

GAP(Grequest_start, 5)

// Sessions and partitioned messages.
SINCE_MPI_4(
GAP(Session_init, 3) GAP(Session_finalize, 1) GAP(Comm_create_from_group, 5) GAP(Intercomm_create_from_groups, 8)
GAP(Psend_init, 9) GAP(Precv_init, 9)
)

// These wait until buffered sends have been received.
SINCE_MPI_4_1(GAP(Buffer_flush, 0) GAP(Buffer_iflush, 1) GAP(Comm_flush_buffer, 1) GAP(Comm_iflush_buffer, 2))
// clang-format on

}  // namespace rehearse::detail::mpi_layer
