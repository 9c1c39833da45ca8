// Errors, gaps, threads and forced picks. The argument names the case.
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "layer_digest.h"

#define IGNORE MPI_STATUS_IGNORE

static int class_of(int code) {
  MPI_Error_class(code, &code);
  return code;
}

static void returned_errors(void) {
  MPI_Errhandler handler;
  MPI_Comm_get_errhandler(WORLD, &handler);
  CHECK(handler == MPI_ERRORS_ARE_FATAL);
  MPI_Errhandler_free(&handler);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  int data[4] = {0};
  MPI_Request request;
  MPI_Datatype uncommitted;
  MPI_Type_contiguous(2, MPI_INT, &uncommitted);
  CHECK(class_of(MPI_Send(data, 1, MPI_INT, size, 0, WORLD)) == MPI_ERR_RANK);
  CHECK(class_of(MPI_Send(data, 1, MPI_INT, 0, -5, WORLD)) == MPI_ERR_TAG);
  CHECK(class_of(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD)) == MPI_ERR_BUFFER);
  CHECK(class_of(MPI_Recv(data, -1, MPI_INT, 0, 0, WORLD, IGNORE)) == MPI_ERR_COUNT);
  CHECK(class_of(MPI_Isend(data, 1, uncommitted, 0, 0, WORLD, &request)) == MPI_ERR_TYPE);
  CHECK(class_of(MPI_Irecv(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD, &request)) == MPI_ERR_TYPE);
  CHECK(class_of(MPI_Barrier(MPI_COMM_NULL)) == MPI_ERR_COMM);
  CHECK(class_of(MPI_Bcast(data, 1, MPI_INT, size, WORLD)) == MPI_ERR_ROOT);
  CHECK(class_of(MPI_Allreduce(data, data + 1, 1, MPI_INT, MPI_OP_NULL, WORLD)) == MPI_ERR_OP);
  MPI_Status status = {.MPI_ERROR = MPI_ERR_OTHER};
  request = MPI_REQUEST_NULL;
  MPI_Wait(&request, &status);
  CHECK(status.MPI_ERROR == MPI_SUCCESS && status.MPI_SOURCE == MPI_ANY_SOURCE);
  CHECK(class_of(MPI_Probe(-77, 0, WORLD, IGNORE)) == MPI_ERR_RANK);
  MPI_Barrier(WORLD);
}

static void fatal_error(void) {
  if (rank == 0) MPI_Send(&rank, 1, MPI_INT, size, 0, WORLD);  // no such rank
}

static void truncation(void) {
  int data[2] = {0};
  MPI_Request request;
  if (rank == 1) MPI_Send(data, 2, MPI_INT, 0, 0, WORLD);  // too long
  if (rank != 0) return;
  MPI_Irecv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
  MPI_Wait(&request, IGNORE);
}

static void gaps(void) {
  int got = -1, index;
  MPI_File file;
  MPI_File_open(WORLD, "layer.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  // The layer's requests and the real MPI's, in one array.
  MPI_Request requests[2];
  MPI_File_iwrite_at(file, rank * sizeof rank, &rank, 1, MPI_INT, &requests[0]);
  MPI_Irecv(&got, 1, MPI_INT, 1 - rank, 0, WORLD, &requests[1]);
  MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, WORLD);
  MPI_Waitany(2, requests, &index, IGNORE);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  CHECK(got == 1 - rank);
  MPI_File_close(&file);
  int *shared;
  MPI_Win window;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &shared, &window);
  MPI_Win_fence(0, window);
  MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  CHECK(*shared == 1 - rank);
  MPI_Win_free(&window);
  MPI_Win_create(&got, sizeof got, sizeof got, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_free(&window);
}

// Rank 1 is one side, and ranks 0 and 2 are the other.
static MPI_Comm across(void) {
  MPI_Comm side, both;
  MPI_Comm_split(WORLD, rank % 2, 0, &side);
  MPI_Intercomm_create(side, 0, WORLD, 1 - rank % 2, 0, &both);
  return both;
}

static void two_sides(void) {
  MPI_Comm both = across(), merged;
  int got[2] = {0}, sum = 0, value = rank;
  if (rank != 1) MPI_Send(&rank, 1, MPI_INT, 0, 0, both);
  for (int i = 0; rank == 1 && i < 2; i++) MPI_Recv(&got[i], 1, MPI_INT, MPI_ANY_SOURCE, 0, both, IGNORE);
  if (rank == 1) seen(got[0] == 0 ? 1 : 2);
  MPI_Bcast(&value, 1, MPI_INT, rank == 1 ? 1 : rank == 2 ? MPI_ROOT : MPI_PROC_NULL, both);
  CHECK(value == (rank == 0 ? 0 : 2));
  MPI_Gather(&rank, 1, MPI_INT, got, 1, MPI_INT, rank == 1 ? MPI_ROOT : 0, both);
  CHECK(rank != 1 || (got[0] == 0 && got[1] == 2));
  MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, rank == 1 ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL, both);
  CHECK(sum == (rank == 0));
  MPI_Barrier(both);
  MPI_Intercomm_merge(both, rank == 1, &merged);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, merged);
  CHECK(sum == 3);
  MPI_Comm_free(&both);
}

static void wrong_root_across(void) {
  int value = 0;
  MPI_Bcast(&value, 1, MPI_INT, rank == 1 ? 0 : rank == 2 ? MPI_ROOT : MPI_PROC_NULL, across());  // not the root
}

static void *bounce(void *argument) {
  const int tag = *(int *)argument;
  for (int turn = 0, ball = 0; turn < 100; turn++) {
    if (turn % 2 == rank) MPI_Ssend(&turn, 1, MPI_INT, 1 - rank, tag, WORLD);
    if (turn % 2 != rank) MPI_Recv(&ball, 1, MPI_INT, 1 - rank, tag, WORLD, IGNORE), CHECK(ball == turn);
  }
  return NULL;
}

static void threads(void) {
  pthread_t all[3];
  int tags[3] = {0, 1, 2};
  for (int i = 0; i < 3; i++) pthread_create(&all[i], NULL, bounce, &tags[i]);
  for (int i = 0; i < 3; i++) pthread_join(all[i], NULL);
}

// No MPI buffers this much, and nobody receives it.
static void unreceived(void) {
  static char lost[1 << 22];
  if (rank == 0) MPI_Send(lost, sizeof lost, MPI_CHAR, 1, 0, WORLD);  // never received
}

// Rank 1 is late, so only a forced run has its message first. The rest of each case notes what it has seen.
static void send_late_from_1(void) {
  if (rank == 1) usleep(30000);
  MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
}

static void first_by_wait(void) {
  if (rank != 0) return send_late_from_1();
  int data[2], index;
  MPI_Request requests[2];
  for (int i = 0; i < 2; i++) MPI_Irecv(&data[i], 1, MPI_INT, i + 1, 0, WORLD, &requests[i]);
  MPI_Waitany(2, requests, &index, IGNORE);
  seen(data[index]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void first_by_test(void) {
  if (rank != 0) return send_late_from_1();
  int data[2], index = 1, is_complete = 0;
  MPI_Request requests[2];
  for (int i = 0; i < 2; i++) MPI_Irecv(&data[i], 1, MPI_INT, i + 1, 0, WORLD, &requests[i]);
  while (!is_complete) index = 1 - index, MPI_Test(&requests[index], &is_complete, IGNORE);
  seen(data[index]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void first_by_probe(void) {
  if (rank != 0) return send_late_from_1();
  int data, is_there = 0;
  MPI_Message message;
  while (!is_there) MPI_Improbe(MPI_ANY_SOURCE, 0, WORLD, &is_there, &message, IGNORE);
  MPI_Mrecv(&data, 1, MPI_INT, &message, IGNORE);
  seen(data);
  MPI_Recv(&data, 1, MPI_INT, 3 - data, 0, WORLD, IGNORE);
}

// 1 if the receive is cancelled, and 2 if it is too late for that.
static void cancelling(void) {
  if (rank == 1) send_late_from_1();
  if (rank != 0) return;
  int data, is_cancelled;
  MPI_Request request;
  MPI_Status status;
  MPI_Irecv(&data, 1, MPI_INT, 1, 0, WORLD, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &is_cancelled);
  seen(is_cancelled ? 1 : 2);
  if (is_cancelled) MPI_Recv(&data, 1, MPI_INT, 1, 0, WORLD, IGNORE);
}

// The last rank sends only after the broadcast, which the receiver has not yet entered. In a tree it would wait
// for the receiver to pass the data on.
static void past_a_broadcast(void) {
  const int receiver = size - 2;
  int data = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 1) MPI_Isend(&rank, 1, MPI_INT, receiver, 0, WORLD, &request);
  if (rank == receiver) MPI_Recv(&data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE), seen(data == 1 ? 1 : 2);
  MPI_Bcast(&data, 1, MPI_INT, 0, WORLD);
  if (rank == size - 1) MPI_Send(&rank, 1, MPI_INT, receiver, 0, WORLD);
  if (rank == receiver) MPI_Recv(&data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
  MPI_Wait(&request, IGNORE);
}

static void far_apart(void) {
  static int far;
  int near = far = rank;
  MPI_Aint addresses[2];
  MPI_Get_address(&near, &addresses[0]);
  MPI_Get_address(&far, &addresses[1]);
  MPI_Datatype type;
  MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &type);
  MPI_Type_commit(&type);
  MPI_Request request;
  MPI_Ibcast(MPI_BOTTOM, 1, type, 1, WORLD, &request);
  MPI_Wait(&request, IGNORE);
  CHECK(near == 1 && far == 1);
}

static void leaves_early(void) {
  if (rank == 1) exit(0);
}

static void frees_a_receive(void) {
  static int data;
  MPI_Request request;
  MPI_Irecv(&data, 1, MPI_INT, 1 - rank, 0, WORLD, &request);  // freed in flight
  MPI_Request_free(&request);
  MPI_Isend(&rank, 1, MPI_INT, 1 - rank, 0, WORLD, &request);
  MPI_Request_free(&request);
}

static void polls_for_ever(void) {
  int is_there = 0;
  while (!is_there) MPI_Iprobe(1 - rank, 0, WORLD, &is_there, IGNORE);  // polls for ever
}

int main(int argc, char **argv) {
  int level;
  MPI_Init_thread(&argc, &argv, strcmp(argv[1], "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
#define CASE(name) if (strcmp(argv[1], #name) == 0) name()
  CASE(returned_errors);
  CASE(fatal_error);
  CASE(truncation);
  CASE(gaps);
  CASE(two_sides);
  CASE(wrong_root_across);
  CASE(threads);
  CASE(unreceived);
  CASE(first_by_wait);
  CASE(first_by_test);
  CASE(first_by_probe);
  CASE(cancelling);
  CASE(past_a_broadcast);
  CASE(far_apart);
  CASE(leaves_early);
  CASE(frees_a_receive);
  CASE(polls_for_ever);
  return MPI_Finalize();
}
