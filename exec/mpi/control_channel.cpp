#include "exec/control_channel.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <deque>
#include <map>
#include <thread>

#include "base/error.h"
#include "exec/mpi/bytes.h"
#include "exec/mpi/requests.h"
#include "exec/mpi/transport.h"

namespace rehearse::detail {
namespace {

// No plan can make an MPI call fail, so a failure is the machine's, and the other ranks may be out of reach.
void end_job_on_error(MPI_Comm* /*communicator*/, int* code, ...) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(*code, text.data(), &length);
  std::fprintf(stderr, "error: MPI failed: %s\n", text.data());
  MPI_Abort(MPI_COMM_WORLD, 4);
}

class MpiControlChannel final : public ControlChannel {
 public:
  MpiControlChannel() {
    int has_begun = 0;
    int threading = 0;
    MPI_Initialized(&has_begun);
    if (has_begun == 0) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);
    MPI_Query_thread(&threading);
    if (threading < MPI_THREAD_SERIALIZED) throw MachineError("this MPI cannot be called from two threads");
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_create_errhandler(end_job_on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_dup(MPI_COMM_WORLD, &communicator_);
    MPI_Comm_rank(communicator_, &rank_);
    MPI_Comm_size(communicator_, &size_);
    posted_.resize(size_);
  }

  Rank rank() const override { return id_at<Rank>(rank_); }
  std::uint32_t size() const override { return size_; }

  void send(Rank receiver, Topic topic, std::string bytes) override {
    ++posted_[index(receiver)];
    // On the heap, because a short string's characters move with it.
    auto kept = std::make_unique<std::string>(std::move(bytes));
    const ByteCount extent(kept->size());
    const char* data = kept->data();
    MPI_Isend(data, extent.count(), extent.type(), static_cast<int>(index(receiver)), index(topic),
              communicator_, outgoing_.add(std::move(kept)));
  }

  std::optional<ControlMessage> receive(Topic topic) override {
    outgoing_.reap([](const auto&) {});
    std::deque<Incoming>& queue = incoming_[topic];
    while (std::optional<Arrival> arrival = next_arrival(communicator_, index(topic))) {
      ++taken_;
      queue.push_back({{id_at<Rank>(arrival->sender), std::string(arrival->size, '\0')}});
      arrival->receive(queue.back().message.bytes.data(), &queue.back().request);
    }
    int is_whole = 0;
    if (!queue.empty()) MPI_Test(&queue.front().request, &is_whole, MPI_STATUS_IGNORE);
    if (is_whole == 0) return std::nullopt;
    ControlMessage message = std::move(queue.front().message);
    queue.pop_front();
    return message;
  }

  bool has_messages_in_flight() const override {
    return !outgoing_.empty() ||
           std::ranges::any_of(incoming_, [](const auto& entry) { return !entry.second.empty(); });
  }

  std::shared_ptr<Transport> connect(const Plan& plan) override {
    return transports_.emplace_back(std::make_shared<MpiTransport>(plan, rank()));
  }

  // MPI uses a communicator's number again, so one that a message may yet reach must never be freed.
  bool retire() override {
    drain();
    int is_idle = std::ranges::all_of(transports_, &MpiTransport::is_idle) ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &is_idle, 1, MPI_INT, MPI_MIN, communicator_);
    for (const auto& transport : transports_) {
      if (is_idle == 1) transport->disconnect();
    }
    MPI_Comm_free(&communicator_);
    return is_idle == 1;
  }

  void close() override { MPI_Finalize(); }
  void abort(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }

 private:
  struct Incoming {
    ControlMessage message;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  // Takes in every message that any rank has posted, and throws it away.
  void drain() {
    std::uint64_t due = 0;
    MPI_Reduce_scatter_block(posted_.data(), &due, 1, MPI_UINT64_T, MPI_SUM, communicator_);
    while (taken_ < due || has_messages_in_flight()) {
      for (int topic = 0; topic <= index(Topic::last); ++topic) receive(id_at<Topic>(topic));
      std::this_thread::yield();
    }
  }

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
  Requests<std::unique_ptr<std::string>> outgoing_;
  std::map<Topic, std::deque<Incoming>> incoming_;
  std::vector<std::uint64_t> posted_;  // How many messages, by receiver.
  std::uint64_t taken_ = 0;
  std::vector<std::shared_ptr<MpiTransport>> transports_;
};

}  // namespace

ControlChannel* rehearse_open_control_channel() { return new MpiControlChannel; }

}  // namespace rehearse::detail
