// For programs whose results are compared between a plain run and a recorded one.
#pragma once

#include <mpi.h>
#include <stdio.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition) ((condition) ? 0 : MPI_Abort(WORLD, __LINE__))

static int rank, size;
static unsigned long long digest = 14695981039346656037ULL;

static void note(const void* data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) digest = (digest ^ ((const unsigned char*)data)[i]) * 1099511628211ULL;
}

// With numbers that differ by rank and by call.
static void fill(int* numbers, int count) {
  static int calls;
  calls++;
  for (int i = 0; i < count; i++) numbers[i] = rank * 1000003 + calls * 1009 + i;
}

static void begin(int* argc, char*** argv) {
  MPI_Init(argc, argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
}

static int end(void) {
  unsigned long long all;
  MPI_Reduce(&digest, &all, 1, MPI_UNSIGNED_LONG_LONG, MPI_SUM, 0, WORLD);
  if (rank == 0) printf("digest %llx\n", all);
  return MPI_Finalize();
}
