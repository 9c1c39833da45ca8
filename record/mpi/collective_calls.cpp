#include "record/mpi/collective_calls.h"

#include "record/mpi/overlaps.h"
#include "record/mpi/progress.h"

namespace rehearse::detail::mpi_layer {
namespace {

void log_collective(Request& request, Exchange& exchange, bool is_blocking) {
  MpiCall& call = exchange.record.call;
  call = {caller().stack, request.function, is_blocking, {}};
  // In place, the input is in the output's buffer.
  const auto& read = exchange.input.read.runs.empty() ? exchange.output.read.runs : exchange.input.read.runs;
  const auto& written = exchange.output.written.runs;
  const bool can_watch_read = hand_to_call(call, read, false);
  const bool can_watch_written = hand_to_call(call, written, true);
  request.begin(part().request(exchange.record));
  note_overlaps(request, exchange.input.read.runs, written);
  if (is_blocking) return;
  const bool has_shadow = exchange.input.shadow.data() != nullptr || exchange.output.shadow.data() != nullptr;
  if (!has_shadow && !(read.empty() && written.empty())) part().act(call_log::Unwatched{call.stack});
  if (can_watch_read && exchange.input.shadow.data() != exchange.output.shadow.data())
    watch_buffer(request, read, false);
  if (can_watch_written && exchange.output.shadow.data() != nullptr) watch_buffer(request, written, true);
}

Request& new_collective(Collective& collective, MPI_Request* handle) {
  Request& request = new_request(Request::Kind::collective, handle);
  request.communicator = collective.communicator();
  request.function = text_of_call();
  request.exchange = std::make_unique<Exchange>(std::move(collective.exchange()));
  return request;
}

bool may_leave_early(const Collective& collective) {
  return recorder::forcing().leaves_collectives_early && collective.takes_nothing();
}

// The request then stands for nothing but its barrier, if it has one.
int start_in_background(Request& request, const RealStart& start) {
  MPI_Request handle = MPI_REQUEST_NULL;
  Request& hidden = new_request(Request::Kind::collective, &handle);
  hidden.communicator = request.communicator;
  hidden.exchange = std::move(request.exchange);
  const int code = start(&hidden.real);
  if (code == MPI_SUCCESS) finish_in_background(hidden);
  return keep_if_started(hidden, code, &handle);
}

}  // namespace

Outcome run_collective(Collective& collective, const RealStart& start, const std::function<int()>& blocking) {
  if (!collective.is_valid()) return std::nullopt;
  const bool leaves_early = may_leave_early(collective) && collective.turn_to_shadows();
  Request request;
  request.communicator = collective.communicator();
  request.function = text_of_call();
  log_collective(request, collective.exchange(), true);
  synchronise(request);
  // Only the real blocking call fails to match another member's call that does not block.
  if (recorder::forcing().synchronises && !recorder::forcing().leaves_collectives_early) {
    wait_for(request);
    return call_blocking(blocking);
  }
  if (leaves_early) {
    request.exchange = std::make_unique<Exchange>(std::move(collective.exchange()));
    request.exchange->copy_in();
  }
  const RealStart& chosen = collective.start_or(start);
  const int code = leaves_early ? start_in_background(request, chosen) : chosen(&request.real);
  if (code != MPI_SUCCESS) return code;
  wait_for(request);
  return settle(request);
}

Outcome start_collective(Collective& collective, MPI_Request* request, const RealStart& start) {
  if (!collective.is_valid() || request == nullptr) return std::nullopt;
  const bool leaves_early = collective.turn_to_shadows() && may_leave_early(collective);
  Request& started = new_collective(collective, request);
  log_collective(started, *started.exchange, false);
  started.exchange->copy_in();
  synchronise(started);
  const RealStart& chosen = collective.start_or(start);
  return keep_if_started(started, leaves_early ? start_in_background(started, chosen) : chosen(&started.real),
                         request);
}

Outcome prepare_collective(Collective& collective, MPI_Request* request, const RealStart& prepare) {
  if (!collective.is_valid() || request == nullptr) return std::nullopt;
  collective.turn_to_shadows();
  Request& prepared = new_collective(collective, request);
  prepared.is_persistent = true;
  // Members must prepare such calls in one order, but may start them in any. So each has a group to itself.
  log_making(prepared.communicator->group, Flow::none, true);
  prepared.exchange->record.group = declare_twin_group(*prepared.communicator);
  return keep_if_started(prepared, call_blocking([&] { return prepare(&prepared.exchange->persistent); }),
                         request);
}

int start_persistent_collective(Request& request) {
  log_collective(request, *request.exchange, false);
  request.exchange->copy_in();
  const int code = REAL(Start)(&request.exchange->persistent);
  request.real = request.exchange->persistent;
  return code;
}

}  // namespace rehearse::detail::mpi_layer
