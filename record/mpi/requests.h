#pragma once

#include "record/mpi/buffer.h"
#include "record/mpi/communicators.h"
#include "record/mpi/exchange.h"

namespace rehearse::detail::mpi_layer {

// What begins anew each time that a request is started.
struct Attempt {
  RequestId id = none<RequestId>;
  std::uint64_t actions = 0;  // Of the thread, when it had logged this.
  MPI_Request real = MPI_REQUEST_NULL;
  MPI_Request barrier = MPI_REQUEST_NULL;  // That holds a collective back.
  Shadow shadow;
  std::uint64_t ticket = 0;  // Of a send that goes on in the background.
  MPI_Status status{};
  int error = MPI_SUCCESS;

  bool is_active = false;
  bool is_deferred = false;  // The real MPI has not been told of it.
  bool is_done = false;      // For the real MPI.
  // The log has no more to say of it: the program knows that it is complete, or it had no partner.
  bool is_settled = false;
  bool is_watched = false;
  bool is_fatal = false;      // Its error ends the rank.
  bool is_unmatched = false;  // It is from any source, and the log does not say which.
  bool is_forced = false;     // To get a message.
};

// A call that is under way, blocking or not, or a persistent one.
struct Request : Attempt {
  enum class Kind : std::uint8_t { send, receive, collective };

  void begin(RequestId logged);
  // For a message to or from MPI_PROC_NULL.
  void begin_without_partner();

  Kind kind = Kind::collective;
  bool is_persistent = false;
  CommunicatorPointer communicator;
  MPI_Request handle = MPI_REQUEST_NULL;  // The program's.

  // Of a message.
  TextId function = none<TextId>;
  SendMode mode = SendMode::standard;
  Address address;
  Buffer buffer;

  std::unique_ptr<Exchange> exchange;  // Of a collective that works on shadows.
  Request* send_half = nullptr;        // Of MPI_Isendrecv.
  std::uint64_t last_listing = 0;      // To tell if one call is given it twice.
};

// The program's handle is a real persistent request that is never started. So Fortran can convert it, and the
// real MPI passes over it in an array that holds requests of its own too.
Request& new_request(Request::Kind kind, MPI_Request* handle);
// Null for the real MPI's own.
Request* find_request(MPI_Request handle);
void delete_request(Request& request);
// Returns `code`, and takes the request back if that is an error.
int keep_if_started(Request& request, int code, MPI_Request* handle);

// Asks the real MPI whether it is done.
bool test(Request& request);
// For a receive from any source, until it is done.
void await_match(Request& request);
// Logs the sources that can be told by now.
void note_matches();
std::size_t unmatched_receives();

void watch_buffer(Request& request, std::span<const ByteRuns> runs, bool is_written);
void stop_watching_buffers(Request& request);
void stop_watching_all_buffers();
// For a request that is freed. Only another call can tell the program that it is complete, so if none has
// been made since it began, its buffer stays watched until the next.
void watch_freed(Request& request);
void stop_watching_freed();
// Gives the program the data of a request that is done, and returns its error.
int settle(Request& request);

const MPI_Status& empty_status();
// MPI leaves the field for the error alone, except where one call completes several requests.
void give_status(const MPI_Status& status, MPI_Status* to);

}  // namespace rehearse::detail::mpi_layer
