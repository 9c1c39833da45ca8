// Asks real NCCL what the models assume, with plain calls and nothing of the executor. Each experiment is one
// `mpirun -n 2` of this program with its name, and rank 0 prints what happened.
#include <fmt/core.h>
#include <mpi.h>

#include <chrono>
#include <functional>
#include <map>
#include <thread>

#include "exec/cuda/checked.h"

namespace rehearse::detail::cuda {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr std::size_t largest_message = 16U << 20U;

double seconds_for(const std::function<void()>& action) {
  const Clock::time_point start = Clock::now();
  action();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

struct Pair {
  Pair() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int gpus = 0;
    require(cudaGetDeviceCount(&gpus), "count the GPUs");
    require(cudaSetDevice(rank % gpus), "select a GPU");
    ncclUniqueId id;
    if (rank == 0) require(ncclGetUniqueId(&id), "begin");
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    require(ncclCommInitRank(&communicator, 2, id, rank), "join");
    for (cudaStream_t* each : {&stream, &other_stream})
      require(cudaStreamCreateWithFlags(each, cudaStreamNonBlocking), "make a stream");
    for (void** each : {&outgoing, &incoming}) require(cudaMalloc(each, largest_message), "allocate");
  }

  void send(std::size_t bytes, cudaStream_t on) const {
    require(ncclSend(outgoing, bytes, ncclUint8, 1 - rank, communicator, on), "send");
  }
  void receive(std::size_t bytes, cudaStream_t on) const {
    require(ncclRecv(incoming, bytes, ncclUint8, 1 - rank, communicator, on), "receive");
  }
  void all_reduce() const {
    require(ncclAllReduce(outgoing, incoming, 1024, ncclInt64, ncclSum, communicator, stream), "all-reduce");
  }

  static void batch(const std::function<void()>& calls) {
    require(ncclGroupStart(), "begin a batch");
    calls();
    require(ncclGroupEnd(), "end a batch");
  }

  void warm_up() const {
    batch([&] {
      send(1, stream);
      receive(1, stream);
    });
    require(cudaStreamSynchronize(stream), "warm up");
    MPI_Barrier(MPI_COMM_WORLD);
  }

  bool finishes_within(Clock::duration span) const {
    for (const auto end = Clock::now() + span; Clock::now() < end; std::this_thread::yield()) {
      if (cudaStreamQuery(stream) == cudaSuccess && cudaStreamQuery(other_stream) == cudaSuccess) return true;
    }
    return false;
  }

  std::string ending() const { return finishes_within(5s) ? "finishes" : "hangs"; }

  // Rank 1 does its part two seconds late.
  std::string holding(const std::function<void()>& action, const std::function<void()>& answer) const {
    if (rank == 0) return seconds_for(action) > 1 ? "holds the host" : "does not hold the host";
    std::this_thread::sleep_for(2s);
    answer();
    return {};
  }

  int rank = 0;
  ncclComm_t communicator = nullptr;
  cudaStream_t stream = nullptr;
  cudaStream_t other_stream = nullptr;
  void* outgoing = nullptr;
  void* incoming = nullptr;
};

std::string unreceived_sends(const Pair& pair, std::size_t bytes) {
  constexpr int most = 64;
  pair.warm_up();
  int finished = 0;
  for (; pair.rank == 0 && finished < most; ++finished) {
    pair.send(bytes, pair.stream);
    if (!pair.finishes_within(500ms)) break;
  }
  return fmt::format("{} of {} finish", finished, most);
}

std::string beside_a_receive(const Pair& pair, const std::function<void()>& action) {
  pair.warm_up();
  if (pair.rank == 0) pair.receive(4, pair.stream);
  return pair.holding(action, [&] { pair.send(4, pair.stream); });
}

std::string first_launch(const Pair& pair) {
  cublasHandle_t blas = nullptr;
  require(cublasCreate(&blas), "start");
  require(cublasSetStream(blas, pair.other_stream), "choose a stream");
  const float factor = 2;
  return beside_a_receive(
      pair, [&] { require(cublasSscal(blas, 16, &factor, static_cast<float*>(pair.outgoing), 1), "scale"); });
}

std::string time_of_a_step(const Pair& pair) {
  constexpr int steps = 20'000;
  const auto run = [&](int count) {
    for (int step = 0; step < count; ++step) pair.all_reduce();
    require(cudaStreamSynchronize(pair.stream), "all-reduce");
  };
  run(100);
  return fmt::format("{:.0f}", 1e9 * seconds_for([&] { run(steps); }) / steps);
}

std::string experiment(const std::string& name, const Pair& pair) {
  if (name == "all_reduce") {
    pair.all_reduce();
    return pair.ending();
  }
  if (name == "cold_send")
    return pair.holding([&] { pair.send(4, pair.stream); }, [&] { pair.receive(4, pair.stream); });
  if (name.starts_with("unreceived_"))
    return unreceived_sends(pair, std::stoul(name.substr(name.find('_') + 1)));
  if (name == "first_launch") return first_launch(pair);
  if (name == "free") return beside_a_receive(pair, [&] { require(cudaFree(pair.outgoing), "free"); });
  if (name == "malloc")
    return beside_a_receive(pair, [memory = static_cast<void*>(nullptr)]() mutable {
      require(cudaMalloc(&memory, largest_message), "allocate");
    });
  if (name == "step") return time_of_a_step(pair);

  pair.warm_up();
  if (name == "two_streams") {
    pair.receive(4, pair.stream);
    pair.send(4, pair.other_stream);
  } else if (name == "batch_order" && pair.rank == 0) {
    Pair::batch([&] {
      pair.send(largest_message, pair.stream);
      pair.send(largest_message, pair.stream);
      pair.receive(largest_message, pair.stream);
    });
  } else if (name == "batch_order") {
    pair.receive(largest_message, pair.stream);
    pair.receive(largest_message, pair.stream);
    pair.send(largest_message, pair.stream);
  } else if (name == "empty_send") {
    // If the empty message counts, the first receive takes it and the second takes the real one.
    for (const std::size_t bytes : {0, 4})
      pair.rank == 0 ? pair.receive(4, pair.stream) : pair.send(bytes, pair.stream);
  } else {
    throw InputError("there is no experiment named " + name);
  }
  return pair.ending();
}

}  // namespace
}  // namespace rehearse::detail::cuda

// It ends without clearing up, which would wait for the calls that hang.
int main(int count, char** words) try {
  MPI_Init(&count, &words);
  const rehearse::detail::cuda::Pair pair;
  const std::string outcome = rehearse::detail::cuda::experiment(count > 1 ? words[1] : "", pair);
  if (pair.rank == 0) fmt::print("{}\n", outcome);
  std::fflush(stdout);
  MPI_Finalize();
  std::_Exit(0);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 4;
}
