#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "exec/control_channel.h"
#include "exec/mpi/requests.h"

namespace rehearse::detail {

class MpiControlChannel final : public ControlChannel {
 public:
  // Blocks until every rank has come, as does `reset`.
  MpiControlChannel();

  Rank rank() const override { return id_at<Rank>(rank_); }
  std::uint32_t size() const override { return size_; }
  void send(Rank receiver, Topic topic, std::string bytes) override;
  std::optional<ControlMessage> receive(Topic topic) override;
  bool has_messages_in_flight() const override;

  // Drops every message that any rank has sent so far, and none that is sent later.
  void reset();

 private:
  struct Incoming {
    ControlMessage message;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
  Requests<std::unique_ptr<std::string>> outgoing_;
  std::map<Topic, std::deque<Incoming>> incoming_;
  std::vector<std::uint64_t> posted_;  // How many messages, by receiver.
  std::uint64_t taken_ = 0;
};

}  // namespace rehearse::detail
