// Ranks that end in every way. Each adds its process id to the file FILE.
//
//   launch MODE FILE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void append(const char *path, const char *ending, long number) {
  char name[4096];
  snprintf(name, sizeof name, "%s%s", path, ending);
  FILE *file = fopen(name, "a");
  fprintf(file, "%ld\n", number);
  fclose(file);
}

static int first_of_two(int rank) {
  int first = rank, second;
  if (rank > 0) {
    usleep(rank == 2 ? 200000 : 0);
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(&first, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(&second, 1, MPI_INT, 3 - first, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return first;
}

static void leave_a_daemon(const char *path) {
  const pid_t child = fork();
  if (child == 0) {
    setsid();
    execlp("sleep", "sleep", "100", NULL);
  }
  append(path, "", child);
}

int main(int argc, char **argv) {
  const char *mode = argv[1], *path = argv[2];
  if (strcmp(mode, "usage") == 0) return 5;
  int rank, value = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  append(path, "", getpid());
  printf("rank %d has %d arguments\n", rank, argc - 1);
  MPI_Barrier(MPI_COMM_WORLD);

  if (strcmp(mode, "read") == 0) {
    long sum = 0;
    for (long number; scanf("%ld", &number) == 1;) sum += number;
    append(path, rank == 0 ? ".first" : ".others", sum);
    first_of_two(rank);
  } else if (strcmp(mode, "order") == 0 && argc > 3 && access(argv[3], F_OK) == 0) {
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  } else if (strcmp(mode, "order") == 0) {
    if (first_of_two(rank) == 2 && rank == 0) abort();  // BY ORDER
  } else if (strcmp(mode, "abort") == 0 || strcmp(mode, "abandon") == 0) {
    if (rank == 1) abort();  // ABORTS
    while (strcmp(mode, "abandon") == 0) pause();
  } else if (strcmp(mode, "hang") == 0) {
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);  // HANGS
  } else if (strcmp(mode, "swap") == 0 && access(argv[3], F_OK) != 0) {
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);  // SENDS FIRST
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else if (strcmp(mode, "sleep") == 0) {
    if (rank == 0) puts("sleeping"), pause();
  } else if (strcmp(mode, "daemon") == 0) {
    leave_a_daemon(path);
  }

  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
