// Runs the built program as a user would, without real ranks.
#include <gmock/gmock.h>

#include "formats/npy.h"
#include "tests/launch.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

const std::string exchange = sample("programs/exchange.yaml");

Json json_for(const Words& arguments) { return json_from(Words{REHEARSE_PROGRAM} + arguments); }

TEST(Usage, MistakesExitTwoAndSayWhy) {
  for (const auto& [words, cause] : std::map<Words, std::string>{
           {{"chek", exchange}, "did you mean `check`"},
           {{"check"}, "needs a FILE"},
           {{"check", exchange, "--stict"}, "did you mean `--strict`"},
           {{"check", exchange, "--strict", "--assume", "buffered"}, "give it no --assume"},
           {{"check", exchange, "--max-file-bytes", "0.1kB"}, "limit of 100 bytes"},
           {{"fuzz", sample("schedules/1f1b_2_ranks.csv"), "--ranks", "3"}, "only to a scenario"},
           {{"check", exchange, "--budget", "soon"}, "30s"},
           {{"check", exchange, "--memory-limit", "lots"}, "80GiB"},
           {{"check", exchange, "--sweep", "n=3..1"}, "rising"},
           {{"check", exchange, "--shrink", exchange}, "would destroy"},
           {{"check", "missing.yaml"}, "No such file"},
           {{"replay", exchange}, "not a trace"},
           {{"fuzz", exchange, "--sweep", "n=1..3"}, "no param `n`"},
           {{"fuzz", exchange, "--vary", "depth"}, "did you mean `depths`"}}) {
    const Outcome outcome = rehearse(words);
    EXPECT_EQ(outcome.status, 2) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(json_for(words)["error"].value("message", ""), HasSubstr(cause));
  }
}

TEST(Usage, EveryCommandHasHelpWithExamples) {
  for (const std::string command : {"check", "sim", "run", "replay", "compile", "test", "fuzz", "mine"})
    EXPECT_THAT(rehearse({command, "--help"}).out, HasSubstr("Examples:\n  rehearse " + command));
}

TEST(CheckCommand, AFeedDecidesAModelsShapes) {
  const Scratch scratch;
  const std::string model = sample("models/blocks.onnx");
  write_npy(scratch.path("x.npy"), Tensor(TensorType{DType::f32, {6, 8}}));
  EXPECT_EQ(rehearse({"check", model}).status, 2);
  const Json result = json_for({"check", model, "--feed", "x=" + scratch.path("x.npy")});
  EXPECT_EQ(result["verdict"], "proved");
  EXPECT_THAT(result["notes"].dump(), HasSubstr("only decides a model's shapes"));
}

TEST(TestCommand, EverySampleIsAsItSays) {
  const Json result = json_for({"test", sample("")});
  EXPECT_EQ(result["failed"], 0) << rehearse({"test", sample("")}).out;
  EXPECT_GT(result["passed"], 60);
}

TEST(TestCommand, ReportsAWrongExpectationAsJunit) {
  const Scratch scratch;
  scratch.write("<a>.yaml", "version: 1\nranks: 1\nexpect: hang\nprogram: pass\n");
  EXPECT_EQ(rehearse({"test", scratch.folder(), "--junit", scratch.path("out.xml")}).status, 1);
  EXPECT_THAT(contents_of(scratch.path("out.xml")),
              HasSubstr("&lt;a&gt;.yaml\">\n    <failure message=\"expected hang, got proved\""));
}

TEST(TestCommand, FindsSchedulesWithTabs) {
  const Scratch scratch;
  scratch.write("cycle.tsv", "0F0\t0B0\t0F1\t0B1\n1F0\t1F1\t1B0\t1B1\n");
  EXPECT_EQ(json_for({"test", scratch.folder()})["failed"], 1);
}

TEST(Check, PointsAtAnEdgeOfDepthZero) {
  EXPECT_THAT(rehearse({"check", sample("bugs/last_stage_has_no_credit.yaml")}).out,
              HasSubstr("this edge has depth 0"));
}

TEST(Sim, ShallowTickEdgesCostTime) {
  const auto makespan = [](const std::string& name) {
    return json_for({"sim", sample("bugs/" + name)})["makespan"].get<double>();
  };
  EXPECT_GT(makespan("shallow_tick_edges.yaml"), 1.5 * makespan("shallow_tick_edges_fixed.yaml"));
}

TEST(Sweep, NamesAndShrinksTheSmallestFailingSetting) {
  const Scratch scratch;
  const Json result = json_for({"check", sample("search/whichever_is_ready.yaml"), "--sweep", "stages=4..7",
                                "--shrink", scratch.path("small.yaml")});
  EXPECT_EQ(result["smallest_failing"], (Json{{"stages", 6}}));
  EXPECT_EQ(result["sweep"].size(), 4);
  EXPECT_EQ(result["shrunk"]["ranks"], 2);
  EXPECT_EQ(json_for({"check", scratch.path("small.yaml")})["findings"][0]["kind"], "hang");
}

TEST(Shrinking, FindsTheFewestRanksOfARing) {
  const Scratch scratch;
  const std::string ring = scratch.write("ring.yaml",
                                         "version: 1\nranks: 500\nprogram: |\n  send(zeros(), (rank + 1) % "
                                         "world)\n  recv(empty(), (rank - 1) % world)\n");
  const Json shrunk = json_for({"check", ring, "--shrink", scratch.path("small.yaml")})["shrunk"];
  EXPECT_EQ(shrunk["ranks"], 2);
  EXPECT_EQ(shrunk["tasks"], 4);
}

TEST(Shrinking, EveryFaultySampleKeepsItsKind) {
  const Scratch scratch;
  int count = 0;
  for (const Json& test :
       Json(json_for({"test", sample("bugs"), sample("programs"), sample("tasks")})["tests"])) {
    if (test["expected"] == "proved") continue;
    const std::string small = scratch.path(std::to_string(count++) + ".yaml");
    EXPECT_LE(json_for({"check", test["file"], "--shrink", small})["shrunk"].value("tasks", 99), 8)
        << test["file"];
    EXPECT_THAT(contents_of(small), HasSubstr("expect: " + test["expected"].get<std::string>()));
  }
  EXPECT_EQ(json_for({"test", scratch.folder()})["passed"], count);
}

TEST(Replaying, ShowsQueuesAndBuffersAtAnyEvent) {
  const Scratch scratch;
  const std::string trace = scratch.path("hang.trace");
  rehearse({"check", scratch.write("exchange.yaml", contents_of(exchange) + "connected: true\n"), "--trace",
            trace});
  const Json rank = json_for({"replay", trace, "--until", "end", "--rank", "1"})["state"]["ranks"][0];
  EXPECT_EQ(rank["running"][0], "send to 0 (line 9), which needs rank 0's recv from 1 (line 10)");
  EXPECT_EQ(rank["queued"][1]["next"][0], "recv from 0 (line 10)");
  EXPECT_EQ(rank["buffers"][0]["holds"], "`F(x1)`, from kernel `F` (line 7)");
  EXPECT_EQ(json_for({"replay", trace, "--until", "0"})["state"]["ranks"][1]["running"].size(), 0);
  EXPECT_EQ(json_for({"replay", trace, "--step"})["events"].size(), 6);
  EXPECT_THAT(rehearse({"replay", trace, "--until", "7"}).err, HasSubstr("the run has 6"));
  const Outcome stepped = outcome_of(
      {"sh", "-c", R"(printf '\nsend to 1\nb\n' | "$0" replay "$1" --step)", REHEARSE_PROGRAM, trace});
  EXPECT_THAT(stepped.out,
              testing::ContainsRegex("event 1 of 6.*event 6 of 6.*event 5 of 6.*     6  rank 0's send"));
}

TEST(TraceCache, KeepsOnlyTheNewest) {
  const Scratch scratch;
  const std::string folder = scratch.path("rehearse/traces");
  std::filesystem::create_directories(folder);
  for (int i = 0; i < 230; ++i) scratch.write("rehearse/traces/" + std::to_string(i) + ".trace", "");
  const Json result = json_from({"XDG_CACHE_HOME=" + scratch.folder(), REHEARSE_PROGRAM, "check", exchange});
  EXPECT_EQ(rehearse({"replay", result["trace"]}).status, 1);
  EXPECT_LE(std::distance(std::filesystem::directory_iterator(folder), {}), 201);
}

TEST(StoredFiles, OfEveryVersionStillOpenAndMeanTheSame) {
  const std::string folder = REHEARSE_SOURCE_DIR "/tests/stored/";
  EXPECT_EQ(json_for({"test", folder})["failed"], 0);
  const Json expected = Json::parse(contents_of(folder + "traces.json"));
  for (const auto& [name, wanted] : expected.items()) {
    Json result = json_for({"replay", folder + name});
    EXPECT_EQ(result["digest"], wanted["digest"]) << name;
    EXPECT_EQ(result["findings"].empty() ? result["verdict"] : result["findings"][0]["kind"],
              wanted["outcome"])
        << name;
  }
}

}  // namespace
}  // namespace rehearse::detail
