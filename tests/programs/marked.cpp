// Small runtimes with marks. The first argument names one, and a second, `fixed`, mends it.
#include <mpi.h>
#include <rehearse/marks.h>

#include <array>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "gpu_calls.h"

namespace {

bool is_fixed = false;
std::string flaw;

class Ranks {
 public:
  Ranks() {
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &own);
  }
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  ~Ranks() { MPI_Finalize(); }

  int own = 0;
};

// The second thread really waits, but only a mark says so.
void one_after_another(const auto& first, const auto& second, bool is_marked) {
  std::promise<void> done;
  std::jthread one([&] {
    first();
    if (is_marked) REHEARSE_PUSH("done", 0);
    done.set_value();
  });
  std::jthread other([&] {
    done.get_future().wait();
    if (is_marked) REHEARSE_POP("done", 0);
    second();
  });
}

void locked() {
  std::mutex mutex;
  std::array<int, 4> cells{};
  one_after_another(
      [&] {
        const std::lock_guard lock(mutex);
        REHEARSE_WRITE("cells", &cells[0], 2 * sizeof(int));  // FIRST WRITE
      },
      [&] {
        const std::lock_guard lock(mutex);
        REHEARSE_WRITE("cells", &cells[2], 2 * sizeof(int));
        REHEARSE_READ("cells", &cells[1], 2 * sizeof(int));  // OVERLAPPING READ
      },
      is_fixed);
}

// Two actors of one thread get the same block from the allocator.
void reused() {
  std::array<std::uintptr_t, 2> addresses{};
  for (const int i : {0, 1}) {
    REHEARSE_FIRE(i == 0 ? "one" : "other");
    void* block = std::malloc(900);
    addresses.at(i) = reinterpret_cast<std::uintptr_t>(block);
    REHEARSE_WRITE("scratch", block, 900);
    std::free(block);
    REHEARSE_FIRED();
  }
  if (addresses[0] != addresses[1]) std::abort();
}

void firings() {
  REHEARSE_LAUNCH(0);
  REHEARSE_FIRE("source");
  REHEARSE_SOURCE_TICK(0);  // SOURCE ACTOR
  REHEARSE_PUSH("edge", 0);
  REHEARSE_FIRED();
  REHEARSE_FIRE("sink");
  if (is_fixed) REHEARSE_POP("edge", 0);
  REHEARSE_SINK_TICK(0);  // SINK ACTOR
  REHEARSE_FIRED();
  REHEARSE_FINISH(0);
}

void overlap() {
  REHEARSE_FIRE("actor");  // OPEN FIRING
  if (is_fixed) REHEARSE_FIRED();
  std::jthread([] {
    REHEARSE_FIRE("actor");  // SECOND FIRING
    REHEARSE_FIRED();
  }).join();
  if (!is_fixed) REHEARSE_FIRED();
}

void taken() {
  one_after_another([] { REHEARSE_PUSH("callbacks", 7); },  // CALLBACK PUSH
                    [] { REHEARSE_TAKE("callbacks", 7); },  // CALLBACK TAKE
                    is_fixed);
}

void unpushed() {
  REHEARSE_PUSH("items", 1);
  REHEARSE_POP("items", is_fixed ? 1 : 2);  // STRAY POP
}

void unlaunched() {
  for (int step = 0; step < 3; ++step) {
    if (is_fixed || step != 1) REHEARSE_LAUNCH(step);  // SKIPPED LAUNCH
    REHEARSE_FINISH(step);                             // LONE FINISH
  }
}

// Only the way through rank 1 can order rank 0's two threads.
void round_trip() {
  const Ranks ranks;
  const auto send = [](int peer) { MPI_Send(nullptr, 0, MPI_INT, peer, 0, MPI_COMM_WORLD); };
  const auto receive = [](int peer) {
    MPI_Recv(nullptr, 0, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  };
  if (ranks.own == 1) {
    if (!is_fixed) send(0);
    receive(0);
    if (is_fixed) send(0);
    return;
  }
  one_after_another(
      [&] {
        REHEARSE_LAUNCH(0);  // LAUNCH BEFORE SEND
        send(1);
      },
      [&] {
        receive(1);
        REHEARSE_SOURCE_TICK(0);  // TICK AFTER RECEIVE
      },
      false);
}

void callback() {
  Stream stream = nullptr;
  cudaStreamCreateWithFlags(&stream, non_blocking);
  REHEARSE_LAUNCH(0);
  cudaLaunchHostFunc(
      stream, [](void*) { REHEARSE_FETCH(0, "y", nullptr, 0); }, nullptr);  // FETCH ON STREAM
  if (is_fixed) cudaStreamSynchronize(stream);
  REHEARSE_FINISH(0);  // FINISH ON HOST
  cudaStreamSynchronize(stream);
}

// As a runtime hands a register on once the device is done with it.
void download() {
  static std::promise<void> is_called;
  Stream stream = nullptr;
  int* device = nullptr;
  cudaStreamCreateWithFlags(&stream, non_blocking);
  cudaMalloc(&device, sizeof(int));
  const auto hand_on = [](void*) {
    REHEARSE_PUSH("ready", 0);
    is_called.set_value();
  };
  if (!is_fixed) cudaLaunchHostFunc(stream, hand_on, nullptr);
  cudaMemsetAsync(device, 1, sizeof(int), stream);  // MEMSET
  if (is_fixed) cudaLaunchHostFunc(stream, hand_on, nullptr);
  is_called.get_future().wait();
  REHEARSE_POP("ready", 0);
  REHEARSE_READ("register", device, sizeof(int));  // REGISTER READ
  cudaStreamSynchronize(stream);
}

// Prints the order in which three threads pass their marks, and fails if the one that starts first makes none
// until the others are done.
void orders() {
  constexpr int each = 12;
  std::mutex mutex;
  std::string order;
  {
    std::array<std::jthread, 3> threads;
    for (const int own : {0, 1, 2}) {
      threads.at(own) = std::jthread([&, own] {
        for (int i = 0; i < each; ++i) {
          REHEARSE_PUSH("log", own);
          const std::lock_guard lock(mutex);
          order += static_cast<char>('a' + own);
        }
      });
    }
  }
  std::fprintf(stderr, "order %s\n", order.c_str());
  if (!is_fixed && order.find('a') == 2 * each) std::abort();  // STARVED
}

// Prints which worker gets which job. They race for one as they wake, before any mark.
void pool() {
  constexpr int jobs = 10;
  std::mutex mutex;
  std::condition_variable changed;
  int offered = 0;
  std::string order;
  const auto work = [&](char name) {
    for (;;) {
      std::unique_lock lock(mutex);
      changed.wait(lock, [&] { return std::ssize(order) < offered || offered == jobs; });
      const std::size_t job = order.size();
      if (job == jobs) return;
      order += name;
      lock.unlock();
      REHEARSE_POP("jobs", job);
    }
  };
  {
    const std::array workers{std::jthread(work, 'a'), std::jthread(work, 'b'), std::jthread(work, 'c')};
    for (int job = 0; job < jobs; ++job) {
      REHEARSE_PUSH("jobs", job);
      const std::lock_guard lock(mutex);
      ++offered;
      job % 2 == 0 ? changed.notify_one() : changed.notify_all();
    }
  }
  std::fprintf(stderr, "order %s\n", order.c_str());
}

// y = x * w on two ranks, which split the three elements, and total = the sum of the ranks' addends.
void values() {
  const Ranks ranks;
  const std::int64_t begin = ranks.own == 0 ? 0 : 2;
  const std::int64_t count = ranks.own == 0 ? 2 : 1;
  const std::size_t bytes = count * sizeof(float);
  const bool is_odd = ranks.own == 1;
  std::array<float, 2> w{2, is_odd && flaw == "copy" ? 4.F : 3.F};
  if (flaw != "no_variable") REHEARSE_VARIABLE("w", w.data(), sizeof w);  // VARIABLE
  for (int step = 0; step < 3; ++step) {
    const auto first = static_cast<float>(step + begin);
    const std::array<float, 2> x{first, first + 1};
    const float addend = first;
    REHEARSE_FEED_PART(step, "x", x.data(), bytes, 1, &begin, &count);
    REHEARSE_FEED(step, "addend", &addend, sizeof addend);
    const float factor = is_odd && step == 2 && flaw == "stale" ? w[0] : w[0] + w[1];
    const std::array<float, 2> y{x[0] * factor, x[1] * factor};
    const std::int64_t at = !is_odd ? begin : flaw == "outside" ? 3 : flaw == "uncovered" ? 1 : begin;
    if (!(is_odd && step == 1 && flaw == "omitted"))
      REHEARSE_FETCH_PART(step, "y", y.data(), flaw == "size" ? 3 : bytes, 1, &at, &count);  // FETCH Y
    float total = 0;
    MPI_Reduce(&addend, &total, 1, MPI_FLOAT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (!is_odd || flaw == "intruder") REHEARSE_FETCH(step, "total", &total, sizeof total);  // FETCH TOTAL
  }
}

// The other thread makes no mark and no call, but could decide which marks this one makes.
void watched() {
  std::promise<void> done;
  std::jthread watcher([&] {
    if (flaw != "earlier") done.get_future().wait();
  });
  if (flaw == "earlier") watcher.join();
  REHEARSE_LAUNCH(0);
  REHEARSE_FINISH(0);
  done.set_value();
}

// The worker does not look whether the item is there already, so it misses a wake-up that comes first.
void wake_up() {
  std::mutex mutex;
  std::condition_variable changed;
  bool has_item = false;
  std::thread worker([&] {
    REHEARSE_LAUNCH(0);
    std::unique_lock lock(mutex);
    while (!(is_fixed && has_item)) {
      changed.wait(lock);  // MISSED WAKE-UP
      if (has_item) break;
    }
  });
  REHEARSE_PUSH("items", 0);
  {
    const std::lock_guard lock(mutex);
    has_item = true;
  }
  changed.notify_one();
  worker.join();  // VAIN JOIN
}

// Each rank's sender waits for its bus, and that for the other rank's sender.
void credits() {
  const Ranks ranks;
  std::promise<void> credit;
  const std::jthread bus([&] {
    MPI_Recv(nullptr, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    credit.set_value();
  });
  REHEARSE_LAUNCH(0);
  if (!is_fixed || ranks.own == 0) credit.get_future().wait();  // NO CREDIT
  MPI_Send(nullptr, 0, MPI_INT, 1 - ranks.own, 0, MPI_COMM_WORLD);
}

// All threads but one wait for each other, and that one for the time or for input.
void idle() {
  using namespace std::chrono_literals;
  std::promise<void> done;
  const std::jthread worker([&] { done.get_future().wait(); });
  REHEARSE_LAUNCH(0);
  std::this_thread::sleep_for(900ms);
  std::promise<void> never;
  never.get_future().wait_for(900ms);
  FILE* const input = popen("sleep 0.9", "r");
  std::fgetc(input);
  pclose(input);
  done.set_value();
}

void late_thread() {
  REHEARSE_LAUNCH(0);
  std::jthread([] {}).join();
}

void unfinished() {
  for (int step = 0; step < 2; ++step) {
    REHEARSE_LAUNCH(step);                             // LAST LAUNCH
    if (is_fixed || step == 0) REHEARSE_FINISH(step);  // SKIPPED FINISH
  }
}

void unended() {
  REHEARSE_FIRE("source");
  REHEARSE_SOURCE_TICK(0);
  REHEARSE_FIRE("sink");
  REHEARSE_SINK_TICK(0);
  REHEARSE_FIRED();
}

void nonsense() {
  const char* const nothing = nullptr;
  if (flaw == "name") REHEARSE_PUSH(nothing, 0);
  if (flaw == "step") REHEARSE_LAUNCH(-1);
  if (flaw == "bytes") REHEARSE_READ("flaw", &flaw, -1);
  if (flaw == "data") REHEARSE_READ("nothing", nothing, 1);
}

void unbalanced() {
  REHEARSE_FIRED();  // LONE END
}

}  // namespace

int main(int count, char** words) {
  const std::map<std::string, void (*)()> cases{{"locked", locked},
                                                {"reused", reused},
                                                {"firings", firings},
                                                {"overlap", overlap},
                                                {"taken", taken},
                                                {"unpushed", unpushed},
                                                {"unlaunched", unlaunched},
                                                {"round_trip", round_trip},
                                                {"callback", callback},
                                                {"download", download},
                                                {"orders", orders},
                                                {"values", values},
                                                {"watched", watched},
                                                {"unbalanced", unbalanced},
                                                {"wake_up", wake_up},
                                                {"credits", credits},
                                                {"idle", idle},
                                                {"pool", pool},
                                                {"late_thread", late_thread},
                                                {"unfinished", unfinished},
                                                {"unended", unended},
                                                {"nonsense", nonsense}};
  flaw = count > 2 ? words[2] : "";
  is_fixed = flaw == "fixed";
  cases.at(words[1])();
}
