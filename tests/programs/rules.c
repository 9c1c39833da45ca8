// Rules of MPI that libraries seldom enforce, for two ranks. The first argument names the case, and a second
// one mends it.
#include <string.h>

#include "layer_digest.h"

#define IGNORE MPI_STATUS_IGNORE

static int is_mended, other, got;
static MPI_Request request;
static char attached[2 * (sizeof(int) + MPI_BSEND_OVERHEAD)];

static void detach(void) {
  void *buffer;
  int bytes;
  MPI_Buffer_detach(&buffer, &bytes);  // waits for its messages
}

// Only the root of a broadcast is known to have come.
static void ready_send(void) {
  if (rank == 1) MPI_Irecv(&got, 1, MPI_INT, 0, 0, WORLD, &request);
  MPI_Bcast(&size, 1, MPI_INT, is_mended, WORLD);
  if (rank == 0) MPI_Rsend(&rank, 1, MPI_INT, 1, 0, WORLD);  // may be early
  if (rank == 1) MPI_Wait(&request, IGNORE);
}

static void early_detach(void) {
  MPI_Buffer_attach(attached, sizeof attached);
  MPI_Ibsend(&rank, 1, MPI_INT, other, 0, WORLD, &request);
  MPI_Wait(&request, IGNORE);
  MPI_Bsend(&rank, 1, MPI_INT, other, 0, WORLD);
  MPI_Recv(&got, 1, MPI_INT, other, 0, WORLD, IGNORE);
  if (!is_mended) detach();
  MPI_Recv(&got, 1, MPI_INT, other, 0, WORLD, IGNORE);
  if (is_mended) detach();
}

static void small_buffer(void) {
  MPI_Buffer_attach(attached, sizeof attached - !is_mended);
  for (int i = 0; i < 2; i++) MPI_Bsend(&rank, 1, MPI_INT, other, 0, WORLD);  // needs room
  for (int i = 0; i < 2; i++) MPI_Recv(&got, 1, MPI_INT, other, 0, WORLD, IGNORE);
  detach();
}

static void freed_send(void) {
  MPI_Isend(&size, 1, MPI_INT, other, 0, WORLD, &request);
  MPI_Request_free(&request);
  if (!is_mended) size = 3;  // may be sent
  MPI_Recv(&got, 1, MPI_INT, other, 0, WORLD, IGNORE);
  MPI_Barrier(WORLD);
  size = 4;
}

static void overlapping_blocks(void) {
  int own[3] = {0}, all[5], counts[2] = {2, 3}, places[2] = {0, 1 + is_mended};
  MPI_Gatherv(own, counts[rank], MPI_INT, all, counts, places, MPI_INT, 0, WORLD);  // blocks overlap
}

static void overlapping_elements(void) {
  int own[4] = {0}, all[4];
  MPI_Datatype pairs;
  MPI_Type_vector(2, 2, 1 + is_mended, MPI_INT, &pairs);
  MPI_Type_commit(&pairs);
  MPI_Sendrecv(own, 4, MPI_INT, other, 0, all, 1, pairs, other, 0, WORLD, IGNORE);  // elements overlap
}

static void aliased_buffers(void) {
  int all[3] = {0};
  MPI_Allreduce(all + 1 + is_mended, all, 2 - is_mended, MPI_INT, MPI_SUM, WORLD);  // buffers overlap
}

static void short_matched_receive(void) {
  MPI_Message message;
  int pair[2] = {0};
  if (rank == 1) MPI_Send(pair, 2, MPI_INT, 0, 0, WORLD);
  if (rank == 1) return;
  MPI_Mprobe(1, 0, WORLD, &message, IGNORE);
  MPI_Mrecv(pair, 1 + is_mended, MPI_INT, &message, IGNORE);  // has no room
}

static void impatient_loop(void) {
  int is_there = 0;
  if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
  if (rank == 1) return;
  MPI_Probe(1, 0, WORLD, IGNORE);
  MPI_Irecv(&got, 1, MPI_INT, 1, 0, WORLD, &request);
  for (int tries = 0; tries < 5000 && !is_there; tries++) MPI_Test(&request, &is_there, IGNORE);  // gives up
  CHECK(is_there || is_mended);
  MPI_Wait(&request, IGNORE);
}

static void work_in_loop(void) {
  int is_there = 0, turns = 0;
  if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
  if (rank == 1) return;
  for (; !is_there; turns++) MPI_Iprobe(1, 0, WORLD, &is_there, IGNORE);  // may end at once
  MPI_Recv(&got, 1, MPI_INT, 1, 0, WORLD, IGNORE);
  CHECK(turns > 1 || is_mended);
}

// Each rank joins a barrier when its own message has been taken.
static void sparse_exchange(void) {
  int has_joined = 0, is_over = 0, is_there, messages = 0;
  (is_mended ? MPI_Issend : MPI_Isend)(&rank, 1, MPI_INT, rank == 0 ? 1 : MPI_PROC_NULL, 0, WORLD, &request);
  while (!is_over) {
    MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &is_there, IGNORE);
    if (is_there) MPI_Recv(&got, 1, MPI_INT, other, 0, WORLD, IGNORE);
    messages += is_there;
    MPI_Test(&request, has_joined ? &is_over : &is_there, IGNORE);  // may end too soon
    if (has_joined || !is_there) continue;
    MPI_Ibarrier(WORLD, &request);
    has_joined = 1;
  }
  CHECK(messages == rank);
}

int main(int argc, char **argv) {
  begin(&argc, &argv);
  is_mended = argc > 2;
  other = 1 - rank;
#define CASE(name) if (strcmp(argv[1], #name) == 0) name()
  CASE(ready_send);
  CASE(early_detach);
  CASE(small_buffer);
  CASE(freed_send);
  CASE(overlapping_blocks);
  CASE(overlapping_elements);
  CASE(aliased_buffers);
  CASE(short_matched_receive);
  CASE(impatient_loop);
  CASE(work_in_loop);
  CASE(sparse_exchange);
  return MPI_Finalize();
}
