// For programs whose results are compared between a plain run and a recorded one.
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition) ((condition) ? 0 : MPI_Abort(WORLD, __LINE__))

static int rank, size;
static unsigned long long digest = 14695981039346656037ULL;

static inline void note(const void* data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) digest = (digest ^ ((const unsigned char*)data)[i]) * 1099511628211ULL;
}

// With numbers that differ by rank and by call.
static inline void fill(int* numbers, int count) {
  static int calls;
  calls++;
  for (int i = 0; i < count; i++) numbers[i] = rank * 1000003 + calls * 1009 + i;
}

static inline void begin(int* argc, char*** argv) {
  MPI_Init(argc, argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
}

// Each run of a search adds a line, since only the first shows what it prints.
static inline void seen(unsigned long long outcome) {
  FILE* outcomes = fopen(getenv("OUTCOMES"), "a");
  fprintf(outcomes, "%llu\n", outcome);
  fclose(outcomes);
}

// With three ranks the wildcard brings about a second run, in which members leave collectives early.
static inline int end(void) {
  if (rank != 0) MPI_Send(&digest, 1, MPI_UNSIGNED_LONG_LONG, 0, 999, WORLD);
  for (int i = 1; rank == 0 && i < size; i++) {
    unsigned long long other;
    MPI_Recv(&other, 1, MPI_UNSIGNED_LONG_LONG, MPI_ANY_SOURCE, 999, WORLD, MPI_STATUS_IGNORE);
    digest += other;
  }
  if (rank == 0) seen(digest);
  return MPI_Finalize();
}
