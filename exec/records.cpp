#include "exec/records.h"

#include <span>

#include "runtime/data/agreement.h"

namespace rehearse::detail {
namespace {

struct Header {
  std::uint64_t event_digits;
  std::uint64_t event_count;
  std::uint64_t times;
  Beginning beginning;
  std::uint64_t state;
  std::uint32_t fetches;
  std::uint32_t are_last;
  double seconds;
};

template <class T>
void put(std::string& bytes, std::span<T> values) {
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

template <class T>
void take(std::string_view& bytes, std::span<T> values) {
  ENSURE(values.size_bytes() <= bytes.size());
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(values.data()), values.size_bytes()));
}

}  // namespace

std::string encode(const Records& records) {
  std::string bytes;
  const Header header{records.events.digits().size(),
                      records.event_count,
                      records.times.size(),
                      records.beginning,
                      records.state.size(),
                      static_cast<std::uint32_t>(records.fetches.size()),
                      records.are_last,
                      records.seconds};
  put(bytes, std::span(&header, 1));
  put(bytes, records.events.digits());
  put(bytes, std::span(records.times));
  for (const Fetched& fetched : records.fetches) {
    put(bytes, std::span(&fetched.task, 1));
    put(bytes, std::span(&fetched.step, 1));
    put(bytes, fetched.value.bytes());
  }
  for (const LastValue& last : records.state) {
    put(bytes, std::span(&last.buffer, 1));
    put(bytes, last.value.bytes());
  }
  return bytes;
}

Records decode_records(std::string_view bytes, const Plan& plan, Rank rank) {
  Header header{};
  take(bytes, std::span(&header, 1));
  std::vector<PackedEvents::Digit> events(header.event_digits);
  take(bytes, std::span(events));
  Records records{PackedEvents(std::move(events)),
                  header.event_count,
                  std::vector<std::uint64_t>(header.times),
                  header.beginning,
                  std::vector<Fetched>(header.fetches),
                  std::vector<LastValue>(header.state),
                  header.are_last != 0,
                  header.seconds};
  take(bytes, std::span(records.times));
  const RankPlan& own = plan.ranks[rank];
  for (Fetched& fetched : records.fetches) {
    take(bytes, std::span(&fetched.task, 1));
    take(bytes, std::span(&fetched.step, 1));
    const BufferId buffer = own.inputs_of(std::get<Compute>(own.tasks[fetched.task].work))[0];
    fetched.value = Tensor(stored_type(plan, own.buffers[buffer].type));
    take(bytes, fetched.value.bytes());
  }
  for (LastValue& last : records.state) {
    take(bytes, std::span(&last.buffer, 1));
    last.value = Tensor(stored_type(plan, own.buffers[last.buffer].type));
    take(bytes, last.value.bytes());
  }
  return records;
}

}  // namespace rehearse::detail
