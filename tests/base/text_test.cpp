#include "base/text.h"

#include <gtest/gtest.h>

#include <array>

namespace rehearse::detail {
namespace {

TEST(Text, ControlCharactersAndBadBytesAreEscaped) {
  EXPECT_EQ(printable("a\x1b[31m\n"), "a\\x1b[31m\\x0a");
  EXPECT_EQ(printable("d\xc3\xa9j\xff"), "d\xc3\xa9j\\xff");
  EXPECT_EQ(printable("\xc2\x9b"), "\\x9b");
}

TEST(Text, EveryCharacterEncodesToValidUtf8) {
  for (const char32_t character : {U'a', U'\u00e9', U'\u7b2c', U'\U0001F600'}) {
    std::string text;
    append_character(text, character);
    EXPECT_EQ(character_length(text), text.size());
    EXPECT_EQ(character_count(text), 1U);
  }
  EXPECT_EQ(character_length("\xc0\x80"), 0U);
  EXPECT_EQ(character_length("\xed\xa0\x80"), 0U);
}

TEST(Text, RanksAreWrittenAsRuns) {
  EXPECT_EQ(ranks_text({Rank{3}}), "rank 3");
  EXPECT_EQ(ranks_text({Rank{1}, Rank{0}, Rank{1}}), "ranks 0 and 1");
  EXPECT_EQ(ranks_text({Rank{0}, Rank{1}, Rank{2}, Rank{9}}), "ranks 0-2 and 9");
}

TEST(Text, OnlyANearNameIsSuggested) {
  constexpr std::array<std::string_view, 2> known{"backend", "ranks"};
  EXPECT_EQ(suggestion("bakend", known), "; did you mean `backend`?");
  EXPECT_EQ(suggestion("rnaks", known), "; did you mean `ranks`?");
  EXPECT_EQ(suggestion("colour", known), "");
}

TEST(Text, ShellWordsSurviveSpacesAndQuotes) {
  EXPECT_EQ(shell_word("a/b.trace"), "a/b.trace");
  EXPECT_EQ(shell_word("it's here"), "'it'\\''s here'");
}

}  // namespace
}  // namespace rehearse::detail
