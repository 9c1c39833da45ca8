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

// What has come from the members, in their order.
struct Parts {
  std::vector<std::string> data;
  std::vector<std::string> marks;
};

// A letter is the data, its marks, and the size of those.
std::string letter_of(const Marks* marks, const void* data, std::size_t bytes) {
  const std::string packed = marks ? marks->pack(span_of(data, bytes, false)) : "";
  const std::size_t size = packed.size();
  std::string letter;
  letter.reserve(bytes + size + sizeof size);
  letter.append(static_cast<const char*>(data), bytes).append(packed);
  letter.append(reinterpret_cast<const char*>(&size), sizeof size);
  return letter;
}

void open_letter(std::string letter, std::size_t bytes, Parts& parts) {
  std::size_t size = 0;
  const std::size_t end = letter.size() - letter.copy(reinterpret_cast<char*>(&size), sizeof size,
                                                      letter.empty() ? 0 : letter.size() - sizeof size);
  parts.marks.push_back(letter.substr(end - size, size));
  // Data of another size was meant for another call. Taken for a length, it could fill this machine's memory.
  letter.resize(end - size == bytes ? bytes : 0);
  letter.resize(bytes);
  parts.data.push_back(std::move(letter));
}

// Counts that ranks have sent each other are no one rank's own: each may act on what the other expects.
void mark_as_told(Marks* marks, const Span& span, Element element) {
  if (marks && holds_flags_or_counts(span, dtype_of(element))) marks->history.set(span, Fingerprint::told);
}

void send_shares(const Mailbox& mailbox, Marks* marks, const CollectiveData& data,
                 std::span<const std::string> names, std::size_t bytes) {
  const std::size_t shares = splits_input(data.pattern) ? names.size() : 1;
  const std::size_t share = bytes / shares;
  for (std::size_t i = 0; i < shares; ++i) {
    std::string letter = letter_of(marks, static_cast<const char*>(data.input) + i * share, share);
    if (data.factor) scale({letter.data(), share}, data.element, data.factor);
    mailbox.post(shares > 1 ? names.subspan(i, 1) : names, letter);
  }
  if (!reduces(data.pattern) && data.pattern != Pattern::broadcast)
    mark_as_told(marks, span_of(data.input, bytes, false), data.element);
}

// Returns whether all have come.
bool collect(const Mailbox& mailbox, std::span<const std::string> names, std::size_t bytes, bool gives_up,
             Parts& parts) {
  while (parts.data.size() < names.size()) {
    std::optional<std::string> letter = mailbox.take(names[parts.data.size()]);
    if (!letter && !gives_up) return false;
    open_letter(std::move(letter).value_or(""), bytes, parts);
  }
  return true;
}

// After the output has been written.
void mark_output(Marks& marks, const CollectiveData& data, std::span<const std::string> packed) {
  const std::size_t bytes = data.count * bytes_of(data.element);
  const std::size_t step = reduces(data.pattern) ? 0 : bytes;
  const Span whole = span_of(data.output, step * (packed.size() - 1) + bytes, true);
  marks.clear(whole);
  Fingerprint fingerprint;
  for (std::size_t i = 0; i < packed.size(); ++i)
    fingerprint.add(marks.unpack(packed[i], {whole.first + i * step, whole.first + i * step + bytes}));
  if (!reduces(data.pattern) && data.pattern != Pattern::broadcast)
    return mark_as_told(&marks, whole, data.element);
  if (holds_flags_or_counts(whole, dtype_of(data.element))) marks.history.set(whole, fingerprint.value());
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
  const auto send = [&mailbox = mailbox_, marks = marks_, data, outgoing, bytes = input_bytes(data)] {
    if (!outgoing.empty()) send_shares(mailbox, marks, data, outgoing, bytes);
  };
  return {send, receiver_of(data, std::move(incoming))};
}

// A message is a gather of bytes from one member.
Steps Transport::send(const void* data, std::size_t bytes, int peer, char lane) {
  const std::string outgoing = name(lane, turns_[{lane, peer, Direction::send}]++, position_, peer);
  return {.send = [&mailbox = mailbox_, marks = marks_, outgoing, data, bytes] {
    send_shares(mailbox, marks, {Pattern::gather, data}, {&outgoing, 1}, bytes);
  }};
}

Steps Transport::receive(void* data, std::size_t bytes, int peer, char lane) {
  const std::string incoming = name(lane, turns_[{lane, peer, Direction::receive}]++, peer, position_);
  return {.receive = receiver_of({Pattern::gather, nullptr, data, bytes}, {incoming})};
}

std::function<bool(bool)> Transport::receiver_of(const CollectiveData& data,
                                                 std::vector<std::string> names) const {
  return [&mailbox = mailbox_, marks = marks_, data, names = std::move(names),
          parts = Parts()](bool gives_up) mutable {
    if (names.empty()) return true;
    if (!collect(mailbox, names, data.count * bytes_of(data.element), gives_up, parts)) return false;
    if (reduces(data.pattern)) parts.data = {reduced(parts.data, data.element, data.reduction)};
    write_joined(parts.data, data.output);
    if (marks) mark_output(*marks, data, parts.marks);
    parts = {};
    return true;
  };
}

std::string Transport::name(char lane, std::uint64_t turn, int from, int to) const {
  return key_ + '.' + lane + std::to_string(turn) + '.' + std::to_string(from) + '.' + std::to_string(to);
}

}  // namespace rehearse::detail::gpu
