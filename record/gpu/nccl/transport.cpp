#include "record/gpu/nccl/transport.h"

#include <cstring>
#include <utility>

namespace rehearse::detail::gpu {
namespace {

constexpr bool splits_input(Pattern pattern) {
  return pattern == Pattern::reduce_scatter || pattern == Pattern::all_to_all || pattern == Pattern::scatter;
}

constexpr bool joins_output(Pattern pattern) {
  return pattern == Pattern::all_gather || pattern == Pattern::all_to_all || pattern == Pattern::gather;
}

bool gives(const CollectiveData& data, int member) {
  return !flows_from_root(data.pattern) || member == data.root;
}

bool gets(const CollectiveData& data, int member) {
  return !flows_to_root(data.pattern) || member == data.root;
}

void send_shares(const Mailbox& mailbox, const CollectiveData& data, std::span<const std::string> names,
                 std::size_t bytes) {
  std::string input(static_cast<const char*>(data.input), bytes);
  if (data.factor) scale(input, data.element, data.factor);
  if (!splits_input(data.pattern)) return mailbox.post(names, input);
  const std::size_t share = bytes / names.size();
  for (std::size_t i = 0; i < names.size(); ++i)
    mailbox.post(names.subspan(i, 1), std::string_view(input).substr(i * share, share));
}

// Returns whether all have come.
bool collect(const Mailbox& mailbox, std::span<const std::string> names, std::size_t bytes, bool gives_up,
             std::vector<std::string>& parts) {
  while (parts.size() < names.size()) {
    std::optional<std::string> part = mailbox.take(names[parts.size()]);
    if (!part && !gives_up) return false;
    parts.push_back(std::move(part).value_or(""));
    parts.back().resize(bytes);
  }
  return true;
}

void write_joined(std::span<const std::string> parts, void* output) {
  auto* next = static_cast<char*>(output);
  for (const std::string& part : parts) next += part.copy(next, part.size());
}

}  // namespace

std::size_t Transport::input_bytes(const CollectiveData& data) const {
  return gives(data, position_)
             ? data.count * bytes_of(data.element) * (splits_input(data.pattern) ? size_ : 1)
             : 0;
}

std::size_t Transport::output_bytes(const CollectiveData& data) const {
  return gets(data, position_)
             ? data.count * bytes_of(data.element) * (joins_output(data.pattern) ? size_ : 1)
             : 0;
}

Steps Transport::collective(const CollectiveData& data, char lane) {
  const std::uint64_t turn = turns_[{lane, -1, Direction::send}]++;
  std::vector<std::string> outgoing;
  std::vector<std::string> incoming;
  for (int member = 0; member < size_; ++member) {
    if (gives(data, position_) && gets(data, member)) outgoing.push_back(name(lane, turn, position_, member));
    if (gives(data, member) && gets(data, position_)) incoming.push_back(name(lane, turn, member, position_));
  }
  const auto send = [&mailbox = mailbox_, data, outgoing, bytes = input_bytes(data)] {
    if (!outgoing.empty()) send_shares(mailbox, data, outgoing, bytes);
  };
  const auto receive = [&mailbox = mailbox_, data, incoming,
                        parts = std::vector<std::string>()](bool gives_up) mutable {
    if (!collect(mailbox, incoming, data.count * bytes_of(data.element), gives_up, parts)) return false;
    if (reduces(data.pattern) && !parts.empty()) parts = {reduced(parts, data.element, data.reduction)};
    write_joined(std::exchange(parts, {}), data.output);
    return true;
  };
  return {send, receive};
}

Steps Transport::send(const void* data, std::size_t bytes, int peer, char lane) {
  const std::string outgoing = name(lane, turns_[{lane, peer, Direction::send}]++, position_, peer);
  return {.send = [&mailbox = mailbox_, outgoing, data, bytes] {
    mailbox.post({&outgoing, 1}, {static_cast<const char*>(data), bytes});
  }};
}

Steps Transport::receive(void* data, std::size_t bytes, int peer, char lane) {
  const std::string incoming = name(lane, turns_[{lane, peer, Direction::receive}]++, peer, position_);
  return {.receive = [&mailbox = mailbox_, incoming, data, bytes](bool gives_up) {
    std::vector<std::string> parts;
    if (!collect(mailbox, {&incoming, 1}, bytes, gives_up, parts)) return false;
    write_joined(parts, data);
    return true;
  }};
}

std::string Transport::name(char lane, std::uint64_t turn, int from, int to) const {
  return key_ + '.' + lane + std::to_string(turn) + '.' + std::to_string(from) + '.' + std::to_string(to);
}

}  // namespace rehearse::detail::gpu
