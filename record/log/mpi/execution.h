#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "plan/plan.h"
#include "record/log/declarations.h"
#include "record/log/forcing.h"
#include "record/log/mpi/signatures.h"

// All that the ranks asked of MPI in one run, and what they were answered. Unlike the rest of a log it is
// needed as a whole: a receive's source comes later in its rank's records, and its rivals in other ranks'.
namespace rehearse::detail::call_log::mpi {

// These count over all ranks, in the order of the log.
enum class CallId : std::uint32_t {};
enum class ChoiceId : std::uint32_t {};
enum class GatheringId : std::uint32_t {};

constexpr std::uint32_t any_tag = ~std::uint32_t{0};

// Where in the program something was called.
struct Origin {
  StackId stack = none<StackId>;
  StringId function{};
};

// Which messages a receive or a probe takes. For a send, where its message goes.
struct Filter {
  GroupId group{};
  Rank peer = none<Rank>;  // None stands for any.
  std::uint32_t tag = any_tag;

  auto operator<=>(const Filter&) const = default;
};

// A message that is next in line from its sender. Messages do not overtake each other, so it can go to a
// receive only when some earlier receives have been served.
struct Offer {
  CallId send = none<CallId>;
  // The latest earlier receive with each of the four filters that let the message through, or none.
  std::array<CallId, 4> ahead{none<CallId>, none<CallId>, none<CallId>, none<CallId>};
  bool follows_other_tags = false;  // So that all of the sender's earlier messages must have been received.
};

struct Request {
  enum class Form : std::uint8_t { send, receive, probe, collective };
  enum class Fate : std::uint8_t { open, awaited, freed, cancelled };

  Form form = Form::send;
  Fate fate = Fate::open;
  SendMode mode = SendMode::standard;
  bool is_blocking = true;
  bool is_trusted = true;  // No gap comes before it.
  bool is_ready = false;   // A send that needs its receive to have been started.
  // A buffered send that MPI_Buffer_detach waits for. It counts as a standard one with only that wait.
  bool is_flushed = false;
  bool is_guessed = false;  // The log does not say which message it got, so it has one that fits.
  Rank rank{};
  Origin origin;
  std::optional<Origin> landing;  // Where a matched probe's message is received.
  Filter filter;
  Amount data;               // Without a type until a matched probe's message is received.
  Rank source = none<Rank>;  // Of a wildcard, as it was seen.

  CallId partner = none<CallId>;  // A probe's is not mutual.
  std::uint32_t probes = 0;       // How many have found this send's message.
  GatheringId gathering = none<GatheringId>;

  // It must finish before its partners have begun, or the run could not have gone as it did.
  bool is_early = false;
  TaskId task = none<TaskId>;
  TaskId cancel = none<TaskId>;     // Where the program tries to cancel it.
  TaskId departure = none<TaskId>;  // Where a member leaves a collective early. The plan has no wait there.
};

inline bool is_taker(const Request& request) {
  return request.form == Request::Form::receive || request.form == Request::Form::probe;
}

// One member's part in a collective.
struct Attendance {
  struct Share {
    std::optional<std::uint32_t> peer;
    Amount data;
  };

  CallId call = none<CallId>;  // None if the member never comes.
  Flow flow = Flow::barrier;
  std::uint32_t root = 0;
  StringId reduction{};
  std::vector<Share> gives;
  std::vector<Share> takes;
};

// The collectives that have one position in a communicator.
struct Gathering {
  GroupId group{};
  std::uint32_t position = 0;
  std::vector<Attendance> members;  // In the group's order.
};

// What a wait or a poll asks about: some requests, or the messages that a probe lets through.
struct Question {
  Origin origin;
  Quorum quorum = Quorum::all;
  std::vector<CallId> requests;
  std::optional<Filter> probe;
  std::vector<Offer> offers;  // One for each sender that has any.
};

// A place where MPI may choose. It is a wildcard receive or probe, a receive that the program tries to
// cancel, a wait for any or some, or a round of polls.
struct Choice {
  enum class Form : std::uint8_t { receive, wait, polls };

  Form form = Form::receive;
  Rank rank{};
  std::uint32_t thread = 0;
  PickId pick = none<PickId>;
  CallId next_call{};  // The first that the rank makes after it is reached. A receive's is itself.
  std::vector<Question> questions;  // Only a round has more than one.
  std::optional<Answer> answer;     // Nothing if the rank never got one.
  // The first poll that was made again, which shows a loop. The polls before it are outside the loop.
  std::optional<std::uint32_t> loop;
  CallId found_probe = none<CallId>;

  TaskId reached = none<TaskId>;  // For a wait or polls. The thread gets there, and is then answered.
  TaskId answered = none<TaskId>;
};

// What the record at one position among a log's `MpiRecord`s adds to a plan.
struct Deed {
  enum class Form : std::uint8_t { start, reach, await, cancel, flush };

  Form form = Form::start;
  std::uint32_t record = 0;
  CallId call = none<CallId>;
  ChoiceId choice = none<ChoiceId>;
  Origin origin;
};

struct Misuse {
  Rank rank;
  Origin user;
  BufferUse use;
  CallId request;
};

struct RankEnd {
  CallId first_call{};
  std::optional<StackId> finalize;
  bool is_trusted = true;
  // What its last record waits for. Nothing if that is no wait of MPI's.
  std::optional<Question> last_wait;
};

struct Execution {
  Signatures signatures;
  Table<CallId, Request> calls;
  Table<GatheringId, Gathering> gatherings;
  Table<ChoiceId, Choice> choices;
  std::vector<Deed> deeds;
  std::vector<Misuse> misuses;
  std::vector<StackId> unwatched;
  Table<Rank, RankEnd> ranks;
  Table<Rank, Extent> extents;
  bool has_threads = false;

  // These are set by matching.
  Table<CallId, Offer> taken;  // For each receive and probe that has a partner.
  Table<CallId, CallId>
      predecessors;  // A send's last before it to that rank; a receive's last with that filter.

  IdRange<CallId> calls_of(Rank rank) const {
    const Rank next{index(rank) + 1};
    return {index(ranks[rank].first_call), ranks.has(next) ? index(ranks[next].first_call) : calls.size()};
  }
};

}  // namespace rehearse::detail::call_log::mpi
