#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "record/gpu/interpreter.h"
#include "record/gpu/work_queue.h"

namespace rehearse::detail::gpu {

// All that a stream had been given at some moment.
struct Mark {
  Clock clock;
  HandleId handle = none<HandleId>;
};

struct Graph;

struct CudaEvent {
  Mark mark;
  StreamId stream = none<StreamId>;
  std::shared_ptr<Graph> capture;  // If it was last recorded in one.
  std::size_t captured_mark = 0;
  // How often it has been asked about since then, and how much the program had done by its latest poll.
  std::uint32_t watchdog_queries = 0;
  std::uint32_t polls = 0;
  std::chrono::steady_clock::time_point polling_since;
  std::uint64_t actions_at_poll = 0;
};

struct CudaStream {
  enum class Kind : std::uint8_t { legacy_default, blocking, non_blocking };

  int device = 0;
  Kind kind = Kind::non_blocking;
  int priority = 0;
  std::optional<std::size_t> number;  // Given at its first use. It is the stream's id in the log too.
  Clock clock;
  std::shared_ptr<Graph> capture;  // While it captures.
  std::size_t branch = 0;          // Of that graph.
  CudaEvent polled;                // Stands for the stream when the program polls it.
};

// What a program that is compiled with per-thread default streams means by a handle.
inline void* per_thread(void* handle) {
  return handle ? handle : reinterpret_cast<void*>(2);  // NOLINT(performance-no-int-to-ptr)
}

// Gives a stream its work, now or at each replay of a graph.
using Command = std::function<void(CudaStream& stream)>;

// What streams were given while they captured. Each stream that joined is a branch, and the first is the
// origin.
struct Graph {
  struct Step {
    std::size_t branch;
    std::function<void(CudaStream& stream, std::vector<Mark>& marks)> replay;
  };

  std::uint64_t id = 0;
  std::vector<CudaStream*> branches;
  std::vector<Step> steps;
  // During the capture, which steps each branch and each mark follows. Here a `WorkId` counts the steps.
  std::vector<Clock> branch_clocks;
  std::vector<Clock> mark_clocks;
};

// CUDA's streams, events and graphs. It logs every order between streams as an event and a wait.
class Streams {
 public:
  // Hears of each piece of work once it is queued.
  using Observer = std::function<void(std::span<const Span> spans, std::size_t stream, WorkId work)>;

  Streams(Part& part, WorkQueue& queue, Observer observer = {})
      : part_(part), queue_(queue), observer_(std::move(observer)) {}

  CudaStream& create(int device, CudaStream::Kind kind, int priority = 0);
  // From one of CUDA's handles, where 0, 1 and 2 are default streams of the device.
  CudaStream& of(void* handle, int device = caller().device);
  const std::vector<CudaStream*>& used() const { return used_; }
  StreamId id_of(CudaStream& stream);

  void issue(CudaStream& stream, const Command& command);
  // For a command, once it has logged what it does.
  void enqueue(CudaStream& stream, Work work);

  void record(CudaEvent& event, CudaStream& stream);
  void wait(CudaStream& stream, const CudaEvent& event);
  // As an event would.
  void order(CudaStream& earlier, CudaStream& later);
  void apply_default_stream_rule(CudaStream& stream);
  Mark mark(CudaStream& stream);
  // One for each stream of the device or, if no other device is in use, one with no handle that stands for
  // them all.
  std::vector<Mark> marks_of_device(int device);

  void begin_capture(CudaStream& stream);
  // Whether the origin has not waited for all of the work.
  static bool has_loose_branch(const Graph& graph);
  static std::shared_ptr<Graph> end_capture(CudaStream& stream);
  void replay(const Graph& graph, CudaStream& stream);

 private:
  Mark plain_mark(CudaStream& stream);
  void follow(CudaStream& stream, const Mark& mark, FrameId stack);

  Part& part_;
  WorkQueue& queue_;
  Observer observer_;
  std::deque<CudaStream> streams_;
  std::vector<CudaStream*> used_;
  std::map<int, CudaStream*> legacy_defaults_;
  std::map<std::pair<int, std::optional<std::uint32_t>>, CudaStream*> thread_defaults_;
  std::map<std::pair<const CudaStream*, std::size_t>, CudaStream*> branch_streams_;
  std::uint64_t captures_ = 0;
  bool has_main_ = false;
};

}  // namespace rehearse::detail::gpu
