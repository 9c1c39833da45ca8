#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/random.h"
#include "commands/mine.h"
#include "formats/models/lower.h"
#include "graph/eager.h"
#include "mining/cutter.h"
#include "mining/patterns.h"
#include "tests/graphnet_sample.h"
#include "tests/inline_scenario.h"
#include "tests/launch.h"

namespace rehearse::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A letter is an operator on the last value. A digit n adds the value from n operators earlier.
model::ImportedModel chain(const std::string& letters) {
  model::ImportedModel network{.inputs = {{"0"}}};
  for (std::size_t i = 0; i < letters.size(); ++i) {
    const bool adds = std::isdigit(letters[i]) != 0;
    model::Node node{.op = adds ? "+" : std::string(1, letters[i]),
                     .inputs = {std::to_string(i)},
                     .outputs = {std::to_string(i + 1)}};
    if (adds) node.inputs.push_back(std::to_string(i - std::min<std::size_t>(i, letters[i] - '0')));
    network.nodes.push_back(node);
  }
  return network;
}

mining::Sequence sequence_for(const std::vector<std::string>& models) {
  mining::Sequence sequence;
  for (const std::string& letters : models) sequence.add(chain(letters));
  return sequence;
}

// Each as its letters and its count.
std::vector<std::string> patterns_in(const std::vector<std::string>& models,
                                     const MiningOptions& options = {}) {
  std::string all;
  for (const std::string& letters : models) all += letters;
  std::vector<std::string> found;
  for (const mining::Pattern& pattern : mining::find_patterns(sequence_for(models), options))
    found.push_back(
        fmt::format("{} x{}", all.substr(pattern.starts[0], pattern.length), pattern.starts.size()));
  return found;
}

std::string repeated(const std::string& block, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += block;
  return text;
}

TEST(Mining, LaterFoldsBuildOnEarlierOnes) {
  EXPECT_THAT(patterns_in({"abc", "abcd", "abcde"}), ElementsAre("abc x3", "abcd x2"));
  EXPECT_THAT(patterns_in({"ab", "c", "a", "bc"}), testing::IsEmpty());
}

TEST(Mining, FindsTheBlockAndNotAMultipleOrARotationOfIt) {
  for (const int count : {2, 3, 4, 12, 1000})
    EXPECT_THAT(patterns_in({"x" + repeated("abcd4", count) + "ab"}),
                ElementsAre(fmt::format("abcd4 x{}", count)));
}

TEST(Mining, ABlockMayBeLongerThanTheWindow) {
  EXPECT_THAT(patterns_in({"x" + repeated("abcdefghijk", 4)}, {.window = 3}), ElementsAre("abcdefghijk x4"));
}

TEST(Mining, WhatModelsShareDoesNotHideTheirOwnBlocks) {
  EXPECT_THAT(patterns_in({repeated("aXbcdef", 4), repeated("aYbcdef", 4)}),
              ElementsAre("aXbcdef x4", "aYbcdef x4"));
}

TEST(Mining, KeepsToTheLengths) {
  const std::vector<std::string> models{"abcdefXabcdefYghZgh"};
  EXPECT_THAT(patterns_in(models, {.min_length = 3}), ElementsAre("abcdef x2"));
  EXPECT_THAT(patterns_in(models, {.max_length = 3}), ElementsAre("abc x2", "def x2", "gh x2"));
}

TEST(Mining, EqualNamesWithOtherWiringAreAnotherSubgraph) {
  EXPECT_THAT(patterns_in({"abc3", "abc1", "abc3", "abc1"}), ElementsAre("abc x4", "abc3 x2", "abc1 x2"));
}

TEST(Mining, TheHashIsPinnedAndIgnoresWhereARunStands) {
  EXPECT_EQ(mining::structural_hash(sequence_for({"xyab2"}), {2, 3}),
            mining::structural_hash(sequence_for({"ab2"}), {0, 3}));
  EXPECT_EQ(mining::structural_hash(sequence_for({"ab2"}), {0, 3}), 12555969429338360999U);
}

// Numbers a run's values in the order in which they first appear.
std::string plain_form(const model::ImportedModel& network, std::size_t first, std::size_t length) {
  std::map<std::string, std::size_t> numbers;
  std::string form;
  for (const model::Node& node : std::span(network.nodes).subspan(first, length)) {
    form += node.op;
    for (const std::string& input : node.inputs)
      form += fmt::format(" {} ", numbers.emplace(input, numbers.size()).first->second);
    numbers.emplace(node.outputs[0], numbers.size());
  }
  return form;
}

TEST(Mining, OccurrencesAreThoseThatAPlainSearchFinds) {
  std::size_t compared = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    std::string letters;
    for (int i = 0; i < 80; ++i) letters += "aab0123"[random.below(2 + seed % 6)];
    const model::ImportedModel network = chain(letters);
    for (const mining::Pattern& pattern :
         mining::find_patterns(sequence_for({letters}), {.window = 2 + random.below(8)})) {
      const std::string form = plain_form(network, pattern.starts[0], pattern.length);
      std::vector<std::uint32_t> starts;
      for (std::uint32_t at = 0; at + pattern.length <= letters.size(); ++at) {
        if (plain_form(network, at, pattern.length) != form) continue;
        starts.push_back(at);
        at += pattern.length - 1;
      }
      ASSERT_EQ(pattern.starts, starts) << letters;
      ASSERT_GE(starts.size(), 2);
      ++compared;
    }
  }
  EXPECT_GT(compared, 500);
}

TEST(ScriptText, ComputesWhatItsOperatorsComputeInTheModel) {
  const model::ImportedModel network = sample_model(
      "a = torch.nn.functional.layer_norm(1 - x, (3,)).transpose(0, 1)\n"
      "b = torch.cat([a, a * 2.5], 1)[None, None].masked_fill(torch.arange(4) > 2, -inf)\n"
      "c = torch.nn.functional.max_pool2d(b, 2, 1, 1).softmax(-1).permute(3, 2, 1, 0)\n"
      "y = (c.sum(0, True)[:, 1:] > 0.5).float().flatten() @ torch.arange(3).float()\n"
      "i = (x.long() % 3 + 7 // x.long().abs().clamp(1)) % 2\n"
      "z = torch.nn.functional.rms_norm(x, (3,)).gather(0, i).cumsum(1).topk(2)[0] + x.argmax(0)[:2]\n"
      "return (y, c, z)");
  mining::Nodes nodes(network.nodes.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  const std::string text = mining::SubgraphCutter(network, {}, {}).scenario_for(nodes);
  const Job job = job_of(text.substr(text.find('\n')));
  const Graph whole = model::lower(network, {}, {}, {});
  const auto fetches_of = [](const Graph& graph) {
    const GraphInputs inputs(graph, 0, {{"x", tensor_of<float>({2, 3}, {1, 5, 2, -7, 0, 3})}});
    return Eager(graph, inputs, Limits{}.tensor_bytes).step();
  };
  EXPECT_EQ(fetches_of(*job.reference.graph()),
            (std::vector{fetches_of(whole).at(1), fetches_of(whole).at(0), fetches_of(whole).at(2)}));
  EXPECT_EQ(checked(job).verdict, Verdict::proved);
}

TEST(ScriptText, AnOperatorThatScriptsLackMakesItOpaque) {
  const model::ImportedModel network = sample_model("return x.scatter_add(0, (x > 0).long(), x)");
  const std::string text = mining::SubgraphCutter(network, {}, {}).scenario_for({0, 1, 2});
  EXPECT_THAT(text, HasSubstr("compute(\"scatter_add\""));
  EXPECT_EQ(checked(job_of(text.substr(text.find('\n')))).verdict, Verdict::proved);
}

TEST(MineCommand, WritesScenariosThatTestAndFuzzAccept) {
  const Scratch out;
  const Json result =
      json_from({REHEARSE_PROGRAM, "mine", sample("models/residual_net"), "--out", out.folder()});
  ASSERT_EQ(result["subgraphs"].size(), 1) << result;
  const Json& block = result["subgraphs"][0];
  EXPECT_EQ(block["operators"], Json({"conv2d", "batch_norm", "add", "relu"}));
  EXPECT_EQ(block["share"], 12.0 / 17);
  EXPECT_EQ(block["folder"], "subgraph_" + block.value("hash", "") + "_3");
  EXPECT_EQ(json_from({REHEARSE_PROGRAM, "test", out.folder()})["passed"], 1);
  const std::string scenario = out.path(block.value("folder", "") + "/scenario.yaml");
  EXPECT_EQ(json_from({REHEARSE_PROGRAM, "fuzz", scenario, "--runs", "3"})["verdict"], "passed");
}

TEST(MineCommand, ATreeMayHaveUnknownOperatorsAndBrokenModels) {
  const Scratch tree;
  for (const auto& [name, body] : std::map<std::string, std::string>{
           {"a", "return (x.odd() + x).even()"}, {"b", "return (x.odd() + x).even()"}, {"c", "return ("}}) {
    std::filesystem::create_directory(tree.path(name));
    tree.write(name + "/model.py", sample_python(body));
    tree.write(name + "/weight_meta.py", sample_meta);
  }
  const MiningSummary summary = mine(tree.folder(), tree.path("out"), {}, {});
  ASSERT_EQ(summary.subgraphs.size(), 1);
  EXPECT_THAT(summary.subgraphs[0].operators, ElementsAre("odd", "add", "even"));
  EXPECT_THAT(summary.notes, ElementsAre(HasSubstr("c/model.py:4"), HasSubstr("opaque kernels")));
  EXPECT_EQ(json_from({REHEARSE_PROGRAM, "test", tree.path("out")})["passed"], 1);
  EXPECT_THAT(refusal_of([&] { mine(tree.path("c"), tree.path("out"), {}, {}); }), HasSubstr("never closed"));
  std::filesystem::create_directory(tree.path("empty"));
  EXPECT_THAT(refusal_of([&] { mine(tree.path("empty"), tree.path("out"), {}, {}); }),
              HasSubstr("needs an ONNX model"));
}

}  // namespace
}  // namespace rehearse::detail
