#include <fmt/core.h>
#include <gmock/gmock.h>

#include <bitset>

#include "base/random.h"
#include "checker/values/numbers.h"
#include "sim/schedulers/depth_first.h"
#include "sim/tensors.h"
#include "tests/inline_scenario.h"

namespace rehearse::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::set<Kind> faults_of_two_receives(const std::string& whole, const std::string& first,
                                      const std::string& second) {
  return error_kinds(checked(fmt::format(R"(ranks: 2
backend: mpi
program: |
  x = {}
  parts = [{}, {}]
  for h in [isend(part, 1) if rank == 0 else irecv(part, 0) for part in parts]: wait(h)
)",
                                         whole, first, second)));
}

TEST(Views, TwoReceivesRaceJustWhereTheirBytesOverlap) {
  EXPECT_THAT(faults_of_two_receives("zeros(8)", "x[0:4]", "x[2:6]"), ElementsAre(Kind::race));
  EXPECT_THAT(faults_of_two_receives("zeros(8)", "x[0:4]", "x[4:]"), IsEmpty());
  EXPECT_THAT(faults_of_two_receives("zeros(8)", "x[::2]", "x[1::2]"), IsEmpty());
  EXPECT_THAT(faults_of_two_receives("zeros(8)", "x", "x[-1:]"), ElementsAre(Kind::race));
  EXPECT_THAT(faults_of_two_receives("zeros(8)", "x", "x[3:3]"), IsEmpty());
  EXPECT_THAT(faults_of_two_receives("zeros(8)", "x[1::2][1:3]", "joined(x[:3], x[6:])"), IsEmpty());
  EXPECT_THAT(faults_of_two_receives("zeros(8, 'u8')", "strided(x, [1], [1], dtype='f32')", "x[4:]"),
              IsEmpty());
  EXPECT_THAT(faults_of_two_receives("zeros(8, 'u8')", "strided(x, [1], [1], dtype='f32')", "x[3:]"),
              ElementsAre(Kind::race));
}

TEST(Views, ColumnsOfAHugeMatrixCostNothingForEachRow) {
  EXPECT_THAT(faults_of_two_receives("zeros(2**38)", "x[::4096]", "x[1::4096]"), IsEmpty());
  EXPECT_THAT(faults_of_two_receives("zeros(2**38)", "x[7::4096]", "x[2**37:2**37 + 8]"),
              ElementsAre(Kind::race));
}

TEST(Views, RacesAgreeWithCountingElements) {
  constexpr std::uint32_t size = 2048;
  Random random(1);
  int races = 0;
  constexpr int rounds = 400;
  for (int round = 0; round < rounds; ++round) {
    const std::uint32_t row = 2 + random.below(30);
    std::array<std::bitset<size>, 2> elements;
    std::array<std::string, 2> views;
    for (std::size_t side = 0; side < 2; ++side) {
      const std::uint32_t stride = random.below(3) == 0 ? 2 + random.below(30) : row;
      const std::uint32_t length = 1 + random.below(std::min(stride, 4U));
      const std::uint32_t rows = 1 + random.below(40);
      const std::uint32_t offset = random.below(400);
      for (std::uint32_t i = 0; i < rows * length; ++i)
        elements[side][offset + i / length * stride + i % length] = true;
      views[side] = fmt::format("strided(x, [{}, {}], [{}, 1], {})", rows, length, stride, offset);
    }
    const bool overlap = (elements[0] & elements[1]).any();
    races += overlap ? 1 : 0;
    ASSERT_EQ(faults_of_two_receives(fmt::format("zeros({})", size), views[0], views[1]).contains(Kind::race),
              overlap)
        << views[0] << views[1];
  }
  EXPECT_GT(races, rounds / 5);
  EXPECT_LT(races, 4 * rounds / 5);
}

// By terms, and by the numbers of a run.
std::pair<Verdict, bool> judged(const std::string& text) {
  const Job job = job_of(text);
  const PreparedPlan prepared(job.plan);
  DepthFirstScheduler scheduler;
  const Run run = simulate(prepared, Joins(prepared.pairing, Model::unbuffered), scheduler);
  const Inputs inputs(job, 0);
  NumberJudge numbers(job, inputs, Limits{}.tensor_bytes);
  numbers.add(compute_fetches(prepared, run, inputs, Limits{}.tensor_bytes));
  return {checked(text).verdict, numbers.all_agree()};
}

constexpr std::pair right{Verdict::proved, true};
constexpr std::pair wrong{Verdict::violated, false};

TEST(Views, ValuesFollowThem) {
  const auto gathered_in_place = [](const std::string& own) {
    return judged(fmt::format(R"(ranks: 2
program: |
  flat = empty(4)
  copy(feed(f"x{{rank}}", 2), out={0})
  all_gather(flat, flat[2 * rank:2 * rank + 2])
  fetch("y", flat)
reference: |
  fetch("y", concat(feed("x0", 2), feed("x1", 2)))
)",
                              own));
  };
  EXPECT_EQ(gathered_in_place("flat[2 * rank:2 * rank + 2]"), right);
  EXPECT_EQ(gathered_in_place("flat[rank::2]"), wrong);

  const auto transposed = [](const std::string& strides) {
    return judged(fmt::format(R"(ranks: 1
program: |
  fetch("y", copy(strided(feed("x", 6), [3, 2], {})))
reference: |
  x = feed("x", 6)
  fetch("y", concat(*[part(x, i, 6) for i in [0, 3, 1, 4, 2, 5]]))
)",
                              strides));
  };
  EXPECT_EQ(transposed("[1, 3]"), right);
  EXPECT_EQ(transposed("[2, 1]"), wrong);
}

TEST(Views, WhatNoViewWroteIsStillUnwritten) {
  const auto fetching = [](const std::string& part) {
    return error_kinds(checked(
        "ranks: 1\nprogram: |\n  x = empty(4)\n  compute('F', out=x[:3])\n  fetch('y', " + part + ")"));
  };
  EXPECT_THAT(fetching("x[1:3]"), IsEmpty());
  EXPECT_THAT(fetching("x"), ElementsAre(Kind::wrong_value));
}

TEST(Views, AFreeEndsThemToo) {
  EXPECT_THAT(
      error_kinds(checked("ranks: 1\nprogram: |\n  x = zeros(4)\n  y = x[1:]\n  free(x)\n  compute('F', y)")),
      ElementsAre(Kind::race));
}

TEST(Views, MistakesNameTheirCause) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"x[::-1]", "cannot go backwards"},
           {"free(x[:2])", "releases a whole buffer"},
           {"strided(x, [2, 2], [2, 1], 1)", "reaches element 4, but `x` has 4"},
           {"strided(x, [2], [1], dtype='i32')", "only `u8`"},
           {"joined(x, zeros(1, 'i64'))", "dtype of the first"},
           {"fetch('y', strided(zeros(8, 'u8'), [2], [1], dtype='f32'))", "cannot `fetch`"}}) {
    EXPECT_THAT(
        [&text = line] { job_of("ranks: 1\nprogram: |\n  x = zeros(4)\n  " + text); },
        testing::ThrowsMessage<InputError>(testing::AllOf(HasSubstr("test.yaml:5:"), HasSubstr(cause))));
  }
}

TEST(SeveralOutputs, EachIsAValueOfItsOwn) {
  const auto fetching = [](const std::string& output) {
    return judged(fmt::format(R"(ranks: 1
program: |
  x = feed("x", 2)
  a, b = compute("F", x, out=[x, empty(2)])
  fetch("y", {})
reference: |
  fetch("y", compute("F", feed("x", 2), out=[empty(2), empty(2)])[1])
)",
                              output));
  };
  EXPECT_EQ(fetching("b"), right);
  EXPECT_EQ(fetching("a"), wrong);
}

TEST(SeveralOutputs, EachCanRace) {
  EXPECT_THAT(error_kinds(checked(R"(ranks: 1
program: |
  a, b = zeros(), zeros()
  compute("F", out=[a, b])
  with stream("side"): compute("G", b)
)")),
              ElementsAre(Kind::race));
}

TEST(Groups, PartsFollowTheOrderOfTheMembers) {
  const auto gathering = [](const std::string& groups, const std::string& group) {
    return judged(fmt::format(R"(ranks: 3
groups: {}
program: |
  whole = empty(3)
  group = {}
  all_gather(whole, feed(f"x{{rank}}"), group=group)
  mine = empty()
  scatter(mine, whole, 1, group=group)
  fetch("whole", whole)
  fetch(f"mine{{rank}}", mine)
reference: |
  fetch("whole", concat(feed("x2"), feed("x0"), feed("x1")))
  for r in range(3): fetch(f"mine{{r}}", feed(f"x{{r}}"), ranks=[r])
)",
                              groups, group));
  };
  EXPECT_EQ(gathering("{g: {ranks: [2, 0, 1]}}", "'g'"), right);
  EXPECT_EQ(gathering("{}", "new_group('g', [2, 0, 1])"), right);
  EXPECT_EQ(gathering("{g: [2, 0, 1]}", "'g'"), wrong);
}

TEST(Terms, RespectDtypes) {
  const auto verdict = [](const std::string& program, const std::string& reference) {
    return checked(fmt::format("ranks: 1\nprogram: |\n  fetch('y', {})\nreference: |\n  fetch('y', {})",
                               program, reference))
        .verdict;
  };
  const std::string first = "feed('a', dtype='i64')";
  const std::string second = "feed('b', dtype='i64')";
  const auto distributes = [&](const std::string& factor) {
    return verdict(fmt::format("add(scale({0}, {2}), scale({1}, {2}))", first, second, factor),
                   fmt::format("scale(add({}, {}), {})", first, second, factor));
  };
  EXPECT_EQ(distributes("3"), Verdict::proved);
  EXPECT_EQ(distributes("1 / 2"), Verdict::violated);
  EXPECT_EQ(
      verdict("compute('G', compute('F', out=empty(dtype='i8')), out=empty())", "compute('G', compute('F'))"),
      Verdict::violated);
  EXPECT_EQ(verdict("compute('F', feed('a', dtype='i8'), out=empty())", "compute('F', feed('a'))"),
            Verdict::violated);
}

TEST(Terms, ALongMovingAverageIsToldFromAnother) {
  const auto averaging = [](const std::string& decay) {
    const auto script = [](const std::string& factor) {
      return fmt::format(
          "|\n  x = feed('x')\n  for i in range(2000): x = add(scale(x, {}), feed(f'g{{i}}'))\n  fetch('y', "
          "x)\n",
          factor);
    };
    return checked("ranks: 1\nprogram: " + script("0.999") + "reference: " + script(decay)).verdict;
  };
  EXPECT_EQ(averaging("1 - 0.001"), Verdict::proved);
  EXPECT_EQ(averaging("0.998"), Verdict::violated);
}

}  // namespace

}  // namespace rehearse::detail
