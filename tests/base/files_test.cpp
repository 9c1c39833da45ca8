#include "base/files.h"

#include <gmock/gmock.h>

#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;
using namespace std::string_view_literals;

TEST(Files, TextIsTheSameHoweverItWasSaved) {
  for (const std::string_view bytes : {"a\nb"sv, "a\r\nb"sv, "a\rb"sv,
                                       "\xEF\xBB\xBF"
                                       "a\nb"sv,
                                       "\xFF\xFE"
                                       "a\0\n\0b\0"sv,
                                       "\xFE\xFF\0a\0\n\0b"sv}) {
    EXPECT_EQ(decode_text("f", bytes).source->text(), "a\nb");
  }
}

TEST(Files, AByteThatIsNotTextIsRefusedAtItsPlace) {
  EXPECT_THAT(refusal_of([] { decode_text("f", "a\n\xc3\xa9\xe9"); }), HasSubstr("f:2:2: the byte 0xe9"));
}

TEST(Files, AWorkbookOrACompressedFileIsCalledThat) {
  EXPECT_THAT(refusal_of([] { decode_text("f", "PK\x03\x04\x14"); }), HasSubstr("save the sheet as CSV"));
  EXPECT_THAT(refusal_of([] { decode_text("f", "\x1f\x8b\x08"); }), HasSubstr("gunzip"));
}

TEST(Files, ALargeFileIsRefusedWithTheFlag) {
  const Scratch scratch;
  const std::string path = scratch.write("f", "12345");
  EXPECT_EQ(read_file(path, {5, "bytes", "--flag"}), "12345");
  EXPECT_THAT(refusal_of([&] {
                read_file(path, {4, "bytes", "--flag"});
              }),
              HasSubstr("raise it with --flag"));
}

TEST(Files, WritingKeepsALinkAndLeavesNothingElseBehind) {
  const Scratch scratch;
  std::filesystem::create_symlink(scratch.write("file", "old"), scratch.path("link"));
  write_file(scratch.path("link"), "new");
  EXPECT_EQ(read_file(scratch.path("file"), Limits{}.file_bytes), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch.folder()), {}), 2);
  EXPECT_THAT(refusal_of([&] { write_file(scratch.path("no/folder"), "x"); }), HasSubstr("cannot write"));
}

}  // namespace
}  // namespace rehearse::detail
