#pragma once

#include "exec/cuda/checked.h"
#include "exec/device/accelerator.h"

namespace rehearse::detail::cuda {

// NCCL's communicators. They do not block, since only such a one can be aborted safely.
class Communicators {
 public:
  static std::string new_ticket();
  CommunicatorId join(const std::string& ticket, const Membership& membership,
                      const Accelerator::Patience& patience);

  void exchange(cudaStream_t stream, CommunicatorId id, std::span<const Transfer> transfers,
                const Accelerator::Patience& patience);
  void enter(cudaStream_t stream, CommunicatorId id, const DeviceCollective& collective,
             const Accelerator::Patience& patience);

  void check() const;
  void abort();

 private:
  // Until this returns, the call may not be on its stream yet.
  void settle(CommunicatorId id, const char* action, const Accelerator::Patience& patience) const;

  Table<CommunicatorId, ncclComm_t> all_;  // Null once aborted.
};

}  // namespace rehearse::detail::cuda
