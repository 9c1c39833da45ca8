// The 1F1B of workloads/two_ranks.yaml, by hand. Like `rehearse run`, it sends 8 bytes with `MPI_Issend`.
// Prints the seconds that the slower rank took, how many gradients were right, and the least share of its
// time for which a rank had a core.
//
//   mpirun -n 2 mpi_peer MICROBATCHES STEPS SECONDS_OF_A_KERNEL
#include <mpi.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <string>

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

struct Stage {
  int peer;
  Seconds kernel_time;
  std::int64_t outgoing = 0;
  MPI_Request sending = MPI_REQUEST_NULL;

  std::int64_t compute(std::int64_t x) const {
    if (kernel_time > Seconds::zero()) {
      const Clock::time_point start = Clock::now();
      while (Clock::now() - start < kernel_time) {
      }
    }
    return x + 1;
  }

  void await_send() { MPI_Wait(&sending, MPI_STATUS_IGNORE); }

  void post(std::int64_t x) {
    await_send();
    outgoing = x;
    MPI_Issend(&outgoing, 1, MPI_INT64_T, peer, 0, MPI_COMM_WORLD, &sending);
  }

  std::int64_t receive() const {
    std::int64_t x = 0;
    MPI_Recv(&x, 1, MPI_INT64_T, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return x;
  }
};

// Returns how many micro-batches came back through all four kernels.
long first_stage_step(Stage& stage, long microbatches) {
  long right = 0;
  for (long m = 0; m <= microbatches; ++m) {
    if (m < microbatches) stage.post(stage.compute(m));
    if (m > 0 && stage.compute(stage.receive()) == m - 1 + 4) ++right;
  }
  return right;
}

void last_stage_step(Stage& stage, long microbatches) {
  for (long m = 0; m < microbatches; ++m) stage.post(stage.compute(stage.compute(stage.receive())));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: mpirun -n 2 mpi_peer MICROBATCHES STEPS SECONDS_OF_A_KERNEL\n", stderr);
    return 2;
  }
  const long microbatches = std::stol(argv[1]);
  const long steps = std::stol(argv[2]);
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  Stage stage{1 - rank, Seconds(std::stod(argv[3]))};

  MPI_Barrier(MPI_COMM_WORLD);
  const std::clock_t cpu_start = std::clock();
  const Clock::time_point start = Clock::now();
  long right = 0;
  for (long step = 0; step < steps; ++step) {
    if (rank == 0) {
      right += first_stage_step(stage, microbatches);
    } else {
      last_stage_step(stage, microbatches);
    }
  }
  stage.await_send();
  double seconds = Seconds(Clock::now() - start).count();
  double cpu_share = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC / seconds;

  MPI_Allreduce(MPI_IN_PLACE, &cpu_share, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  if (rank == 0) {
    std::printf("{\"seconds\": %.9f, \"right_gradients\": %ld, \"cpu_share\": %.3f}\n", seconds, right,
                cpu_share);
  }
  MPI_Finalize();
}
