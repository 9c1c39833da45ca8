// Uses each collective in each of its forms, on each kind of communicator. Rank 0 notes a digest of all that each
// rank has got, which must be the same with and without the recorder.
#include <mpi.h>

#include "layer_digest.h"

enum { ROOM = 128, MOST = 8 };
enum { BLOCKING, STARTED, PERSISTENT };

#ifdef MPI_SESSION_NULL
enum { FORMS = 3 };
#define PREPARE(name, ...)                                      \
  MPI_##name##_init(__VA_ARGS__, MPI_INFO_NULL, &request);      \
  MPI_Start(&request);                                          \
  MPI_Wait(&request, MPI_STATUS_IGNORE);                        \
  MPI_Request_free(&request)
#else
enum { FORMS = 2 };
#define PREPARE(...)
#endif

#define RUN(blocking, started, ...)                             \
  do {                                                          \
    MPI_Request request = MPI_REQUEST_NULL;                     \
    fill(in, ROOM);                                             \
    fill(out, ROOM);                                            \
    if (form == BLOCKING) MPI_##blocking(__VA_ARGS__);          \
    if (form == STARTED) MPI_##started(__VA_ARGS__, &request);  \
    if (form == PERSISTENT) {                                   \
      PREPARE(blocking, __VA_ARGS__);                           \
    }                                                           \
    MPI_Wait(&request, MPI_STATUS_IGNORE);                      \
    note(out, noted * sizeof(int));                             \
  } while (0)

static int in[ROOM], out[ROOM], noted = ROOM, form;
static MPI_Datatype evens;  // Two integers with a hole between them.

static void add_evens(void *from, void *to, int *count, MPI_Datatype *type) {
  (void)type;
  for (int i = 0; i < 3 * *count; i++)
    if (i % 3 != 1) ((int *)to)[i] += ((int *)from)[i];
}

static void on_all(MPI_Comm comm, int in_place) {
  int me, members;
  MPI_Comm_rank(comm, &me);
  MPI_Comm_size(comm, &members);
  const int root = members - 1;
  int counts[MOST], both[MOST], places[MOST], offsets[MOST];
  MPI_Datatype types[MOST];
  for (int i = 0; i < members; i++) {
    counts[i] = i + 1;
    both[i] = (i + me) % 3;
    places[i] = 8 * (members - i);
    offsets[i] = places[i] * (int)sizeof(int);
    types[i] = (i + me) % 2 ? evens : MPI_INT;
  }
  const void *mine = in_place ? MPI_IN_PLACE : in, *roots = me == root ? mine : in;
  void *share = in_place && me == root ? MPI_IN_PLACE : out;
  MPI_Op add;
  MPI_Op_create(add_evens, 1, &add);
  RUN(Barrier, Ibarrier, comm);
  RUN(Bcast, Ibcast, out, 3, evens, root, comm);
  RUN(Gather, Igather, roots, 2, MPI_INT, out, 1, evens, root, comm);
  RUN(Gatherv, Igatherv, roots, me + 1, MPI_INT, out, counts, places, MPI_INT, root, comm);
  RUN(Scatter, Iscatter, in, 1, evens, share, 2, MPI_INT, root, comm);
  RUN(Scatterv, Iscatterv, in, counts, places, MPI_INT, share, me + 1, MPI_INT, root, comm);
  RUN(Allgather, Iallgather, mine, 2, MPI_INT, out, 1, evens, comm);
  RUN(Allgatherv, Iallgatherv, mine, me + 1, MPI_INT, out, counts, places, MPI_INT, comm);
  RUN(Alltoall, Ialltoall, mine, 2, MPI_INT, out, 2, MPI_INT, comm);
  RUN(Alltoallv, Ialltoallv, mine, both, places, MPI_INT, out, both, places, MPI_INT, comm);
  RUN(Alltoallw, Ialltoallw, mine, both, offsets, types, out, both, offsets, types, comm);
  RUN(Reduce, Ireduce, roots, out, 5, MPI_INT, MPI_MAX, root, comm);
  RUN(Allreduce, Iallreduce, mine, out, 4, evens, add, comm);
  RUN(Allreduce, Iallreduce, mine, out, 4, MPI_2INT, MPI_MINLOC, comm);
  RUN(Scan, Iscan, mine, out, 5, MPI_INT, MPI_SUM, comm);
  // MPI does not say what the rest of the output holds after these.
  noted = me == 0 ? 0 : ROOM;
  RUN(Exscan, Iexscan, mine, out, 5, MPI_INT, MPI_SUM, comm);
  noted = me + 1;
  RUN(Reduce_scatter, Ireduce_scatter, mine, out, counts, MPI_INT, MPI_SUM, comm);
  noted = 2;
  RUN(Reduce_scatter_block, Ireduce_scatter_block, mine, out, 2, MPI_INT, MPI_BXOR, comm);
  noted = ROOM;
#if MPI_VERSION >= 4
  MPI_Count large_counts[MOST];
  MPI_Aint large_places[MOST];
  for (int i = 0; i < members; i++) large_counts[i] = counts[i], large_places[i] = places[i];
  MPI_Allgatherv_c(mine, me + 1, MPI_INT, out, large_counts, large_places, MPI_INT, comm);
  note(out, sizeof out);
#endif
  MPI_Op_free(&add);
}

static void on_neighbours(MPI_Comm comm) {
  const int counts[4] = {2, 2, 2, 2}, places[4] = {30, 20, 10, 0};
  const MPI_Aint offsets[4] = {0, 64, 32, 96};
  const MPI_Datatype types[4] = {evens, evens, evens, evens};
  for (form = 0; form < FORMS; form++) {
    RUN(Neighbor_allgather, Ineighbor_allgather, in, 2, MPI_INT, out, 1, evens, comm);
    RUN(Neighbor_allgatherv, Ineighbor_allgatherv, in, 2, MPI_INT, out, counts, places, MPI_INT, comm);
    RUN(Neighbor_alltoall, Ineighbor_alltoall, in, 1, evens, out, 2, MPI_INT, comm);
    RUN(Neighbor_alltoallv, Ineighbor_alltoallv, in, counts, places, MPI_INT, out, counts, places, MPI_INT, comm);
    RUN(Neighbor_alltoallw, Ineighbor_alltoallw, in, counts, offsets, types, out, counts, offsets, types, comm);
  }
}

static void use_and_free(MPI_Comm comm) {
  if (comm == MPI_COMM_NULL) return;
  MPI_Allgather(&rank, 1, MPI_INT, out, 1, MPI_INT, comm);
  note(out, sizeof out);
  MPI_Comm_free(&comm);
}

// As libraries do, it keeps a communicator of its own until MPI_Finalize.
static int free_kept(MPI_Comm comm, int key, void *kept, void *state) {
  (void)comm, (void)key, (void)state;
  use_and_free(*(MPI_Comm *)kept);
  return MPI_SUCCESS;
}

static void communicators(void) {
  MPI_Comm made, part;
  MPI_Comm_split(WORLD, rank == 1 ? MPI_UNDEFINED : 0, -rank, &made);
  for (form = 0; form < FORMS && made != MPI_COMM_NULL; form++) on_all(made, 0);
  use_and_free(made);
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made);
  use_and_free(made);
  MPI_Request request;
  MPI_Comm_idup(WORLD, &made, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  use_and_free(made);
  MPI_Group all, some;
  MPI_Comm_group(WORLD, &all);
  MPI_Group_incl(all, 2, (int[]){2, 0}, &some);
  if (rank == 0 || rank == 2) {
    MPI_Comm_create_group(WORLD, some, 5, &made);
    use_and_free(made);
  }
  MPI_Comm_create(WORLD, some, &made);
  use_and_free(made);

  MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &made);
  on_neighbours(made);
  MPI_Cart_sub(made, (int[]){1}, &part);
  use_and_free(part);
  use_and_free(made);
  MPI_Graph_create(WORLD, 3, (int[]){1, 3, 4}, (int[]){1, 0, 2, 1}, 0, &made);
  if (made != MPI_COMM_NULL) on_neighbours(made);
  use_and_free(made);
  const int next = (rank + 1) % size, previous = (rank + size - 1) % size, one = 1;
  MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, &one, 1, &next, &one, MPI_INFO_NULL, 0, &made);
  on_neighbours(made);
  use_and_free(made);
  MPI_Dist_graph_create(WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 0, &made);
  use_and_free(made);

  static MPI_Comm kept;
  int key;
  MPI_Comm_dup(WORLD, &kept);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_kept, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, &kept);
}

int main(int argc, char **argv) {
  begin(&argc, &argv);
  MPI_Type_vector(2, 1, 2, MPI_INT, &evens);
  MPI_Type_commit(&evens);
  for (form = 0; form < FORMS; form++) {
    on_all(WORLD, 0);
    on_all(WORLD, 1);
    on_all(MPI_COMM_SELF, 0);
  }
  communicators();
  return end();
}
