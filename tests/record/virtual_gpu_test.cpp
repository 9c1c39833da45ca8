#include <gmock/gmock.h>

#include <array>
#include <set>

#include "base/random.h"
#include "record/gpu/memory.h"
#include "record/gpu/nccl/transport.h"
#include "record/gpu/streams.h"
#include "tests/scratch.h"

namespace rehearse::detail::gpu {
namespace {

using testing::ElementsAre;

template <class T>
std::string as_bytes(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

std::set<std::uint64_t> bytes_of_elements(const TensorUse& tensor, std::uint64_t offset) {
  std::set<std::uint64_t> bytes;
  for (std::uint64_t byte = 0; byte < tensor.element_bytes; ++byte) bytes.insert(offset + byte);
  for (std::size_t axis = 0; axis < tensor.sizes.size(); ++axis) {
    for (const std::uint64_t byte : std::exchange(bytes, {})) {
      for (std::int64_t i = 0; i < tensor.sizes[axis]; ++i)
        bytes.insert(byte + i * tensor.strides[axis] * tensor.element_bytes);
    }
  }
  return bytes;
}

TEST(GpuMemory, AnOperandHasJustTheBytesOfItsElements) {
  Part part;
  Memory memory(part);
  const std::vector<char> device(1 << 14);
  memory.add(device.data(), device.size(), 0);
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    std::vector<std::int64_t> sizes(random.below(5));
    std::vector<std::int64_t> strides(sizes.size());
    for (std::int64_t& size : sizes) size = random.below(5);
    for (std::int64_t& stride : strides) stride = random.below(25);
    const TensorUse tensor{
        reinterpret_cast<std::uintptr_t>(&device[8]), false, DType::f16, 2, sizes, strides};
    const Operand operand = memory.operand_of(tensor);
    std::multiset<std::uint64_t> covered;
    for (const Range& range : operand.ranges) {
      for (std::uint64_t i = 0; i < range.count * range.length; ++i)
        covered.insert(range.offset + i / range.length * range.stride + i % range.length);
    }
    ASSERT_EQ(std::set(covered.begin(), covered.end()), bytes_of_elements(tensor, 8)) << round;
    ASSERT_EQ(covered.size(), 2 * operand.count) << round;
  }
}

TEST(GpuMemory, ADeviceHoldsItsCapacityAndNoMore) {
  Part part;
  Memory memory(part);
  EXPECT_TRUE(memory.take(0, 60, 100));
  EXPECT_FALSE(memory.take(0, 41, 100));
  EXPECT_TRUE(memory.take(1, 100, 100));
  memory.give_back(0, 1);
  EXPECT_TRUE(memory.take(0, 41, 100));
}

TEST(GpuWorkQueue, OnlyWorkOnBusyMemoryIsPutOff) {
  WorkQueue queue;
  bool has_come = false;
  std::string done;
  queue.add(0, {{{0, 8, true}}, [&](bool gives_up) { return has_come || gives_up; }});
  queue.add(0, Work::certain({{4, 12, false}}, [&] { done += "reader "; }));
  queue.add(0, Work::certain({{8, 16, false}}, [&] { done += "neighbour "; }));
  queue.add(1, {.spans = {{8, 16, true}}, .ticket = Ticket{7}});
  EXPECT_FALSE(queue.claim_kernel(Ticket{7}));
  EXPECT_FALSE(queue.retry(false));
  has_come = true;
  EXPECT_TRUE(queue.retry(false));
  EXPECT_EQ(done, "neighbour reader ");
  ASSERT_TRUE(queue.has_ready_kernels());
  queue.finish_kernel(queue.take_kernel());
  EXPECT_TRUE(queue.is_empty());
}

class GpuStreams : public testing::Test {
 protected:
  void give_work(CudaStream& stream) {
    streams.issue(stream, [this](CudaStream& running) {
      streams.enqueue(running, Work::certain({}, [this] { ++runs; }));
    });
  }

  Part part;
  WorkQueue queue;
  Streams streams{part, queue};
  int runs = 0;
};

TEST_F(GpuStreams, TheDefaultStreamIsTiedToTheBlockingStreamsOfItsDevice) {
  CudaStream& blocking = streams.create(0, CudaStream::Kind::blocking);
  CudaStream& free = streams.create(0, CudaStream::Kind::non_blocking);
  CudaStream& elsewhere = streams.create(1, CudaStream::Kind::blocking);
  CudaStream& main = streams.of(nullptr);
  for (CudaStream* stream : {&blocking, &free, &elsewhere, &main}) give_work(*stream);
  EXPECT_TRUE(main.clock.has(blocking.clock));
  EXPECT_FALSE(main.clock.has(free.clock));
  EXPECT_FALSE(main.clock.has(elsewhere.clock));
  for (CudaStream* stream : {&blocking, &free}) give_work(*stream);
  EXPECT_TRUE(blocking.clock.has(main.clock));
  EXPECT_FALSE(free.clock.has(main.clock));
}

TEST_F(GpuStreams, AGraphRunsAtEachReplayAndNotAtItsCapture) {
  CudaStream& origin = streams.create(0, CudaStream::Kind::non_blocking);
  CudaStream& side = streams.create(0, CudaStream::Kind::non_blocking);
  CudaEvent event;
  streams.begin_capture(origin);
  give_work(origin);
  streams.record(event, origin);
  streams.wait(side, event);
  give_work(side);
  EXPECT_TRUE(Streams::has_loose_branch(*origin.capture));
  streams.record(event, side);
  streams.wait(origin, event);
  EXPECT_FALSE(Streams::has_loose_branch(*origin.capture));
  const std::shared_ptr<Graph> graph = Streams::end_capture(origin);
  EXPECT_EQ(runs, 0);
  streams.replay(*graph, streams.of(nullptr));
  streams.replay(*graph, streams.of(nullptr));
  EXPECT_EQ(runs, 4);
  EXPECT_TRUE(streams.of(nullptr).clock.has(1, WorkId{4}));
  EXPECT_FALSE(side.capture);
}

TEST(GpuReduce, NarrowTypesRoundToEvenAndOverflow) {
  using Halves = std::initializer_list<std::uint16_t>;
  // 1 + 1; 1 + half a step; one step more + half a step; the largest twice; two subnormals; 1 - 2.
  const std::array f16{as_bytes(Halves{0x3c00, 0x3c00, 0x3c01, 0x7bff, 0x0001, 0x3c00}),
                       as_bytes(Halves{0x3c00, 0x1000, 0x1000, 0x7bff, 0x03ff, 0xc000})};
  EXPECT_EQ(reduced(f16, Element::f16, Reduction::sum),
            as_bytes(Halves{0x4000, 0x3c00, 0x3c02, 0x7c00, 0x0400, 0xbc00}));
  const std::array bf16{as_bytes(Halves{0x3f80, 0x7f80}), as_bytes(Halves{0x4040, 0x3f80})};
  EXPECT_EQ(reduced(bf16, Element::bf16, Reduction::avg), as_bytes(Halves{0x4000, 0x7f80}));
}

TEST(GpuReduce, EveryNarrowNumberSurvivesBeingAlone) {
  for (const auto& [element, largest] : {std::pair(Element::f16, 0x7c00),
                                         {Element::bf16, 0x7f80},
                                         {Element::f8_e4m3, 0x7e},
                                         {Element::f8_e5m2, 0x7c}}) {
    std::string all;
    for (int bits = 0; bits <= largest; ++bits)
      all.append(reinterpret_cast<const char*>(&bits), bytes_of(element));
    EXPECT_TRUE(reduced({&all, 1}, element, Reduction::max) == all) << largest;
  }
}

// What each of three members gets, when member m gives 10 m + 1, 10 m + 2 and so on.
std::vector<std::vector<int>> outcome_of(const Mailbox& mailbox, Pattern pattern) {
  std::vector<std::array<int, 3>> inputs{{1, 2, 3}, {11, 12, 13}, {21, 22, 23}};
  std::vector<std::vector<int>> outputs(3);
  std::vector<Steps> steps;
  for (int member = 0; member < 3; ++member) {
    Transport transport(mailbox, std::string(name_of(pattern)), 3, member);
    CollectiveData data{
        .pattern = pattern, .input = &inputs[member], .count = 1, .element = Element::i32, .root = 1};
    outputs[member].resize(transport.output_bytes(data) / sizeof(int));
    data.output = outputs[member].data();
    steps.push_back(transport.collective(data));
  }
  EXPECT_FALSE(steps[1].receive(false));
  for (const Steps& member : steps) member.send();
  for (const Steps& member : steps) EXPECT_TRUE(member.receive(false));
  return outputs;
}

TEST(GpuTransport, EachCollectiveGivesEachMemberItsShare) {
  const Scratch scratch;
  const Mailbox mailbox(scratch.path(""));
  using Outputs = std::vector<std::vector<int>>;
  EXPECT_EQ(outcome_of(mailbox, Pattern::all_reduce), (Outputs{{33}, {33}, {33}}));
  EXPECT_EQ(outcome_of(mailbox, Pattern::reduce), (Outputs{{}, {33}, {}}));
  EXPECT_EQ(outcome_of(mailbox, Pattern::broadcast), (Outputs{{11}, {11}, {11}}));
  EXPECT_EQ(outcome_of(mailbox, Pattern::reduce_scatter), (Outputs{{33}, {36}, {39}}));
  EXPECT_EQ(outcome_of(mailbox, Pattern::all_gather), (Outputs{{1, 11, 21}, {1, 11, 21}, {1, 11, 21}}));
  EXPECT_EQ(outcome_of(mailbox, Pattern::all_to_all), (Outputs{{1, 11, 21}, {2, 12, 22}, {3, 13, 23}}));
  EXPECT_EQ(outcome_of(mailbox, Pattern::gather), (Outputs{{}, {1, 11, 21}, {}}));
  EXPECT_EQ(outcome_of(mailbox, Pattern::scatter), (Outputs{{11}, {12}, {13}}));
}

TEST(GpuTransport, AMessageOfTheWrongSizeArrivesAsZeros) {
  const Scratch scratch;
  const Mailbox mailbox(scratch.path(""));
  const std::array sent{1, 2, 3};
  std::array got{-1, -1, -1};
  Transport(mailbox, "pair", 2, 0).send(sent.data(), sizeof sent, 1).send();
  EXPECT_TRUE(Transport(mailbox, "pair", 2, 1).receive(got.data(), 2 * sizeof(int), 0).receive(false));
  EXPECT_THAT(got, ElementsAre(0, 0, -1));
}

}  // namespace
}  // namespace rehearse::detail::gpu
