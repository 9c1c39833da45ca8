// The ways in which a process may call, start threads and end. The first argument names one.
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <thread>

int rank = 0;
int value = 0;

void send(int tag) { MPI_Send(&value, 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD); }

void receive(int tag) { MPI_Recv(&value, 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

[[gnu::noinline]] void send_to(int peer) {
  MPI_Send(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);  // IN WRAPPER
  ++value;
}

// Both calls have one depth, and only the second fails.
[[gnu::noinline]] void send_twice() {
  if (rank == 1) return receive(0);
  send_to(1);
  send_to(99);  // SECOND CALL
  ++value;
}

[[gnu::noinline]] void receive_in_algorithm() {
  const std::array<int, 2> tags{3, 4};
  std::for_each(tags.begin(), tags.end(), [](int tag) {
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);  // IN LAMBDA
  });
}

[[gnu::noinline]] void receive_in_two_places() {
  if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  ++value;
}

void barrier() { MPI_Barrier(MPI_COMM_WORLD); }

// One fault for each rank.
void fail(int* volatile nowhere) {
  if (rank == 0) std::exit(7);  // EXIT
  if (rank == 1) _exit(8);      // AT ONCE
  if (rank == 2) std::abort();  // ABORT
  if (rank == 3) *nowhere = 1;  // FAULT
}

void use_threads(const std::string& mode) {
  if (mode == "joined") {
    // The thread in the middle makes no call.
    std::thread([] { std::thread(barrier).join(); }).join();
    std::thread(barrier).join();
  } else if (mode == "unordered") {
    std::thread other([] { usleep(50'000), barrier(); });
    barrier();
    other.join();
  } else if (mode == "stuck") {
    std::thread([] {}).join();
    std::thread([] { std::thread([] { receive(0); }).join(); }).join();
  } else if (mode == "late") {
    // For a while every thread that has made a call waits.
    std::thread sender([] { sleep(1), send(0); });
    receive(0);
    sender.join();
  }
}

void start_children() {
  if (std::system("exit 3") == 0) std::abort();
  if (fork() == 0) std::exit(4);
  if (vfork() == 0) _exit(5);
  while (wait(nullptr) > 0) continue;
}

struct Finaliser {
  ~Finaliser() {
    barrier();
    MPI_Finalize();
  }
};

int main(int count, char** words) {
  const std::string mode = count > 1 ? words[1] : "";
  int level = 0;
  MPI_Init_thread(&count, &words, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  barrier();
  if (mode == "twice") send_twice();
  if (mode == "algorithm") receive_in_algorithm();
  if (mode == "places") receive_in_two_places();
  if (mode == "fail") fail(nullptr);
  if (mode == "children") {
    start_children();
    static const Finaliser finaliser;
    return 0;
  }
  use_threads(mode);
  barrier();
  MPI_Finalize();
  return 0;
}
