// The processes talk through files in TMPDIR. A send waits until its receive has begun, and nobody leaves a
// collective before all have entered.
#include "nccl.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

#include "gpu.h"

struct StandInCommunicator {
  std::string name;
  int members;
  int rank;
  int blocks;
  int polls_in_progress = 0;
  long calls_queued = 0;
  std::atomic<long> calls_done = 0;
  std::atomic<bool> is_aborted = false;
  std::map<std::string, long> letters;  // How many of each sort there have been.
  std::set<std::string> connections;
};

namespace stand_in {
namespace {

class Letter {
 public:
  Letter(ncclComm_t communicator, const char* sort, int from, int to, const char* end) {
    const std::string link = std::string(sort) + "-" + std::to_string(from) + "-" + std::to_string(to);
    path_ = std::filesystem::temp_directory_path() /
            (communicator->name + "-" + link + "-" + std::to_string(communicator->letters[link + end]++));
  }

  void write(const std::string& text) const {
    std::ofstream(path_ + "~", std::ios::binary) << text;
    std::filesystem::rename(path_ + "~", path_);
  }

  std::optional<std::string> take() const {
    if (access(path_.c_str(), F_OK) != 0) return std::nullopt;
    std::ostringstream text;
    text << std::ifstream(path_, std::ios::binary).rdbuf();
    unlink(path_.c_str());
    return text.str();
  }

 private:
  std::string path_;
};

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

std::size_t size_of(ncclDataType_t type) { return type == ncclUint8 ? 1 : type == ncclFloat32 ? 4 : 8; }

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
  expect(batch.is_open && peer >= 0 && peer < communicator->members,
         "a message is outside a group, or has no such peer");
  expect(batch.members.empty() || (batch.communicator == communicator && batch.stream == stream),
         "a group spans communicators or streams, which ties them together");
  batch.communicator = communicator;
  batch.stream = stream;
  batch.connections.insert((sends ? "to " : "from ") + std::to_string(peer));
  if (peer == communicator->rank) batch.unanswered_by_itself += sends ? 1 : -1;
  batch.members.push_back(std::move(work));
  return ncclSuccess;
}

template <class T>
void combine_as(ncclRedOp_t op, std::string& sum, const std::string& other) {
  for (std::size_t at = 0; at < sum.size(); at += sizeof(T)) {
    T a;
    T b;
    std::memcpy(&a, &sum[at], sizeof a);
    std::memcpy(&b, &other[at], sizeof b);
    using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
    a = op == ncclSum    ? T(Wrapping(a) + Wrapping(b))
        : op == ncclProd ? T(Wrapping(a) * Wrapping(b))
        : op == ncclMax  ? std::max(a, b)
                         : std::min(a, b);
    std::memcpy(&sum[at], &a, sizeof a);
  }
}

std::string reduced(const std::vector<std::string>& given, ncclDataType_t type, ncclRedOp_t op) {
  const auto combine = type == ncclUint8     ? combine_as<std::uint8_t>
                       : type == ncclInt64   ? combine_as<std::int64_t>
                       : type == ncclFloat32 ? combine_as<float>
                                             : combine_as<double>;
  std::string sum = given[0];
  for (std::size_t member = 1; member < given.size(); ++member) combine(op, sum, given[member]);
  return sum;
}

using Outcome = std::function<std::string(const std::vector<std::string>& given)>;

// Every member writes to every other. `terms` are what they must agree on.
ncclResult_t collective(const std::vector<long>& terms, const void* input, std::size_t input_size,
                        void* output, std::size_t output_size, ncclComm_t communicator, cudaStream_t stream,
                        const Outcome& outcome) {
  const char* sets_stack = std::getenv("NCCL_SET_STACK_SIZE");
  expect(sets_stack && *sets_stack == '1', "a collective may need more stack than the warm-up did");
  const char* connects_late = std::getenv("NCCL_RUNTIME_CONNECT");
  expect(connects_late && *connects_late == '0',
         "a collective may connect at its first use, and hold the host");
  expect_device_memory(input, input_size);
  expect_device_memory(output, output_size);
  if (input_size == 0) return ncclSuccess;
  std::string head = std::to_string(communicator->blocks) + " ";
  for (const long term : terms) head += std::to_string(term) + " ";
  std::vector<Letter> outgoing;
  std::vector<Letter> incoming;
  for (int member = 0; member < communicator->members; ++member) {
    outgoing.emplace_back(communicator, "all", communicator->rank, member, "out");
    incoming.emplace_back(communicator, "all", member, communicator->rank, "in");
  }
  return launch(communicator, stream, [=, given = std::vector<std::string>()]() mutable {
    for (const Letter& letter : std::exchange(outgoing, {}))
      letter.write(head + std::string(static_cast<const char*>(input), input_size));
    while (given.size() < incoming.size()) {
      const std::optional<std::string> text = incoming[given.size()].take();
      if (!text) return false;
      expect(text->starts_with(head) && text->size() == head.size() + input_size,
             "the members of a collective disagree");
      given.push_back(text->substr(head.size()));
    }
    outcome(given).copy(static_cast<char*>(output), output_size);
    return true;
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
  *communicator = new StandInCommunicator{id.internal, members, rank, config->maxCTAs, 3};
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

ncclResult_t ncclSend(const void* data, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream) {
  expect_device_memory(data, count * size_of(type));
  const Letter invitation(communicator, "ready", peer, communicator->rank, "in");
  const Letter message(communicator, "data", communicator->rank, peer, "out");
  return add_to_batch(communicator, stream, peer, true, [=, buffers = setting("STAND_IN_BUFFERS", 0) == 1] {
    if (!buffers && !invitation.take()) return false;
    message.write("+" + std::string(static_cast<const char*>(data), count * size_of(type)));
    return true;
  });
}

ncclResult_t ncclRecv(void* data, std::size_t count, ncclDataType_t type, int peer, ncclComm_t communicator,
                      cudaStream_t stream) {
  expect_device_memory(data, count * size_of(type));
  const Letter invitation(communicator, "ready", communicator->rank, peer, "out");
  const Letter message(communicator, "data", peer, communicator->rank, "in");
  return add_to_batch(communicator, stream, peer, false, [=, has_invited = false]() mutable {
    if (!std::exchange(has_invited, true)) invitation.write("+");
    const std::optional<std::string> text = message.take();
    if (!text) return false;
    expect(text->size() == 1 + count * size_of(type), "a send and its receive differ in size");
    text->copy(static_cast<char*>(data), text->size(), 1);
    return true;
  });
}

ncclResult_t ncclAllReduce(const void* input, void* output, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t communicator, cudaStream_t stream) {
  const std::size_t size = count * size_of(type);
  return collective({0, type, op}, input, size, output, size, communicator, stream,
                    [=](const auto& given) { return reduced(given, type, op); });
}

ncclResult_t ncclBroadcast(const void* input, void* output, std::size_t count, ncclDataType_t type, int root,
                           ncclComm_t communicator, cudaStream_t stream) {
  const std::size_t size = count * size_of(type);
  return collective({1, type, root}, input, size, output, size, communicator, stream,
                    [=](const auto& given) { return given[root]; });
}

ncclResult_t ncclReduce(const void* input, void* output, std::size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t communicator, cudaStream_t stream) {
  const std::size_t size = count * size_of(type);
  return collective({2, type, op, root}, input, size, output, root == communicator->rank ? size : 0,
                    communicator, stream, [=](const auto& given) { return reduced(given, type, op); });
}

ncclResult_t ncclAllGather(const void* input, void* output, std::size_t count, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t stream) {
  const std::size_t size = count * size_of(type);
  return collective({3, type}, input, size, output, size * communicator->members, communicator, stream,
                    [](const auto& given) {
                      std::string all;
                      for (const std::string& part : given) all += part;
                      return all;
                    });
}

ncclResult_t ncclReduceScatter(const void* input, void* output, std::size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t communicator, cudaStream_t stream) {
  const std::size_t size = count * size_of(type);
  return collective(
      {4, type, op}, input, size * communicator->members, output, size, communicator, stream,
      [=](const auto& given) { return reduced(given, type, op).substr(size * communicator->rank); });
}
