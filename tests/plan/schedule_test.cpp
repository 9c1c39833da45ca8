#include <gtest/gtest.h>

#include "graph/compare.h"
#include "graph/eager.h"
#include "graph/operators.h"
#include "plan/schedule/expand.h"
#include "plan/schedule/lower.h"
#include "report/explain/explain.h"
#include "tests/schedules.h"

namespace rehearse::detail {
namespace {

Job job_of(std::string_view csv) { return lower_schedule(parse_csv(csv).schedule, Backend::gloo, {}); }

Schedule stock(const std::string& name) {
  return parse_csv(read_file(REHEARSE_SOURCE_DIR "/scenarios/schedules/" + name, Limits{}.file_bytes))
      .schedule;
}

std::string headlines_of(std::string_view csv) {
  std::string text;
  for (const Finding& finding : job_of(csv).findings) {
    text +=
        (text.empty() ? "" : " | ") + std::string(finding.severity == Severity::warning ? "warning: " : "");
    text += explain(finding).message;
  }
  return text;
}

TEST(Schedule, NamesEachFaultOnce) {
  const std::string second = "\n1RECV_F0,1F0,1B0,1SEND_B0";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"0F0,0F77,0B0", "`0F77` is out of range: the schedule has 1 micro-batch"},
      {"0F0,0B0,0B1\n1F0,1F1,1B0,1B1", "`0F1` is missing from rank 0"},
      {"0F0,0I0", "`0W0` is missing from rank 0"},
      {"0F0,0W0", "`0I0` is missing from rank 0"},
      {"0F0,0F1\n1F0,1F1", "`0B0` is missing from rank 0 (and 3 more like it)"},
      {"0F0,0B0,0B0", "`0B0` is repeated"},
      {"0F0,0F0,0B0\n1F0,1B0", "`0F0` is repeated"},
      {"0F0,0B0,0I0,0W0", "`0I0` repeats half of `0B0`"},
      {"0F0,0F1,0B0,0W0,0B1", "`0W0` repeats half of `0B0`"},
      {"0B0,0F0", "`0B0` comes before `0F0`, which it needs"},
      {"0F0,0W0,0I0", "`0W0` comes before `0I0`, which it needs"},
      {"1F0,0F0,1B0,0B0", "`1F0` comes before `0F0`, which it needs"},
      {"0F0,1F0,0B0,1I0,1W0", "`0B0` comes before `1I0`, which it needs"},
      {"(0F0;1F0)OVERLAP_F_B,1B0,0B0", "`1F0` overlaps `0F0`, which it needs"},
      {"0F0,0F1,0B0,0B1\n1F1,1F0,1B0,1B1", "`1F1` comes before `1F0` on the last stage"},
      {"2F0,0F0,2B0,0B0\n1F0,1B0", "no transfers can make this order run: ranks 0 and 1 wait for each other"},
      {"0F0,0F1,0B0,0B1,0RESHARD", "`0REDUCE_GRAD` is missing from rank 0"},
      {"0F0,0F1,0B0,0REDUCE_GRAD,0B1", "`0REDUCE_GRAD` comes before `0B1`"},
      {"0REDUCE_GRAD,0F0,0F1,0B0,0B1", "`0REDUCE_GRAD` comes before `0B1`"},
      {"0F0,0F1,0B0,0B1,0REDUCE_GRAD,0REDUCE_GRAD", "`0REDUCE_GRAD` is repeated"},
      {"0F0,0RECV_B0,0B0" + second, "`0SEND_F0` is missing from rank 0"},
      {"0F0,0SEND_F0,0B0,0RECV_B0" + second, "`0B0` comes before `0RECV_B0`, which it needs"},
      {"0SEND_F0,0F0,0RECV_B0,0B0" + second, "`0SEND_F0` comes before `0F0`, which it needs"},
      {"0F0,0RECV_B0,0B0,0SEND_F0" + second, "`0SEND_F0` comes after `0B0`"},
      {"0F0,0SEND_F0,1F0,1B0,0B0", "`0SEND_F0` sends to its own rank"},
      {"0RECV_F0,0F0,0B0", "`0RECV_F0` has no stage to receive from"},
      // PyTorch gets the right gradients from all of these.
      {"0F0,0SEND_F0,0B0", "warning: `0SEND_F0` has no stage to send to"},
      {"0SEND_B0,0F0,0B0", "warning: `0SEND_B0` has no stage to send to"},
      {"0F0,0SEND_F0,0F0,0RECV_B0,0B0" + second, "warning: `0F0` is repeated"},
      {"0UNSHARD,0F0,0RESHARD,0B0", "warning: `0B0` comes after `0RESHARD`, with no UNSHARD between"},
      {"0F0,0UNSHARD,0B0", "warning: `0F0` comes before `0UNSHARD`"},
      {"0UNSHARD,0F0,0RESHARD,0UNSHARD,0B0,0RESHARD", ""},
      {"0F1,0F0,0B1,0I0,0W0\n1F0,1F1,1B1,1B0", ""},
      {"(0F0;1F0)OVERLAP_F_B,1B0,0B0,0RESHARD", ""},
      {"0F0,(1F0;1B0)OVERLAP_F_B,0B0", ""},
      {"0F0,0F1,0I0,0REDUCE_GRAD,0W0,0B1,0REDUCE_GRAD", ""},
  };
  for (const auto& [csv, headlines] : cases) EXPECT_EQ(headlines_of(csv), headlines) << csv;
}

TEST(Schedule, BlamesTheRanksOfACycleAndNotThoseBehindIt) {
  const Job job = job_of("0F0,0B0,0F1,0B1\n1F0,1F1,1B0,1B1\n2F0,2F1,2B0,2B1");
  ASSERT_EQ(job.findings.size(), 1U);
  const Finding& cycle = job.findings[0];
  EXPECT_EQ(cycle.culprits, (std::vector{Rank{0}, Rank{1}}));
  EXPECT_EQ(cycle.ranks.size(), 3U);
  EXPECT_EQ(explain(cycle).labels[0].place.location, (Location{1, 5, 3}));
  EXPECT_EQ(explain(cycle).reasons[0], "`0B0` needs `1B0`, but rank 1 is held up at `1F1`");
}

// PyTorch emits a run of RESHARDs in the order of a hash set.
Schedule with_sorted_reshards(Schedule schedule) {
  for (Row& row : schedule.rows) {
    for (auto first = row.begin(); first != row.end();) {
      const auto last =
          std::find_if(first, row.end(), [](const Action& action) { return action.verb != Verb::reshard; });
      std::ranges::sort(first, last, {}, &Action::stage);
      first = std::max(last, first + 1);
    }
  }
  return schedule;
}

TEST(Schedule, ExpandsAsPyTorchDoes) {
  for (const std::string name :
       {"dualpipev_2_ranks", "interleaved_1f1b_4_ranks", "looped_bfs_4_ranks", "zbv_4_ranks"}) {
    const Expansion ours = expand(stock(name + ".csv"));
    EXPECT_FALSE(ours.cycle.has_value());
    EXPECT_EQ(spelt_out(with_sorted_reshards(ours.schedule)),
              spelt_out(with_sorted_reshards(stock(name + ".lowered.csv"))));
  }
}

TEST(Schedule, FinishesAnExpansionThatIsStuck) {
  EXPECT_EQ(spelt_out(expand(parse_csv("0B0,0F0\n1F0,1B0").schedule).schedule),
            "0UNSHARD,0RECV_B0,0B0,0REDUCE_GRAD,0F0,0SEND_F0,0RESHARD\n"
            "1UNSHARD,1RECV_F0,1F0,1B0,1SEND_B0,1REDUCE_GRAD,1RESHARD\n");
}

TEST(Schedule, DescribesATransferAlikeAtBothEnds) {
  const Plan plan = job_of("0F0,0F1,0B0,0B1\n1F0,1F1,1B0,1B1").plan;
  const auto describe = [&](Rank rank) {
    const Message& message = plan.ranks[rank].messages.back();
    const Buffer& buffer = plan.ranks[rank].buffers[message.buffer];
    EXPECT_EQ(plan.sites[message.site].location, (Location{2, 13, 3}));
    EXPECT_EQ(buffer.microbatch, 1U);
    return plan.names[plan.sites[message.site].label] + " " + plan.names[buffer.meaning];
  };
  EXPECT_EQ(describe(Rank{0}), "0RECV_B1 the gradient of stage 1's input");
  EXPECT_EQ(describe(Rank{1}), "1SEND_B1 the gradient of stage 1's input");
}

// The fetches of a plan with one rank and no calls, in the order of their tasks.
std::map<std::string, Tensor> fetches_of(const Plan& plan, const GraphInputs& inputs) {
  const RankPlan& rank = plan.ranks[Rank{0}];
  Table<BufferId, Tensor> memory;
  for (const Buffer& buffer : rank.buffers) {
    Tensor& tensor = memory[memory.add(Tensor(plan.types[buffer.type]))];
    if (buffer.initially != Initially::input) continue;
    inputs.read(plan.names[plan.inputs[buffer.input].name], 0, plan.inputs[buffer.input].box, tensor);
  }
  std::map<std::string, Tensor> fetches;
  for (const Task& task : rank.tasks) {
    const auto* compute = std::get_if<Compute>(&task.work);
    if (!compute) continue;
    std::vector<Tensor> operands;
    for (const BufferId buffer : rank.inputs_of(*compute)) operands.push_back(memory[buffer]);
    if (const auto* fetch = plan.function_if<Fetch>(task)) {
      fetches[plan.names[fetch->name]] = operands[0];
      continue;
    }
    Tensor result = operands[0];
    if (const auto* op = plan.function_if<Operator>(task)) result = evaluated(*op, operands);
    if (const auto* scale = plan.function_if<Scale>(task)) {
      result = evaluated({"div", {{"right", scale->factor.denominator}}}, operands);
    }
    if (plan.kernels[compute->kernel].accumulates) add_to(result, memory[rank.output_of(*compute)]);
    memory[rank.output_of(*compute)] = result;
  }
  return fetches;
}

// For the loss, and then for each stage's gradient.
std::vector<double> errors_against_eager(const Plan& plan, const Graph& graph) {
  const GraphInputs inputs(graph, 0);
  const std::map<std::string, Tensor> actual = fetches_of(plan, inputs);
  const std::vector<Tensor> expected = Eager(graph, inputs, Limits{}.tensor_bytes).step();
  EXPECT_EQ(actual.size(), expected.size());
  std::vector<double> errors;
  errors.reserve(expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    errors.push_back(compare(actual.at(graph.fetches[i].name), expected[i]).relative_error);
  }
  return errors;
}

// 128 stages on one rank, with a whole backward for one micro-batch and a split one for the other.
Job deep_job() {
  std::string forwards;
  std::string backwards;
  for (int stage = 0; stage < 128; ++stage) {
    for (const char* cell : {"F0,", "F1,"}) forwards += std::to_string(stage) + cell;
    for (const char* cell : {"I1,", "B0,", "W1,"}) backwards += std::to_string(127 - stage) + cell;
  }
  return job_of(forwards + backwards);
}

TEST(Schedule, ComputesWhatOneEagerPassDoes) {
  const Job job = deep_job();
  EXPECT_TRUE(job.findings.empty());
  EXPECT_LT(std::ranges::max(errors_against_eager(job.plan, *job.reference.graph())), 1e-12);
  EXPECT_LT(std::ranges::max(errors_against_eager(job.reference.program()->plan, *job.reference.graph())),
            1e-12);
}

TEST(Schedule, FeelsOneSwappedGradientAtTheFarEndOfADeepPipeline) {
  Job job = deep_job();
  std::vector<BufferId*> handed_over;
  for (Task& task : job.plan.ranks[Rank{0}].tasks) {
    const bool is_last_stage = job.plan.function_if<Copy>(task) &&
                               job.plan.names[job.plan.sites[task.site].label].starts_with("127");
    if (is_last_stage)
      handed_over.push_back(&job.plan.ranks[Rank{0}].operands[std::get<Compute>(task.work).outputs.first]);
  }
  ASSERT_EQ(handed_over.size(), 2U);
  std::swap(*handed_over[0], *handed_over[1]);
  EXPECT_GT(errors_against_eager(job.plan, *job.reference.graph())[1], 0.1);
}

TEST(Schedule, LetsAFaultShowInTheGradients) {
  for (const char* csv : {"0F0,0F1,0B0,0B1,0RESHARD", "0F0,0F1,0B0,0REDUCE_GRAD,0B1", "0F1,0F0,0B0,0B1"}) {
    const Job job = job_of(csv);
    const std::vector<double> errors = errors_against_eager(job.plan, *job.reference.graph());
    EXPECT_LT(errors[0], 1e-12) << csv;
    EXPECT_GT(errors[1], 0.1) << csv;
  }
}

}  // namespace
}  // namespace rehearse::detail
