#pragma once

#include <concepts>
#include <variant>

#include "record/log/records/calls.h"

// The records of a program's calls of MPI. Each call is logged before it is made, so that one which never
// returns is there too. Calls with MPI_PROC_NULL, and null or inactive requests, are left out.
namespace rehearse::detail::call_log {

enum class SignatureId : std::uint32_t {};
// Of each `MpiMessage` and `MpiCollective`, blocking or not. Each start of a persistent request is a new one.
enum class RequestId : std::uint32_t {};
// Counts, for each thread, the places where the library may choose: each receive or blocking probe from any
// source, each non-blocking receive (which may be cancelled), each wait for any or some of several requests,
// and each round of polls.
enum class PickId : std::uint32_t {};

// A type signature: a basic type, or a sequence of earlier signatures.
struct Signature {
  struct Repeat {
    SignatureId signature = none<SignatureId>;
    std::uint64_t count = 0;

    static void fields(auto& io, auto& self) { io(self.signature, self.count); }
  };

  TextId name = none<TextId>;  // Only of a basic type, such as "MPI_INT". Synonyms have one name.
  std::uint64_t bytes = 0;     // Likewise.
  std::vector<Repeat> sequence;

  static void fields(auto& io, auto& self) { io(self.name, self.bytes, self.sequence); }
};

// What a count and a datatype stand for.
using Data = Signature::Repeat;

struct Envelope {
  OwnGroupId group = none<OwnGroupId>;
  std::optional<std::uint32_t> peer;  // Nothing stands for any.
  std::optional<std::uint32_t> tag;

  static void fields(auto& io, auto& self) { io(self.group, self.peer, self.tag); }
  bool operator==(const Envelope&) const = default;
};

// What messages and collectives have in common.
struct MpiCall {
  FrameId stack = none<FrameId>;
  TextId function = none<TextId>;  // As C names it: "MPI_Isend". For a persistent request, what made it.
  bool is_blocking = true;
  Accesses accesses;  // Only of a device's memory and of pinned memory, which streams can reach.

  static void fields(auto& io, auto& self) { io(self.stack, self.function, self.is_blocking, self.accesses); }
};

// MPI_Sendrecv is a receive and a send that do not block, and an `MpiWait`. A matched probe is a receive
// whose `data` has no signature, until an `MpiLanding` gives one.
struct MpiMessage {
  enum class Action : std::uint8_t { send, receive, probe };

  MpiCall call;
  Action action = Action::send;
  SendMode mode = SendMode::standard;
  Envelope envelope;  // As the program gave it, even where a source is forced.
  Data data;
  PickId pick = none<PickId>;

  static void fields(auto& io, auto& self) {
    io(self.call, self.action, self.mode, self.envelope, self.data, self.pick);
  }
};

// Whose data a member of a collective gets.
enum class Flow : std::uint8_t {
  among_all,  // That of each member from which it takes a share.
  from_root,
  to_root,
  prefix,   // That of the members before it, as in a scan.
  barrier,  // None, but it cannot return before all have come. MPI_Comm_split is like that too.
  none,     // It may return at once, or wait for the others, as MPI_Comm_dup.
};

// Making a communicator is a collective on its parent, without shares.
struct MpiCollective {
  struct Share {
    std::optional<std::uint32_t> peer;  // Nothing stands for each member that the flow names.
    Data data;

    static void fields(auto& io, auto& self) { io(self.peer, self.data); }
  };

  MpiCall call;
  OwnGroupId group = none<OwnGroupId>;
  Flow flow = Flow::barrier;
  std::uint32_t root = 0;
  TextId reduction = none<TextId>;  // "MPI_SUM". All of the program's own have one name.
  // Each has one share without a peer, or any number with peers. Its own share is among them, except in
  // place.
  std::vector<Share> gives;
  std::vector<Share> takes;

  static void fields(auto& io, auto& self) {
    io(self.call, self.group, self.flow, self.root, self.reduction, self.gives, self.takes);
  }
};

enum class Quorum : std::uint8_t { all, any, some };

// With only one request the quorum is `all`. Unless it is that, an `MpiChoice` follows if the wait returns.
struct MpiWait {
  FrameId stack = none<FrameId>;
  TextId function = none<TextId>;
  Quorum quorum = Quorum::all;
  std::vector<RequestId> requests;
  PickId pick = none<PickId>;

  static void fields(auto& io, auto& self) {
    io(self.stack, self.function, self.quorum, self.requests, self.pick);
  }
};

// A test, or a probe that does not block. A thread's polls form a round, which ends when one finds something
// or the thread makes any other call. Polls of a round are the same if they agree in their stacks and in what
// they ask about. Each is logged when it first fails, when it first fails again, and if it finds something.
//
// What a probe finds follows as a blocking `MpiMessage` without a pick, with the source and the tag that were
// found. What a test of any or some finds follows as an `MpiChoice`.
struct MpiPoll {
  MpiWait test;  // Its pick is that of the round.
  std::optional<Envelope> probe;
  std::uint32_t position = 0;  // Among the round's different polls.
  bool has_found = false;

  static void fields(auto& io, auto& self) { io(self.test, self.probe, self.position, self.has_found); }
};

// Which requests the thread's last wait or poll has returned, as ascending positions in its `requests`.
struct MpiChoice {
  std::vector<std::uint32_t> positions;

  static void fields(auto& io, auto& self) { io(self.positions); }
};

// The message that a receive or a probe from any source has got, as soon as the recorder knows.
struct MpiMatch {
  RequestId request = none<RequestId>;
  std::uint32_t source = 0;

  static void fields(auto& io, auto& self) { io(self.request, self.source); }
};

// The program receives a message that a matched probe has taken.
struct MpiLanding {
  MpiCall call;
  RequestId request = none<RequestId>;
  Data data;

  static void fields(auto& io, auto& self) { io(self.call, self.request, self.data); }
};

// The program frees a request that is under way, or tries to cancel a receive.
struct MpiAbandon {
  enum class How : std::uint8_t { freed, cancelled, not_cancelled };

  FrameId stack = none<FrameId>;
  RequestId request = none<RequestId>;
  How how = How::freed;

  static void fields(auto& io, auto& self) { io(self.stack, self.request, self.how); }
};

struct MpiFinalize {
  FrameId stack = none<FrameId>;

  static void fields(auto& io, auto& self) { io(self.stack); }
};

// The program has used a byte of a request's buffer while the request was under way, and one of the two
// writes it.
struct BufferUse {
  enum class How : std::uint8_t { read, write, free };

  FrameId stack = none<FrameId>;
  TextId function = none<TextId>;  // Of the call that is given the byte. None for the program's own access.
  How how = How::write;
  bool is_seen_later = false;  // The access itself was not seen, so the stack is that of the wait.
  RequestId request = none<RequestId>;
  bool does_request_write = false;
  std::uint64_t offset = 0;  // From the first byte of the request's buffer.

  static void fields(auto& io, auto& self) {
    io(self.stack, self.function, self.how, self.is_seen_later, self.request, self.does_request_write,
       self.offset);
  }
};

// Some buffers of the calls with this stack were not watched, as that cost too much. They were compared
// afterwards, which shows changes but not reads.
struct Unwatched {
  FrameId stack = none<FrameId>;

  static void fields(auto& io, auto& self) { io(self.stack); }
};

using MpiRecord = std::variant<const Signature*, const MpiMessage*, const MpiCollective*, const MpiWait*,
                               const MpiPoll*, const MpiChoice*, const MpiMatch*, const MpiLanding*,
                               const MpiAbandon*, const MpiFinalize*, const BufferUse*, const Unwatched*>;

template <class T>
concept IsOfMpi = std::constructible_from<MpiRecord, const T*>;

}  // namespace rehearse::detail::call_log
