#include "base/files.h"

#include <gmock/gmock.h>

#include "base/file_ledger.h"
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

TEST(Files, Utf16HasPairsOfSurrogatesAndNoHalves) {
  EXPECT_EQ(decode_text("f", "\xFF\xFE\x3D\xD8\x00\xDE"sv).source->text(), "\U0001F600");
  for (const std::string_view half : {"\x3D\xD8"sv, "\x3D\xD8x\0"sv, "\x00\xDEx\0"sv, "x"sv}) {
    EXPECT_THAT(refusal_of([&] { decode_text("f", std::string("\xFF\xFEx\0"sv).append(half)); }),
                HasSubstr("f:1:2: "));
  }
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
  write_file(scratch.path("link"), "new", FileKind::internal);
  EXPECT_EQ(read_file(scratch.path("file"), Limits{}.file_bytes), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch.folder()), {}), 2);
  EXPECT_THAT(refusal_of([&] { write_file(scratch.path("no/folder"), "x", FileKind::trace); }),
              HasSubstr("cannot write"));
}

constexpr std::string_view a_trace = "rehearse trace 1";

void save(const std::string& path) { write_file(path, a_trace, FileKind::trace); }

TEST(Files, RewritingKeepsTheMode) {
  namespace fs = std::filesystem;
  const Scratch scratch;
  for (const fs::perms mode : {fs::perms{0600}, fs::perms{0666}, fs::perms{0750}}) {
    fs::permissions(scratch.write("file", ""), mode);
    save(scratch.path("file"));
    EXPECT_EQ(fs::status(scratch.path("file")).permissions(), mode);
  }
}

TEST(Files, ALinkToNothingStaysALink) {
  const Scratch scratch;
  std::filesystem::create_symlink("file", scratch.path("link"));
  save(scratch.path("link"));
  EXPECT_TRUE(std::filesystem::is_symlink(scratch.path("link")));
  EXPECT_EQ(read_file(scratch.path("file"), Limits{}.file_bytes), a_trace);
}

TEST(Files, AFileOfAnotherKindIsKept) {
  const Scratch scratch;
  const std::string path = scratch.write("file", "ranks: 2");
  EXPECT_THAT(refusal_of([&] { save(path); }), HasSubstr("a file that is not a trace"));
  EXPECT_EQ(read_file(path, Limits{}.file_bytes), "ranks: 2");
}

TEST(Files, AnInputIsKeptThroughEveryName) {
  const Scratch scratch;
  const std::string input = scratch.write("input", a_trace);
  std::filesystem::create_symlink(input, scratch.path("soft"));
  std::filesystem::create_hard_link(input, scratch.path("hard"));
  for (const char* name : {"input", "./input", "soft", "hard"}) {
    const auto read = [&] { read_file(input, Limits{}.file_bytes); };
    {
      const FileLedger ledger;
      read();
      EXPECT_THAT(refusal_of([&] { save(scratch.path(name)); }), HasSubstr("is being read")) << name;
    }
    FileLedger ledger;
    ledger.reserve("--trace", scratch.path(name), FileKind::trace);
    EXPECT_THAT(refusal_of(read), HasSubstr("is being read")) << name;
  }
}

TEST(Files, TwoOutputsAreNotOneFile) {
  const Scratch scratch;
  std::filesystem::create_symlink("new", scratch.path("link"));
  FileLedger ledger;
  ledger.reserve("--report", scratch.path("new"), FileKind::page);
  EXPECT_THAT(refusal_of([&] { ledger.reserve("--trace", scratch.path("link"), FileKind::trace); }),
              HasSubstr("--report names the same file"));
  EXPECT_THAT(refusal_of([&] { save(scratch.path("link")); }), HasSubstr("--report names the same file"));
}

}  // namespace
}  // namespace rehearse::detail
