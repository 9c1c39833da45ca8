#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/id.h"
#include "base/limits.h"

namespace rehearse::detail::dumps {

enum class LocalGroupId : std::uint32_t {};
enum class OriginId : std::uint32_t {};

struct Frame {
  std::string file;
  std::string function;
  std::uint32_t line = 0;
};

// What many entries of a log have in common.
struct Origin {
  std::string operation;  // Without the backend and the peers: "all_reduce", "send".
  std::string dtypes;
  std::vector<Frame> stack;  // The innermost few that are not PyTorch's own.
};

enum class Form : std::uint8_t { collective, send, receive };

// A call that is only `retired` has failed or, under gloo, may have succeeded.
enum class CallState : std::uint8_t { open, retired, completed };

struct LoggedCall {
  std::int64_t sequence = 0;  // Among its group's collectives. A message repeats the latest.
  std::int64_t created_ns = 0;
  std::int64_t inputs = 0;  // In elements.
  std::int64_t outputs = 0;
  LocalGroupId group{};
  OriginId origin{};
  std::uint32_t batch = 0;  // The position of the first call that starts together with it.
  std::uint32_t peer = 0;   // A position in the group.
  Form form = Form::collective;
  CallState state = CallState::open;
};

struct LoggedGroup {
  std::string name;
  std::string description;
  std::string members;          // As in "[1, 5, 9]", or empty if the dump does not say.
  bool follows_device = false;  // Whether `completed` is ever logged, as it is not by gloo.
  bool has_messages = false;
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
  Table<LocalGroupId, LoggedGroup> groups;
  Table<OriginId, Origin> origins;
  std::vector<LoggedCall> calls;  // Oldest first. A batch of collectives is one call.
};

// From a pickle or JSON. Throws `InputError` without the file's name, which the caller knows.
Dump decode_dump(std::string_view bytes, const Limits& limits);

}  // namespace rehearse::detail::dumps
