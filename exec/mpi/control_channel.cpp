#include "exec/mpi/control_channel.h"

#include <algorithm>
#include <thread>

#include "exec/mpi/bytes.h"

namespace rehearse::detail {

MpiControlChannel::MpiControlChannel() {
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator_);
  MPI_Comm_rank(communicator_, &rank_);
  MPI_Comm_size(communicator_, &size_);
  posted_.resize(size_);
}

void MpiControlChannel::send(Rank receiver, Topic topic, std::string bytes) {
  ++posted_[index(receiver)];
  // On the heap, because a short string's characters move with it.
  auto kept = std::make_unique<std::string>(std::move(bytes));
  const ByteCount extent(kept->size());
  const char* data = kept->data();
  MPI_Isend(data, extent.count(), extent.type(), static_cast<int>(index(receiver)), index(topic),
            communicator_, outgoing_.add(std::move(kept)));
}

std::optional<ControlMessage> MpiControlChannel::receive(Topic topic) {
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

bool MpiControlChannel::has_messages_in_flight() const {
  return !outgoing_.empty() ||
         std::ranges::any_of(incoming_, [](const auto& entry) { return !entry.second.empty(); });
}

void MpiControlChannel::reset() {
  std::uint64_t due = 0;
  MPI_Reduce_scatter_block(posted_.data(), &due, 1, MPI_UINT64_T, MPI_SUM, communicator_);
  while (taken_ < due || has_messages_in_flight()) {
    for (int topic = 0; topic <= index(Topic::last); ++topic) receive(id_at<Topic>(topic));
    std::this_thread::yield();
  }
  MPI_Barrier(communicator_);
}

}  // namespace rehearse::detail
