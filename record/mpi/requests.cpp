#include "record/mpi/requests.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "record/mpi/errors.h"

namespace rehearse::detail::mpi_layer {
namespace {

struct KnownRequests {
  std::unordered_map<MPI_Request, Request> by_handle;
  std::vector<Request*> unused;
  std::deque<Request*> unmatched;
  RequestId freed = none<RequestId>;  // Its buffer is still watched.
};

KnownRequests& known_requests() {
  static auto* const known = new KnownRequests;
  return *known;
}

void stop_awaiting_match(Request& request) {
  if (!std::exchange(request.is_unmatched, false)) return;
  auto& unmatched = known_requests().unmatched;
  unmatched.erase(std::ranges::find(unmatched, &request));
}

void log_match(Request& request) {
  stop_awaiting_match(request);
  int is_cancelled = 0;
  PMPI_Test_cancelled(&request.status, &is_cancelled);
  if (is_cancelled == 0 && request.communicator->has(request.status.MPI_SOURCE))
    part().act(MpiMatch{request.id, request.communicator->position_of(request.status.MPI_SOURCE)});
}

bool has_ended(Request& request, MPI_Request& real, MPI_Status* status) {
  if (real == MPI_REQUEST_NULL) return true;
  const PostponedError postponed(request.is_fatal);
  int is_complete = 0;
  request.error = REAL(Test)(&real, &is_complete, status);
  if (is_complete == 0 && request.error == MPI_SUCCESS) return false;
  real = MPI_REQUEST_NULL;
  return true;
}

std::uint64_t bytes_received(const Request& request) {
  MPI_Count bytes = 0;
  PMPI_Get_elements_x(&request.status, MPI_BYTE, &bytes);
  // After a truncation the status may give the whole message.
  return std::min(static_cast<std::uint64_t>(std::max<MPI_Count>(bytes, 0)), request.buffer.bytes());
}

}  // namespace

void Request::begin(RequestId logged) {
  static_cast<Attempt&>(*this) = Attempt{};
  id = logged;
  actions = caller().actions;
  is_active = true;
  status = empty_status();
}

void Request::begin_without_partner() {
  begin(none<RequestId>);
  is_done = is_settled = true;
  if (kind == Kind::receive) status.MPI_SOURCE = MPI_PROC_NULL;
}

Request& new_request(Request::Kind kind, MPI_Request* handle) {
  KnownRequests& known = known_requests();
  if (known.unused.empty()) {
    MPI_Request token = MPI_REQUEST_NULL;
    REAL(Recv_init)(nullptr, 0, MPI_BYTE, 0, 0, own_self(), &token);
    known.unused.push_back(&known.by_handle[token]);
    known.unused.back()->handle = token;
  }
  Request& request = *known.unused.back();
  known.unused.pop_back();
  request.kind = kind;
  if (handle != nullptr) *handle = request.handle;
  return request;
}

Request* find_request(MPI_Request handle) {
  auto& by_handle = known_requests().by_handle;
  const auto known = by_handle.find(handle);
  return known != by_handle.end() ? &known->second : nullptr;
}

void delete_request(Request& request) {
  stop_awaiting_match(request);
  stop_watching_buffers(request);
  // Freeing the communicator may call the program back, so that comes last.
  const Request old = std::exchange(request, {});
  request.handle = old.handle;
  known_requests().unused.push_back(&request);
}

int keep_if_started(Request& request, int code, MPI_Request* handle) {
  if (code != MPI_SUCCESS) {
    delete_request(request);
    *handle = MPI_REQUEST_NULL;
  }
  return code;
}

bool test(Request& request) {
  if (request.is_done) return true;
  if (request.is_deferred || !has_ended(request, request.barrier, MPI_STATUS_IGNORE)) return false;
  if (!has_ended(request, request.real, &request.status)) return false;
  request.is_done = true;
  if (request.is_unmatched) log_match(request);
  return true;
}

void await_match(Request& request) {
  request.is_unmatched = true;
  known_requests().unmatched.push_back(&request);
}

void note_matches() {
  const auto& unmatched = known_requests().unmatched;
  for (std::size_t i = 0; i < unmatched.size();)
    if (!test(*unmatched[i])) ++i;
}

std::size_t unmatched_receives() { return known_requests().unmatched.size(); }

void watch_buffer(Request& request, std::span<const ByteRuns> runs, bool is_written) {
  if (request.id == none<RequestId>) return;
  recorder::watch(request.id, runs, is_written);
  request.is_watched = true;
}

void stop_watching_buffers(Request& request) {
  if (std::exchange(request.is_watched, false)) recorder::stop_watching(request.id);
}

void stop_watching_all_buffers() {
  std::vector<Request*> watched;
  for (auto& [handle, request] : known_requests().by_handle)
    if (request.is_watched) watched.push_back(&request);
  std::ranges::sort(watched, {}, &Request::id);
  for (Request* request : watched) stop_watching_buffers(*request);
}

void watch_freed(Request& request) {
  if (request.actions == caller().actions && std::exchange(request.is_watched, false))
    known_requests().freed = request.id;
  stop_watching_buffers(request);
}

void stop_watching_freed() {
  if (RequestId& freed = known_requests().freed; freed != none<RequestId>)
    recorder::stop_watching(std::exchange(freed, none<RequestId>));
}

int settle(Request& request) {
  if (std::exchange(request.is_settled, true)) return request.error;
  stop_watching_buffers(request);
  if (request.is_fatal) {
    note_matches();
    end_with_code(request.error);
  }
  if (request.exchange) request.exchange->copy_out();
  if (request.kind == Request::Kind::receive && request.shadow.data() != nullptr)
    request.buffer.unpack(request.shadow, bytes_received(request));
  request.shadow = Shadow();
  return request.error;
}

const MPI_Status& empty_status() {
  static const MPI_Status empty = [] {
    MPI_Status status{};
    MPI_Request null = MPI_REQUEST_NULL;
    REAL(Wait)(&null, &status);
    return status;
  }();
  return empty;
}

void give_status(const MPI_Status& status, MPI_Status* to) {
  if (to == MPI_STATUS_IGNORE || to == nullptr) return;
  const int error = to->MPI_ERROR;
  *to = status;
  to->MPI_ERROR = error;
}

}  // namespace rehearse::detail::mpi_layer
