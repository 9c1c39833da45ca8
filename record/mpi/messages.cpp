#include "record/mpi/messages.h"

#include "record/mpi/attached_buffer.h"
#include "record/mpi/deferred.h"
#include "record/mpi/errors.h"
#include "record/mpi/overlaps.h"
#include "record/mpi/picks.h"
#include "record/mpi/progress.h"

namespace rehearse::detail::mpi_layer {
namespace {

using Kind = Request::Kind;

// How the program's call holds a message's buffer.
enum class Hold : std::uint8_t {
  blocking,
  within_call,  // The log has a call that does not block and a wait, but the program never runs in between.
  in_place,     // The same, and the other half of the call uses the buffer too.
  watched,
};

bool is_valid_for_send(const Communicator& communicator, const Address& address) {
  return (communicator.has(address.peer) || address.peer == MPI_PROC_NULL) && is_valid_tag(address.tag);
}

// Returns whether the arguments are right.
bool describe_message(Request& request, Kind kind, const MessageArguments& message, MPI_Comm communicator) {
  request.kind = kind;
  request.communicator = find_communicator(communicator);
  request.address = {message.peer, message.tag};
  const auto is_valid = kind == Kind::send ? is_valid_for_send : is_valid_for_receive;
  if (!request.communicator || !is_valid(*request.communicator, request.address)) return false;
  std::optional<Buffer> buffer = Buffer::of(message.buffer, message.count, message.type);
  if (!buffer || (message.peer != MPI_PROC_NULL && buffer->bounds().is_null())) return false;
  request.buffer = std::move(*buffer);
  request.function = text_of_call();
  return true;
}

Request* new_message(Kind kind, const MessageArguments& message, MPI_Comm communicator, MPI_Request* handle) {
  if (handle == nullptr) return nullptr;
  Request& request = new_request(kind, nullptr);
  if (!describe_message(request, kind, message, communicator)) {
    delete_request(request);
    return nullptr;
  }
  *handle = request.handle;
  return &request;
}

void log_message(Request& request, Hold hold, PickId pick) {
  const bool is_written = request.kind == Kind::receive;
  MpiMessage record{{caller().stack, request.function, hold == Hold::blocking, {}},
                    is_written ? MpiMessage::Action::receive : MpiMessage::Action::send,
                    request.mode,
                    request.communicator->envelope(request.address),
                    request.buffer.data(),
                    pick};
  const bool is_shared = hold == Hold::in_place && !is_written;
  const bool can_watch = !is_shared && hand_to_call(record.call, request.buffer.runs(), is_written);
  request.begin(part().request(record));
  if (is_written && request.buffer.dense_address() == nullptr)
    note_overlaps(request, {}, request.buffer.runs());
  if (hold == Hold::watched && can_watch) watch_buffer(request, request.buffer.runs(), is_written);
}

int post_send(Request& request) {
  const bool waits = request.mode == SendMode::synchronous || is_synchronised(request.id);
  const bool is_buffered = request.mode == SendMode::buffered;
  request.shadow = request.buffer.packed();
  const PackedBytes bytes(request.buffer.bytes());
  const int code = (waits ? REAL(Issend) : REAL(Isend))(request.shadow.data(), bytes.count, bytes.type,
                                                        request.address.peer, request.address.tag,
                                                        request.communicator->handle, &request.real);
  if (code == MPI_SUCCESS && (!waits || is_buffered)) send_in_background(request);
  if (code == MPI_SUCCESS && waits && is_buffered) hold_buffer_for(request);
  return code;
}

int begin_send(Request& request, Hold hold) {
  if (request.address.peer == MPI_PROC_NULL) {
    request.begin_without_partner();
    return MPI_SUCCESS;
  }
  if (!take_room_for(request)) return raise_error(request.communicator->handle, MPI_ERR_BUFFER);
  log_message(request, hold, none<PickId>);
  note_logged(request);
  if (hold == Hold::watched && recorder::forcing().is_late) {
    defer(request);
    return MPI_SUCCESS;
  }
  delay_send();
  release_before(Kind::send, *request.communicator, request.address);
  return post_send(request);
}

int post_receive(Request& request, int source, bool needs_shadow) {
  forget_probed(*request.communicator, {source, request.address.tag});
  void* target = needs_shadow ? nullptr : request.buffer.dense_address();
  if (target == nullptr) {
    request.shadow = Shadow(request.buffer.bytes());
    target = request.shadow.data();
  }
  const PackedBytes bytes(request.buffer.bytes());
  const int code = REAL(Irecv)(target, bytes.count, bytes.type, source, request.address.tag,
                               request.communicator->handle, &request.real);
  if (code == MPI_SUCCESS && request.address.peer == MPI_ANY_SOURCE) await_match(request);
  return code;
}

int begin_receive(Request& request, Hold hold) {
  const auto [peer, tag] = request.address;
  if (peer == MPI_PROC_NULL) {
    request.begin_without_partner();
    return MPI_SUCCESS;
  }
  const Pick pick = peer == MPI_ANY_SOURCE || hold != Hold::blocking ? next_pick() : Pick{};
  log_message(request, hold, pick.id);
  if (hold == Hold::watched && pick.forced != nullptr && pick.forced->answer.is_nothing) {
    defer(request);
    return MPI_SUCCESS;
  }
  release_before(Kind::receive, *request.communicator, request.address);
  const int source = peer == MPI_ANY_SOURCE ? source_for(*request.communicator, tag, pick.forced) : peer;
  request.is_forced = pick.forced != nullptr && source != MPI_ANY_SOURCE;
  return post_receive(request, source, hold == Hold::watched || hold == Hold::in_place);
}

int finish_receive(Request& request, MPI_Status* status) {
  wait_for(request);
  // Earlier receives have matched first. A rank that crashes soon should have said with what.
  constexpr std::size_t few = 4;
  if (unmatched_receives() <= few) note_matches();
  give_status(request.status, status);
  return settle(request);
}

void log_wait_for_both(const Request& in, const Request& out) {
  MpiWait record{caller().stack, text_of_call(), Quorum::all, {}, none<PickId>};
  for (const Request* half : {&in, &out})
    if (half->id != none<RequestId>) record.requests.push_back(half->id);
  if (!record.requests.empty()) part().act(record);
}

void cancel_receive(Request& request) {
  if (request.is_deferred) {
    drop_deferred(request);
    request.is_done = true;
    PMPI_Status_set_cancelled(&request.status, 1);
  } else if (!request.is_forced && !request.is_done) {
    REAL(Cancel)(&request.real);
    wait_for(request);
  }
  int is_cancelled = 0;
  PMPI_Test_cancelled(&request.status, &is_cancelled);
  if (is_cancelled != 0) {
    request.shadow = Shadow();
    settle(request);
  }
  part().act(MpiAbandon{caller().stack, request.id,
                        is_cancelled != 0 ? MpiAbandon::How::cancelled : MpiAbandon::How::not_cancelled});
}

}  // namespace

Outcome send(SendMode mode, const MessageArguments& message, MPI_Comm communicator) {
  Request request;
  request.mode = mode;
  if (!describe_message(request, Kind::send, message, communicator)) return std::nullopt;
  if (const int code = begin_send(request, Hold::blocking); code != MPI_SUCCESS) return code;
  if (!request.is_done) wait_for(request);
  linger_over(request);
  return settle(request);
}

Outcome receive(const MessageArguments& message, MPI_Comm communicator, MPI_Status* status) {
  Request request;
  if (!describe_message(request, Kind::receive, message, communicator)) return std::nullopt;
  if (const int code = begin_receive(request, Hold::blocking); code != MPI_SUCCESS) return code;
  return finish_receive(request, status);
}

Outcome start_send(SendMode mode, const MessageArguments& message, MPI_Comm communicator,
                   MPI_Request* request) {
  Request* started = new_message(Kind::send, message, communicator, request);
  if (started == nullptr) return std::nullopt;
  started->mode = mode;
  return keep_if_started(*started, begin_send(*started, Hold::watched), request);
}

Outcome start_receive(const MessageArguments& message, MPI_Comm communicator, MPI_Request* request) {
  Request* started = new_message(Kind::receive, message, communicator, request);
  if (started == nullptr) return std::nullopt;
  return keep_if_started(*started, begin_receive(*started, Hold::watched), request);
}

Outcome prepare_send(SendMode mode, const MessageArguments& message, MPI_Comm communicator,
                     MPI_Request* request) {
  Request* prepared = new_message(Kind::send, message, communicator, request);
  if (prepared == nullptr) return std::nullopt;
  prepared->mode = mode;
  prepared->is_persistent = true;
  return MPI_SUCCESS;
}

Outcome prepare_receive(const MessageArguments& message, MPI_Comm communicator, MPI_Request* request) {
  Request* prepared = new_message(Kind::receive, message, communicator, request);
  if (prepared == nullptr) return std::nullopt;
  prepared->is_persistent = true;
  return MPI_SUCCESS;
}

Outcome send_and_receive(const MessageArguments& out, const MessageArguments& in, bool replaces,
                         MPI_Comm communicator, MPI_Status* status) {
  Request sent;
  Request received;
  if (!describe_message(sent, Kind::send, out, communicator)) return std::nullopt;
  if (!describe_message(received, Kind::receive, in, communicator)) return std::nullopt;
  Hold hold = replaces && in.peer != MPI_PROC_NULL ? Hold::in_place : Hold::within_call;
  // The two must share no byte, which the guards can tell.
  const bool may_overlap = !replaces && sent.buffer.bounds().meets(received.buffer.bounds());
  if (const int code = begin_receive(received, may_overlap ? Hold::watched : hold); code != MPI_SUCCESS)
    return code;
  const int send_code = begin_send(sent, hold);
  log_wait_for_both(received, sent);
  wait_for(sent);
  const int receive_code = finish_receive(received, status);
  linger_over(sent);
  if (send_code != MPI_SUCCESS) return send_code;
  return receive_code != MPI_SUCCESS ? receive_code : settle(sent);
}

Outcome start_send_and_receive(const MessageArguments& out, const MessageArguments& in, bool replaces,
                               MPI_Comm communicator, MPI_Request* request) {
  MPI_Request hidden = MPI_REQUEST_NULL;
  Request* sent = new_message(Kind::send, out, communicator, &hidden);
  if (sent == nullptr) return std::nullopt;
  Request* received = new_message(Kind::receive, in, communicator, request);
  if (received == nullptr) {
    delete_request(*sent);
    return std::nullopt;
  }
  received->send_half = sent;
  const int code = begin_receive(*received, Hold::watched);
  if (code != MPI_SUCCESS) return code;
  return begin_send(*sent, replaces && in.peer != MPI_PROC_NULL ? Hold::in_place : Hold::watched);
}

int start_persistent_message(Request& message) {
  return message.kind == Kind::send ? begin_send(message, Hold::watched)
                                    : begin_receive(message, Hold::watched);
}

void post_deferred(Request& message) {
  message.error =
      message.kind == Kind::send ? post_send(message) : post_receive(message, message.address.peer, true);
}

Outcome cancel(MPI_Request* request) {
  if (request == nullptr) return std::nullopt;
  Request* known = find_request(*request);
  if (known == nullptr) return REAL(Cancel)(request);
  if (!known->is_active || known->is_settled) return MPI_SUCCESS;
  if (known->kind == Kind::collective) return raise_error(known->communicator->handle, MPI_ERR_REQUEST);
  if (known->kind == Kind::receive && known->send_half == nullptr) {
    cancel_receive(*known);
    return MPI_SUCCESS;
  }
  part().gap("MPI_Cancel of a send");
  release(*known);
  // One that is buffered is complete, and so it is too late.
  return known->is_done ? MPI_SUCCESS : REAL(Cancel)(&known->real);
}

bool is_valid_for_receive(const Communicator& communicator, const Address& address) {
  return (communicator.has(address.peer) || address.peer == MPI_PROC_NULL ||
          address.peer == MPI_ANY_SOURCE) &&
         (is_valid_tag(address.tag) || address.tag == MPI_ANY_TAG);
}

void forget_probed(Communicator& communicator, const Address& address) {
  std::erase_if(communicator.probed,
                [&](const Communicator::Probed& found) { return found.address.meets(address); });
}

}  // namespace rehearse::detail::mpi_layer
