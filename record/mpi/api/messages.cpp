#include "record/mpi/messages.h"

#include "record/mpi/api/replace.h"
#include "record/mpi/attached_buffer.h"
#include "record/mpi/probes.h"

namespace rehearse::detail::mpi_layer {
namespace {

int attaching(int code, [[maybe_unused]] const void* buffer, MPI_Count bytes) {
  bool is_unlimited = false;
  SINCE_MPI_4_1(is_unlimited = buffer == MPI_BUFFER_AUTOMATIC;)
  if (code == MPI_SUCCESS) attach_buffer(is_unlimited ? UINT64_MAX : static_cast<std::uint64_t>(bytes));
  return code;
}

// For MPI_Pack and MPI_Unpack.
void note_packing(const void* data, MPI_Count count, MPI_Datatype type, const void* packed,
                  MPI_Count position, bool packs) {
  const std::optional<Buffer> buffer = Buffer::of(data, count, type);
  if (!buffer || buffer->bytes() == 0) return;
  const ByteRuns bytes{reinterpret_cast<std::uintptr_t>(packed) + static_cast<std::uint64_t>(position),
                       buffer->bytes()};
  recorder::note_use(text_of_call(), buffer->runs(), !packs);
  recorder::note_use(text_of_call(), {&bytes, 1}, packs);
}

}  // namespace

// clang-format off
#define SENDS(blocking, starting, preparing, mode)                                  \
  FOLLOW_BOTH(blocking, 6, send(SendMode::mode, {ARGUMENTS_5}, a5))                 \
  FOLLOW_BOTH(starting, 7, start_send(SendMode::mode, {ARGUMENTS_5}, a5, a6))       \
  FOLLOW_BOTH(preparing, 7, prepare_send(SendMode::mode, {ARGUMENTS_5}, a5, a6))

SENDS(Send, Isend, Send_init, standard)
SENDS(Rsend, Irsend, Rsend_init, standard)
SENDS(Ssend, Issend, Ssend_init, synchronous)
SENDS(Bsend, Ibsend, Bsend_init, buffered)

FOLLOW_BOTH(Recv, 7, receive({ARGUMENTS_5}, a5, a6))
FOLLOW_BOTH(Irecv, 7, start_receive({ARGUMENTS_5}, a5, a6))
FOLLOW_BOTH(Recv_init, 7, prepare_receive({ARGUMENTS_5}, a5, a6))
FOLLOW(Cancel, 1, cancel(a0))

FOLLOW_BOTH(Sendrecv, 12, send_and_receive({ARGUMENTS_5}, {a5, a6, a7, a8, a9}, false, a10, a11))
FOLLOW_BOTH(Sendrecv_replace, 9, send_and_receive({ARGUMENTS_5}, {ARGUMENTS_3, a5, a6}, true, a7, a8))
SINCE_MPI_4(
FOLLOW_BOTH(Isendrecv, 12, start_send_and_receive({ARGUMENTS_5}, {a5, a6, a7, a8, a9}, false, a10, a11))
FOLLOW_BOTH(Isendrecv_replace, 9, start_send_and_receive({ARGUMENTS_5}, {ARGUMENTS_3, a5, a6}, true, a7, a8))
)

FOLLOW(Probe, 4, probe({a0, a1}, a2, {nullptr, nullptr, a3}))
FOLLOW(Iprobe, 5, a3 ? probe({a0, a1}, a2, {a3, nullptr, a4}) : std::nullopt)
FOLLOW(Mprobe, 5, a3 ? probe({a0, a1}, a2, {nullptr, a3, a4}) : std::nullopt)
FOLLOW(Improbe, 6, a3 && a4 ? probe({a0, a1}, a2, {a3, a4, a5}) : std::nullopt)
FOLLOW_BOTH(Mrecv, 5, receive_matched(ARGUMENTS_5))
FOLLOW_BOTH(Imrecv, 5, start_receiving_matched(ARGUMENTS_5))

#define BUFFERING(suffix)                                                                           \
  FOLLOW(Buffer_attach##suffix, 2, attaching(REAL(Buffer_attach##suffix)(a0, a1), a0, a1))          \
  FOLLOW(Buffer_detach##suffix, 2, detach_buffer(), REAL(Buffer_detach##suffix)(a0, a1))             \
  FOLLOW(Pack##suffix, 7, note_packing(a0, a1, a2, a3, a5 ? *a5 : 0, true), REAL(Pack##suffix)(ARGUMENTS_7)) \
  FOLLOW(Unpack##suffix, 7, note_packing(a3, a4, a5, a0, a2 ? *a2 : 0, false), REAL(Unpack##suffix)(ARGUMENTS_7))

BUFFERING()
WITH_LARGE_COUNTS(BUFFERING(_c))

// Such a buffer only lifts the limit on buffered sends.
SINCE_MPI_4_1(
FOLLOW(Comm_attach_buffer, 3, attaching(REAL(Comm_attach_buffer)(ARGUMENTS_3), MPI_BUFFER_AUTOMATIC, 0))
FOLLOW(Comm_attach_buffer_c, 3, attaching(REAL(Comm_attach_buffer_c)(ARGUMENTS_3), MPI_BUFFER_AUTOMATIC, 0))
)
// clang-format on

}  // namespace rehearse::detail::mpi_layer
