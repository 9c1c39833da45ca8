// The virtual GPU's transport moves the data. This adds NCCL's strictest rules: a send waits until its
// receive has begun, and nobody leaves a collective before all have entered.
#include "nccl.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "gpu.h"
#include "record/gpu/nccl/transport.h"

namespace shared = rehearse::detail::gpu;
using rehearse::detail::Pattern;

struct StandInCommunicator {
  shared::Transport transport;
  int blocks;
  int polls_in_progress = 0;
  long calls_queued = 0;
  std::atomic<long> calls_done = 0;
  std::atomic<bool> is_aborted = false;

  std::set<std::string> connections;
};

namespace stand_in {
namespace {

// The lanes on which members say what they are about to do.
constexpr char terms_lane = 't';
constexpr char invitations_lane = 'i';

const shared::Mailbox& mailbox() {
  static const shared::Mailbox& only = *new shared::Mailbox(std::filesystem::temp_directory_path());
  return only;
}

struct Batch {
  bool is_open = false;
  ncclComm_t communicator = nullptr;
  cudaStream_t stream = nullptr;
  std::vector<Work> members;
  std::set<std::string> connections;
  int unanswered_by_itself = 0;
};
thread_local Batch batch;

constexpr std::size_t nccl_stack_bytes = 1536;
int blocks_of_all = 0;

shared::Element element_of(ncclDataType_t type) {
  using enum shared::Element;
  return std::array{u8, i64, f32, f64, f16, bf16}.at(type);
}

// A communicator's calls run one at a time in the host's order, whatever their streams. Every third takes a
// while to get onto its stream.
ncclResult_t launch(ncclComm_t communicator, cudaStream_t stream, Work work) {
  expect(!communicator->is_aborted, "a communicator is used after its abort");
  use_stack(nccl_stack_bytes);
  const long turn = communicator->calls_queued++;
  enqueue(stream, [=, work = std::move(work)] {
    if (communicator->is_aborted) return true;
    if (communicator->calls_done != turn || !work()) return false;
    ++communicator->calls_done;
    return true;
  });
  if (turn % 3 != 0) return ncclSuccess;
  communicator->polls_in_progress = 2;
  ++calls_not_on_their_stream;
  return ncclInProgress;
}

ncclResult_t add_to_batch(ncclComm_t communicator, cudaStream_t stream, int peer, bool sends, Work work) {
  expect(batch.is_open && peer >= 0 && peer < communicator->transport.size(),
         "a message is outside a group, or has no such peer");
  expect(batch.members.empty() || (batch.communicator == communicator && batch.stream == stream),
         "a group spans communicators or streams, which ties them together");
  batch.communicator = communicator;
  batch.stream = stream;
  batch.connections.insert((sends ? "to " : "from ") + std::to_string(peer));
  if (peer == communicator->transport.position()) batch.unanswered_by_itself += sends ? 1 : -1;
  batch.members.push_back(std::move(work));
  return ncclSuccess;
}

ncclResult_t collective(shared::CollectiveData data, ncclDataType_t type, ncclRedOp_t op,
                        ncclComm_t communicator, cudaStream_t stream) {
  using enum rehearse::detail::Reduction;
  data.element = element_of(type);
  data.reduction = std::array{sum, product, max, min}.at(op);
  shared::Transport& transport = communicator->transport;
  const char* sets_stack = std::getenv("NCCL_SET_STACK_SIZE");
  expect(sets_stack && *sets_stack == '1', "a collective may need more stack than the warm-up did");
  const char* connects_late = std::getenv("NCCL_RUNTIME_CONNECT");
  expect(connects_late && *connects_late == '0',
         "a collective may connect at its first use, and hold the host");
  expect_device_memory(data.input, transport.input_bytes(data));
  expect_device_memory(data.output, transport.output_bytes(data));
  if (data.count == 0) return ncclSuccess;
  using Terms = std::array<long, 6>;
  const auto own = std::make_shared<Terms>(Terms{communicator->blocks, static_cast<long>(data.pattern),
                                                 static_cast<long>(data.count), type, op, data.root});
  const auto all = std::make_shared<std::vector<Terms>>(transport.size());
  const shared::Steps terms =
      transport.collective({Pattern::all_gather, own.get(), all->data(), sizeof(Terms)}, terms_lane);
  return launch(communicator, stream,
                [=, steps = transport.collective(data), has_begun = false, have_agreed = false]() mutable {
                  if (!std::exchange(has_begun, true)) {
                    terms.send();
                    steps.send();
                  }
                  have_agreed = have_agreed || terms.receive(false);
                  if (!have_agreed) return false;
                  expect(std::ranges::count(*all, *own) == std::ssize(*all),
                         "the members of a collective disagree");
                  return steps.receive(false);
                });
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

const char* ncclGetErrorString(ncclResult_t) { return "a remote process failed"; }
const char* ncclGetLastError(ncclComm_t) { return "as the stand-in was told to say"; }

ncclResult_t ncclGetVersion(int* version) {
  *version = static_cast<int>(setting("STAND_IN_NCCL", NCCL_VERSION(2, 28, 9)));
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  static int count = 0;
  std::snprintf(id->internal, sizeof id->internal, "stand-in-%d-%d", getpid(), count++);
  return ncclSuccess;
}

// It is never deleted, because a stream may still hold its calls.
ncclResult_t ncclCommInitRankConfig(ncclComm_t* communicator, int members, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  expect(config->blocking == 0, "a communicator blocks, and so cannot be aborted safely");
  *communicator = new StandInCommunicator{{mailbox(), id.internal, members, rank}, config->maxCTAs, 3};
  constexpr int processors = 40;
  blocks_of_all += config->maxCTAs;
  expect(blocks_of_all < processors || config->maxCTAs == 1,
         "the kernels of all communicators can fill the GPU");
  if (setting("NCCL_SET_STACK_SIZE", 0) == 1) cudaDeviceSetLimit(cudaLimitStackSize, nccl_stack_bytes);
  ++communicators_alive;
  ++calls_not_on_their_stream;
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* status) {
  static const long failure = setting("STAND_IN_FAILURE", -1);
  expect(!communicator->is_aborted, "a communicator is asked after its abort");
  if (communicator->polls_in_progress > 0 && --communicator->polls_in_progress == 0)
    --calls_not_on_their_stream;
  *status = communicator->polls_in_progress > 0                   ? ncclInProgress
            : failure >= 0 && communicator->calls_done >= failure ? ncclRemoteError
                                                                  : ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  expect(batch.is_open, "a communicator is aborted by itself, and may wait for another one's call");
  if (std::exchange(communicator->polls_in_progress, 0) > 0) --calls_not_on_their_stream;
  communicator->is_aborted = true;
  blocks_of_all -= communicator->blocks;
  --communicators_alive;
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  batch = {.is_open = true};
  return ncclSuccess;
}

// Only a communicator's first call may make connections, since any call that does holds the host.
ncclResult_t ncclGroupEnd() {
  Batch whole = std::exchange(batch, {});
  if (whole.members.empty()) return ncclSuccess;
  expect(whole.unanswered_by_itself == 0, "a message to one's own rank lacks its other end in the group");
  if (whole.communicator->calls_queued == 0) whole.communicator->connections = whole.connections;
  expect(std::ranges::includes(whole.communicator->connections, whole.connections),
         "a connection is made in the middle of a run");
  return launch(whole.communicator, whole.stream, [members = std::move(whole.members)]() mutable {
    std::erase_if(members, [](const Work& member) { return member(); });
    return members.empty();
  });
}

// A receive begins by telling its sender the size that it expects.
ncclResult_t ncclSend(const void* data, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream) {
  const std::size_t size = count * bytes_of(element_of(type));
  expect_device_memory(data, size);
  const auto expected = std::make_shared<std::size_t>(size);
  const shared::Steps invitation =
      communicator->transport.receive(expected.get(), sizeof size, peer, invitations_lane);
  const shared::Steps message = communicator->transport.send(data, size, peer);
  return add_to_batch(communicator, stream, peer, true, [=, buffers = setting("STAND_IN_BUFFERS", 0) == 1] {
    if (!buffers && !invitation.receive(false)) return false;
    expect(*expected == size, "a send and its receive differ in size");
    message.send();
    return true;
  });
}

ncclResult_t ncclRecv(void* data, std::size_t count, ncclDataType_t type, int peer, ncclComm_t communicator,
                      cudaStream_t stream) {
  const auto size = std::make_shared<std::size_t>(count * bytes_of(element_of(type)));
  expect_device_memory(data, *size);
  const shared::Steps invitation =
      communicator->transport.send(size.get(), sizeof *size, peer, invitations_lane);
  const shared::Steps message = communicator->transport.receive(data, *size, peer);
  return add_to_batch(communicator, stream, peer, false,
                      [size, invitation, message, has_invited = false]() mutable {
                        if (!std::exchange(has_invited, true)) invitation.send();
                        return message.receive(false);
                      });
}

ncclResult_t ncclAllReduce(const void* input, void* output, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t communicator, cudaStream_t stream) {
  return collective({Pattern::all_reduce, input, output, count}, type, op, communicator, stream);
}

ncclResult_t ncclBroadcast(const void* input, void* output, std::size_t count, ncclDataType_t type, int root,
                           ncclComm_t communicator, cudaStream_t stream) {
  return collective(
      {.pattern = Pattern::broadcast, .input = input, .output = output, .count = count, .root = root}, type,
      ncclSum, communicator, stream);
}

ncclResult_t ncclReduce(const void* input, void* output, std::size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t communicator, cudaStream_t stream) {
  return collective(
      {.pattern = Pattern::reduce, .input = input, .output = output, .count = count, .root = root}, type, op,
      communicator, stream);
}

ncclResult_t ncclAllGather(const void* input, void* output, std::size_t count, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t stream) {
  return collective({Pattern::all_gather, input, output, count}, type, ncclSum, communicator, stream);
}

ncclResult_t ncclReduceScatter(const void* input, void* output, std::size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t communicator, cudaStream_t stream) {
  return collective({Pattern::reduce_scatter, input, output, count}, type, op, communicator, stream);
}
