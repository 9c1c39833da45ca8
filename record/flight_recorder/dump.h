#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/id.h"
#include "base/limits.h"
#include "plan/causes/dumps.h"
#include "record/flight_recorder/operations.h"

namespace rehearse::detail::dumps {

enum class LocalGroupId : std::uint32_t {};
enum class OriginId : std::uint32_t {};

// What many entries of a log have in common.
struct Origin {
  std::string operation;             // Without the backend and the peers: "all_reduce", "send".
  const Operation* known = nullptr;  // Null for a name that is not known.
  bool is_of_hook = false;           // `FlightRecorderHook` retires a call as soon as it is issued.
  std::string dtypes;
  std::vector<causes::StackFrame> stack;  // The innermost few that are not PyTorch's own.

  bool needs_every_member() const { return known && known->needs_every_member; }
};

enum class Form : std::uint8_t { collective, send, receive };

// A call that is only `retired` has failed or, under gloo, may have succeeded.
enum class CallState : std::uint8_t { open, started, retired, completed };

struct LoggedCall {
  std::int64_t sequence = 0;  // Among its group's collectives. A message repeats the latest.
  std::int64_t created_ns = 0;
  std::int64_t inputs = 0;  // In elements.
  std::int64_t outputs = 0;
  LocalGroupId group{};
  OriginId origin{};
  std::uint32_t batch = 0;   // It rises through the log, and is shared by calls that start together.
  std::uint32_t peer = ~0U;  // A position in the group, if it is a message that names one.
  Form form = Form::collective;
  CallState state = CallState::open;
  // A log of active entries keeps the members of a finished batch for ever, without the entry that closed it.
  // So a lone message before a gap in the log is either that, or an unbatched one that is open.
  bool may_be_batched = false;
};

struct LoggedGroup {
  std::string name;
  std::string description;
  std::string members;          // As in "[1, 5, 9]", or empty if the dump does not say.
  bool follows_device = false;  // Whether `completed` is ever logged, as it is not by gloo.
  bool has_messages = false;
  std::uint32_t position = 0;    // This rank's, as its messages give it.
  bool has_own_entries = false;  // Of the backend.
  bool has_hook_entries = false;
  bool has_batches = false;
  bool has_unbatched_messages = false;
  bool counts_batches = false;  // As collectives, which old releases do. `sequence` leaves them out.
  bool is_aligned = true;       // Its members' numbers are known to mean the same calls.
  // The backend's own counts, which take in messages too.
  std::optional<std::int64_t> enqueued;
  std::optional<std::int64_t> completed;
  std::int64_t last_logged = 0;  // In the same count.
};

// One rank's Flight Recorder log.
struct Dump {
  std::string path;
  Rank rank{};
  std::string unnamed_members;  // Of the row that gloo writes in place of its groups.
  bool is_whole = true;         // It begins with the rank's first call and has no gaps.
  std::string unknown_name;     // Of the first entry with an unknown operation or backend.
  Table<LocalGroupId, LoggedGroup> groups;
  Table<OriginId, Origin> origins;
  std::vector<LoggedCall> calls;  // Oldest first. A batch of collectives is one call.
};

// From a pickle or JSON. Throws `InputError` without the file's name, which the caller knows.
Dump decode_dump(std::string_view bytes, const Limits& limits);

}  // namespace rehearse::detail::dumps
