#pragma once

#include <memory>

#include "exec/control_channel.h"
#include "exec/transport.h"

namespace rehearse::detail {

// This process's use of MPI, from start to end. One thread at a time may call it, its channel and its
// transports. If the network fails, the job ends with exit status 4.
class Session {
 public:
  virtual ~Session() = default;

  virtual ControlChannel& control() = 0;

  // Every rank must call these three, which block until all have. Until `close`, calls that never finished
  // may still touch their memory.
  virtual std::shared_ptr<Transport> connect(const Plan& plan) = 0;
  // Between two runs: drops every control message that is under way, and ends the use of the transports,
  // since MPI has only so many communicators. Returns whether every rank's calls have finished.
  virtual bool reset() = 0;
  virtual void close() = 0;

  // Ends every rank, without their help.
  virtual void abort(int status) = 0;
};

// What the MPI module exports. It blocks until every rank has called it, and the caller owns the result.
extern "C" [[gnu::visibility("default")]] Session* rehearse_open_session();

}  // namespace rehearse::detail
