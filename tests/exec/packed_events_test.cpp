#include "exec/packed_events.h"

#include <gtest/gtest.h>

namespace rehearse::detail {
namespace {

PackedEvents packed(const std::vector<Event>& events) {
  PackedEvents all;
  for (const Event event : events) all.add(event);
  return all;
}

TEST(PackedEvents, ComeBackWhateverTheDistanceBetweenThem) {
  std::vector<Event> events;
  for (const std::uint32_t task : {0U, 31U, 32U, 33U, 4'095U, 4'096U, 1U << 20U, 1U << 31U, 0xFFFF'FFFEU}) {
    for (const Phase phase : {Phase::start, Phase::finish}) {
      events.insert(events.end(), {{TaskId{task}, phase}, {TaskId{task}, phase}, {TaskId{0}, Phase::start}});
    }
  }
  const PackedEvents sent = packed(events);
  std::vector<Event> received;
  PackedEvents({sent.digits().begin(), sent.digits().end()}).append_to(received);
  EXPECT_EQ(received, events);
}

TEST(PackedEvents, TakeOneByteEachForNeighbouringTasks) {
  std::vector<Event> events;
  for (std::uint32_t task = 0; task < 1000; ++task)
    events.insert(events.end(), {{TaskId{task + 5}, Phase::start}, {TaskId{task}, Phase::finish}});
  EXPECT_EQ(packed(events).digits().size(), events.size());
}

}  // namespace
}  // namespace rehearse::detail
