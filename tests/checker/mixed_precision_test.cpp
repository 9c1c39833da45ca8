// Master weights, loss scaling and clipping, through compiled plans.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "commands/check.h"
#include "commands/simulate.h"
#include "graph/eager.h"
#include "tests/inline_scenario.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

std::map<std::string, Tensor> last_fetches(const Job& job, GivenTensors given = {}) {
  const Graph& graph = *job.reference.graph();
  const GraphInputs inputs(graph, 0, std::move(given));
  Eager eager(graph, inputs, Limits{}.tensor_bytes);
  std::map<std::string, Tensor> named;
  for (std::uint32_t step = 0; step < graph.steps; ++step) {
    const std::vector<Tensor> fetches = eager.step();
    for (std::size_t i = 0; i < fetches.size(); ++i) named[graph.fetches[i].name] = fetches[i];
  }
  return named;
}

// Sixteenths, which every dtype holds exactly.
Tensor sixteenths(const Shape& shape, std::int64_t stride) {
  std::vector<float> values(element_count(shape));
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = static_cast<float>(i * stride % 17 - 8) / 16;
  return tensor_of(shape, values);
}

Job two_stage_training(std::string_view dtype, std::string_view stored, std::string_view settings) {
  return job_of(fmt::format(R"(ranks: 4
steps: 4
microbatches: 2
graph: |
  with placement([0, 1]):
      w0 = variable("w0", [4, 6], dtype="{1}", layout="S1")
      h = tanh(feed("x", [8, 4], dtype="{0}", layout="S0") @ to(cast(w0, "{0}"), "B"))
  with placement([2, 3]):
      w1 = variable("w1", [6, 2], dtype="{1}", layout="S0")
      loss = mse_loss(cast(h @ cast(to(w1, "B"), "{0}"), "f32"), feed("t", [8, 2], layout="S0"))
      fetch("loss", loss)
      fetch("w1", w1)
      fetch("norm", minimize(loss, {2}))
)",
                            dtype, stored, settings));
}

// The numbers are PyTorch's in the fourth step, with f32 parameters that are cast before use,
// `clip_grad_norm_`, and gradients that are divided by the loss's scale before it.
TEST(MixedPrecision, TrainsAsPyTorchDoes) {
  struct Expected {
    const char* dtype;
    std::string settings;
    double loss, norm, weight;
  };
  const std::string sgd = "'sgd', lr=0.1, momentum=0.9, max_grad_norm=";
  const std::string adamw = "'adamw', lr=0.01, max_grad_norm=";
  const GivenTensors given{{"x", sixteenths({8, 4}, 5)},
                           {"t", sixteenths({8, 2}, 7)},
                           {"w0", sixteenths({4, 6}, 3)},
                           {"w1", sixteenths({6, 2}, 11)}};
  for (const auto& [dtype, settings, loss, norm, weight] :
       std::vector<Expected>{{"f32", sgd + "100", 0.118624, 0.1601838, -0.4921601},
                             {"f32", sgd + "0.05", 0.1307137, 0.1756552, -0.4977491},
                             {"f32", adamw + "0.05", 0.1136309, 0.1516793, -0.4701197},
                             {"bf16", sgd + "0.05", 0.1307577, 0.1757016, -0.4977552},
                             {"bf16", adamw + "0.05", 0.1139246, 0.1521633, -0.4701127},
                             {"f16", sgd + "0.05, loss_scale=1024", 0.1307258, 0.1756599, -0.4977485},
                             {"f16", adamw + "0.05, loss_scale=1024", 0.113653, 0.1516847, -0.470119}}) {
    // Another BLAS may tip a rounding to 16 bits.
    const double tolerance = dtype == std::string_view("f32") ? 1e-6 : 2e-5;
    SCOPED_TRACE(dtype + (" " + settings));
    const Job cast_before_use = two_stage_training(dtype, "f32", settings);
    auto fetched = last_fetches(cast_before_use, given);
    EXPECT_NEAR(fetched["loss"].number_at(0), loss, tolerance);
    EXPECT_NEAR(fetched["norm"].number_at(0), norm, tolerance);
    EXPECT_NEAR(fetched["w1"].number_at(0), weight, tolerance);
    EXPECT_EQ(checked(cast_before_use).verdict, Verdict::proved);

    const Job with_masters = two_stage_training(dtype, dtype, settings);
    auto from_masters = last_fetches(with_masters, given);
    EXPECT_EQ(from_masters["loss"], fetched["loss"]);
    EXPECT_EQ(from_masters["w1"], cast_tensor(fetched["w1"], dtype_named(dtype).value()));
    EXPECT_EQ(checked(with_masters).verdict, Verdict::proved);
  }
}

Job on_one_rank(const std::string& keys, const std::string& body) {
  return job_of("ranks: 1\n" + keys + "\ngraph: |\n  with placement([0]):\n    " + body + "\n");
}

TEST(MixedPrecision, AMasterStartsFromItsWeightAndAllStateIsF32) {
  const Job job = two_stage_training("bf16", "bf16", "'adamw', max_grad_norm=1");
  const GraphInputs inputs(*job.reference.graph(), 5);
  EXPECT_EQ(inputs.whole("w0#master", 0), cast_tensor(inputs.whole("w0", 0), DType::f32));
  for (const char* name : {"w0#mean", "w0#mean_square"}) EXPECT_EQ(inputs.find(name)->dtype, DType::f32);
  const GraphInputs resumed(*job.reference.graph(), 5, {{"w0#master", sixteenths({4, 6}, 1)}});
  EXPECT_EQ(resumed.whole("w0#master", 0), sixteenths({4, 6}, 1));
}

// In bf16, 1 - 1/1024 is 1.
TEST(MixedPrecision, StepsBelowTheLastBitAddUp) {
  const Job job = on_one_rank(
      "steps: 65", "w = variable('w', [], init=1, dtype='bf16'); fetch('w', w); minimize(w, lr=1 / 1024)");
  EXPECT_EQ(last_fetches(job)["w"].number_at(0), 1 - 64.0 / 1024);
}

// A sum in bf16 stops growing after 256 equal terms.
TEST(MixedPrecision, MicrobatchesAddUpInF32) {
  Job job = on_one_rank(
      "microbatches: 512",
      "w = variable('w', [1, 1], init=3, dtype='bf16')\n"
      "    loss = mean(full_like(feed('x', [512, 1], dtype='bf16'), 1) * (w.transpose(0, 1) * 2))\n"
      "    fetch('loss', loss); fetch('norm', minimize(loss, max_grad_norm=1))");
  auto fetched = last_fetches(job);
  EXPECT_EQ(fetched["loss"], cast_tensor(tensor_of<float>({}, {6}), DType::bf16));
  EXPECT_EQ(fetched["norm"], tensor_of<float>({}, {2}));
  EXPECT_EQ(simulate_scenario({[&](const Picker&) { return job; }, Backend::nccl}, {}).verdict,
            Verdict::passed);
}

TEST(MixedPrecision, ALossScaleSavesSmallGradientsOfF16) {
  const auto weight_after = [](const std::string& settings) {
    const Job job = on_one_rank("steps: 2",
                                "w = variable('w', [], init=1, dtype='f16'); fetch('w', w)\n"
                                "    y = full_like(feed('x', [], dtype='f16'), 1) * w\n"
                                "    minimize(cast(y, 'f32') * 2 ** -26, lr=2 ** 24" +
                                    settings + ")");
    return last_fetches(job)["w"].number_at(0);
  };
  EXPECT_EQ(weight_after(""), 1);
  EXPECT_EQ(weight_after(", loss_scale=65536"), 0.75);
  EXPECT_EQ(weight_after(", loss_scale=65536, max_grad_norm=1"), 0.75);
}

TEST(MixedPrecision, BadSettingsAreRefused) {
  for (const auto& [settings, cause] : std::map<std::string, std::string>{
           {"max_grad_norm=0", "`max_grad_norm` must be above 0, not 0; leave it out to clip nothing"},
           {"loss_scale=-1", "`loss_scale` must be above 0 and finite, not -1"},
           {"loss_scale=0", "`loss_scale` must be above 0 and finite, not 0"},
           {"loss_scale=65536", "the scaled gradient of the loss is 65536, which f16 cannot hold"}}) {
    const std::string body =
        "minimize(sum(feed('x', [2], dtype='f16') * variable('w', [2], dtype='f16')), " + settings + ")";
    EXPECT_THAT(refusal_of([&] { on_one_rank("", body); }), HasSubstr(cause));
  }
}

// Each stage has every kind of layout, and the last one also uses a weight of the first.
Job clipped_pipeline(int layers, std::string_view settings) {
  return job_of(fmt::format(R"(ranks: 9
microbatches: 2
graph: |
  with placement([[0, 1], [2, 3]]):
      tied = variable("tied", [4, 4], layout=["B", "S1"])
      x = feed("x", [8, 4], layout=["S0", "B"]) @ tied
  for stage, ranks in enumerate([[[0, 1], [2, 3]], [[4, 5], [6, 7]]]):
      with placement(ranks):
          for i in range({}):
              for j, layout in enumerate([["B", "B"], ["B", "S1"], ["S0", "B"], ["S0", "S1"]]):
                  x = to(tanh(x @ to(variable(f"w{{stage}}_{{i}}_{{j}}", [4, 4], layout=layout), "B")), ["S0", "B"])
  with placement([8]):
      minimize(mean((x @ tied) ** 2), {})
)",
                            layers, settings));
}

// Of rank 5.
std::multiset<std::int64_t> collective_sizes(const Job& job) {
  std::multiset<std::int64_t> sizes;
  for (const Task& task : job.plan.ranks[Rank{5}].tasks)
    if (const auto* call = std::get_if<Collective>(&task.work))
      sizes.insert(job.plan.type_of(Rank{5}, call->input).count());
  return sizes;
}

TEST(Clipping, HidesNoWrongReductionBehindAProof) {
  for (const char* settings : {"max_grad_norm=1e6", "max_grad_norm=1e-6"}) {
    Job job = clipped_pipeline(1, settings);
    const bool is_reached = settings == std::string_view("max_grad_norm=1e-6");
    for (const Rank rank : job.plan.ranks.ids()) {
      for (Task& task : job.plan.ranks[rank].tasks) {
        auto* const collective = std::get_if<Collective>(&task.work);
        if (collective == nullptr || !reduces(collective->pattern) || task.acts > 1) continue;
        if (is_reached || job.plan.type_of(rank, collective->input).count() == 1)
          collective->reduction = Reduction::avg;
      }
    }
    EXPECT_NE(check_scenario({[&](const Picker&) { return job; }, Backend::nccl}, {}).verdict,
              Verdict::proved)
        << settings;
  }
}

TEST(Clipping, AddsOneReductionOfOneNumberForEachMeshAxis) {
  for (const int layers : {1, 3}) {
    const Job job = clipped_pipeline(layers, "max_grad_norm=0.001");
    std::multiset<std::int64_t> expected = collective_sizes(clipped_pipeline(layers, ""));
    expected.insert({1, 1});
    EXPECT_EQ(collective_sizes(job), expected);
    EXPECT_EQ(checked(job).verdict, Verdict::proved);
  }
}

}  // namespace
}  // namespace rehearse::detail
