// Two ranks pass one number to and fro. Rank 0 writes the seconds that a message takes to FILE, and
// the number.
//
//   ping_pong ROUNDS FILE
#include <mpi.h>

#include <cstdlib>
#include <fstream>

namespace {

int play(int rank, int rounds) {
  int ball = 0;
  for (int round = 0; round < rounds; ++round) {
    if (rank == 0) MPI_Send(&ball, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(&ball, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    ++ball;
    if (rank == 1) MPI_Send(&ball, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  return ball;
}

}  // namespace

int main(int count, char** words) {
  if (count != 3) return 2;
  const int rounds = std::atoi(words[1]);
  int rank = 0;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  play(rank, rounds / 10);
  const double start = MPI_Wtime();
  const int hits = play(rank, rounds);
  const double seconds = MPI_Wtime() - start;
  if (rank == 0) std::ofstream(words[2]) << seconds / (2.0 * rounds) << ' ' << hits << '\n';
  MPI_Finalize();
}
