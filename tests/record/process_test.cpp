#include <gtest/gtest.h>
#include <sys/resource.h>

#include <array>
#include <csignal>
#include <fstream>
#include <thread>

#include "record/log/log_file.h"
#include "record/process/fail.h"
#include "record/process/part.h"
#include "record/process/stack_cache.h"
#include "tests/scratch.h"

namespace rehearse::detail::recorder {
namespace {

class MappedPart : public testing::Test {
 protected:
  std::vector<char> kinds_written() const {
    std::vector<char> kinds;
    std::ifstream file(path, std::ios::binary);
    read_part(Rank{}, file, [&](const Framed& record) { kinds.push_back(static_cast<char>(record.kind)); });
    return kinds;
  }

  Scratch scratch;
  std::string path = scratch.path("part");
  Status status{};
  Part own;
};

TEST_F(MappedPart, RecordsOfAnySizeAreThereAtOnce) {
  own.open(path.c_str(), status);
  std::vector<std::string> texts;
  for (std::size_t size = 1; size < 3'000'000; size += size / 2 + 1) own.text(texts.emplace_back(size, 'a'));
  std::vector<std::string> read;
  std::ifstream file(path, std::ios::binary);
  read_part(Rank{}, file, [&](const Framed& record) {
    Text text;
    Decoder{record.fields}(text);
    read.emplace_back(text.text);
  });
  EXPECT_TRUE(read == texts);
}

TEST_F(MappedPart, ThreadsGetEachRequestOnce) {
  own.open(path.c_str(), status);
  std::array<std::vector<RequestId>, 2> ids;
  const auto make = [&](std::uint32_t thread, const auto& record) {
    caller().thread = thread;
    for (int i = 0; i < 5000; ++i) ids.at(thread).push_back(own.request(record));
  };
  std::thread first([&] { make(0, MpiMessage{}); });
  std::thread second([&] { make(1, MpiCollective{}); });
  first.join();
  second.join();
  std::array<std::vector<RequestId>, 2> in_file;
  std::uint32_t count = 0;
  for (const char kind : kinds_written()) {
    if (kind != kind_of<Thread>())
      in_file.at(kind == kind_of<MpiMessage>() ? 0 : 1).push_back(RequestId{count++});
  }
  EXPECT_TRUE(ids == in_file);
  EXPECT_EQ(status.progress, 10'000U);
}

TEST_F(MappedPart, AFullOneEndsWithAGapAndStillCounts) {
  own.open(path.c_str(), status, 100);
  for (std::uint32_t i = 0; i < 100; ++i) EXPECT_EQ(own.declare<StreamId>(Stream{}), StreamId{i});
  own.end(none<FrameId>, End::How::finished);
  EXPECT_LT(kinds_written().size(), 40U);
  EXPECT_EQ(kinds_written().back(), kind_of<call_log::Gap>());
  EXPECT_TRUE(status.is_full && status.has_ended);
}

TEST_F(MappedPart, AFileThatCannotGrowIsTheMachinesFailure) {
  const auto fill = [&] {
    const rlimit limit{1U << 18U, 1U << 18U};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, SIG_IGN);
    own.open(path.c_str(), status);
    for (int i = 0; i < 1'000'000; ++i) own.declare<StreamId>(Stream{});
  };
  EXPECT_EXIT(fill(), testing::ExitedWithCode(machine_failure_status), "cannot write the call log");
}

TEST(StackCache, EachReturnAddressMustAgree) {
  std::array<std::uintptr_t, 4> words{10, 20, 30, 40};
  const StackCache::Start start{words.data(), none<FrameId>};
  const auto slots = [&](auto... at) { return std::vector<StackCache::Slot>{&words.at(at)...}; };
  StackCache cache;
  cache.add(start, slots(0U, 1U, 3U), FrameId{1});
  words[2] = 31;
  EXPECT_EQ(cache.find(start), FrameId{1});
  EXPECT_EQ(cache.find({words.data(), FrameId{5}}), std::nullopt);
  words[1] = 21;
  EXPECT_EQ(cache.find(start), std::nullopt);
  cache.add(start, slots(0U, 1U, 2U), FrameId{2});
  EXPECT_EQ(cache.find(start), FrameId{2});
  words[1] = 20;
  EXPECT_EQ(cache.find(start), FrameId{1});
  words[3] = 41;
  EXPECT_EQ(cache.find(start), std::nullopt);
  // The second frame has grown.
  cache.add(start, slots(0U, 2U), FrameId{3});
  EXPECT_EQ(cache.find(start), FrameId{3});
}

}  // namespace
}  // namespace rehearse::detail::recorder
