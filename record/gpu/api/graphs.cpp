#include <memory>

#include "record/gpu/api/status.h"

// CUDA's runtime: graphs that are captured from streams.
namespace rehearse::detail::gpu {
namespace {

// `cudaGraph_t` and `cudaGraphExec_t` point to one of these.
using GraphHandle = std::shared_ptr<Graph>;

constexpr int is_capturing = 1;

Status describe_capture(void* handle, int* status, unsigned long long* id, GraphHandle** graph,
                        const void** nodes, std::size_t* count) {
  const Locked gpu;
  CudaStream& stream = gpu->streams.of(handle);
  answer(nodes, nullptr);
  answer(count, 0);
  if (!stream.capture) return answer(status, 0);
  answer(id, stream.capture->id);
  answer(graph, &stream.capture);
  return answer(status, is_capturing);
}

}  // namespace

extern "C" {

Status cudaStreamBeginCapture(void* handle, int /*mode*/) {
  const Locked gpu;
  CudaStream& stream = gpu->streams.of(handle);
  if (stream.kind == CudaStream::Kind::legacy_default) return failure(Status::capture_unsupported);
  if (stream.capture) return failure(Status::illegal_state);
  gpu->streams.begin_capture(stream);
  return Status::success;
}

Status cudaStreamEndCapture(void* handle, GraphHandle** graph) {
  const Locked gpu;
  CudaStream& stream = gpu->streams.of(handle);
  if (!stream.capture) return failure(Status::illegal_state);
  if (Streams::has_loose_branch(*stream.capture)) {
    Streams::end_capture(stream);
    return failure(Status::capture_unjoined);
  }
  return answer(graph, new GraphHandle(Streams::end_capture(stream)));
}

Status cudaStreamIsCapturing(void* stream, int* status) {
  return describe_capture(stream, status, nullptr, nullptr, nullptr, nullptr);
}

// CUDA 12's form.
Status cudaStreamGetCaptureInfo_v2(void* stream, int* status, unsigned long long* id, GraphHandle** graph,
                                   const void** nodes, std::size_t* count) {
  return describe_capture(stream, status, id, graph, nodes, count);
}

Status cudaStreamGetCaptureInfo(void* stream, int* status, unsigned long long* id, GraphHandle** graph,
                                const void** nodes, const void** edges, std::size_t* count) {
  answer(edges, nullptr);
  return describe_capture(stream, status, id, graph, nodes, count);
}

Status cudaThreadExchangeStreamCaptureMode(int* mode) {
  thread_local int current = 0;
  std::swap(current, *mode);
  return Status::success;
}

Status cudaGraphGetNodes(const GraphHandle* graph, const void* nodes, std::size_t* count) {
  if (!nodes) return answer(count, (*graph)->steps.size());
  return lacking_call("cudaGraphGetNodes");
}

Status cudaGraphInstantiate(GraphHandle** executable, const GraphHandle* graph,
                            unsigned long long /*flags*/) {
  return answer(executable, new GraphHandle(*graph));
}

Status cudaGraphInstantiateWithFlags(GraphHandle** executable, const GraphHandle* graph,
                                     unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

Status cudaGraphLaunch(const GraphHandle* executable, void* stream) {
  look_up_stack();
  const Locked gpu;
  Streams& streams = gpu->streams;
  streams.issue(streams.of(stream),
                [&streams, graph = *executable](CudaStream& running) { streams.replay(*graph, running); });
  return Status::success;
}

Status cudaGraphDestroy(GraphHandle* graph) {
  delete graph;
  return Status::success;
}

Status cudaGraphExecDestroy(GraphHandle* executable) { return cudaGraphDestroy(executable); }

Status cudaGraphUpload() { return Status::success; }

Status cudaGraphUpload_ptsz() { return Status::success; }
Status cudaStreamBeginCapture_ptsz(void* stream, int mode) {
  return cudaStreamBeginCapture(per_thread(stream), mode);
}
Status cudaStreamEndCapture_ptsz(void* stream, GraphHandle** graph) {
  return cudaStreamEndCapture(per_thread(stream), graph);
}
Status cudaStreamIsCapturing_ptsz(void* stream, int* status) {
  return cudaStreamIsCapturing(per_thread(stream), status);
}
Status cudaGraphLaunch_ptsz(const GraphHandle* executable, void* stream) {
  return cudaGraphLaunch(executable, per_thread(stream));
}

// What a graph is given to keep alive is kept for ever.
Status cudaUserObjectCreate(void** object, void* data) { return answer(object, data); }
Status cudaUserObjectRelease() { return Status::success; }
Status cudaGraphRetainUserObject() { return Status::success; }

}  // extern "C"

}  // namespace rehearse::detail::gpu
