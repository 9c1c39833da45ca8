#include "record/gpu/streams.h"

#include <algorithm>
#include <string>
#include <utility>

namespace rehearse::detail::gpu {

CudaStream& Streams::create(int device, CudaStream::Kind kind, int priority) {
  return streams_.emplace_back(CudaStream{device, kind, priority});
}

CudaStream& Streams::of(void* handle, int device) {
  if (std::greater()(handle, per_thread(nullptr))) return *static_cast<CudaStream*>(handle);
  const bool is_threads = handle == per_thread(nullptr);
  CudaStream*& stream = is_threads ? thread_defaults_[{device, caller().thread}] : legacy_defaults_[device];
  if (!stream)
    stream = &create(device, is_threads ? CudaStream::Kind::blocking : CudaStream::Kind::legacy_default);
  return *stream;
}

StreamId Streams::id_of(CudaStream& stream) {
  if (!stream.number) {
    const bool is_main = stream.kind == CudaStream::Kind::legacy_default && !std::exchange(has_main_, true);
    const std::string name =
        is_main ? "main" : "stream " + std::to_string(used_.size() + (has_main_ ? 0 : 1));
    stream.number = index(part_.declare<StreamId>(Stream{part_.text(name)}));
    used_.push_back(&stream);
  }
  return id_at<StreamId>(*stream.number);
}

void Streams::issue(CudaStream& stream, const Command& command) {
  if (stream.capture) {
    stream.capture->steps.push_back(
        {stream.branch, [command](CudaStream& replaying, auto& /*marks*/) { command(replaying); }});
    stream.capture->branch_clocks[stream.branch].set(stream.branch, WorkId{stream.capture->steps.size()});
    return;
  }
  apply_default_stream_rule(stream);
  command(stream);
}

void Streams::enqueue(CudaStream& stream, Work work) {
  const std::size_t number = index(id_of(stream));
  const std::vector<Span> spans = observer_ ? work.spans : std::vector<Span>{};
  const WorkId id = queue_.add(number, std::move(work), stream.clock);
  stream.clock.set(number, id);
  if (observer_) observer_(spans, number, id);
}

void Streams::record(CudaEvent& event, CudaStream& stream) {
  if (!stream.capture) {
    event = {mark(stream), id_of(stream)};
    return;
  }
  event = {.capture = stream.capture, .captured_mark = stream.capture->mark_clocks.size()};
  stream.capture->mark_clocks.push_back(stream.capture->branch_clocks[stream.branch]);
  stream.capture->steps.push_back({stream.branch, [this, position = event.captured_mark](
                                                      CudaStream& replaying, std::vector<Mark>& marks) {
                                     marks[position] = plain_mark(replaying);
                                   }});
}

// Waiting for an event of a capture that is still going on draws the stream into it.
void Streams::wait(CudaStream& stream, const CudaEvent& event) {
  const FrameId stack = caller().stack;
  if (!event.capture || event.capture->branches.empty())
    return issue(stream,
                 [this, mark = event.mark, stack](CudaStream& waiting) { follow(waiting, mark, stack); });
  if (!stream.capture) {
    stream.capture = event.capture;
    stream.branch = event.capture->branches.size();
    event.capture->branches.push_back(&stream);
    event.capture->branch_clocks.emplace_back();
  }
  event.capture->branch_clocks.at(stream.branch).join(event.capture->mark_clocks[event.captured_mark]);
  event.capture->steps.push_back({stream.branch, [this, position = event.captured_mark, stack](
                                                     CudaStream& replaying, std::vector<Mark>& marks) {
                                    follow(replaying, marks[position], stack);
                                  }});
}

void Streams::order(CudaStream& earlier, CudaStream& later) {
  CudaEvent event;
  record(event, earlier);
  wait(later, event);
}

Mark Streams::mark(CudaStream& stream) {
  apply_default_stream_rule(stream);
  return plain_mark(stream);
}

std::vector<Mark> Streams::marks_of_device(int device) {
  const bool is_alone =
      std::ranges::all_of(used_, [&](const CudaStream* stream) { return stream->device == device; });
  std::vector<Mark> marks(is_alone ? 1 : 0);
  for (CudaStream* stream : used_) {
    if (is_alone) {
      marks[0].clock.join(stream->clock);
    } else if (stream->device == device) {
      marks.push_back(plain_mark(*stream));
    }
  }
  return marks;
}

void Streams::begin_capture(CudaStream& stream) {
  stream.capture =
      std::make_shared<Graph>(Graph{.id = ++captures_, .branches = {&stream}, .branch_clocks = {{}}});
  stream.branch = 0;
}

bool Streams::has_loose_branch(const Graph& graph) {
  return std::ranges::any_of(graph.branch_clocks,
                             [&](const Clock& clock) { return !graph.branch_clocks[0].has(clock); });
}

std::shared_ptr<Graph> Streams::end_capture(CudaStream& stream) {
  std::shared_ptr<Graph> graph = stream.capture;
  for (CudaStream* branch : std::exchange(graph->branches, {})) branch->capture = nullptr;
  return graph;
}

// A graph's branches run beside each other, and on none of the streams that captured them.
void Streams::replay(const Graph& graph, CudaStream& stream) {
  std::vector<Mark> marks(graph.mark_clocks.size());
  for (const Graph::Step& step : graph.steps) {
    CudaStream*& branch = branch_streams_[{&stream, step.branch}];
    if (!branch) branch = step.branch == 0 ? &stream : &create(stream.device, CudaStream::Kind::non_blocking);
    step.replay(*branch, marks);
  }
}

Mark Streams::plain_mark(CudaStream& stream) {
  return {stream.clock, part_.act_with_handle(EventRecord{id_of(stream)})};
}

void Streams::follow(CudaStream& stream, const Mark& mark, FrameId stack) {
  stream.clock.join(mark.clock);
  if (mark.handle != none<HandleId>) part_.act(StreamWait{stack, id_of(stream), mark.handle});
}

// The legacy default stream and each blocking stream of its device wait for each other's earlier work.
void Streams::apply_default_stream_rule(CudaStream& stream) {
  if (stream.kind == CudaStream::Kind::non_blocking) return;
  id_of(stream);
  for (CudaStream* other : used_) {
    const bool is_tied = other->device == stream.device && other->kind != stream.kind &&
                         other->kind != CudaStream::Kind::non_blocking;
    if (is_tied && !stream.clock.has(other->clock)) follow(stream, plain_mark(*other), caller().stack);
  }
}

}  // namespace rehearse::detail::gpu
