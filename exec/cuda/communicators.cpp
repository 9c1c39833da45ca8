#include "exec/cuda/communicators.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>
#include <utility>

namespace rehearse::detail::cuda {
namespace {

ncclDataType_t nccl_type_of(DType dtype) {
  if (is_half(dtype)) return dtype == DType::f16 ? ncclFloat16 : ncclBfloat16;
  return dtype == DType::f32   ? ncclFloat32
         : dtype == DType::f64 ? ncclFloat64
         : dtype == DType::i64 ? ncclInt64
                               : ncclUint8;
}

ncclRedOp_t nccl_op_of(Reduction reduction, DType dtype) {
  if (reduction == Reduction::product) return ncclProd;
  if (reduction == Reduction::min) return ncclMin;
  return reduction == Reduction::max || dtype == DType::boolean ? ncclMax : ncclSum;
}

ncclResult_t queue(cudaStream_t stream, ncclComm_t communicator, const DeviceCollective& call) {
  const ncclDataType_t type = nccl_type_of(call.dtype);
  const ncclRedOp_t op = nccl_op_of(call.reduction, call.dtype);
  const auto count = [&](std::span<std::byte> bytes) { return bytes.size() / bytes_of(call.dtype); };
  const auto root = static_cast<int>(call.root);
  const std::span<std::byte> either = call.input.empty() ? call.output : call.input;
  switch (call.pattern) {
    case Pattern::all_reduce:
      return ncclAllReduce(call.input.data(), call.output.data(), count(call.input), type, op, communicator,
                           stream);
    case Pattern::broadcast:
      return ncclBroadcast(either.data(), either.data(), count(either), type, root, communicator, stream);
    case Pattern::reduce:
      return ncclReduce(call.input.data(), call.output.data(), count(call.input), type, op, root,
                        communicator, stream);
    case Pattern::all_gather:
      return ncclAllGather(call.input.data(), call.output.data(), count(call.input), type, communicator,
                           stream);
    case Pattern::reduce_scatter:
      return ncclReduceScatter(call.input.data(), call.output.data(), count(call.output), type, op,
                               communicator, stream);
    default:
      UNREACHABLE();
  }
}

// A kernel of NCCL keeps its blocks' processors while it waits. If waiting kernels fill the GPU, the one that
// they wait for never starts. The total cannot depend on this GPU, since all members must ask for the same,
// and NCCL rounds the count up to a power of two.
int blocks_for_each(std::uint32_t communicators) {
  constexpr std::uint32_t blocks_in_all = 32;  // A T4 has 40 processors.
  return static_cast<int>(std::bit_floor(std::max(blocks_in_all / communicators, 1U)));
}

}  // namespace

std::string Communicators::new_ticket() {
  ncclUniqueId id;
  require(ncclGetUniqueId(&id), "begin a communicator");
  return {id.internal, sizeof id.internal};
}

CommunicatorId Communicators::join(const std::string& ticket, const Membership& membership,
                                   const Accelerator::Patience& patience) {
  const char* action = "make a communicator, for which each rank needs a GPU of its own";
  ncclUniqueId unique;
  ENSURE(ticket.size() == sizeof unique.internal);
  std::memcpy(unique.internal, ticket.data(), ticket.size());
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  if (membership.side_by_side > 1) config.maxCTAs = blocks_for_each(membership.side_by_side);
  const CommunicatorId id = all_.add(nullptr);
  require(ncclCommInitRankConfig(&all_[id], static_cast<int>(membership.members), unique,
                                 static_cast<int>(membership.position), &config),
          action);
  settle(id, action, patience);
  return id;
}

void Communicators::exchange(cudaStream_t stream, CommunicatorId id, std::span<const Transfer> transfers,
                             const Accelerator::Patience& patience) {
  if (!all_[id]) return;
  require(ncclGroupStart(), "begin a batch");
  for (const auto& [direction, peer, bytes] : transfers) {
    require(direction == Direction::send
                ? ncclSend(bytes.data(), bytes.size(), ncclUint8, static_cast<int>(peer), all_[id], stream)
                : ncclRecv(bytes.data(), bytes.size(), ncclUint8, static_cast<int>(peer), all_[id], stream),
            "queue a message");
  }
  require(ncclGroupEnd(), "queue a batch");
  settle(id, "queue a batch", patience);
}

void Communicators::enter(cudaStream_t stream, CommunicatorId id, const DeviceCollective& collective,
                          const Accelerator::Patience& patience) {
  if (!all_[id]) return;
  require(queue(stream, all_[id], collective), "queue a collective");
  settle(id, "queue a collective", patience);
}

void Communicators::settle(CommunicatorId id, const char* action,
                           const Accelerator::Patience& patience) const {
  ncclResult_t status = ncclInProgress;
  do {
    require(ncclCommGetAsyncError(all_[id], &status), action);
  } while (status == ncclInProgress && patience());
  require(status, action);
}

void Communicators::check() const {
  for (ncclComm_t communicator : all_) {
    ncclResult_t status = ncclSuccess;
    if (communicator) require(ncclCommGetAsyncError(communicator, &status), "ask for errors");
    require(status, "go on");
  }
}

// All in one group, because an abort can wait for the whole GPU, and so for another communicator's stuck
// call. The run has its result by now, which a failure here must not hide.
void Communicators::abort() try {
  if (std::ranges::count(all_, nullptr) == std::ssize(all_.items)) return;
  const Table<CommunicatorId, ncclComm_t> living =
      std::exchange(all_, Table<CommunicatorId, ncclComm_t>(all_.size()));
  require(ncclGroupStart(), "begin to abort");
  for (ncclComm_t communicator : living) {
    if (communicator) require(ncclCommAbort(communicator), "abort a communicator");
  }
  require(ncclGroupEnd(), "abort the communicators");
} catch (const MachineError& error) {
  std::fprintf(stderr, "warning: %s\n", error.what());
}

}  // namespace rehearse::detail::cuda
