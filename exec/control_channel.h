#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "plan/plan.h"

namespace rehearse::detail {

// One sender's messages on one topic arrive in order. A long message holds up no other topic.
enum class Topic : std::uint8_t {
  ready,
  done,
  alive,
  heartbeat,
  records,
  stop,
  failure,
  exit,
  starts,
  job,
  crash_log,
  tickets,
  last = tickets
};

struct ControlMessage {
  Rank sender;
  std::string bytes;
};

// How the processes of a real run talk about the run, apart from the plan's own traffic.
class ControlChannel {
 public:
  virtual ~ControlChannel() = default;

  virtual Rank rank() const = 0;
  virtual std::uint32_t size() const = 0;

  // Neither blocks, and messages travel only while both ends keep calling `receive`.
  virtual void send(Rank receiver, Topic topic, std::string bytes) = 0;
  virtual std::optional<ControlMessage> receive(Topic topic) = 0;
  virtual bool has_messages_in_flight() const = 0;
};

}  // namespace rehearse::detail
