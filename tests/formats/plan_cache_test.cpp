// D1 to D8 are faults that were reported in the plan cache of onediff, on which this one is modelled.
#include "formats/cache/plan_cache.h"

#include <gmock/gmock.h>

#include <thread>

#include "formats/cache/plan_file.h"
#include "formats/scenario/tasks/write.h"
#include "tests/inline_scenario.h"
#include "tests/launch.h"

namespace rehearse::detail {
namespace {

using testing::Contains;
using testing::HasSubstr;

const std::string two_stages = R"(ranks: 2
microbatches: 2
graph: |
  with placement([0]):
      h = relu(matmul(feed("x", [4, 3], dtype="f32"), variable("w", [3, 6], init=1.5) * 0.5))
  with placement([1]):
      fetch("out", h)
      minimize(mean(h), lr=0.1)
)";

std::string changed(const std::string& from, const std::string& to) {
  std::string text = two_stages;
  return text.replace(text.find(from), from.size(), to);
}

class PlanCacheTest : public testing::Test {
 protected:
  struct Use {
    Job job;
    bool is_hit;
    std::vector<std::string> notes;
  };

  static Use use_at(const std::string& stem, const std::string& text) {
    PlanCache cache({stem});
    Job job = lower_with_seed(scenario_of(text, {.plan_cache = &cache}), 0);
    return {std::move(job), cache.is_hit(), cache.finish()};
  }
  Use use(const std::string& text = two_stages) const { return use_at(scratch_.path("g"), text); }

  // A hit must give the very job that compiling gives, down to the lines that its findings would name.
  void expect_hit(const std::string& text) const {
    const Use loaded = use(text);
    const Job compiled = job_of(text);
    EXPECT_TRUE(loaded.is_hit) << text;
    EXPECT_EQ(as_tasks_scenario(loaded.job, {}), as_tasks_scenario(compiled, {}));
    EXPECT_EQ(*loaded.job.reference.graph(), *compiled.reference.graph());
    EXPECT_EQ(loaded.job.plan.sites.items, compiled.plan.sites.items);
    EXPECT_EQ(loaded.job.plan.sources.items.at(0)->text(), "version: 1\n" + text);
  }

  void expect_side_by_side(const std::vector<std::string>& texts) const {
    for (const std::string& text : texts) EXPECT_FALSE(use(text).is_hit) << text;
    for (const std::string& text : texts) expect_hit(text);
  }

  std::string only_file() const {
    const std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(scratch_.folder()),
                                                   {});
    EXPECT_EQ(files.size(), 1);
    return files.at(0);
  }

  Scratch scratch_;
};

TEST_F(PlanCacheTest, D1EveryPartOfTheStructureAndEveryOptionIsInTheKey) {
  expect_side_by_side({two_stages, changed("relu", "gelu"), changed("0.5", "0.25"),
                       changed("\"out\"", "\"y\""), changed("feed", "reader"),
                       changed("placement([1])", "placement([0, 1])"), changed("ranks: 2", "ranks: 3"),
                       changed("batches: 2", "batches: 4"), changed("lr=0.1", "lr=0.2"),
                       "schedule: gpipe\n" + two_stages, "backend: gloo\n" + two_stages,
                       "client: single\n" + two_stages, "client: single\nexecution: eager\n" + two_stages});
}

TEST_F(PlanCacheTest, D1TheKeyHoldsAScheduleFileAndNotItsName) {
  const Scratch other;
  const auto with_schedule = [&](std::string_view rows) {
    return "schedule: " + other.write("order.csv", rows) + "\n" + two_stages;
  };
  EXPECT_FALSE(use(with_schedule("0F0,0F1,0B0,0B1\n1F0,1F1,1B0,1B1\n")).is_hit);
  EXPECT_FALSE(use(with_schedule("0F0,0F1,0B0,0B1\n1F0,1B0,1F1,1B1\n")).is_hit);
  expect_hit(with_schedule("0F0,0F1,0B0,0B1\n1F0,1F1,1B0,1B1\n"));
  const std::string faulty = with_schedule("0F0,0F1,0B0,0B1\n1B0,1F0,1F1,1B1\n");
  use(faulty);
  EXPECT_EQ(error_kinds(checked(use(faulty).job)), std::set{Kind::invalid_schedule});
}

TEST_F(PlanCacheTest, D2APlanIsFoundAgainAfterAChangeAndAfterEditsThatDoNotMatter) {
  use();
  EXPECT_FALSE(use(changed("relu", "tanh")).is_hit);
  expect_hit(two_stages);
  expect_hit("# A comment moves every line.\n" + changed("h = relu", "h   =   relu"));
  expect_hit("steps: 7\n" + two_stages);
}

TEST_F(PlanCacheTest, D3WeightsComeFromTheJobAndNotFromTheFile) {
  use();
  expect_hit(changed("1.5", "-2.0"));
}

TEST_F(PlanCacheTest, D4DtypesAreInTheKey) { expect_side_by_side({two_stages, changed("f32", "f64")}); }

TEST_F(PlanCacheTest, D5ALoadedPlanSavesAsItWasLoaded) {
  use();
  const Job loaded = use().job;
  EXPECT_EQ(encode_plan_file(PlanKey(*loaded.reference.graph(), {.rank_count = 2}), loaded.plan),
            contents_of(only_file()));
}

TEST_F(PlanCacheTest, D6ShapesAreInTheKey) {
  expect_side_by_side({two_stages, changed("[4, 3]", "[8, 3]"), changed("[3, 6]", "[3, 5]")});
}

TEST_F(PlanCacheTest, D7OtherFilesInTheFolderAreLeftAlone) {
  const std::vector strays{scratch_.write("g", "mine"), scratch_.write("g_0123456789abcdef.graph", "mine")};
  EXPECT_EQ(use().notes.size(), 1);
  expect_hit(two_stages);
  for (const std::string& stray : strays) EXPECT_EQ(contents_of(stray), "mine");
}

TEST_F(PlanCacheTest, D8ABadFileIsReportedAndRebuilt) {
  const Job job = use().job;
  const std::string path = only_file();
  const std::string good = contents_of(path);
  const PlanKey key(*job.reference.graph(), {.rank_count = 2});
  std::string flipped = good;
  flipped[good.size() / 2] ^= 1;
  Plan invalid = job.plan;
  invalid.ranks[Rank{0}].edges.items.at(0).from = TaskId{9999};
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "corrupt"},
           {flipped, "checksum"},
           {good.substr(0, good.size() - 1), "checksum"},
           {good + "x", "checksum"},
           {encode_plan_file(key, job.plan, "0000000000000000"), "another version"},
           {contents_of(REHEARSE_SOURCE_DIR "/tests/stored/plan_v1.graph"), "another version"},
           {contents_of(REHEARSE_SOURCE_DIR "/tests/stored/plan_v2.graph"), "it is stale"},
           {contents_of(REHEARSE_SOURCE_DIR "/tests/stored/plan_v3.graph"), "it is stale"},
           {encode_plan_file(PlanKey(*job.reference.graph(), {.rank_count = 3}), job.plan), "another graph"},
           {encode_plan_file(key, invalid), "edge"}}) {
    write_file(path, bytes, FileKind::internal);
    const Use rebuilt = use();
    EXPECT_FALSE(rebuilt.is_hit) << cause;
    EXPECT_THAT(rebuilt.notes, Contains(testing::AllOf(HasSubstr("was not used"), HasSubstr(cause))));
    EXPECT_EQ(contents_of(path), good);
  }
}

TEST_F(PlanCacheTest, AFailedSaveIsOnlyANote) {
  EXPECT_THAT(use_at(scratch_.write("file", "") + "/g", two_stages).notes,
              Contains(HasSubstr("could not save")));
  EXPECT_THAT(use_at(scratch_.path("new/folder/g"), two_stages).notes, Contains(HasSubstr("saved it as")));
}

TEST_F(PlanCacheTest, JobsThatRaceNeverSeeHalfAFile) {
  {
    std::vector<std::jthread> jobs;
    jobs.reserve(8);
    for (int i = 0; i < 8; ++i) jobs.emplace_back([&] { EXPECT_EQ(use().notes.size(), 1); });
  }
  only_file();
  expect_hit(two_stages);
}

}  // namespace
}  // namespace rehearse::detail
