// Uses each kind of point-to-point call and datatype. Rank 0 notes a digest of all that each rank has got, which
// must be the same with and without the recorder.
#include <mpi.h>
#include <stddef.h>
#include <stdlib.h>

#include "layer_digest.h"

static int next, previous;

static void note_status(const MPI_Status *status, MPI_Datatype type) {
  int seen[4] = {status->MPI_SOURCE, status->MPI_TAG};
  MPI_Get_count(status, type, &seen[2]);
  MPI_Get_elements(status, type, &seen[3]);
  note(seen, sizeof seen);
}

static void send_modes(void) {
  static char attached[4096];
  MPI_Buffer_attach(attached, sizeof attached);
  int out[8], in[8][4];
  MPI_Request requests[12];
  MPI_Status statuses[12];
  fill(out, 8);
  fill(&in[0][0], 32);
  for (int i = 0; i < 8; i++) MPI_Irecv(in[i], 4, MPI_INT, previous, i, WORLD, &requests[i]);
  MPI_Barrier(WORLD);
  MPI_Send(out, 1, MPI_INT, next, 0, WORLD);
  MPI_Ssend(out, 2, MPI_INT, next, 1, WORLD);
  MPI_Bsend(out, 3, MPI_INT, next, 2, WORLD);
  MPI_Rsend(out, 4, MPI_INT, next, 3, WORLD);
  MPI_Isend(out + 1, 0, MPI_INT, next, 4, WORLD, &requests[8]);
  MPI_Issend(out + 2, 2, MPI_INT, next, 5, WORLD, &requests[9]);
  MPI_Ibsend(out + 3, 3, MPI_INT, next, 6, WORLD, &requests[10]);
  MPI_Irsend(out + 4, 4, MPI_INT, next, 7, WORLD, &requests[11]);
  MPI_Waitall(12, requests, statuses);
  for (int i = 0; i < 8; i++) note_status(&statuses[i], MPI_INT);
  for (int i = 0; i < 12; i++) CHECK(requests[i] == MPI_REQUEST_NULL);
  note(in, sizeof in);
  void *detached;
  int bytes;
  MPI_Buffer_detach(&detached, &bytes);
  CHECK(detached == attached);
}

static void exchanges(void) {
  enum { LONG = 300000 };
  int *out = malloc(LONG * sizeof(int)), *in = malloc(LONG * sizeof(int));
  MPI_Status status;
  fill(out, LONG);
  MPI_Sendrecv(out, LONG, MPI_INT, next, 1, in, LONG, MPI_INT, previous, MPI_ANY_TAG, WORLD, &status);
  note_status(&status, MPI_INT);
  MPI_Sendrecv_replace(in, LONG, MPI_INT, next, 2, previous, 2, WORLD, &status);
  MPI_Sendrecv(out, 3, MPI_INT, 0, 0, in, 3, MPI_INT, 0, 0, MPI_COMM_SELF, &status);
  MPI_Sendrecv(out, 9, MPI_INT, MPI_PROC_NULL, 0, in, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
  note_status(&status, MPI_INT);
  MPI_Request request;
#ifdef MPI_SESSION_NULL
  MPI_Isendrecv(out, 5, MPI_INT, next, 3, in, 5, MPI_INT, previous, 3, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Isendrecv_replace(in, 7, MPI_INT, next, 4, previous, 4, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
#endif
#if MPI_VERSION >= 4
  MPI_Sendrecv_c(out, 11, MPI_INT, next, 5, in, 11, MPI_INT, previous, 5, WORLD, &status);
#endif
  MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
  int is_complete;
  MPI_Test(&request, &is_complete, MPI_STATUS_IGNORE);
  CHECK(is_complete);
  note(in, LONG * sizeof(int));
  free(out);
  free(in);
}

// Each is sent as plain integers and comes back, and then a message ends within it.
static void send_through(MPI_Datatype type, int count) {
  int out[512], flat[512], in[512], bytes;
  MPI_Type_commit(&type);
  MPI_Type_size(type, &bytes);
  const int length = count * bytes / (int)sizeof(int);
  MPI_Status status;
  fill(out, 512);
  fill(in, 512);
  MPI_Sendrecv(out + 64, count, type, next, 0, flat, 512, MPI_INT, previous, 0, WORLD, &status);
  note_status(&status, MPI_INT);
  note(flat, length * sizeof(int));
  // A collective copies the bytes that the recorder takes the type to have.
  MPI_Request request;
  MPI_Ibcast(in + 64, count, type, 0, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  note(in, sizeof in);
  MPI_Irecv(in + 64, count, type, previous, 1, WORLD, &request);
  MPI_Type_free(&type);
  MPI_Send(flat, length - 2, MPI_INT, next, 1, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  note(in, sizeof in);
}

static void datatypes(void) {
  const int lengths[3] = {2, 0, 3}, places[3] = {9, 5, 1};
  const MPI_Aint offsets[3] = {-16, 40, 8};
  MPI_Datatype type, inner, outer;
  MPI_Type_contiguous(3, MPI_INT, &type);
  send_through(type, 2);
  MPI_Type_vector(4, 2, 5, MPI_INT, &type);
  send_through(type, 3);
  MPI_Type_vector(4, 1, -1, MPI_INT, &type);
  send_through(type, 1);
  MPI_Type_create_hvector(3, 2, -20, MPI_INT, &type);
  send_through(type, 1);
  MPI_Type_indexed(3, lengths, places, MPI_INT, &type);
  send_through(type, 5);
  MPI_Type_create_hindexed(3, lengths, offsets, MPI_INT, &type);
  send_through(type, 2);
  MPI_Type_create_indexed_block(3, 2, places, MPI_2INT, &type);
  send_through(type, 2);
  MPI_Type_create_hindexed_block(3, 2, offsets, MPI_INT, &type);
  send_through(type, 2);
  // Columns that fill a matrix: one run of bytes, but not in its order.
  MPI_Type_vector(4, 1, 3, MPI_INT, &inner);
  MPI_Type_create_resized(inner, 0, sizeof(int), &type);
  send_through(type, 3);
  MPI_Type_dup(inner, &outer);
  const MPI_Datatype members[3] = {MPI_INT, MPI_DOUBLE, outer};
  MPI_Type_create_struct(3, lengths, offsets, members, &type);
  MPI_Type_free(&inner);
  MPI_Type_free(&outer);
  send_through(type, 2);
  const int sizes[3] = {5, 6, 7}, parts[3] = {2, 3, 4}, starts[3] = {1, 2, 3}, grid[3] = {2, 1, 2};
  const int ways[3] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC};
  const int blocks[3] = {MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG, 2};
  for (int i = 0; i < 2; i++) {
    const int order = i ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    MPI_Type_create_subarray(3, sizes, parts, starts, order, MPI_INT, &type);
    send_through(type, 2);
    MPI_Type_create_darray(4, 1 + i, 3, sizes, ways, blocks, grid, order, MPI_INT, &type);
    send_through(type, 1);
  }
#if MPI_VERSION >= 4
  const MPI_Count large_sizes[3] = {5, 6, 7}, large_parts[3] = {2, 3, 4}, large_starts[3] = {1, 2, 3};
  MPI_Type_create_subarray_c(3, large_sizes, large_parts, large_starts, MPI_ORDER_C, MPI_INT, &type);
  send_through(type, 1);
  MPI_Type_create_darray_c(4, 3, 3, large_sizes, ways, blocks, grid, MPI_ORDER_C, MPI_INT, &type);
  send_through(type, 1);
  MPI_Type_vector_c(4, 2, 5, MPI_INT, &type);
  send_through(type, 2);
#endif
}

// One type has a variable on the stack and one far from it.
static void absolute_addresses(void) {
  static double far;
  int near = rank, packed_near, position = 0;
  far = rank + 0.5;
  MPI_Aint addresses[2];
  MPI_Get_address(&near, &addresses[0]);
  MPI_Get_address(&far, &addresses[1]);
  const int lengths[2] = {1, 1};
  const MPI_Datatype members[2] = {MPI_INT, MPI_DOUBLE};
  MPI_Datatype type;
  MPI_Type_create_struct(2, lengths, addresses, members, &type);
  MPI_Type_commit(&type);
  char packed[64];
  MPI_Sendrecv(MPI_BOTTOM, 1, type, next, 0, packed, 64, MPI_PACKED, previous, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Unpack(packed, 64, &position, &packed_near, 1, MPI_INT, WORLD);
  CHECK(packed_near == previous);
  MPI_Pack(&(double){rank + 0.25}, 1, MPI_DOUBLE, packed, 64, &position, WORLD);
  MPI_Sendrecv(packed, position, MPI_PACKED, next, 0, MPI_BOTTOM, 1, type, previous, 0, WORLD, MPI_STATUS_IGNORE);
  CHECK(far == previous + 0.25);
  MPI_Bcast(MPI_BOTTOM, 1, type, 1, WORLD);
  note(&near, sizeof near);
  note(&far, sizeof far);
  MPI_Type_free(&type);
}

// They outlive their datatype and their communicator.
static void persistent_requests(void) {
  int out[6], in[6];
  MPI_Comm copy;
  MPI_Datatype evens;
  MPI_Request requests[2];
  MPI_Comm_dup(WORLD, &copy);
  MPI_Type_vector(3, 1, 2, MPI_INT, &evens);
  MPI_Type_commit(&evens);
  MPI_Recv_init(in, 1, evens, previous, 0, copy, &requests[0]);
  MPI_Ssend_init(out, 1, evens, next, 0, copy, &requests[1]);
  MPI_Type_free(&evens);
  MPI_Comm_free(&copy);
  fill(in, 6);
  for (int step = 0; step < 3; step++) {
    fill(out, 6);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    note(in, sizeof in);
  }
  int index;
  MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
  CHECK(index == MPI_UNDEFINED);
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
}

static void blocking_probes(void) {
  int out[3], in[4][3];
  MPI_Request sends[3], request;
  MPI_Message message;
  MPI_Status status;
  fill(out, 3);
  fill(&in[0][0], 12);
  for (int i = 0; i < 3; i++) MPI_Isend(out, i + 1, MPI_INT, next, i, WORLD, &sends[i]);
  MPI_Probe(previous, MPI_ANY_TAG, WORLD, &status);
  note_status(&status, MPI_INT);
  int is_there;
  MPI_Iprobe(previous, 0, WORLD, &is_there, MPI_STATUS_IGNORE);
  CHECK(is_there);
  MPI_Mprobe(previous, MPI_ANY_TAG, WORLD, &message, &status);
  MPI_Recv(in[1], 3, MPI_INT, previous, MPI_ANY_TAG, WORLD, &status);
  note_status(&status, MPI_INT);
  MPI_Mrecv(in[0], 3, MPI_INT, &message, &status);
  note_status(&status, MPI_INT);
  MPI_Mprobe(MPI_ANY_SOURCE, 2, WORLD, &message, &status);
  MPI_Imrecv(in[2], 3, MPI_INT, &message, &request);
  MPI_Wait(&request, &status);
  note_status(&status, MPI_INT);
  MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &status);
  MPI_Mrecv(in[3], 3, MPI_INT, &message, &status);
  note_status(&status, MPI_INT);
  MPI_Waitall(3, sends, MPI_STATUSES_IGNORE);
  note(in, sizeof in);
}

static void cancel_and_free(void) {
  int out = rank, in = -1, is_cancelled;
  MPI_Request request;
  MPI_Status status;
  MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 77, WORLD, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &is_cancelled);
  CHECK(is_cancelled && in == -1);
  static int kept;
  kept = rank;
  MPI_Isend(&kept, 1, MPI_INT, next, 78, WORLD, &request);
  MPI_Request_free(&request);
  MPI_Recv(&out, 1, MPI_INT, previous, 78, WORLD, MPI_STATUS_IGNORE);
  CHECK(out == previous);
}

// Rank 0 gets two messages from rank 1, by one of the calls that choose.
static void choice(int way) {
  int in[2] = {0, 0}, out[2] = {5, 6}, indices[2], got = 0, flag = 0;
  if (rank == 1)
    for (int i = 0; i < 2; i++) MPI_Send(&out[i], 1, MPI_INT, 0, i, WORLD);
  if (rank != 0) return;
  MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  for (int i = 0; i < 2 && way < 7; i++) MPI_Irecv(&in[i], 1, MPI_INT, 1, i, WORLD, &requests[2 * i]);
  MPI_Message message;
  while (got < 2) {
    int count = 0;
    if (way == 0) MPI_Waitany(3, requests, indices, MPI_STATUS_IGNORE), count = 1;
    if (way == 1) MPI_Waitsome(3, requests, &count, indices, MPI_STATUSES_IGNORE);
    if (way == 2) MPI_Test(&requests[2 * got], &count, MPI_STATUS_IGNORE);
    if (way == 3) MPI_Testany(3, requests, indices, &count, MPI_STATUS_IGNORE);
    if (way == 4) MPI_Testsome(3, requests, &count, indices, MPI_STATUSES_IGNORE);
    if (way == 5) MPI_Testall(3, requests, &flag, MPI_STATUSES_IGNORE), count = 2 * flag;
    if (way == 6) MPI_Request_get_status(requests[2 * got], &count, MPI_STATUS_IGNORE);
    if (way == 6 && count) {
      CHECK(in[got] == out[got]);
      MPI_Test(&requests[2 * got], &flag, MPI_STATUS_IGNORE);
      CHECK(flag);
    }
    if (way == 7) MPI_Iprobe(MPI_ANY_SOURCE, got, WORLD, &count, MPI_STATUS_IGNORE);
    if (way == 7 && count) MPI_Recv(&in[got], 1, MPI_INT, 1, got, WORLD, MPI_STATUS_IGNORE);
    if (way == 8) MPI_Improbe(1, got, WORLD, &count, &message, MPI_STATUS_IGNORE);
    if (way == 8 && count) MPI_Mrecv(&in[got], 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    got += count;
  }
  CHECK(in[0] == 5 && in[1] == 6 && requests[0] == MPI_REQUEST_NULL && requests[2] == MPI_REQUEST_NULL);
}

int main(int argc, char **argv) {
  begin(&argc, &argv);
  next = (rank + 1) % size;
  previous = (rank + size - 1) % size;
  if (argc > 1) {
    for (int i = 1; i < argc; i++) choice(atoi(argv[i]));
  } else {
    send_modes();
    exchanges();
    datatypes();
    absolute_addresses();
    persistent_requests();
    blocking_probes();
    cancel_and_free();
  }
  return end();
}
