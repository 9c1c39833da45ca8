#include "record/log/parts.h"
#include "tests/record/logs.h"
#include "tests/scratch.h"

namespace rehearse::detail::call_log {
namespace {

using testing::Contains;
using testing::HasSubstr;

std::string part_of(const auto&... records) {
  std::string part(part_header);
  (append_record(part, records), ...);
  return part;
}

// Each rank also has a second file, which is missing unless `ending` is given.
std::string log_from_parts(const std::vector<std::string>& parts, const std::string& ending = {}) {
  const Scratch scratch;
  std::vector<std::vector<std::string>> paths;
  paths.reserve(parts.size());
  for (const std::string& part : parts)
    paths.push_back({scratch.write(std::to_string(paths.size()), part), scratch.path("ending")});
  if (!ending.empty()) scratch.write("ending", ending);
  std::ostringstream log;
  join_parts(paths, log);
  return log.str();
}

std::string member_at(std::uint32_t position, std::uint32_t size, std::vector<std::uint32_t> expected = {}) {
  return part_of(Text{"key"}, Text{"tp"},
                 Membership{TextId{0}, TextId{1}, Backend::nccl, size, position, std::move(expected)},
                 GroupMaking{.parent = OwnGroupId{0}}, CollectiveCall{.call = {.group = OwnGroupId{0}}},
                 End{});
}

TEST(LogParts, PositionsBecomeTheMembersOfAGroup) {
  const std::string log = log_from_parts({member_at(2, 3), part_of(End{}), member_at(0, 3), member_at(1, 3)});
  EXPECT_THAT(scenario_text_of(log), HasSubstr(R"("tp_1": {ranks: [2, 3, 0], backend: nccl})"));
  EXPECT_EQ(verdict_on(log), "proved");
}

TEST(LogParts, AMemberThatNeverJoinsIsTheExpectedOneOrElseALikelyOne) {
  const std::string idle = part_of(End{});
  const auto absent = [](const std::vector<std::string>& parts) {
    return first_finding_in(log_from_parts(parts)).message;
  };
  EXPECT_THAT(absent({member_at(0, 2, {0, 2}), idle, idle}), HasSubstr("that rank 2 never makes"));
  EXPECT_THAT(absent({member_at(0, 3), idle, member_at(1, 3), idle, idle}),
              HasSubstr("that rank 4 never makes"));
  EXPECT_EQ(verdict_on(log_from_parts({member_at(0, 2), idle, ""})), "inconclusive");
}

TEST(LogParts, ARankAtTwoPositionsIsAGap) {
  const std::string log = log_from_parts(
      {part_of(Membership{.size = 2}, Membership{.size = 2, .position = 1}, End{}), part_of(End{})});
  EXPECT_EQ(verdict_on(log), "inconclusive");
  EXPECT_THAT(check_log(log).notes, Contains(HasSubstr("not one to a process")));
  EXPECT_THAT(refusal_of([] { log_from_parts({member_at(1, 1)}); }),
              HasSubstr("record 3 of rank 0: its position"));
}

TEST(LogParts, ThreadsThatMakeNoCallLeaveNoTrace) {
  const CodeFrame frame{.object = TextId{0}, .address = 0x1a2b};
  const auto log_of = [&](const auto&... records) {
    return log_from_parts({part_of(Text{"/gone/solver"}, frame, records..., End{})});
  };
  EXPECT_EQ(log_of(HandOver{}, EventRecord{}, HandOver{}, HandOver{}, StreamWait{.handle = HandleId{1}},
                   Thread{2}, HostWait{.handle = HandleId{3}}),
            log_of(EventRecord{}, HandOver{}, StreamWait{.handle = HandleId{0}}, Thread{2},
                   HostWait{.handle = HandleId{1}}));
}

TEST(LogParts, TheRuntimesFramesAreNotTheUsers) {
  const auto notes_of = [](std::string_view outer) {
    return check_log(log_from_parts({part_of(Text{outer}, Text{"/lib/libc.so.6"},
                                             CodeFrame{.object = TextId{0}, .address = 0x1a2b},
                                             CodeFrame{FrameId{0}, TextId{1}, 0x10},
                                             Gap{FrameId{1}, Gap::Cause::unrecorded, "x"}, End{})}))
        .notes;
  };
  EXPECT_THAT(notes_of("/gone/solver"), Contains(HasSubstr("used `x` at solver+0x1a2b, which")));
  EXPECT_THAT(notes_of("/gone/libmpi_mpifh.so.40"), Contains(HasSubstr("used `x`, which")));
}

TEST(LogParts, TheFirstEndCountsAndStreamsMakeTheBackendNccl) {
  const std::string killed = part_of(End{.how = End::How::died, .detail = "Killed"});
  EXPECT_EQ(log_from_parts({part_of(End{}, Thread{1})}, killed), log_from_parts({part_of(End{})}));
  EXPECT_EQ(log_from_parts({""}, killed), log_from_parts({killed}));
  EXPECT_TRUE(log_from_parts({"", ""}).starts_with("rehearse calls 2 2 gloo\n"));
  EXPECT_TRUE(log_from_parts({"", part_of(Stream{})}).starts_with("rehearse calls 2 2 nccl\n"));
}

}  // namespace
}  // namespace rehearse::detail::call_log
