#include "base/error.h"
#include "base/random.h"
#include "record/log/marks/unspoken.h"
#include "tests/record/logs.h"

namespace rehearse::detail::call_log {
namespace {

using Form = Mark::Form;

std::string refusal_of_marks(const Mark& mark) {
  try {
    check_log(log_of(
        [&](TestRank& own) {
          Mark named = mark;
          if (named.name == none<TextId>) named.name = own.text("x");
          own.add(named);
        },
        {.ranks = 1}));
  } catch (const InputError& error) {
    return error.what();
  }
  return "nothing";
}

TEST(LogMarks, ADamagedOneIsRefused) {
  using testing::HasSubstr;
  EXPECT_EQ(refusal_of_marks({}), "nothing");
  EXPECT_THAT(refusal_of_marks({.stack = line(99)}), HasSubstr("frame"));
  EXPECT_THAT(refusal_of_marks({.name = TextId{99}}), HasSubstr("text"));
  EXPECT_THAT(refusal_of_marks({.form = id_at<Form>(99)}), HasSubstr("record"));
  EXPECT_THAT(refusal_of_marks({.form = Form::fired}), HasSubstr("has not begun"));
  EXPECT_THAT(refusal_of_marks({.form = Form::read, .accesses = {.reads = {floats(15, 2)}}}),
              HasSubstr("leaves its allocation"));
  EXPECT_THAT(refusal_of_marks({.form = Form::feed, .part = {.bytes = 4, .data = "abc"}}),
              HasSubstr("another size"));
  EXPECT_THAT(refusal_of_marks({.form = Form::pop, .host_function = 0}), HasSubstr("no host function"));
  EXPECT_THAT(refusal_of_marks({.host_function = 0}), HasSubstr("launches its host function"));
}

TEST(LogMarks, AnyMarksGetAVerdictOrARefusal) {
  // An actor's lane has a number from the top.
  constexpr std::array<std::uint32_t, 4> threads{0, 1, 2, ~std::uint32_t{0}};
  int judged = 0;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    const std::string log = log_of([&](TestRank& own) {
      const std::array names{none<TextId>, own.text("a"), own.text("\xff\n")};
      for (int i = 0; i < 8; ++i) {
        if (random.below(3) == 0) own.add(Thread{threads.at(random.below(4))});
        Mark mark{line(1 + random.below(9)), id_at<Form>(random.below(index(Form::write) + 1)),
                  names.at(random.below(3)), random.below(3) - std::uint64_t{1}};
        if (random.below(3) == 0) mark.accesses.writes = {floats(random.below(4), 2)};
        if (random.below(3) == 0) mark.part = {{-1}, {2, 0}, 7};
        own.add(mark);
      }
      if (random.below(3) == 0) own.end = End{.how = End::How::stuck};
    });
    try {
      EXPECT_FALSE(summary_of(check_log(log)).empty());
      ++judged;
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("job.calls")) << seed;
    }
  }
  EXPECT_GT(judged, 50);
}

TEST(LogMarks, SleepersOfAStuckRankAreAHang) {
  const auto program = [](TestRank& own) {
    own.add(Mark{.stack = line(1)});
    if (own.rank == 0) return;
    own.add(sleep_at(line(2), 0));
    own.add(sleep_at(line(5), 0));
    own.end = End{.how = End::How::stuck};
  };
  EXPECT_EQ(summary_of(check_log(log_of(program))), "violated hang 2 5");
}

}  // namespace
}  // namespace rehearse::detail::call_log
