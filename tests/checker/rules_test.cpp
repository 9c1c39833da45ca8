#include <fmt/core.h>
#include <gmock/gmock.h>

#include "formats/scenario/tasks/write.h"
#include "plan/causes/cause.h"
#include "report/explain/explain.h"
#include "sim/schedulers/depth_first.h"
#include "tests/inline_scenario.h"

namespace rehearse::detail {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

std::string job_text(const std::string& keys, const std::string& program) {
  return fmt::format("ranks: 2\ngroups: {{a: [0, 1], b: [0, 1]}}\n{}\nprogram: |{}", keys, program);
}

std::set<Kind> errors_of(const std::string& keys, const std::string& program) {
  return error_kinds(checked(job_text(keys, program)));
}

std::set<Model> models_of_errors(const Result& result) {
  std::set<Model> models;
  for (const Finding& finding : result.findings) {
    if (finding.severity == Severity::error) models.insert(finding.under.begin(), finding.under.end());
  }
  return models;
}

const std::string crossed_collectives = R"(
  for h in [all_reduce(zeros(), group=g, async_op=True) for g in ("ab" if rank == 0 else "ba")]: wait(h)
)";
const std::string both_groups_used = "\n  for g in 'ab': all_reduce(zeros(), group=g)";

TEST(FirstUse, HoldsTheHostUntilThePartnerGetsThere) {
  const Result cold = checked(job_text("", crossed_collectives));
  EXPECT_THAT(models_of_errors(cold), ElementsAre(Model::first_use));
  EXPECT_THAT(explain(cold.findings.at(0)).notes, Contains(HasSubstr("connected: true")));
  EXPECT_THAT(errors_of("connected: true", crossed_collectives), IsEmpty());
  EXPECT_THAT(errors_of("", both_groups_used + crossed_collectives), IsEmpty());
  EXPECT_THAT(errors_of("backend: gloo", crossed_collectives), IsEmpty());
}

TEST(FirstUse, ConnectsEachDirectionApart) {
  const std::string one_way =
      "\n  for g in 'ab': send(zeros(), 1, group=g) if rank == 0 else recv(empty(), 0, group=g)";
  const auto crossed_from = [](int sender) {
    return fmt::format(
        "\n  for h in [isend(zeros(), 1 - rank, group=g) if rank == {} else irecv(empty(), 1 - rank, group=g)"
        " for g in ('ab' if rank == 0 else 'ba')]: wait(h)",
        sender);
  };
  for (const std::string backend : {"backend: nccl", "backend: nccl-lazy"}) {
    EXPECT_THAT(errors_of(backend, one_way + crossed_from(0)), IsEmpty());
    EXPECT_THAT(models_of_errors(checked(job_text(backend, one_way + crossed_from(1)))),
                ElementsAre(Model::first_use));
  }
}

TEST(FirstUse, TiesOnlyTheFirstUsesOfABatchTogether) {
  const std::string one_side_batches = R"(
  if rank == 0:
    with batch(): send(zeros(), 1); recv(empty(), 1)
  else:
    recv(empty(), 0); send(zeros(), 0)
)";
  EXPECT_THAT(models_of_errors(checked(job_text("", one_side_batches))), Contains(Model::first_use));
  EXPECT_THAT(errors_of("", "\n  send(zeros(), 1) if rank == 0 else recv(empty(), 0)" + one_side_batches),
              IsEmpty());
}

TEST(FirstUse, ARunThatFinishesUnderItServesUnbufferedToo) {
  EXPECT_EQ(checked(job_text("", both_groups_used)).checked.shortcuts.first_use_shared, 1);
  EXPECT_EQ(checked(job_text("", crossed_collectives)).checked.shortcuts.first_use_shared, 0);
}

TEST(FirstUse, OppositeOrdersAfterItAreANote) {
  const auto notes = [](const std::string& program) { return notes_of(checked(job_text("", program))); };
  EXPECT_THAT(notes(both_groups_used + crossed_collectives), Contains(HasSubstr("opposite orders")));
  EXPECT_THAT(notes(both_groups_used + both_groups_used), Not(Contains(HasSubstr("opposite orders"))));
}

TEST(LazyGroups, TheFirstCollectiveOrBatchNeedsEveryHost) {
  EXPECT_THAT(models_of_errors(checked(job_text("backend: nccl-lazy\nconnected: true", crossed_collectives))),
              Contains(Model::buffered));
  const auto pair_batches = [](const std::string& first) {
    return error_kinds(
        checked("ranks: 3\nbackend: nccl-lazy\nprogram: |\n  " + first +
                "\n  if rank < 2:\n    with batch(): send(zeros(), 1 - rank); recv(empty(), 1 - rank)"));
  };
  EXPECT_THAT(pair_batches("pass"), ElementsAre(Kind::hang));
  EXPECT_THAT(pair_batches("barrier()"), IsEmpty());
}

TEST(Barriers, WaitingForOneHoldsTheHost) {
  const auto refilled_after = [](const std::string& call) {
    return errors_of("", "\n  x = feed('x')\n  compute('F', x)\n  " + call + ".wait()\n  fill(x, 'next')");
  };
  EXPECT_THAT(refilled_after("barrier(async_op=True)"), IsEmpty());
  EXPECT_THAT(refilled_after("all_reduce(zeros(), async_op=True)"), ElementsAre(Kind::race));
}

TEST(Gloo, AMessageIsWaitedForExactlyOnce) {
  const auto waiting = [](const std::string& backend, const std::string& waits) {
    return errors_of("backend: " + backend,
                     "\n  h = isend(zeros(), 1) if rank == 0 else irecv(empty(), 0)\n  " + waits);
  };
  EXPECT_THAT(waiting("gloo", "wait(h)"), IsEmpty());

  EXPECT_THAT(waiting("gloo", "stop_early()"), IsEmpty());
  for (const std::string waits : {"pass", "synchronize()", "wait(h); synchronize(h)"}) {
    EXPECT_THAT(waiting("gloo", waits), ElementsAre(Kind::hang));
    EXPECT_THAT(waiting("mpi", waits), IsEmpty());
  }
  EXPECT_THAT(errors_of("backend: gloo", "\n  h = barrier(async_op=True)\n  wait(h); wait(h)"), IsEmpty());
  EXPECT_THAT(errors_of("backend: gloo", R"(
  with batch(async_op=True): handles = [isend(zeros(), 1 - rank), irecv(empty(), 1 - rank)]
  for h in handles: wait(h)
)"),
              IsEmpty());
}

TEST(Gloo, OneWaitForABatchIsOneForEachOfItsMessages) {
  const std::string batch =
      "\n  with batch(async_op=True) as h: first = isend(zeros(), 1 - rank); irecv(empty(), 1 - rank)\n  ";
  EXPECT_THAT(errors_of("backend: gloo", batch + "wait(h)"), IsEmpty());
  for (const std::string waits : {"wait(h); wait(h)", "wait(first); wait(first)", "wait(h); wait(first)"})
    EXPECT_THAT(errors_of("backend: gloo", batch + waits), ElementsAre(Kind::hang)) << waits;
}

TEST(InPlace, ACollectiveMayOverlapOnlyAtItsOwnShareAndNothingWritesTwice) {
  const auto calling = [](const std::string& call) { return errors_of("", "\n  x = zeros(4)\n  " + call); };
  for (const std::string call : {"all_gather(x, x[2 * rank:2 * rank + 2])",
                                 "reduce_scatter(x[2 * rank:2 * rank + 2], x)", "copy(x[:2], out=x[:2])"})
    EXPECT_THAT(calling(call), IsEmpty()) << call;
  for (const std::string call :
       {"all_gather(x, x[:2])", "reduce_scatter(x[1:3], x)", "all_gather(joined(x, x), zeros(4))",
        "all_reduce(joined(x, x))", "compute('K', out=[x[:3], x[1:]])"})
    EXPECT_THAT(calling(call), ElementsAre(Kind::race)) << call;
}

TEST(Gloo, RefusesAMessageToOneself) {
  const std::string program = "\n  h = isend(zeros(), rank)\n  recv(empty(), rank)\n  wait(h)";
  EXPECT_THAT(errors_of("backend: gloo", program), ElementsAre(Kind::mismatch));
  EXPECT_THAT(errors_of("backend: mpi", program), IsEmpty());
  EXPECT_THAT(errors_of("backend: nccl", program), ElementsAre(Kind::hang));
}

TEST(Gloo, AReduceLeavesTheOtherMembersBuffersUnwritten) {
  const std::string program = "\n  x = feed('x')\n  reduce(x, 0)\n  fetch('y', x)";
  EXPECT_THAT(errors_of("backend: gloo", program), ElementsAre(Kind::wrong_value));
  EXPECT_THAT(errors_of("backend: nccl", program), IsEmpty());
}

TEST(Gloo, RefusesAnAverageOfIntegers) {
  EXPECT_THAT(errors_of("backend: gloo", "\n  all_reduce(zeros(1, 'i64'), op='avg')"),
              ElementsAre(Kind::mismatch));
  EXPECT_THAT(errors_of("backend: gloo", "\n  all_reduce(zeros(1, 'bf16'), op='avg')"), IsEmpty());
}

TEST(Strides, OnlyMpiTakesThemInEveryCall) {
  for (const std::string call : {"all_reduce(x[::2])", "send(x[::2], 1) if rank == 0 else recv(x[:2], 0)"}) {
    EXPECT_THAT(errors_of("backend: mpi", "\n  x = zeros(4)\n  " + call), IsEmpty());
    EXPECT_THAT(errors_of("backend: gloo", "\n  x = zeros(4)\n  " + call), ElementsAre(Kind::mismatch));
    EXPECT_THAT(errors_of("backend: nccl", "\n  x = zeros(4)\n  " + call), ElementsAre(Kind::mismatch));
  }
  EXPECT_THAT(
      errors_of("backend: gloo",
                "\n  x = zeros(4)\n  all_gather(empty(4), x[::2])\n  all_reduce(joined(x[:1], x[2:3]))"),
      IsEmpty());
}

TEST(Strides, NcclGathersFromAContiguousBufferAlone) {
  EXPECT_THAT(errors_of("", "\n  all_gather(empty(4), zeros(4)[::2])"), ElementsAre(Kind::mismatch));
  EXPECT_THAT(errors_of("", "\n  all_gather(empty(8)[::2], zeros(2))"), IsEmpty());
}

TEST(Mpi, ABlockingCollectivePairsOnlyWithBlockingOnes) {
  const std::string program =
      "\n  all_reduce(zeros()) if rank == 0 else all_reduce(zeros(), async_op=True).wait()";
  EXPECT_THAT(errors_of("backend: mpi", program), ElementsAre(Kind::mismatch));
  EXPECT_THAT(errors_of("backend: gloo", program), IsEmpty());
}

TEST(Mpi, AReceiveMayBeLargerThanItsMessageAndKeepsTheRest) {
  const auto with_a_message_of = [](const std::string& backend, int count) {
    return errors_of("backend: " + backend, fmt::format(R"(
  x = feed("old", 3)
  if rank == 0: send(feed("new", {}), 1)
  else: recv(x, 0); fetch("y", x)
reference: |
  fetch("y", concat(feed("new", 2), feed("old", 3)[2:]), ranks=[1])
)",
                                                        count));
  };
  EXPECT_THAT(with_a_message_of("mpi", 2), IsEmpty());
  EXPECT_THAT(with_a_message_of("mpi", 4), ElementsAre(Kind::mismatch));
  EXPECT_THAT(with_a_message_of("gloo", 2), ElementsAre(Kind::mismatch));
}

TEST(Mpi, AModeLeavesTheModelNoChoice) {
  const auto errors_of_mode = [](const std::string& mode) {
    return models_of_errors(checked(job_text(
        "backend: mpi", "\n  send(zeros(), 1 - rank, mode='" + mode + "')\n  recv(empty(), 1 - rank)")));
  };
  EXPECT_THAT(errors_of_mode("standard"), ElementsAre(Model::unbuffered));
  EXPECT_THAT(errors_of_mode("synchronous"), UnorderedElementsAre(Model::unbuffered, Model::buffered));
  EXPECT_THAT(errors_of_mode("buffered"), IsEmpty());
}

TEST(Groups, EachFollowsItsOwnBackend) {
  const auto receiving_first_in = [](const std::string& group, const ReadOptions& options = {}) {
    return error_kinds(outcome_of(scenario_of(fmt::format(R"(ranks: 2
groups: {{host: {{ranks: [0, 1], backend: gloo}}}}
program: |
  for h in [irecv(empty(), 1 - rank, group="{0}"), isend(zeros(), 1 - rank, group="{0}")]: wait(h)
)",
                                                          group),
                                              options))
                           .result);
  };
  EXPECT_THAT(receiving_first_in("world"), ElementsAre(Kind::hang));
  EXPECT_THAT(receiving_first_in("host"), IsEmpty());
  EXPECT_THAT(receiving_first_in("host", {.backend = Backend::nccl}), ElementsAre(Kind::hang));
}

TEST(Groups, MakingOneIsACollective) {
  EXPECT_THAT(errors_of("backend: mpi", "\n  barrier(group=new_group('own', [rank]))"), IsEmpty());
  EXPECT_THAT(errors_of("backend: mpi", "\n  if rank == 0: new_group('own', [0])"), ElementsAre(Kind::hang));
  EXPECT_THAT(errors_of("backend: mpi", "\n  new_group('own', [0]) if rank == 0 else barrier()"),
              ElementsAre(Kind::mismatch));
  EXPECT_THAT(errors_of("", "\n  new_group('g', choose([[0, 1], [1, 0]]))"), ElementsAre(Kind::mismatch));
  const Result result = checked(job_text("", "\n  new_group('g', [rank, 1 - rank])"));
  ASSERT_EQ(result.findings.size(), 1);
  EXPECT_NE(cause_if<causes::DifferingGroups>(result.findings[0]), nullptr);
}

TEST(Pairings, AMatchChangesWhatAWildcardReceives) {
  const std::string text = R"(ranks: 3
backend: mpi
program: |
  if rank == 0:
    recv(empty(), 1, wildcard=True)
    recv(empty(), 2)
  else:
    send(zeros(), 0)
)";
  EXPECT_EQ(checked(text).verdict, Verdict::inconclusive);
  const Job job = job_of(text);
  const auto ending_with = [&](std::span<const Match> matches) {
    const PreparedPlan prepared(job.plan, matches);
    DepthFirstScheduler scheduler;
    return simulate(prepared, Joins(prepared.pairing, Model::buffered), scheduler).ending;
  };
  const ChannelId channel = job.plan.ranks[Rank{0}].messages[0].channel;
  EXPECT_EQ(ending_with({}), Ending::finished);
  EXPECT_EQ(ending_with(std::array{Match{PartyId{0}, Rank{2}, channel}}), Ending::stuck);
}

TEST(PrintedPlans, KeepViewsModesAndGroups) {
  const Job job = job_of(R"(ranks: 2
groups: {back: {ranks: [1, 0], backend: mpi}}
program: |
  x = feed("x", 8)
  compute("F", x[:2], out=[x[2:4], x[4::2]])
  all_reduce(x[:4], group=new_group("made", [1, 0]))
  synchronize()
  send(x[:2], 1, group="back", mode="buffered") if rank == 0 else recv(x[4:], 0, group="back")
  barrier(group="back", async_op=True).wait()
  stop_early(died=rank == 0)
)");
  const std::string text = as_tasks_scenario(job, {});
  const Scenario printed = read_scenario(std::make_shared<const Source>("printed.yaml", text), {});
  const Job again = printed.lower({});
  EXPECT_FALSE(printed.is_connected);
  EXPECT_EQ(as_tasks_scenario(again, {}), text);
  for (const Rank rank : job.plan.ranks.ids()) {
    EXPECT_EQ(again.plan.ranks[rank].ranges.size(), job.plan.ranks[rank].ranges.size());
    EXPECT_EQ(again.plan.ranks[rank].extent, job.plan.ranks[rank].extent);
    EXPECT_EQ(again.plan.ranks[rank].messages.back().rules, job.plan.ranks[rank].messages.back().rules);
  }
}

TEST(HeldBuffers, CountWhileAVariableReachesThem) {
  const auto under_limit = [](const std::string& program) {
    return errors_of("backend: gloo\nmemory_limit: 1000", "\n  " + program);
  };
  const std::string each = "for i in range(8):\n    x = zeros(100)\n    all_reduce(x)\n    ";
  EXPECT_THAT(under_limit("xs = [zeros(100) for i in range(8)]\n  for x in xs: all_reduce(x)"),
              ElementsAre(Kind::memory));
  EXPECT_THAT(under_limit("def make():\n    x = zeros(100)\n    return x\n  xs = [make() for i in range(8)]"),
              ElementsAre(Kind::memory));
  EXPECT_THAT(under_limit("kept = {}\n  " + each + "kept[i] = (x[:1],)"), ElementsAre(Kind::memory));
  EXPECT_THAT(under_limit("kept = []\n  " + each + "kept.append(x); free(x)"), IsEmpty());
  EXPECT_THAT(under_limit(each + "last = x"), IsEmpty());
  const std::string start = "h = all_reduce(zeros(100), async_op=True); kept.append(h)";
  EXPECT_THAT(under_limit("kept = []\n  for i in range(8): " + start + "; wait(h)"), IsEmpty());
  EXPECT_THAT(errors_of("memory_limit: 1000", "\n  kept = []\n  for i in range(8): " + start),
              ElementsAre(Kind::memory));
}

}  // namespace

}  // namespace rehearse::detail
