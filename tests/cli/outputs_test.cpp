// No output replaces an input, another output, or a file of another kind.
#include <gmock/gmock.h>

#include "tests/launch.h"

namespace rehearse::detail {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// For each flag that names a file of output, a command that ends in that flag.
std::vector<Words> commands_that_write(const std::string& trace) {
  const std::string job = sample("programs/exchange.yaml");
  const std::string dumps = REHEARSE_SOURCE_DIR "/tests/record/gloo/json";
  return {{"check", job, "--trace"},  {"check", job, "--shrink"},
          {"check", job, "--report"}, {"check", job, "--perfetto"},
          {"sim", job, "--trace"},    {"replay", trace, "--shrink"},
          {"compile", job, "--out"},  {"compile", job, "--dot", "--out"},
          {"test", job, "--junit"},   {"diagnose", dumps, "--perfetto"}};
}

const std::string stored_trace = REHEARSE_SOURCE_DIR "/tests/stored/program_v1.trace";

TEST(Outputs, AFileOfAnotherKindIsRefusedBeforeAnyWork) {
  const Scratch scratch;
  const std::string text = contents_of(sample("programs/exchange_fixed.yaml"));
  const std::string path = scratch.write("mine.yaml", text);
  std::vector<Words> commands = commands_that_write(stored_trace);
  commands.insert(commands.end(), {{"run", "missing.yaml", "--trace"},
                                   {"replay", "missing", "--real", "--trace"},
                                   {"fuzz", "--shrink"},
                                   {"calibrate", "--out"},
                                   {"capture", "--out"}});
  for (const Words& words : commands) {
    const Outcome outcome =
        rehearse(words + Words{path} + (words[0] == "capture" ? Words{"missing.py"} : Words{}));
    EXPECT_EQ(outcome.status, 2) << words[0] << words.back();
    EXPECT_THAT(outcome.err, HasSubstr("would destroy a file that is not"));
    EXPECT_EQ(outcome.out, "");
    EXPECT_EQ(contents_of(path), text);
  }
}

TEST(Outputs, EachReplacesItsOwnKindAndKeepsTheLinkAndTheMode) {
  const Scratch scratch;
  const std::string link = scratch.path("link");
  fs::create_symlink("file", link);
  const std::string hang = scratch.path("hang.trace");
  rehearse({"check", sample("programs/exchange.yaml"), "--trace", hang});
  std::vector<Words> commands = commands_that_write(hang);
  commands.push_back({"run", sample("programs/exchange_fixed.yaml"), "--trace"});
  for (const Words& words : commands) {
    fs::remove(scratch.path("file"));
    fs::permissions(scratch.write("file", ""), fs::perms{0640});
    for (int time = 0; time < 2; ++time)
      EXPECT_EQ(rehearse(words + Words{link}).err, "") << words[0] << words.back();
    EXPECT_TRUE(fs::is_symlink(link));
    EXPECT_GT(fs::file_size(link), 0U) << words[0] << words.back();
    EXPECT_EQ(fs::status(link).permissions(), fs::perms{0640}) << words[0] << words.back();
  }
}

TEST(Outputs, AnInputOfTheSameKindIsKept) {
  const Scratch scratch;
  const std::string plan = scratch.path("plan.yaml");
  const std::string graph = scratch.write(
      "g.yaml", "version: 1\nranks: 1\ngraph: |\n  with placement([0]): fetch('y', feed('x', [2]) * 2)\n");
  ASSERT_EQ(rehearse({"compile", graph, "--out", plan}).status, 0);
  fs::create_hard_link(plan, scratch.path("other.yaml"));
  EXPECT_THAT(rehearse({"compile", plan, "--out", scratch.path("other.yaml")}).err,
              HasSubstr("is being read"));

  const Words fetching{"sim", graph, "--out", scratch.folder()};
  for (int time = 0; time < 2; ++time) ASSERT_EQ(rehearse(fetching).status, 0);
  const std::string fetched = scratch.path("y.rank0.step0.npy");
  const std::string before = contents_of(fetched);
  EXPECT_THAT(rehearse(fetching + Words{"--feed", "x=" + fetched}).err, HasSubstr("is being read"));
  EXPECT_EQ(contents_of(fetched), before);
}

TEST(Outputs, TwoAreNotOneFile) {
  const Scratch scratch;
  const std::string job = sample("programs/exchange.yaml");
  EXPECT_THAT(rehearse({"check", job, "--trace", scratch.path("a"), "--shrink", scratch.path("./a")}).err,
              HasSubstr("names the same file"));
  const Words fetching{"sim", sample("programs/exchange_fixed.yaml"), "--out", scratch.path("new")};
  EXPECT_THAT(rehearse(fetching + Words{"--trace", scratch.path("new")}).err, HasSubstr("that is a folder"));
  EXPECT_EQ(rehearse(fetching + Words{"--trace", scratch.path("new/trace")}).status, 0);
}

TEST(Outputs, MiningReplacesOnlyWhatItWrote) {
  const Scratch scratch;
  const Words mining{"mine", sample("models/blocks.onnx"), "--out", scratch.folder()};
  for (int time = 0; time < 2; ++time) ASSERT_EQ(rehearse(mining).status, 0);
  const std::string file = fs::directory_iterator(scratch.folder())->path().filename() / "scenario.yaml";
  scratch.write(file, "version: 1\n");
  EXPECT_THAT(rehearse(mining).err, HasSubstr("not a mined scenario"));
  EXPECT_EQ(contents_of(scratch.path(file)), "version: 1\n");
}

TEST(Outputs, StandardOutputIsWrittenToAndNotReplaced) {
  const Outcome outcome = rehearse({"test", sample("programs/exchange.yaml"), "--junit", "/dev/stdout"});
  EXPECT_THAT(outcome.out,
              testing::AllOf(testing::StartsWith("ok"), HasSubstr("<testsuite"), HasSubstr("1 passed")));
}

}  // namespace
}  // namespace rehearse::detail
