#include "record/mpi/probes.h"

#include <unordered_map>

#include "record/mpi/deferred.h"
#include "record/mpi/messages.h"
#include "record/mpi/polls.h"
#include "record/mpi/progress.h"

namespace rehearse::detail::mpi_layer {
namespace {

struct TakenMessage {
  RequestId id;
  CommunicatorPointer communicator;
};

std::unordered_map<MPI_Message, TakenMessage>& taken_messages() {
  static auto* const messages = new std::unordered_map<MPI_Message, TakenMessage>;
  return *messages;
}

class Probe {
 public:
  Probe(CommunicatorPointer communicator, const Address& address, const ProbeResults& results)
      : communicator_(std::move(communicator)), address_(address), results_(results) {}

  int run_without_partner() {
    has_found(MPI_PROC_NULL);
    return report(true);
  }

  int run_blocking() {
    const bool is_wildcard = address_.peer == MPI_ANY_SOURCE;
    const Pick pick = is_wildcard ? next_pick() : Pick{};
    const RequestId id = log(address_, pick.id);
    wait_for_message(pick.forced);
    if (error_ != MPI_SUCCESS) return error_;
    if (is_wildcard) part().act(MpiMatch{id, communicator_->position_of(status_.MPI_SOURCE)});
    remember(id);
    return report(true);
  }

  int run_polling() {
    if (finds_known_message()) {
      if (takes()) remember(log(found(), none<PickId>));
      return report(true);
    }
    Poll poll(communicator_->envelope(address_));
    if (poll.step() == Poll::Step::force) {
      wait_for_message(poll.forced());
    } else if (poll.step() == Poll::Step::fail || !has_found(source(nullptr))) {
      poll.fail();
      return report(false);
    }
    if (error_ != MPI_SUCCESS) return error_;
    poll.succeed();
    remember(log(found(), none<PickId>));
    settle_background_requests();
    return report(true);
  }

 private:
  bool takes() const { return results_.message != nullptr; }
  Address found() const { return {status_.MPI_SOURCE, status_.MPI_TAG}; }

  int source(const ForcedPick* forced) const {
    return address_.peer == MPI_ANY_SOURCE ? source_for(*communicator_, address_.tag, forced) : address_.peer;
  }

  // An error ends the search too.
  bool has_found(int from) {
    int flag = 0;
    error_ = takes()
                 ? REAL(Improbe)(from, address_.tag, communicator_->handle, &flag, results_.message, &status_)
                 : REAL(Iprobe)(from, address_.tag, communicator_->handle, &flag, &status_);
    return flag != 0 || error_ != MPI_SUCCESS;
  }

  void wait_for_message(const ForcedPick* forced) {
    const int from = source(forced);
    wait_until([&] { return has_found(from); });
  }

  // MPI must go on showing a thread what it has shown it once.
  bool finds_known_message() {
    for (const auto& [thread, address] : communicator_->probed)
      if (thread == caller().thread && address.meets(address_)) return has_found(address.peer);
    return false;
  }

  RequestId log(const Address& address, PickId pick) const {
    const auto action = takes() ? MpiMessage::Action::receive : MpiMessage::Action::probe;
    return part().request(MpiMessage{
        call_record(true), action, SendMode::standard, communicator_->envelope(address), {}, pick});
  }

  void remember(RequestId id) {
    if (takes()) {
      forget_probed(*communicator_, found());
      taken_messages()[*results_.message] = {id, communicator_};
      return;
    }
    const std::uint32_t thread = caller().thread.value_or(0);
    for (const Communicator::Probed& known : communicator_->probed)
      if (known.thread == thread && known.address.meets(found())) return;
    communicator_->probed.push_back({thread, found()});
  }

  int report(bool is_found) const {
    if (results_.flag != nullptr) *results_.flag = is_found ? 1 : 0;
    if (is_found) give_status(status_, results_.status);
    if (!is_found && takes()) *results_.message = MPI_MESSAGE_NULL;
    return error_;
  }

  CommunicatorPointer communicator_;
  Address address_;
  ProbeResults results_;
  MPI_Status status_{};
  int error_ = MPI_SUCCESS;
};

Outcome begin_landing(Request& request, std::optional<Buffer> buffer, MPI_Message* message,
                      bool is_blocking) {
  if (!buffer || message == nullptr) return std::nullopt;
  request.kind = Request::Kind::receive;
  if (*message == MPI_MESSAGE_NO_PROC) {
    request.begin_without_partner();
    *message = MPI_MESSAGE_NULL;
    return MPI_SUCCESS;
  }
  if (buffer->bounds().is_null()) return std::nullopt;
  const auto taken = taken_messages().extract(*message);
  if (taken.empty()) return std::nullopt;
  request.communicator = taken.mapped().communicator;
  request.buffer = std::move(*buffer);
  request.begin(taken.mapped().id);
  MpiLanding record{call_record(is_blocking), request.id, request.buffer.data()};
  const bool can_watch = hand_to_call(record.call, request.buffer.runs(), true);
  part().act(record);
  if (!is_blocking && can_watch) watch_buffer(request, request.buffer.runs(), true);
  request.shadow = Shadow(request.buffer.bytes());
  const PackedBytes bytes(request.buffer.bytes());
  return REAL(Imrecv)(request.shadow.data(), bytes.count, bytes.type, message, &request.real);
}

}  // namespace

Outcome probe(const Address& address, MPI_Comm communicator, const ProbeResults& results) {
  CommunicatorPointer known = find_communicator(communicator);
  if (!known || !is_valid_for_receive(*known, address)) return std::nullopt;
  if (address.peer != MPI_PROC_NULL) release_before(Request::Kind::receive, *known, address);
  Probe search(std::move(known), address, results);
  if (address.peer == MPI_PROC_NULL) return search.run_without_partner();
  return results.flag == nullptr ? search.run_blocking() : search.run_polling();
}

Outcome receive_matched(void* buffer, MPI_Count count, MPI_Datatype type, MPI_Message* message,
                        MPI_Status* status) {
  Request request;
  const Outcome outcome = begin_landing(request, Buffer::of(buffer, count, type), message, true);
  if (outcome != MPI_SUCCESS) return outcome;
  wait_for(request);
  give_status(request.status, status);
  return settle(request);
}

Outcome start_receiving_matched(void* buffer, MPI_Count count, MPI_Datatype type, MPI_Message* message,
                                MPI_Request* request) {
  if (request == nullptr) return std::nullopt;
  Request& started = new_request(Request::Kind::receive, request);
  const Outcome outcome = begin_landing(started, Buffer::of(buffer, count, type), message, false);
  keep_if_started(started, outcome.value_or(MPI_ERR_ARG), request);
  return outcome;
}

}  // namespace rehearse::detail::mpi_layer
