#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "exec/clock.h"
#include "plan/plan.h"

namespace rehearse::detail {

enum class StreamId : std::uint32_t {};
enum class MarkId : std::uint32_t {};
enum class CommunicatorId : std::uint32_t {};

// A tensor in a device's memory, which the host must not touch.
struct DeviceTensor {
  TensorType type;
  std::byte* data = nullptr;

  std::span<std::byte> bytes() const { return {data, type.bytes()}; }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

// Peers and roots are positions among a communicator's members.
struct Transfer {
  Direction direction;
  std::uint32_t peer;
  std::span<std::byte> bytes;
};

// An all-reduce, broadcast, reduce, all-gather or reduce-scatter. The rest are made of transfers.
struct DeviceCollective {
  Pattern pattern;
  std::uint32_t root = 0;
  Reduction reduction = Reduction::sum;  // For `avg` it only adds.
  DType dtype = DType::boolean;
  std::span<std::byte> input;
  std::span<std::byte> output;
};

struct Membership {
  std::uint32_t members;
  std::uint32_t position;
  // The most communicators that any member has, whose calls may all wait at once. Members must agree on it.
  std::uint32_t side_by_side;
};

// One accelerator, and its way to the others. Whatever takes a stream only queues work there. Every failure
// throws `MachineError`.
class Accelerator {
 public:
  // Asked again and again while a call has to wait on the host. It may throw, or give up by returning false.
  using Patience = std::function<bool()>;

  virtual ~Accelerator() = default;
  virtual std::string name() const = 0;
  virtual bool has_kernel_for(const Operator& op) const = 0;

  // Ways in which a rank with so many streams and communicators may hang here, although its plan cannot.
  virtual std::vector<std::string> hazards(std::uint32_t streams, std::uint32_t communicators) const = 0;

  // These can wait for the whole device, so all of them come before the first communicator.
  virtual std::span<std::byte> allocate(std::size_t size) = 0;
  virtual std::span<std::byte> allocate_pinned(std::size_t size) = 0;
  virtual void upload(std::span<std::byte> to, std::span<const std::byte> from) = 0;
  virtual StreamId add_stream(bool runs_operators) = 0;
  // Must come before each use of `evaluate` with other types. It does now what would be put off until then,
  // such as loading a library's kernel or making room for widened operands.
  virtual void warm_up(StreamId stream, const Function& function, const std::vector<TensorType>& operands,
                       const TensorType& result) = 0;

  // A mark stands for all that the stream has been given so far, until it is handed back.
  virtual MarkId mark(StreamId stream) = 0;
  virtual void wait(StreamId stream, MarkId mark) = 0;
  virtual bool is_reached(MarkId mark) = 0;
  virtual void hand_back(MarkId mark) = 0;

  // Each end is the device's memory or pinned.
  virtual void copy(StreamId stream, std::span<std::byte> to, std::span<const std::byte> from) = 0;
  virtual void pause(StreamId stream, Seconds duration) = 0;
  // These do what their namesakes in `runtime/` do.
  virtual void evaluate(StreamId stream, const Plan& plan, const Function& function,
                        std::span<const DeviceTensor> operands, const DeviceTensor& result) = 0;
  virtual void add_to(StreamId stream, Arithmetic arithmetic, const DeviceTensor& sum,
                      const DeviceTensor& addend) = 0;
  virtual void scale_by(StreamId stream, Arithmetic arithmetic, const DeviceTensor& tensor,
                        Fraction factor) = 0;
  virtual void fill_with_garbage(StreamId stream, Arithmetic arithmetic, const DeviceTensor& tensor,
                                 std::uint64_t seed) = 0;

  // A ticket is NCCL's unique id: any one process makes it, and all members join with it. A communicator runs
  // one call at a time.
  virtual std::string new_ticket() = 0;
  virtual CommunicatorId join(const std::string& ticket, const Membership& membership,
                              const Patience& patience) = 0;
  virtual void exchange(StreamId stream, CommunicatorId communicator, std::span<const Transfer> transfers,
                        const Patience& patience) = 0;
  virtual void enter(StreamId stream, CommunicatorId communicator, const DeviceCollective& collective,
                     const Patience& patience) = 0;
  virtual void check_communicators() = 0;
  // Stuck calls then end with whatever data they have, so no mark that is reached afterwards means anything.
  virtual void abort_communicators() = 0;
};

// What the CUDA module exports. The caller owns the result.
extern "C" [[gnu::visibility("default")]] Accelerator* rehearse_open_accelerator(
    std::uint32_t rank_on_this_machine);

}  // namespace rehearse::detail
