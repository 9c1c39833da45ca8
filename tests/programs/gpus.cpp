// Programs on CUDA and NCCL. The first argument names one, and a second argument mends its fault.
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "gpu_calls.h"

namespace {

constexpr std::size_t count = 4;
constexpr std::size_t bytes = count * sizeof(int);

bool is_fixed;
int rank;
int ranks;

void require(bool holds) {
  if (!holds) std::exit(7);
}

UniqueId shared_id() {
  UniqueId id;
  if (rank == 0) ncclGetUniqueId(&id);
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  return id;
}

// One GPU, with two buffers that hold zeros and two streams.
struct Gpu {
  explicit Gpu(int device) {
    cudaSetDevice(device);
    cudaMalloc(&a, bytes);
    cudaMalloc(&b, bytes);
    cudaMallocHost(&pinned, bytes);
    cudaStreamCreateWithFlags(&one, non_blocking);
    cudaStreamCreateWithFlags(&two, non_blocking);
  }

  void put(int value) const {
    pinned[0] = value;
    cudaMemcpyAsync(a, pinned, bytes, any_way, one);
    cudaStreamSynchronize(one);
  }
  int get(const int* from) const {
    int value = 0;
    cudaMemcpyAsync(&value, from, sizeof value, any_way, one);  // GET
    return value;
  }
  void make_two_follow_one() const {
    Event event;
    cudaEventCreate(&event);
    cudaEventRecord(event, one);
    cudaStreamWaitEvent(two, event, 0);
  }
  void sum(std::size_t elements = count) const {
    ncclAllReduce(a, a, elements, nccl_int, nccl_sum, comm, one);  // SUM
  }

  int *a, *b, *pinned;
  Stream one, two;
  Comm comm = nullptr;
};

Gpu connected() {
  Gpu gpu(rank);
  require(ncclCommInitRank(&gpu.comm, ranks, shared_id(), rank) == 0);
  return gpu;
}

std::vector<Gpu> three_connected() {
  std::vector<Gpu> gpus{Gpu(0), Gpu(1), Gpu(2)};
  Comm comms[3];
  require(ncclCommInitAll(comms, 3, nullptr) == 0);
  for (int i = 0; i < 3; ++i) gpus[i].comm = comms[i];
  return gpus;
}

// The host and memory.

void host_reads() {
  const Gpu gpu = connected();
  gpu.put(rank + 1);
  gpu.sum();
  cudaMemcpyAsync(gpu.pinned, gpu.a, sizeof(int), any_way, gpu.one);  // DOWNLOAD
  gpu.pinned[1] = 0;
  if (is_fixed) cudaStreamSynchronize(gpu.one);
  require(gpu.pinned[0] == 3);  // HOST READ
}

void host_writes() {
  const Gpu gpu = connected();
  cudaMemcpyAsync(gpu.a, gpu.pinned, bytes, any_way, gpu.one);  // UPLOAD
  require(gpu.pinned[0] == 0);
  Event event;
  cudaEventCreate(&event);
  cudaEventRecord(event, gpu.one);
  if (is_fixed) {
    while (cudaEventQuery(event) == not_ready) {
    }
  }
  gpu.pinned[2] = 1;  // HOST WRITE
}

void managed() {
  const Gpu gpu = connected();
  int* value;
  cudaMallocManaged(&value, sizeof(int), 1);
  *value = rank + 1;
  ncclAllReduce(value, value, 1, nccl_int, nccl_sum, gpu.comm, gpu.one);  // MANAGED SUM
  if (is_fixed) {
    while (cudaStreamQuery(gpu.one) == not_ready) {
    }
  }
  require(*value == 3);  // MANAGED READ
}

void pageable() {
  const Gpu gpu = connected();
  int values[count] = {1};
  cudaMemcpy(gpu.a, values, bytes, any_way);  // PAGEABLE
  values[0] = 5;
  if (is_fixed) cudaDeviceSynchronize();
  gpu.sum();
  require(gpu.get(gpu.a) == 2);
  require(cudaMemcpy(gpu.a, values, bytes + 1, any_way) != 0);
}

void columns() {
  const Gpu gpu = connected();
  constexpr std::size_t pitch = 2 * sizeof(int);
  cudaMemcpy2DAsync(gpu.b, pitch, gpu.a, pitch, sizeof(int), 2, any_way, gpu.one);  // COLUMN
  cudaMemsetAsync(gpu.b + (is_fixed ? 1 : 2), 0, sizeof(int), gpu.two);             // CELL
}

void freed() {
  const Gpu gpu = connected();
  gpu.sum();
  cudaFree(gpu.a);  // RELEASE
  require(cudaFree(gpu.a) != 0);
  cudaMemsetAsync(is_fixed ? gpu.b : gpu.a, 0, bytes, gpu.one);  // AFTER FREEING
}

void pool() {
  const Gpu gpu = connected();
  int* memory;
  cudaMallocAsync(&memory, bytes, gpu.one);
  cudaMemsetAsync(memory, 0, bytes, gpu.one);  // POOL USE
  if (is_fixed) gpu.make_two_follow_one();
  cudaFreeAsync(memory, gpu.two);  // POOL RETURN
}

void per_thread() {
  const Gpu gpu = connected();
  Stream blocking;
  cudaStreamCreateWithFlags(&blocking, 0);
  cudaMemsetAsync(gpu.a, 0, bytes, blocking);                                     // BLOCKING STREAM
  (is_fixed ? cudaMemsetAsync : cudaMemsetAsync_ptsz)(gpu.a, 0, bytes, nullptr);  // DEFAULT STREAM
}

void too_long() {
  const Gpu gpu = connected();
  gpu.sum(is_fixed ? count : count + 1);
}

void ordinary_memory() {
  static int value;
  const Gpu gpu = connected();
  ncclAllReduce(&value, &value, 1, nccl_int, nccl_sum, gpu.comm, gpu.one);
  cudaStreamSynchronize(gpu.one);
}

void between_devices() {
  const Gpu one(0);
  const Gpu other(1);
  cudaMemsetAsync(other.a, 0, bytes, is_fixed ? nullptr : other.one);  // ON THE SOURCE
  cudaSetDevice(0);
  cudaMemcpy(one.a, other.a, bytes, any_way);  // BETWEEN DEVICES
  cudaSetDevice(1);
  if (is_fixed) cudaMemsetAsync(other.a, 0, bytes, nullptr);
  MPI_Barrier(MPI_COMM_WORLD);
}

// MPI and streams.

// The copy begins and ends between the request's start and its wait.
void copy_during_request(bool is_on_device) {
  const Gpu gpu = connected();
  int* const buffer = is_on_device ? gpu.a : gpu.pinned;
  gpu.put(rank + 1);
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, buffer, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);  // REQUEST
  if (is_fixed) MPI_Wait(&request, MPI_STATUS_IGNORE);
  cudaMemcpyAsync(gpu.b, buffer, bytes, any_way, gpu.one);  // DURING IT
  cudaDeviceSynchronize();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  require(!is_fixed || gpu.get(gpu.b) == 3);
}

void pinned_request() { copy_during_request(false); }
void device_request() { copy_during_request(true); }

// Waits.

void polls_before_barrier() {
  const Gpu gpu = connected();
  gpu.sum();
  MPI_Barrier(MPI_COMM_WORLD);
  if (is_fixed || rank != 0) MPI_Barrier(MPI_COMM_WORLD);
  gpu.sum();
  while (cudaStreamQuery(gpu.one) == not_ready) {
  }
  if (!is_fixed && rank == 0) MPI_Barrier(MPI_COMM_WORLD);
}

void nonblocking() {
  Gpu gpu(rank);
  Config config{.blocking = is_fixed ? 0 : 1};
  const UniqueId id = shared_id();
  if (rank == 1) MPI_Barrier(MPI_COMM_WORLD);
  ncclCommInitRankConfig(&gpu.comm, ranks, id, rank, &config);  // START
  if (rank == 0) MPI_Barrier(MPI_COMM_WORLD);
  for (int state = 7; state == 7;) ncclCommGetAsyncError(gpu.comm, &state);
  gpu.sum();
}

void window() {
  const Gpu gpu = connected();
  void* made;
  if (is_fixed || rank == 0) ncclCommWindowRegister(gpu.comm, gpu.a, bytes, &made, 1);  // WINDOW
}

void host_function() {
  static int seen;
  Gpu gpu = connected();
  gpu.put(rank + 1);
  gpu.sum();
  cudaMemcpyAsync(gpu.pinned, gpu.a, bytes, any_way, gpu.one);
  cudaLaunchHostFunc(
      gpu.one, [](void* pinned) { seen = (*static_cast<int*>(pinned))++; }, gpu.pinned);
  cudaMemcpyAsync(gpu.b, gpu.pinned, bytes, any_way, gpu.one);
  require(gpu.get(gpu.b) == 4 && seen == 3);
}

// The host waits for longer than the launcher lets ranks stand still.
void slow_host_function() {
  const Gpu gpu = connected();
  if (rank == 0)
    cudaLaunchHostFunc(
        gpu.one, [](void*) { usleep(1'000'000); }, nullptr);
  cudaStreamSynchronize(gpu.one);
  MPI_Barrier(MPI_COMM_WORLD);
}

// The group has connected both directions, so it is the streams that hang.
void sends_first() {
  const Gpu gpu = connected();
  for (const bool is_grouped : {true, is_fixed}) {
    if (is_grouped) ncclGroupStart();
    ncclSend(gpu.a, count, nccl_int, 1 - rank, gpu.comm, gpu.one);
    ncclRecv(gpu.b, count, nccl_int, 1 - rank, gpu.comm, gpu.one);
    if (is_grouped) ncclGroupEnd();
  }
  cudaStreamSynchronize(gpu.one);  // AFTER THE EXCHANGE
}

void aborted() {
  const Gpu gpu = connected();
  gpu.sum();
  if (rank == 0) gpu.sum();
  ncclCommAbort(gpu.comm);
}

// Several GPUs in a process.

void ungrouped() {
  const std::vector<Gpu> gpus = three_connected();
  for (const Gpu& gpu : gpus) gpu.put(2);
  if (is_fixed) ncclGroupStart();
  for (const Gpu& gpu : gpus) gpu.sum();
  if (is_fixed) ncclGroupEnd();
  for (const Gpu& gpu : gpus) gpu.sum();
  for (const Gpu& gpu : gpus) require(gpu.get(gpu.a) == 18);
}

void unequal() {
  const std::vector<Gpu> gpus = three_connected();
  ncclGroupStart();
  for (const Gpu& gpu : gpus) gpu.sum(is_fixed || &gpu != &gpus[2] ? count : count - 1);
  ncclGroupEnd();
}

void ring() {
  const std::vector<Gpu> gpus = three_connected();
  for (int i = 0; i < 3; ++i) gpus[i].put(i);
  ncclGroupStart();
  for (int i = 0; i < 3; ++i) {
    ncclSend(gpus[i].a, count, nccl_int, (i + 1) % 3, gpus[i].comm, gpus[i].one);
    ncclRecv(gpus[i].b, count, nccl_int, (i + 2) % 3, gpus[i].comm, gpus[i].one);
  }
  ncclGroupEnd();
  if (is_fixed) gpus[2].make_two_follow_one();
  cudaMemcpyAsync(gpus[0].pinned, gpus[2].b, bytes, any_way, gpus[2].two);  // FROM THE RING
  cudaStreamSynchronize(gpus[2].two);
  require(gpus[0].pinned[0] == 1);
}

// A root may leave a broadcast before the others have entered it.
void root_leaves_early() {
  const std::vector<Gpu> gpus = three_connected();
  ncclGroupStart();
  for (const Gpu& gpu : gpus) gpu.sum();
  ncclGroupEnd();
  cudaMemcpyAsync(gpus[2].pinned, gpus[2].b, bytes, any_way, gpus[2].one);  // BEFORE THE CALL
  ncclGroupStart();
  for (const Gpu& gpu : gpus)
    is_fixed ? gpu.sum() : (void)ncclBroadcast(gpu.a, gpu.a, count, nccl_int, 1, gpu.comm, gpu.one);
  ncclGroupEnd();
  cudaMemsetAsync(gpus[2].b, 0, bytes, gpus[1].one);  // AFTER THE CALL
}

void two_each() {
  std::vector<Gpu> gpus{Gpu(2 * rank), Gpu(2 * rank + 1)};
  const UniqueId id = shared_id();
  if (is_fixed) ncclGroupStart();
  for (int i = 0; i < 2; ++i) {
    cudaSetDevice(2 * rank + i);
    ncclCommInitRank(&gpus[i].comm, 2 * ranks, id, 2 * rank + i);  // JOIN
  }
  if (is_fixed) ncclGroupEnd();
  Comm parts[2];
  ncclGroupStart();
  for (int i = 0; i < 2; ++i) ncclCommSplit(gpus[i].comm, i, 0, &parts[i], nullptr);
  ncclGroupEnd();
  for (const Gpu& gpu : gpus) gpu.put(1);
  ncclGroupStart();
  for (int i = 0; i < 2; ++i) {
    gpus[i].sum();
    ncclAllGather(gpus[i].b + rank, gpus[i].b, 1, nccl_int, parts[i], gpus[i].one);
  }
  ncclGroupEnd();
  for (const Gpu& gpu : gpus) require(gpu.get(gpu.a) == 4);
}

void thread_each() {
  const UniqueId id = shared_id();
  std::vector<std::thread> threads;
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([&id, i] {
      Gpu gpu(i);
      ncclCommInitRank(&gpu.comm, 3, id, i);
      gpu.put(i);
      gpu.sum();
      if (is_fixed || i != 1) gpu.sum();
      cudaStreamSynchronize(gpu.one);
      require(!is_fixed || gpu.get(gpu.a) == 9);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// The second thread's turn comes at a barrier, or else at a flag.
void take_turns(bool has_barrier, void (*first)(const std::vector<Gpu>&),
                void (*second)(const std::vector<Gpu>&)) {
  const std::vector<Gpu> gpus = three_connected();
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 2);
  std::atomic<bool> flag = false;
  std::thread other([&] {
    has_barrier ? (void)pthread_barrier_wait(&barrier) : flag.wait(false);
    second(gpus);
  });
  first(gpus);
  flag = true;
  flag.notify_one();
  if (has_barrier) pthread_barrier_wait(&barrier);
  other.join();
  MPI_Barrier(MPI_COMM_WORLD);
}

void hand_memory_on(bool has_barrier) {
  take_turns(
      has_barrier,
      [](const std::vector<Gpu>& gpus) {
        cudaMemsetAsync(gpus[0].a, 0, bytes, gpus[0].one);  // FIRST THREAD
        if (is_fixed) cudaStreamSynchronize(gpus[0].one);
      },
      [](const std::vector<Gpu>& gpus) {
        cudaMemcpyAsync(gpus[1].a, gpus[0].a, bytes, any_way, gpus[1].one);  // SECOND THREAD
      });
}

void turns_by_barrier() { hand_memory_on(true); }
void turns_by_flag() { hand_memory_on(false); }

void send_before_barrier() {
  take_turns(
      true,
      [](const std::vector<Gpu>& gpus) {
        ncclSend(gpus[0].a, count, nccl_int, 1, gpus[0].comm, gpus[0].one);  // BEFORE THE BARRIER
      },
      [](const std::vector<Gpu>& gpus) {
        ncclRecv(gpus[1].a, count, nccl_int, 0, gpus[1].comm, gpus[1].one);
      });
}

// Kernels.

void launch(const char* mangled, const void* argument, Stream stream,
            void* module = __cudaRegisterFatBinary(nullptr)) {
  __cudaRegisterFunction(module, mangled, mangled, mangled);
  void* arguments[] = {&argument};
  cudaLaunchKernel(mangled, {}, {}, arguments, 0, stream);
}

constexpr const char* fill = "_Z4fillPi";  // fill(int*)

void kernel_beside_call() {
  const Gpu gpu = connected();
  launch(fill, gpu.a + count, gpu.one);
  launch(fill, is_fixed ? gpu.b : gpu.a + 1, gpu.two);
  gpu.sum();
}

void kernel_with_table() {
  const Gpu gpu = connected();
  const int* table[] = {is_fixed ? nullptr : gpu.a};
  cudaMemcpyAsync(gpu.b, table, sizeof table, any_way, gpu.two);
  launch("_Z4eachPPi", gpu.b, gpu.two);
  gpu.sum();
}

void kernel_with_variable() {
  static int* variable;
  const Gpu gpu = connected();
  void* module = __cudaRegisterFatBinary(nullptr);
  __cudaRegisterVar(module, &variable, "variable", "variable", 0, sizeof variable, 0);
  cudaMemcpyToSymbol(&variable, is_fixed ? &gpu.b : &gpu.a, sizeof variable, 0, any_way);
  cudaDeviceSynchronize();
  launch("_Z4idlev", nullptr, gpu.two, module);
  gpu.sum();
}

void kernel_of_unknown_form() {
  const Gpu gpu = connected();
  cudaFree(gpu.pinned);  // The host could read the kernel's results there.
  launch("plain", nullptr, is_fixed ? gpu.one : gpu.two);
  gpu.sum();
}

void kernel_then_mismatch() {
  const Gpu gpu = connected();
  launch(fill, gpu.a, gpu.two);
  gpu.sum(count - rank);
}

void kernel_then_race() {
  const Gpu gpu = connected();
  launch(fill, gpu.a, gpu.one);
  cudaMemcpyAsync(gpu.pinned, gpu.a, bytes, any_way, gpu.one);  // STAGING
  MPI_Bcast(gpu.pinned, count, MPI_INT, 0, MPI_COMM_WORLD);     // STAGED CALL
}

// Only rank 0's kernel has the buffer, so rank 1 gets its wrong values from the sum.
int computed_sum(const Gpu& gpu) {
  launch(fill, rank == 0 ? gpu.a : gpu.b, gpu.one);
  gpu.sum();
  return rank == 1 ? gpu.get(gpu.a) : 1;
}

void values_shown() { std::printf("%d\n", computed_sum(connected())); }

void values_checked() { require(computed_sum(connected()) == 1); }

void values_steer() {
  const Gpu gpu = connected();
  if (computed_sum(gpu) == 1) gpu.sum();
}

// With the kernel's real result, which is 4, the two sides agree.
void values_count() {
  const Gpu gpu = connected();
  launch(fill, gpu.b, gpu.one);
  if (rank == 0) ncclSend(gpu.a, gpu.get(gpu.b), nccl_int, 1, gpu.comm, gpu.one);
  if (rank == 1) ncclRecv(gpu.a, count, nccl_int, 0, gpu.comm, gpu.one);
}

// Both ranks send before they receive, whatever the kernel has computed.
void values_then_hang() {
  const Gpu gpu = connected();
  launch(fill, gpu.a, gpu.one);
  int value = gpu.get(gpu.a);
  MPI_Send(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);  // COMPUTED MESSAGE
  MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Only the later of two runs has a kernel that may race. Rank 0 has a further GPU besides.
void kernel_after_a_choice() {
  int value = 0;
  if (rank > 0) {
    usleep(rank == 2 ? 100'000 : 0);
    MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    return;
  }
  const std::vector<Gpu> gpus = three_connected();
  MPI_Status last;
  for (int i = 0; i < 2; ++i) MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &last);
  launch(fill, gpus[1].a, is_fixed || last.MPI_SOURCE == 2 ? gpus[1].one : gpus[1].two);
  ncclGroupStart();
  for (const Gpu& gpu : gpus) gpu.sum();
  ncclGroupEnd();
}

// Rank 2 hears the wrong count from rank 1, and then disagrees with rank 0.
void values_passed_on() {
  const Gpu gpu = connected();
  int elements = computed_sum(gpu);
  if (rank == 1) MPI_Send(&elements, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
  if (rank == 2) MPI_Recv(&elements, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == 0) ncclSend(gpu.b, 1, nccl_int, 2, gpu.comm, gpu.one);
  if (rank == 2) ncclRecv(gpu.b, 2 - elements, nccl_int, 0, gpu.comm, gpu.one);
}

}  // namespace

int main(int argc, char** argv) {
#define NAMED(name) \
  { #name, name }
  const std::map<std::string, void (*)()> programs{NAMED(host_reads),
                                                   NAMED(host_writes),
                                                   NAMED(managed),
                                                   NAMED(pageable),
                                                   NAMED(columns),
                                                   NAMED(freed),
                                                   NAMED(pool),
                                                   NAMED(per_thread),
                                                   NAMED(too_long),
                                                   NAMED(polls_before_barrier),
                                                   NAMED(nonblocking),
                                                   NAMED(window),
                                                   NAMED(host_function),
                                                   NAMED(ungrouped),
                                                   NAMED(unequal),
                                                   NAMED(ring),
                                                   NAMED(root_leaves_early),
                                                   NAMED(two_each),
                                                   NAMED(thread_each),
                                                   NAMED(kernel_beside_call),
                                                   NAMED(kernel_with_table),
                                                   NAMED(kernel_with_variable),
                                                   NAMED(kernel_of_unknown_form),
                                                   NAMED(kernel_then_mismatch),
                                                   NAMED(kernel_then_race),
                                                   NAMED(values_shown),
                                                   NAMED(values_checked),
                                                   NAMED(values_steer),
                                                   NAMED(values_passed_on),
                                                   NAMED(values_then_hang),
                                                   NAMED(kernel_after_a_choice),
                                                   NAMED(between_devices),
                                                   NAMED(pinned_request),
                                                   NAMED(device_request),
                                                   NAMED(slow_host_function),
                                                   NAMED(aborted),
                                                   NAMED(ordinary_memory),
                                                   NAMED(sends_first),
                                                   NAMED(values_count),
                                                   NAMED(turns_by_barrier),
                                                   NAMED(turns_by_flag),
                                                   NAMED(send_before_barrier)};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  is_fixed = argc > 2;
  // Mended programs may run one after the other, as a list with commas.
  const std::string names = argv[1] + std::string(",");
  for (std::size_t at = 0, end = 0; at < names.size(); at = end + 1) {
    end = names.find(',', at);
    programs.at(names.substr(at, end - at))();
    if (is_fixed) cudaDeviceSynchronize();
  }
  MPI_Finalize();
}
