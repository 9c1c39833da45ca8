#include "tests/record/logs.h"

namespace rehearse::detail::call_log {
namespace {

using testing::Contains;
using testing::HasSubstr;

TEST(LogHost, AKernelOnTheHostFollowsOnlyTheHostsWaits) {
  const auto log_with = [](const auto& precaution) {
    return log_of([&](TestRank& own) {
      own.all_reduce(1, floats(0, 4));
      own.add(EventRecord{});
      own.add(precaution);
      own.read(3, floats(0, 4), Processor::host);
    });
  };
  EXPECT_EQ(verdict_on(log_with(HostWait{line(2)})), "proved");
  EXPECT_EQ(verdict_on(log_with(StreamWait{.handle = HandleId{0}})), "violated race 1 3");
  EXPECT_THAT(first_finding_in(log_with(Thread{})).help, HasSubstr("torch.cuda.synchronize()"));
}

TEST(LogHost, ACallOnTheHostsMemoryFollowsNoStream) {
  const auto verdict = [](bool is_on_host, std::optional<Backend> backend) {
    return verdict_on(
        log_of([&](TestRank& own) {
          own.add(GroupDeclaration{own.text("cpu"), own.text("cpu"), Backend::gloo, {{0, 2, 1}}});
          own.write(1, floats(0, 4));
          own.add(CollectiveCall{.call = {.stack = line(2), .group = OwnGroupId{1}, .is_on_host = is_on_host},
                                 .pattern = Pattern::all_reduce,
                                 .input = floats(0, 4)});
          own.read(3, floats(0, 4), is_on_host ? Processor::host : Processor::device);
        }),
        backend);
  };
  EXPECT_EQ(verdict(false, {}), "proved");
  EXPECT_EQ(verdict(true, {}), "violated race 1 2");
  EXPECT_EQ(verdict(true, Backend::nccl), "violated race 1 2");
}

TEST(LogHost, UnderNcclsRulesAValueOfAGlooJobHoldsTheHost) {
  const auto last_lane = [](Processor processor) {
    const std::string log = log_of(
        [&](TestRank& own) {
          own.all_reduce(1, floats(0, 4));
          own.read(2, floats(0, 4), processor);
        },
        {2, Backend::gloo});
    EXPECT_EQ(verdict_on(log, Backend::nccl), "proved");
    std::istringstream in(log);
    const Job job = lower_log(in, "job.calls", Backend::nccl, {});
    const RankPlan& own = job.plan.ranks[Rank{0}];
    return own.lanes[own.tasks.items.back().lane].kind;
  };
  EXPECT_EQ(last_lane(Processor::host), LaneKind::stream);
  EXPECT_EQ(last_lane(Processor::host_for_value), LaneKind::host);
}

TEST(LogHost, EveryMemberOfTheParentMakesAGroup) {
  const auto verdict = [](std::uint32_t makers) {
    return verdict_on(log_of([&](TestRank& own) {
      if (own.rank < makers) own.add(GroupMaking{line(1), TestRank::world});
      own.meet();
    }));
  };
  EXPECT_EQ(verdict(2), "proved");
  EXPECT_EQ(verdict(1), "violated hang 1");
}

TEST(LogHost, ATransientWaitOrdersNoAccesses) {
  const auto verdict = [](const std::vector<HostWait>& waits) {
    return verdict_on(log_of([&](TestRank& own) {
      own.meet();
      own.write(1, floats(0, 4), TestRank::side);
      own.add(EventRecord{TestRank::side});
      for (const HostWait& wait : waits) own.add(wait);
      own.write(3, floats(0, 4));
    }));
  };
  for (const HandleId handle : {HandleId{0}, none<HandleId>}) {
    EXPECT_EQ(verdict({{line(2), handle, true}}), "violated race 1 3");
    EXPECT_EQ(verdict({{line(2), handle, true}, {line(2)}}), "proved");
  }
}

TEST(LogHost, ATransientWaitCanCloseACycle) {
  const auto verdict = [](bool waits) {
    return verdict_on(log_of([&](TestRank& own) {
      own.add(GroupDeclaration{own.text("cpu"), own.text("cpu"), Backend::gloo, {{0, 2, 1}}});
      const CollectiveCall on_host{.call = {.stack = line(3), .group = OwnGroupId{1}, .is_on_host = true}};
      own.meet();
      if (own.rank == 1) own.add(on_host);
      own.all_reduce(1, floats(0, 4));
      if (waits) own.add(HostWait{.stack = line(2), .is_transient = true});
      if (own.rank == 0) own.add(on_host);
    }));
  };
  EXPECT_EQ(verdict(false), "proved");
  EXPECT_EQ(verdict(true), "violated hang 1 2 3");
}

TEST(LogThreads, OnlyAHandOverOrdersTwoThreads) {
  const auto log_with = [](bool waits) {
    return log_of([&](TestRank& own) {
      own.meet();
      own.add(KernelLaunch{
          line(1), none<StreamId>, own.text("fill"), {.writes = {floats(0, 4)}}, Processor::host});
      own.add(HandOver{});
      own.add(Thread{1});
      if (waits) own.add(HostWait{line(2), HandleId{0}});
      own.read(3, floats(0, 4), Processor::host);
    });
  };
  EXPECT_EQ(verdict_on(log_with(true)), "proved");
  EXPECT_EQ(verdict_on(log_with(false)), "violated race 1 3");
  EXPECT_THAT(first_finding_in(log_with(false)).help, HasSubstr("two threads"));
}

TEST(LogThreads, OneGroupNeedsAnOrder) {
  const auto log_with = [](bool hands_back, Backend backend) {
    return log_of(
        [&](TestRank& own) {
          own.all_reduce(1, floats(0, 1));
          own.add(HandOver{});
          if (own.rank == 0) own.add(Thread{1});
          own.add(HostWait{.handle = HandleId{0}});
          own.all_reduce(2, floats(4, 2));
          own.add(HandOver{});
          own.add(Thread{0});
          if (hands_back) own.add(HostWait{.handle = HandleId{1}});
          own.all_reduce(3, floats(8, 3));
        },
        {2, backend});
  };
  for (const Backend backend : {Backend::nccl, Backend::gloo, Backend::mpi}) {
    EXPECT_EQ(verdict_on(log_with(true, backend)), "proved");
    EXPECT_EQ(verdict_on(log_with(false, backend)), "inconclusive");
    EXPECT_THAT(check_log(log_with(false, backend)).notes,
                Contains(HasSubstr("as at train.py:3, and nothing fixes")));
  }
}

TEST(LogThreads, GroupsOfTheirOwnNeedNoOrderUnlessAStreamJoinsThem) {
  const auto verdict = [](Backend backend, StreamId stream) {
    return verdict_on(log_of([&](TestRank& own) {
      own.add(GroupDeclaration{own.text("saver"), own.text("saver"), backend, {{0, 2, 1}}});
      const auto save = [&] {
        own.add(Thread{1});
        own.add(CollectiveCall{
            .call = {line(2), stream, OwnGroupId{1}, Manner::blocking, backend == Backend::gloo}});
        own.add(Thread{0});
      };
      if (own.rank == 0 || stream == none<StreamId>) save();
      own.all_reduce(1, floats(0, 4));
      if (own.rank == 1 && stream != none<StreamId>) save();
    }));
  };
  EXPECT_EQ(verdict(Backend::gloo, none<StreamId>), "proved");
  EXPECT_EQ(verdict(Backend::gloo, TestRank::side), "proved");
  EXPECT_EQ(verdict(Backend::nccl, TestRank::side), "proved");
  EXPECT_EQ(verdict(Backend::nccl, none<StreamId>), "inconclusive");
}

TEST(LogThreads, EachThreadsWaitForTheDeviceCounts) {
  EXPECT_EQ(verdict_on(log_of([](TestRank& own) {
              own.all_reduce(1, floats(0, 4));
              own.add(Thread{1});
              own.add(HostWait{line(2)});
              own.add(Thread{0});
              own.add(HostWait{line(3)});
              own.read(4, floats(0, 4), Processor::host);
            })),
            "proved");
}

}  // namespace
}  // namespace rehearse::detail::call_log
