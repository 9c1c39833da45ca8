#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/tensor_type.h"
#include "plan/rules.h"
#include "plan/task.h"

// The records that any recorder writes: declarations, calls, waits, memory and ends.
namespace rehearse::detail::call_log {

// Each rank numbers these from 0, in the order of the records that declare them.
enum class TextId : std::uint32_t {};
enum class FrameId : std::uint32_t {};  // A frame stands for the stack that ends in it.
enum class OwnGroupId : std::uint32_t {};
enum class StreamId : std::uint32_t {};
enum class AllocationId : std::uint32_t {};
enum class LayoutId : std::uint32_t {};
// Of each `EventRecord` and `HandOver`, and of each call that is not `Manner::blocking`.
enum class HandleId : std::uint32_t {};

struct Text {
  std::string_view text;

  static void fields(auto& io, auto& self) { io(self.text); }
};

struct Frame {
  FrameId caller = none<FrameId>;
  TextId file = none<TextId>;
  TextId function = none<TextId>;
  std::uint32_t line = 0;        // 0 if it is not known.
  TextId source = none<TextId>;  // The line's text, since a reader never opens the file.
  bool is_users = true;          // Not a library's. Reports point at the innermost such frame.

  static void fields(auto& io, auto& self) {
    io(self.caller, self.file, self.function, self.line, self.source, self.is_users);
  }
};

// Ranks at even steps, so that a large group takes no more room than a small one.
struct RankRun {
  std::uint32_t first = 0;
  std::uint32_t count = 1;
  std::int64_t step = 1;

  static void fields(auto& io, auto& self) { io(self.first, self.count, self.step); }
  auto operator<=>(const RankRun&) const = default;
};

// Ranks mean the same group if they give the same key and the same members.
struct GroupDeclaration {
  TextId key = none<TextId>;
  TextId title = none<TextId>;  // For reports. The group of all ranks is "world".
  Backend backend = Backend::nccl;
  std::vector<RankRun> members;  // In the group's order. Peers and roots are positions in it.

  static void fields(auto& io, auto& self) { io(self.key, self.title, self.backend, self.members); }
};

struct Stream {
  TextId name = none<TextId>;  // The default stream's is "main".

  static void fields(auto& io, auto& self) { io(self.name); }
};

// Memory that shares no byte with any other allocation.
struct Allocation {
  FrameId stack = none<FrameId>;
  StreamId stream = none<StreamId>;  // That it was made on.
  std::uint64_t bytes = 0;

  static void fields(auto& io, auto& self) { io(self.stack, self.stream, self.bytes); }
};

// The records that follow are this thread's. A rank begins on its main thread, which is 0.
struct Thread {
  std::uint32_t number = 0;

  static void fields(auto& io, auto& self) { io(self.number); }
};

// `count` runs of `length` bytes, whose beginnings are `stride` apart.
struct Range {
  AllocationId allocation = none<AllocationId>;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  std::uint64_t stride = 0;
  std::uint32_t count = 1;

  static void fields(auto& io, auto& self) {
    io(self.allocation, self.offset, self.length, self.stride, self.count);
  }
  bool operator==(const Range&) const = default;
};

// Elements that a call or a kernel uses.
struct Operand {
  DType dtype = DType::u8;
  std::uint64_t count = 0;
  std::vector<Range> ranges;   // They hold just those elements. Without any, no other operand shares them.
  TextId name = none<TextId>;  // Of the program's variable.
  LayoutId layout = none<LayoutId>;  // Only of a call's operand that is one tensor.

  static void fields(auto& io, auto& self) {
    io(self.dtype, self.count, self.ranges, self.name, self.layout);
  }
};

enum class Manner : std::uint8_t {
  blocking,
  asynchronous,
  // The recorder sees a blocking call as a call and a wait. It is taken for one if the next thing that the
  // thread does is to wait for it, on the same stream and the same line. No other wait may then follow.
  unknown,
};

// What messages and collectives have in common.
struct Call {
  FrameId stack = none<FrameId>;
  StreamId stream = none<StreamId>;  // The current one. None is the default stream, if the backend has any.
  OwnGroupId group = none<OwnGroupId>;
  Manner manner = Manner::blocking;
  bool is_on_host = false;  // Its operands are in the host's memory.

  static void fields(auto& io, auto& self) {
    io(self.stack, self.stream, self.group, self.manner, self.is_on_host);
  }
};

struct Transfer {
  Direction direction = Direction::send;
  std::uint32_t peer = 0;
  std::uint32_t tag = 0;  // As the program gave it, even if the backend ignores it.
  Operand operand;

  static void fields(auto& io, auto& self) { io(self.direction, self.peer, self.tag, self.operand); }
};

struct MessageCall {
  Call call;
  bool is_batch = false;  // Otherwise there is one transfer.
  std::vector<Transfer> transfers;

  static void fields(auto& io, auto& self) { io(self.call, self.is_batch, self.transfers); }
};

// A barrier has no operand. An all-reduce, a broadcast and a reduce work in place on `input`. Only the root
// of a gather has an `output`, and only that of a scatter an `input`. The others have both.
struct CollectiveCall {
  Call call;
  Pattern pattern = Pattern::barrier;
  Reduction reduction = Reduction::sum;
  std::uint32_t root = 0;
  std::optional<Operand> input;
  std::optional<Operand> output;
  // For an uneven all-to-all: how many elements go to each member, and then how many come from each.
  std::vector<std::uint64_t> splits;

  static void fields(auto& io, auto& self) {
    io(self.call, self.pattern, self.reduction, self.root, self.input, self.output, self.splits);
  }
};

// Memory that is both read and written is among `writes`.
struct Accesses {
  std::vector<Operand> reads;
  std::vector<Operand> writes;

  static void fields(auto& io, auto& self) { io(self.reads, self.writes); }
};

enum class Processor : std::uint8_t {
  device,
  host,
  // On the host, and it gives the program a value, as `item()` does. On a device it would hold the host.
  host_for_value,
};

struct KernelLaunch {
  FrameId stack = none<FrameId>;
  StreamId stream = none<StreamId>;  // As in `Call`.
  TextId name = none<TextId>;
  Accesses accesses;
  Processor processor = Processor::device;
  std::uint64_t flops = 0;

  static void fields(auto& io, auto& self) {
    io(self.stack, self.stream, self.name, self.accesses, self.processor, self.flops);
  }
};

// Makes a handle for all that a stream has been given so far.
struct EventRecord {
  StreamId stream = none<StreamId>;

  static void fields(auto& io, auto& self) { io(self.stream); }
};

// A stream is told to wait for a call or an event.
struct StreamWait {
  FrameId stack = none<FrameId>;
  StreamId stream = none<StreamId>;
  HandleId handle = none<HandleId>;

  static void fields(auto& io, auto& self) { io(self.stack, self.stream, self.handle); }
};

// The thread waits for a call, an event or a hand-over or, with none, for the whole device.
struct HostWait {
  FrameId stack = none<FrameId>;
  HandleId handle = none<HandleId>;
  bool is_transient =
      false;  // A library makes it only in a job's first steps. It can hang, but orders nothing.

  static void fields(auto& io, auto& self) { io(self.stack, self.handle, self.is_transient); }
};

// The program has handed a call to code in which no wait can be seen. The first use of its memory that would
// race with it then stands for that wait.
struct HiddenWait {
  HandleId handle = none<HandleId>;
  Accesses accesses;

  static void fields(auto& io, auto& self) { io(self.handle, self.accesses); }
};

// The allocator is told that this stream uses the allocation too.
struct RecordStream {
  AllocationId allocation = none<AllocationId>;
  StreamId stream = none<StreamId>;

  static void fields(auto& io, auto& self) { io(self.allocation, self.stream); }
};

struct Deallocation {
  FrameId stack = none<FrameId>;
  AllocationId allocation = none<AllocationId>;

  static void fields(auto& io, auto& self) { io(self.stack, self.allocation); }
};

// The recorder knows that the log is not the whole truth, so nothing is proved from it.
struct Gap {
  enum class Cause : std::uint8_t {
    released,    // Every rank was stuck, so waits gave up, and later calls saw wrong data.
    unrecorded,  // The program did something that has no record. `detail` names it.
  };
  FrameId stack = none<FrameId>;
  Cause cause = Cause::released;
  std::string_view detail;

  static void fields(auto& io, auto& self) { io(self.stack, self.cause, self.detail); }
};

// The last record. Whoever watches the rank may add another, and the first counts. A rank that has none may
// have made any calls after those that the log holds.
struct End {
  enum class How : std::uint8_t {
    finished,
    raised,  // `detail` is the error.
    died,    // `detail` is the signal or the exit status.
    // The others were stopped from outside.
    stuck,      // Like all that still ran, it was in a wait that could never end.
    gave_up,    // After a release, too many more of its waits did not end.
    timed_out,  // No rank had made a call for `detail` seconds.
    interrupted,
  };
  FrameId stack = none<FrameId>;
  How how = How::finished;
  std::string_view detail;

  static void fields(auto& io, auto& self) { io(self.stack, self.how, self.detail); }
};

// How a tensor's elements lie in its memory, in elements.
struct Layout {
  std::vector<std::uint64_t> sizes;
  std::vector<std::uint64_t> strides;

  static void fields(auto& io, auto& self) { io(self.sizes, self.strides); }
};

// Declares a group of which a rank knows only its own position, as with an NCCL communicator. Only a part has
// these: joining the parts turns each into a `GroupDeclaration`.
struct Membership {
  TextId key = none<TextId>;
  TextId title = none<TextId>;
  Backend backend = Backend::nccl;
  std::uint32_t size = 1;
  std::uint32_t position = 0;
  std::vector<std::uint32_t> expected;  // All members or none. They stand in for those that never join.

  static void fields(auto& io, auto& self) {
    io(self.key, self.title, self.backend, self.size, self.position, self.expected);
  }
};

// The thread takes part in making groups out of `parent`. Where only a new group's members meet, that group
// is its own parent.
struct GroupMaking {
  FrameId stack = none<FrameId>;
  OwnGroupId parent = none<OwnGroupId>;

  static void fields(auto& io, auto& self) { io(self.stack, self.parent); }
};

// From here on these bytes hold a new tensor, to which a caching allocator has handed them.
struct Placement {
  FrameId stack = none<FrameId>;  // Of its first use.
  AllocationId allocation = none<AllocationId>;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;

  static void fields(auto& io, auto& self) { io(self.stack, self.allocation, self.offset, self.length); }
};

// Makes a handle for all that the thread has done so far, as it starts another thread or passes it an item.
struct HandOver {
  static void fields(auto& io, auto& /*self*/) { io(); }
};

// A reading of the device's allocator, in bytes.
struct MemoryUse {
  std::uint64_t allocated = 0;
  std::uint64_t reserved = 0;        // With what it has cached.
  std::uint64_t peak_allocated = 0;  // Since the rank began.
  std::uint64_t peak_reserved = 0;

  static void fields(auto& io, auto& self) {
    io(self.allocated, self.reserved, self.peak_allocated, self.peak_reserved);
  }
};

// The live tensors that one line has made.
struct Holder {
  FrameId stack = none<FrameId>;
  std::uint64_t tensors = 0;
  std::uint64_t bytes = 0;

  static void fields(auto& io, auto& self) { io(self.stack, self.tensors, self.bytes); }
};

// The device was full, and the rank's `End` is the error that followed.
struct OutOfMemory {
  FrameId stack = none<FrameId>;
  std::uint64_t requested = 0;
  std::uint64_t capacity = 0;
  std::uint64_t reserved = 0;
  std::vector<Holder> holders;  // The largest first.

  static void fields(auto& io, auto& self) {
    io(self.stack, self.requested, self.capacity, self.reserved, self.holders);
  }
};

// The recorder ran something in the place of what a real GPU would run. A result names it, and may be a
// proof.
struct Replacement {
  std::string_view original;
  std::string_view substitute;

  static void fields(auto& io, auto& self) { io(self.original, self.substitute); }
};

// A frame of compiled code. Only a part has these: joining the parts turns each into a `Frame`, so the two
// are numbered together.
struct CodeFrame {
  FrameId caller = none<FrameId>;
  TextId object = none<TextId>;  // The path of the program or the library.
  std::uint64_t address = 0;     // Within the instruction, as that file counts addresses.

  static void fields(auto& io, auto& self) { io(self.caller, self.object, self.address); }
};

}  // namespace rehearse::detail::call_log
