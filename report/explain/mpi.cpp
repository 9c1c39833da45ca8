#include <fmt/core.h>

#include <array>

#include "base/error.h"
#include "base/place_text.h"
#include "base/text.h"
#include "report/explain/explain.h"
#include "report/explain/kinds.h"
#include "report/explain/words.h"

namespace rehearse::detail {
namespace {

std::string mpi_call_text(const causes::MpiCall& call) {
  return fmt::format("rank {}'s {} ({})", index(call.rank), call.function, line_text(call.place));
}

std::string amount_text(const causes::UnlikeData::End& end) {
  return fmt::format("{} in {}", counted(end.elements, "element"), counted(end.bytes, "byte"));
}

bool is_blocking_call(const std::string& function) {
  return !function.starts_with("MPI_I") && !function.ends_with("_init");
}

Explanation overlap_in(const causes::BufferInFlight& buffer) {
  const bool is_read = buffer.use == causes::BufferInFlight::Use::read;
  return {.message = mpi_call_text(buffer.user) + (is_read ? " receives into bytes that it also sends"
                                                           : " receives into some bytes twice"),
          .labels = {{buffer.user.place, is_read ? "sends them" : "writes them once"},
                     {buffer.request.place, fmt::format("and writes them from byte {} of its receive buffer",
                                                        with_commas(buffer.offset))}},
          .reasons = {"MPI may move the parts of one call in any order, so they must not overlap"},
          .help = is_read ? "use two buffers, or MPI_IN_PLACE or MPI_Sendrecv_replace"
                          : "make the displacements, and the datatype's extent, leave room for each block"};
}

}  // namespace

Explanation explanation_of(const causes::UnlikeData& data) {
  using enum causes::UnlikeData::Difference;
  const auto& [giver, taker] = std::tie(data.giver, data.taker);
  const auto label = [&](const causes::UnlikeData::End& end, std::string_view verb) {
    return Label{end.call.place, fmt::format("rank {} {} {}", index(end.call.rank), verb,
                                             data.difference == type ? end.type : amount_text(end))};
  };
  Explanation text{
      .labels = {label(taker, data.is_collective || data.difference == type ? "takes" : "has room for"),
                 label(giver, "gives")}};
  const std::string pair =
      fmt::format("{} pairs with {}", mpi_call_text(taker.call), mpi_call_text(giver.call));
  if (data.difference == type) {
    text.message = pair + ", but their datatypes differ";
    text.reasons = {
        fmt::format("element {} is sent as {} and received as {}", data.element, giver.type, taker.type),
        "MPI needs equal type signatures, and most libraries copy the bits without a word"};
    text.help = "give both ends the same basic types, in the same order";
  } else if (data.is_collective) {
    text.message = pair + ", but their amounts differ";
    text.reasons = {
        "in a collective each member must take exactly what it is given; unlike a receive, it may have no "
        "room to spare"};
    text.help = "make the counts agree, if need be by exchanging them first";
  } else {
    text.message = pair + ", but has too little room";
    text.reasons = {"a message that is longer than its receive is an error, MPI_ERR_TRUNCATE"};
    text.help =
        "make the receive as large as any message that it may match, or probe and then receive from that "
        "source with that tag";
  }
  return text;
}

Explanation explanation_of(const causes::UnlikeCollectives& calls) {
  constexpr std::array<std::string_view, 3> differences{"operation", "root", "reduce op"};
  const auto label = [](const causes::UnlikeCollectives::End& end) {
    return Label{end.call.place, fmt::format("rank {}: {}", index(end.call.rank), end.value)};
  };
  return {
      .message = fmt::format("{} pairs with {}, but they differ in {}", mpi_call_text(calls.odd.call),
                             mpi_call_text(calls.usual.call), differences.at(index(calls.difference))),
      .labels = {label(calls.odd), label(calls.usual)},
      .reasons = {fmt::format(
          "a communicator's collectives pair by position, blocking or not, and each of these is number {}",
          with_commas(calls.position + 1))},
      .help =
          "make the two calls agree, or look above them for a call that one rank skips or makes out of turn"};
}

Explanation explanation_of(const causes::BufferInFlight& buffer) {
  constexpr std::array<std::string_view, 3> verbs{"reads", "writes", "frees"};
  const std::string_view verb = verbs.at(index(buffer.use));
  const causes::MpiCall& user = buffer.user;
  if (user.function == buffer.request.function && is_blocking_call(user.function)) return overlap_in(buffer);
  const std::string subject =
      user.function.empty() ? fmt::format("rank {}", index(user.rank)) : mpi_call_text(user);
  Explanation text{
      .message = fmt::format("{} {} the buffer of its {} ({}) before that has been waited for", subject, verb,
                             buffer.request.function, line_text(buffer.request.place)),
      .labels = {{user.place, buffer.is_seen_later
                                  ? "the buffer has changed by here"
                                  : fmt::format("{} byte {} of it", verb, with_commas(buffer.offset))},
                 {buffer.request.place, buffer.does_request_write
                                            ? "may write it at any time until its wait"
                                            : "may read it at any time until its wait"}},
      .reasons =
          {"only a wait or a successful test completes a request; no barrier and no other message does"},
      .help = "wait for the request first, or give it a buffer of its own"};
  return text;
}

Explanation explanation_of(const causes::UnfinishedRequest& unfinished) {
  return {.message = mpi_call_text(unfinished.request) + " is never completed",
          .labels = {{unfinished.request.place, "starts a request"},
                     {unfinished.finalize, "which is still under way here"}},
          .reasons = {"MPI_Finalize needs every request to be complete, and one that nobody waits for may "
                      "never move its data"},
          .help = "wait for the request, and cancel it first if no message will come"};
}

Explanation explanation_of(const causes::FailsByOrder& order) {
  const Explanation symptom = explain(*order.symptom, Dialect::native);
  return {
      .message = fmt::format("the program fails if {} gets {}", mpi_call_text(order.pick), order.failing),
      .labels = {{order.pick.place, "MPI may choose here"}, symptom.labels.at(0)},
      .reasons = {"then " + symptom.message, "it ends well in a run where this call gets " + order.passing},
      .help = "name the source, or give each phase its own tag, or make the result the same for each order"};
}

}  // namespace rehearse::detail
