#include "record/gpu/nccl/rendezvous.h"

#include <string_view>

namespace rehearse::detail::gpu {
namespace {

// Three lanes of the transport: for the signals of sends, of receives and of collectives.
constexpr std::string_view lanes_of_streams = "stu";
constexpr std::string_view lanes_of_hosts = "hij";

// A call signals to each partner in one lane, and hears from it in another.
struct Partner {
  int position;
  char own_lane;
  char other_lane;
};

std::vector<Partner> partners_of(const NcclCall& call, std::string_view lanes) {
  if (const auto* message = std::get_if<MessageData>(&call.data)) {
    const std::size_t own = message->direction == Direction::send ? 0 : 1;
    return {{message->peer, lanes[own], lanes[1 - own]}};
  }
  std::vector<Partner> partners;
  if (std::get<CollectiveData>(call.data).count == 0) return partners;
  for (int member = 0; member < call.communicator->transport.size(); ++member)
    partners.push_back({member, lanes[2], lanes[2]});
  return partners;
}

Work exchange_of_signals(Transport& transport, const Partner& partner) {
  static char nothing = 0;
  return {.attempt = [send = transport.send(&nothing, 0, partner.position, partner.own_lane).send,
                      receive = transport.receive(&nothing, 0, partner.position, partner.other_lane).receive](
                         bool gives_up) mutable {
    if (send) std::exchange(send, nullptr)();
    return receive(gives_up);
  }};
}

}  // namespace

std::vector<Work> rendezvous_of(std::span<const NcclCall> calls) {
  std::vector<Work> all;
  for (const NcclCall& call : calls) {
    for (const Partner& partner : partners_of(call, lanes_of_streams))
      all.push_back(exchange_of_signals(call.communicator->transport, partner));
  }
  return all;
}

void connect_first_uses(Locked& gpu, std::span<const NcclCall> calls) {
  // The signals are on no stream, so each claims to read this byte, and the host waits until it is free.
  const char pending = 0;
  for (const NcclCall& call : calls) {
    for (const Partner& partner : partners_of(call, lanes_of_hosts)) {
      const bool is_first = call.communicator->connections.emplace(partner.position, partner.own_lane).second;
      if (!is_first || partner.position == call.communicator->transport.position()) continue;
      Work work = exchange_of_signals(call.communicator->transport, partner);
      work.spans = {span_of(&pending, 1, false)};
      gpu->queue.add(no_stream, std::move(work));
    }
  }
  const Span all = span_of(&pending, 1, true);
  gpu.wait_until([&] { return !gpu->queue.is_busy({&all, 1}); });
}

}  // namespace rehearse::detail::gpu
