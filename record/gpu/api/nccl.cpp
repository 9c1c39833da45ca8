#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <set>
#include <utility>

#include "record/gpu/api/status.h"
#include "record/gpu/nccl/calls.h"
#include "record/gpu/nccl/rendezvous.h"

namespace rehearse::detail::gpu {
namespace {

// `ncclResult_t`.
enum class Result : int {
  success = 0,
  cuda_error = 1,
  system_error = 2,
  invalid_argument = 4,
  invalid_usage = 5
};  // NOLINT(performance-enum-size)

struct UniqueId {
  static constexpr std::uint64_t from_us = 0x6573'7261'6568'6572;

  std::array<char, 120> text{};
  std::uint64_t origin = from_us;
};

// `ncclConfig_t` begins so.
struct Configuration {
  std::size_t size;
  unsigned magic;
  unsigned version;
  int blocks;
};

constexpr int nccl_version = 22809;
constexpr int element_kinds = 12;
// `ncclRedOp_t` has these, and after them the sums with a factor that the program has made.
constexpr std::array built_in_reductions{Reduction::sum, Reduction::product, Reduction::max, Reduction::min,
                                         Reduction::avg};

struct ThreadState {
  int group_depth = 0;
  std::vector<NcclCall> group;
  std::vector<std::shared_ptr<Meeting>> meetings;  // That the group has begun.
  std::optional<int> unpolled_device;  // Of its last launch on a communicator that does not block.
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

Result finish(Locked& gpu, Meeting& meeting) {
  return meeting.finish(gpu)
             ? Result::success
             : refuse(Result::invalid_usage, "Duplicate GPU detected: two ranks are on one CUDA device");
}

// A communicator that does not block holds the host when it is first asked about, or used.
Result await_start(Locked& gpu, Communicator& communicator) {
  const std::shared_ptr<Meeting> start = std::move(communicator.unfinished_start);
  return start ? finish(gpu, *start) : Result::success;
}

// A framework has its own reasons to open a group, and its meetings are logged as blocking calls.
bool is_in_programs_group() { return is_recording_natively() && nccl_thread.group_depth > 0; }

Result finish_unless_grouped(Locked& gpu, const std::shared_ptr<Meeting>& meeting) {
  if (!is_in_programs_group()) return finish(gpu, *meeting);
  nccl_thread.meetings.push_back(meeting);
  return Result::success;
}

// The log has a first use hold the host, which such a communicator would do only at its next poll.
void note_nonblocking_launch(Gpu& gpu, const Communicator& communicator) {
  if (communicator.is_blocking || communicator.has_been_used) return;
  if (std::exchange(nccl_thread.unpolled_device, communicator.device).value_or(communicator.device) !=
      communicator.device)
    gpu.part.gap("ungrouped first calls of non-blocking communicators on several GPUs");
}

Result launch_unless_grouped() {
  if (nccl_thread.group_depth > 0 || (nccl_thread.group.empty() && nccl_thread.meetings.empty()))
    return Result::success;
  look_up_stack();
  Locked gpu;
  Result result = Result::success;
  for (const auto& meeting : std::exchange(nccl_thread.meetings, {}))
    result = std::max(result, finish(gpu, *meeting));
  const std::vector<NcclCall> calls = std::exchange(nccl_thread.group, {});
  for (const NcclCall& call : calls) result = std::max(result, await_start(gpu, *call.communicator));
  if (result != Result::success || calls.empty()) return result;
  note_nonblocking_launch(*gpu, *calls[0].communicator);
  for (const NcclCall& call : calls) call.communicator->has_been_used = true;
  launch_group(*gpu, calls);
  if (forcing().synchronises && calls[0].communicator->is_blocking) connect_first_uses(gpu, calls);
  return result;
}

Result join(Communicator** communicator, UniqueId id, int size, int position, int device, bool is_blocking) {
  *communicator = nullptr;
  if (position < 0 || position >= size) return refuse(Result::invalid_argument, "invalid rank");
  if (id.origin != UniqueId::from_us)
    return refuse(Result::system_error, "the id is not from ncclGetUniqueId");
  id.text.back() = '\0';
  look_up_stack();
  Locked gpu;
  if (device < 0 || device >= std::ssize(gpu->machine().visible_gpus))
    return refuse(Result::cuda_error, "invalid device");
  const std::shared_ptr<Meeting> meeting = join_communicator(
      *gpu, {id.text.data(), size, position, device}, !is_blocking || is_in_programs_group(), *communicator);
  if (!meeting) return refuse(Result::invalid_usage, "another member has this rank");
  (*communicator)->is_blocking = is_blocking;
  if (is_blocking) return finish_unless_grouped(gpu, meeting);
  (*communicator)->unfinished_start = meeting;
  return Result::success;
}

Result result_of(Status status) { return status == Status::success ? Result::success : Result::cuda_error; }

Result add_call(NcclCall call) {
  const Entered entered;
  if (is_recording_natively()) call.stack = caller().stack;
  nccl_thread.group.push_back(call);
  return launch_unless_grouped();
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
  return add_call({communicator, stream, data});
}

Result add_transfer(Direction direction, void* data, std::size_t count, int element, int peer,
                    Communicator* communicator, void* stream) {
  if (const Result result = check_call(communicator, element, peer); result != Result::success) return result;
  return add_call(
      {communicator, stream, MessageData{direction, data, count, static_cast<Element>(element), peer}});
}

}  // namespace

extern "C" {

Status cudaMalloc(void** address, std::size_t bytes);
Status cudaFree(void* address);

Result ncclGetVersion(int* version) { return give(version, nccl_version); }
const char* ncclGetLastError(void* /*communicator*/) { return nccl_thread.last_error; }

const char* ncclGetErrorString(Result result) {
  return result == Result::success            ? "no error"
         : result == Result::cuda_error       ? "unhandled cuda error"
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

Result ncclCommInitRankConfig(Communicator** communicator, int size, UniqueId id, int position,
                              const Configuration* configuration) {
  const bool is_blocking = !is_recording_natively() || !configuration || configuration->blocks != 0;
  return join(communicator, id, size, position, caller().device, is_blocking);
}

Result ncclCommInitRank(Communicator** communicator, int size, UniqueId id, int position) {
  return ncclCommInitRankConfig(communicator, size, id, position, nullptr);
}

Result ncclCommInitRankScalable(Communicator** communicator, int size, int position, int /*count*/,
                                const UniqueId* ids, const Configuration* configuration) {
  return ncclCommInitRankConfig(communicator, size, ids[0], position, configuration);
}

Result ncclCommInitAll(Communicator** communicators, int size, const int* devices) {
  if (!is_recording_natively()) return lacking("ncclCommInitAll");
  const Entered entered;
  const int gpus = static_cast<int>(Locked()->machine().visible_gpus.size());
  std::set<int> taken;
  for (int i = 0; i < size; ++i) {
    const int device = devices ? devices[i] : i;
    if (device < 0 || device >= gpus) return refuse(Result::invalid_argument, "invalid device");
    if (!taken.insert(device).second) return refuse(Result::invalid_usage, "a device is listed twice");
  }
  UniqueId id;
  ncclGetUniqueId(&id);
  ++nccl_thread.group_depth;
  for (int i = 0; i < size; ++i) join(&communicators[i], id, size, i, devices ? devices[i] : i, true);
  --nccl_thread.group_depth;
  return launch_unless_grouped();
}

Result ncclCommSplit(Communicator* parent, int color, int order, Communicator** communicator) {
  if (!parent) return refuse(Result::invalid_argument, "the communicator is null");
  look_up_stack();
  Locked gpu;
  await_start(gpu, *parent);
  return finish_unless_grouped(
      gpu, split_communicator(*gpu, *parent, color, order, is_in_programs_group(), *communicator));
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

Result ncclCommGetAsyncError(Communicator* communicator, Result* result) {
  if (!is_recording_natively() || !communicator || communicator->is_blocking)
    return give(result, Result::success);
  nccl_thread.unpolled_device.reset();
  Locked gpu;
  return give(result, await_start(gpu, *communicator));
}

// Both wait for the communicator's calls.
Result ncclCommFinalize(Communicator* communicator) {
  look_up_stack();
  Locked gpu;
  if (communicator && caller().thread) gpu.synchronize(std::exchange(communicator->latest_call, {}));
  return Result::success;
}

Result ncclCommDestroy(Communicator* communicator) { return ncclCommFinalize(communicator); }

// A call that it cuts short needs no partner, which a log cannot say.
Result ncclCommAbort(const Communicator* communicator) {
  if (!is_recording_natively() || !communicator) return Result::success;
  const Locked gpu;
  if (!gpu->anyone_has_waited_for(communicator->latest_call.clock))
    gpu->part.gap("ncclCommAbort with calls under way");
  return Result::success;
}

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

// All members make a window together.
Result ncclCommWindowRegister(Communicator* communicator, void* address, std::size_t /*bytes*/,
                              void** window) {
  if (!is_recording_natively()) return lacking("ncclCommWindowRegister");
  if (!communicator) return refuse(Result::invalid_argument, "the communicator is null");
  Locked gpu;
  await_start(gpu, *communicator);
  *window = address;
  return finish_unless_grouped(
      gpu, std::make_shared<Meeting>(*gpu, *communicator, Meeting::Greeting{1}, is_in_programs_group(),
                                     [](Gpu& /*gpu*/, auto /*all*/) { return true; }));
}
Result ncclCommWindowDeregister() { return Result::success; }

Result ncclMemAlloc(void** address, std::size_t bytes) { return result_of(cudaMalloc(address, bytes)); }
Result ncclMemFree(void* address) { return result_of(cudaFree(address)); }

// NVIDIA's own would take a communicator of ours for one of theirs.
#define LACKING(name) \
  Result name() { return lacking(#name); }
LACKING(ncclCommGetUniqueId)
LACKING(ncclCommGrow)
LACKING(ncclCommMemStats)
LACKING(ncclCommQueryProperties)
LACKING(ncclCommResume)
LACKING(ncclCommRevoke)
LACKING(ncclCommShrink)
LACKING(ncclCommSuspend)
LACKING(ncclDevCommCreate)
LACKING(ncclDevCommDestroy)
LACKING(ncclGroupSimulateEnd)
LACKING(ncclPutSignal)
LACKING(ncclSignal)
LACKING(ncclTeamLsa)
LACKING(ncclTeamRail)
LACKING(ncclTeamRankToLsa)
LACKING(ncclTeamRankToWorld)
LACKING(ncclTeamWorld)
LACKING(ncclWaitSignal)
#undef LACKING

}  // extern "C"

}  // namespace rehearse::detail::gpu
