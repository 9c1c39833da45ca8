#pragma once

#include "record/log/records/calls.h"

// The records that only a compiled program's calls of CUDA and NCCL need.
namespace rehearse::detail::call_log {

// The next group of NCCL's that the rank declares is a communicator on this GPU of its node.
struct NextGroupOnGpu {
  std::uint32_t gpu = 0;

  static void fields(auto& io, auto& self) { io(self.gpu); }
};

// A group has each rank once, but a process may have several members, one on each of its GPUs. So each GPU
// but its first is a further rank, and these are numbered on from the log's own. They have no records. If a
// log has any, this is its first record.
struct FurtherRanks {
  struct Gpu {
    std::uint32_t rank = 0;
    std::uint32_t gpu = 0;

    static void fields(auto& io, auto& self) { io(self.rank, self.gpu); }
    auto operator<=>(const Gpu&) const = default;
  };

  std::vector<Gpu> gpus;  // Ascending.

  static void fields(auto& io, auto& self) { io(self.gpus); }
};

// Two of these enclose the calls of an NCCL group on several GPUs. The lowest GPU's come last.
struct CallsTogether {
  bool begins = true;

  static void fields(auto& io, auto& self) { io(self.begins); }
};

// A `GroupMaking` that the thread does not wait for yet. It makes a handle.
struct GroupStarting {
  GroupMaking making;

  static void fields(auto& io, auto& self) { io(self.making); }
};

// A kernel that did not run. Its accesses are all that it may have made, and none is certain.
struct UnknownKernel {
  KernelLaunch launch;
  bool is_unbounded = false;  // It may touch other memory too.
  // It is a function that the stream calls on the host. That does run, and its marks have this number.
  std::optional<std::uint64_t> host_function;

  static void fields(auto& io, auto& self) { io(self.launch, self.is_unbounded, self.host_function); }
};

// From here on the host may have values that this kernel would have computed, so they are wrong.
struct UnknownValues {
  FrameId stack = none<FrameId>;
  TextId kernel = none<TextId>;
  bool is_harmless = false;  // A run with other values had the same faults, so the later calls are trusted.

  static void fields(auto& io, auto& self) { io(self.stack, self.kernel, self.is_harmless); }
};

}  // namespace rehearse::detail::call_log
