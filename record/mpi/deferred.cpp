#include "record/mpi/deferred.h"

#include <algorithm>

#include "record/mpi/messages.h"

namespace rehearse::detail::mpi_layer {
namespace {

// In the order in which the program started them.
std::vector<Request*>& deferred_messages() {
  static auto* const messages = new std::vector<Request*>;
  return *messages;
}

// The first of the first `count` that a message would overtake. A receive with any tag tells the order of
// all sends to it.
Request* overtaken(std::size_t count, Request::Kind kind, const Communicator& communicator, Address address) {
  if (kind == Request::Kind::send) address.tag = MPI_ANY_TAG;
  for (Request* earlier : std::span(deferred_messages()).first(count))
    if (earlier->kind == kind && earlier->communicator.get() == &communicator &&
        earlier->address.meets(address))
      return earlier;
  return nullptr;
}

Request* first_late_send() {
  const auto found = std::ranges::find(deferred_messages(), Request::Kind::send, &Request::kind);
  return found != deferred_messages().end() ? *found : nullptr;
}

}  // namespace

void defer(Request& message) {
  message.is_deferred = true;
  deferred_messages().push_back(&message);
}

void release(Request& message) {
  while (message.is_deferred) {
    const std::vector<Request*>& all = deferred_messages();
    const auto before = static_cast<std::size_t>(std::ranges::find(all, &message) - all.begin());
    if (Request* earlier = overtaken(before, message.kind, *message.communicator, message.address)) {
      release(*earlier);
      continue;
    }
    drop_deferred(message);
    post_deferred(message);
  }
}

void release_before(Request::Kind kind, const Communicator& communicator, const Address& address) {
  while (Request* earlier = overtaken(deferred_messages().size(), kind, communicator, address))
    release(*earlier);
}

void drop_deferred(Request& message) {
  message.is_deferred = false;
  std::erase(deferred_messages(), &message);
}

void release_late_sends() {
  while (Request* send = first_late_send()) release(*send);
}

void release_late_sends_after(std::chrono::nanoseconds waited) {
  // A program that needs this at every step must not take for ever.
  static std::chrono::nanoseconds patience = std::chrono::milliseconds(400);
  if (waited < patience || first_late_send() == nullptr) return;
  patience = patience * 3 / 4;
  release_late_sends();
}

}  // namespace rehearse::detail::mpi_layer
