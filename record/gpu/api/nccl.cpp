
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <utility>

#include "record/gpu/api/status.h"
#include "record/gpu/nccl/calls.h"

namespace rehearse::detail::gpu {
namespace {

// `ncclResult_t`.
enum class Result : int {
  success = 0,
  system_error = 2,
  invalid_argument = 4,
  invalid_usage = 5
};  // NOLINT(performance-enum-size)

struct UniqueId {
  std::array<char, 128> text;
};

constexpr int nccl_version = 22809;
constexpr int element_kinds = 12;
// `ncclRedOp_t` has these, and after them the sums with a factor that the program has made.
constexpr std::array built_in_reductions{Reduction::sum, Reduction::product, Reduction::max, Reduction::min,
                                         Reduction::avg};

struct ThreadState {
  int group_depth = 0;
  std::vector<NcclCall> group;
  const char* last_error = "";
};

thread_local ThreadState nccl_thread;

// Guarded by the library's lock. A factor is kept for ever, since unfinished work may hold it.
std::vector<const void*>& factors() {
  static auto& all = *new std::vector<const void*>;
  return all;
}

Result refuse(Result result, const char* cause) {
  nccl_thread.last_error = cause;
  return result;
}

Result lacking(const char* name) {
  note_gap(name);
  return refuse(Result::system_error, "the virtual GPU lacks this call");
}

template <class T>
Result give(T* result, const std::type_identity_t<T>& value) {
  answer(result, value);
  return Result::success;
}

Result launch_unless_grouped() {
  if (nccl_thread.group_depth > 0 || nccl_thread.group.empty()) return Result::success;
  look_up_stack();
  launch_group(*Locked(), std::exchange(nccl_thread.group, {}));
  return Result::success;
}

Result check_call(const Communicator* communicator, int element, int member) {
  if (!communicator) return refuse(Result::invalid_argument, "the communicator is null");
  if (element < 0 || element >= element_kinds) return refuse(Result::invalid_argument, "invalid type");
  if (member < 0 || member >= communicator->transport.size())
    return refuse(Result::invalid_argument, "invalid root or peer");
  return Result::success;
}

Result add_collective(CollectiveData data, int element, int reduction, Communicator* communicator,
                      void* stream) {
  if (const Result result = check_call(communicator, element, data.root); result != Result::success)
    return result;
  data.element = static_cast<Element>(element);
  if (const auto position = static_cast<std::size_t>(reduction); position < built_in_reductions.size()) {
    data.reduction = built_in_reductions[position];
  } else {
    const Locked gpu;
    if (position - built_in_reductions.size() >= factors().size())
      return refuse(Result::invalid_argument, "invalid reduction");
    data.factor = factors()[position - built_in_reductions.size()];
  }
  nccl_thread.group.push_back({communicator, stream, data});
  return launch_unless_grouped();
}

Result add_transfer(Direction direction, void* data, std::size_t count, int element, int peer,
                    Communicator* communicator, void* stream) {
  if (const Result result = check_call(communicator, element, peer); result != Result::success) return result;
  nccl_thread.group.push_back(
      {communicator, stream, MessageData{direction, data, count, static_cast<Element>(element), peer}});
  return launch_unless_grouped();
}

}  // namespace

extern "C" {

Result ncclGetVersion(int* version) { return give(version, nccl_version); }
const char* ncclGetLastError(void* /*communicator*/) { return nccl_thread.last_error; }

const char* ncclGetErrorString(Result result) {
  return result == Result::success            ? "no error"
         : result == Result::invalid_usage    ? "invalid usage"
         : result == Result::invalid_argument ? "invalid argument"
                                              : "unhandled system error";
}

Result ncclGetUniqueId(UniqueId* id) {
  static std::atomic<int> count = 0;
  *id = {};
  std::snprintf(id->text.data(), id->text.size(), "%s-%d", Locked()->machine().process.c_str(), count++);
  return Result::success;
}

Result ncclCommInitRank(Communicator** communicator, int size, UniqueId id, int position) {
  if (position < 0 || position >= size) return refuse(Result::invalid_argument, "invalid rank");
  id.text.back() = '\0';
  look_up_stack();
  Locked gpu;
  *communicator = join_communicator(gpu, id.text.data(), size, position);
  return *communicator
             ? Result::success
             : refuse(Result::invalid_usage, "Duplicate GPU detected: two ranks are on one CUDA device");
}

Result ncclCommInitRankConfig(Communicator** communicator, int size, UniqueId id, int position,
                              void* /*config*/) {
  return ncclCommInitRank(communicator, size, id, position);
}

Result ncclCommInitRankScalable(Communicator** communicator, int size, int position, int /*count*/,
                                const UniqueId* ids) {
  return ncclCommInitRank(communicator, size, ids[0], position);
}

Result ncclCommSplit(Communicator* parent, int color, int order, Communicator** communicator) {
  look_up_stack();
  Locked gpu;
  return give(communicator, split_communicator(gpu, *parent, color, order));
}

Result ncclCommCount(const Communicator* communicator, int* size) {
  return give(size, communicator->transport.size());
}
Result ncclCommUserRank(const Communicator* communicator, int* position) {
  return give(position, communicator->transport.position());
}
Result ncclCommCuDevice(const Communicator* communicator, int* device) {
  return give(device, communicator->device);
}
Result ncclCommGetAsyncError(void* /*communicator*/, Result* result) { return give(result, Result::success); }

// Both wait for the communicator's calls.
Result ncclCommFinalize(Communicator* communicator) {
  look_up_stack();
  Locked gpu;
  if (communicator && caller().thread) gpu.synchronize(std::exchange(communicator->latest_call, {}));
  return Result::success;
}

Result ncclCommDestroy(Communicator* communicator) { return ncclCommFinalize(communicator); }
Result ncclCommAbort(void* /*communicator*/) { return Result::success; }

Result ncclGroupStart() {
  ++nccl_thread.group_depth;
  return Result::success;
}

Result ncclGroupEnd() {
  if (nccl_thread.group_depth == 0) return refuse(Result::invalid_usage, "not in a group call");
  --nccl_thread.group_depth;
  return launch_unless_grouped();
}

Result ncclRedOpCreatePreMulSum(int* reduction, const void* factor, int element, int is_on_host) {
  const Locked gpu;
  if (is_on_host != 0)
    factor = std::memcpy(new std::uint64_t, factor, bytes_of(static_cast<Element>(element)));
  factors().push_back(factor);
  return give(reduction, static_cast<int>(built_in_reductions.size() + factors().size() - 1));
}

Result ncclRedOpDestroy() { return Result::success; }

Result ncclAllReduce(const void* input, void* output, std::size_t count, int element, int reduction,
                     Communicator* communicator, void* stream) {
  return add_collective({Pattern::all_reduce, input, output, count}, element, reduction, communicator,
                        stream);
}

Result ncclReduceScatter(const void* input, void* output, std::size_t count, int element, int reduction,
                         Communicator* communicator, void* stream) {
  return add_collective({Pattern::reduce_scatter, input, output, count}, element, reduction, communicator,
                        stream);
}

Result ncclReduce(const void* input, void* output, std::size_t count, int element, int reduction, int root,
                  Communicator* communicator, void* stream) {
  return add_collective(
      {.pattern = Pattern::reduce, .input = input, .output = output, .count = count, .root = root}, element,
      reduction, communicator, stream);
}

Result ncclAllGather(const void* input, void* output, std::size_t count, int element,
                     Communicator* communicator, void* stream) {
  return add_collective({Pattern::all_gather, input, output, count}, element, 0, communicator, stream);
}

Result ncclAlltoAll(const void* input, void* output, std::size_t count, int element,
                    Communicator* communicator, void* stream) {
  return add_collective({Pattern::all_to_all, input, output, count}, element, 0, communicator, stream);
}

Result ncclBroadcast(const void* input, void* output, std::size_t count, int element, int root,
                     Communicator* communicator, void* stream) {
  return add_collective(
      {.pattern = Pattern::broadcast, .input = input, .output = output, .count = count, .root = root},
      element, 0, communicator, stream);
}

Result ncclBcast(void* data, std::size_t count, int element, int root, Communicator* communicator,
                 void* stream) {
  return ncclBroadcast(data, data, count, element, root, communicator, stream);
}

Result ncclGather(const void* input, void* output, std::size_t count, int element, int root,
                  Communicator* communicator, void* stream) {
  return add_collective(
      {.pattern = Pattern::gather, .input = input, .output = output, .count = count, .root = root}, element,
      0, communicator, stream);
}

Result ncclScatter(const void* input, void* output, std::size_t count, int element, int root,
                   Communicator* communicator, void* stream) {
  return add_collective(
      {.pattern = Pattern::scatter, .input = input, .output = output, .count = count, .root = root}, element,
      0, communicator, stream);
}

Result ncclSend(void* data, std::size_t count, int element, int peer, Communicator* communicator,
                void* stream) {
  return add_transfer(Direction::send, data, count, element, peer, communicator, stream);
}

Result ncclRecv(void* data, std::size_t count, int element, int peer, Communicator* communicator,
                void* stream) {
  return add_transfer(Direction::receive, data, count, element, peer, communicator, stream);
}

// Registering memory only makes calls faster.
Result ncclCommRegister(void* /*communicator*/, void* address, std::size_t /*bytes*/, void** handle) {
  return give(handle, address);
}
Result ncclCommDeregister() { return Result::success; }

// NVIDIA's own would take a communicator of ours for one of theirs.
#define LACKING(name) \
  Result name() { return lacking(#name); }
LACKING(ncclCommGetUniqueId)
LACKING(ncclCommGrow)
LACKING(ncclCommInitAll)
LACKING(ncclCommMemStats)
LACKING(ncclCommQueryProperties)
LACKING(ncclCommResume)
LACKING(ncclCommRevoke)
LACKING(ncclCommShrink)
LACKING(ncclCommSuspend)
LACKING(ncclCommWindowDeregister)
LACKING(ncclCommWindowRegister)
LACKING(ncclDevCommCreate)
LACKING(ncclGroupSimulateEnd)
LACKING(ncclMemAlloc)
LACKING(ncclPutSignal)
LACKING(ncclSignal)
LACKING(ncclWaitSignal)
#undef LACKING

}  // extern "C"

}  // namespace rehearse::detail::gpu
