// Ranks 1 and 2 work one after the other, and each reports to rank 0. It passes on 3 ranks, but it can hang.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static int work(int value) {
  usleep(100000);
  return value + 1;
}

int main(int argc, char **argv) {
  int rank, first = 0, second = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  if (rank == 0) {
    MPI_Recv(&first, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(&second, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("the stages gave %d and %d\n", first, second);
  } else if (rank == 1) {
    first = work(0);
    MPI_Send(&first, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Send(&first, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
  } else if (rank == 2) {
    MPI_Recv(&first, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    second = work(first);
    MPI_Send(&second, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }

  MPI_Finalize();
  return 0;
}
