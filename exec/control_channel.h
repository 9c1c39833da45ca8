#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "exec/transport.h"

namespace rehearse::detail {

// One sender's messages on one topic arrive in order. A long message holds up no other topic.
enum class Topic : std::uint8_t {
  ready,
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

// How the processes of a real run talk about the run, apart from the plan's own traffic. One thread at a time
// may use it and its transport. If the network fails, the job ends with exit status 4.
class ControlChannel {
 public:
  virtual ~ControlChannel() = default;

  virtual Rank rank() const = 0;
  virtual std::uint32_t size() const = 0;

  // Neither blocks, and messages travel only while both ends keep calling `receive`.
  virtual void send(Rank receiver, Topic topic, std::string bytes) = 0;
  virtual std::optional<ControlMessage> receive(Topic topic) = 0;
  virtual bool has_messages_in_flight() const = 0;

  // Every rank must call these three, which block until all have. Until `close`, calls that never finished
  // may still touch their memory.
  virtual std::shared_ptr<Transport> connect(const Plan& plan) = 0;
  // The last use of this control channel and its transports, which gives back what MPI has only so many of.
  // Returns whether every rank's calls have finished.
  virtual bool retire() = 0;
  virtual void close() = 0;
  // Ends every rank, without their help.
  virtual void abort(int status) = 0;
};

// What the MPI module exports. The caller owns the result, which hears no message of an earlier one.
extern "C" [[gnu::visibility("default")]] ControlChannel* rehearse_open_control_channel();

}  // namespace rehearse::detail
