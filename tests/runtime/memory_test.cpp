#include "runtime/data/memory.h"

#include <gtest/gtest.h>

#include <cmath>

#include "plan/plan_builder.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

constexpr Rank only{0};

// Builds a plan of one rank, and runs its acts in whatever order a test asks for.
class Bench {
 public:
  explicit Bench(Arithmetic arithmetic = Arithmetic::modular)
      : plan(Backend::mpi, arithmetic, 1, Limits{}),
        site_(plan.site({plan.source(std::make_shared<Source>("plan.yaml", "x\n")), {1, 1}})) {}

  BufferId buffer(std::int64_t count, std::uint32_t rate = 1, std::uint32_t slots = 1) {
    return plan.add(
        only, Buffer{.type = plan.type({DType::f32, {count}}), .site = site_, .rate = rate, .slots = slots});
  }
  TaskId task(const Kernel& kernel, const std::vector<BufferId>& inputs, BufferId output,
              std::uint32_t acts = 1) {
    return plan.add(only, Task{.work = store_kernel(plan[only], plan.kernel(kernel), inputs, output),
                               .site = site_,
                               .acts = acts});
  }
  BufferId apply(const Function& function, const std::vector<BufferId>& inputs, std::int64_t count = 4) {
    const BufferId output = buffer(count);
    task({function}, inputs, output);
    return output;
  }
  Feed input(std::string_view name) { return {plan.input({plan.name(name)})}; }
  BufferId feed(std::string_view name, std::int64_t count = 4) { return apply(input(name), {}, count); }
  TaskId fetch(BufferId buffer) { return task({Fetch{plan.name("out")}}, {buffer}, none<BufferId>); }
  void free(BufferId buffer) { plan.add(only, Task{.work = Free{buffer}, .site = site_}); }

  // Each step takes the tasks in the order of their ids, with all acts of one before the next.
  std::vector<Tensor> run(std::uint32_t steps = 1, std::uint64_t seed = 0, const Limits& limits = {}) {
    Memory memory(plan.plan(), only, Inputs(Job{}, seed), limits.tensor_bytes);
    std::vector<Fetched> fetches;
    for (std::uint32_t step = 0; step < steps; ++step) {
      for (const TaskId id : plan[only].tasks.ids()) {
        const std::uint32_t acts = plan[only].tasks[id].acts;
        for (std::uint32_t act = 0; act < acts; ++act) memory.run(id, step * acts + act, fetches);
      }
    }
    std::vector<Tensor> values;
    values.reserve(fetches.size());
    for (Fetched& fetched : fetches) values.push_back(std::move(fetched.value));
    return values;
  }
  bool equal(BufferId first, BufferId second) {
    fetch(first);
    fetch(second);
    const std::vector<Tensor> values = run();
    return values.end()[-1] == values.end()[-2];
  }

  PlanBuilder plan;

 private:
  SiteId site_;
};

TEST(Memory, ModularArithmeticIsExactInEveryOrder) {
  Bench bench;
  const BufferId x = bench.feed("x");
  const BufferId y = bench.feed("y");
  const auto add = [&](BufferId a, BufferId b) { return bench.apply(Add{}, {a, b}); };
  const auto scale = [&](BufferId a, Fraction factor) { return bench.apply(Scale{factor}, {a}); };
  EXPECT_TRUE(bench.equal(add(add(x, y), x), add(scale(x, {2, 1}), y)));
  EXPECT_TRUE(bench.equal(scale(add(x, y), {1, 3}), add(scale(y, {1, 3}), scale(x, {1, 3}))));
  EXPECT_TRUE(bench.equal(add(scale(x, {-7, 10}), scale(x, {17, 10})), x));
  EXPECT_FALSE(bench.equal(scale(x, {1, 3}), scale(x, {333'333, 1'000'000})));
}

TEST(Memory, PartsUndoAConcatenation) {
  Bench bench;
  const BufferId y = bench.feed("y");
  const BufferId both = bench.apply(Concat{}, {bench.feed("x"), y}, 8);
  EXPECT_TRUE(bench.equal(bench.apply(Part{1}, {both}), bench.apply(Copy{}, {y})));
  EXPECT_FALSE(bench.equal(bench.apply(Part{0}, {both}), y));
  EXPECT_TRUE(bench.equal(bench.apply(Part{0}, {bench.feed("y", 8)}), y));
}

TEST(Memory, AnOpaqueKernelDependsOnItsNameAndOnEveryInputInOrder) {
  Bench bench;
  const Opaque f{bench.plan.name("F")};
  const BufferId x = bench.feed("x");
  const BufferId y = bench.feed("y");
  const BufferId result = bench.apply(f, {x, y});
  EXPECT_TRUE(bench.equal(result, bench.apply(f, {x, y})));
  EXPECT_FALSE(bench.equal(result, bench.apply(f, {y, x})));
  EXPECT_FALSE(bench.equal(result, bench.apply(Opaque{bench.plan.name("G")}, {x, y})));
  EXPECT_FALSE(bench.equal(result, bench.apply(f, {bench.apply(Concat{}, {x, y}, 8)})));
  EXPECT_FALSE(bench.equal(result, bench.apply(Part{0}, {bench.apply(f, {x, y}, 8)})));
}

// A kernel that accumulates takes the general path, and the usual one a shorter one.
TEST(Memory, AnOpaqueKernelGivesOneValueOnEitherPathAndInPlace) {
  Bench bench;
  const Opaque f{bench.plan.name("F")};
  const BufferId x = bench.feed("x");
  const BufferId y = bench.feed("y");
  const BufferId usual = bench.apply(f, {x, y});
  const BufferId sum = bench.apply(Scale{{0, 1}}, {x});
  bench.task({.function = f, .accumulates = true}, {x, y}, sum);
  bench.task({f}, {x, y}, y);
  EXPECT_TRUE(bench.equal(usual, sum));
  EXPECT_TRUE(bench.equal(usual, y));
}

TEST(Memory, AKernelMayWriteOverItsInput) {
  Bench bench;
  const BufferId x = bench.feed("x");
  const BufferId y = bench.feed("y");
  const BufferId sum = bench.apply(Add{}, {x, y});
  bench.task({Add{}}, {x, y}, y);
  EXPECT_TRUE(bench.equal(sum, y));
}

TEST(Memory, AnInputDependsOnTheSeedAndTheStep) {
  Bench bench;
  bench.fetch(bench.feed("x"));
  const std::vector<Tensor> values = bench.run(2);
  EXPECT_NE(values[0], values[1]);
  EXPECT_EQ(values, bench.run(2));
  EXPECT_NE(values, bench.run(2, 1));
}

TEST(Memory, UnwrittenAndFreedMemoryHoldGarbage) {
  Bench modular;
  const BufferId freed = modular.feed("x");
  modular.free(freed);
  EXPECT_FALSE(modular.equal(freed, modular.feed("x")));
  EXPECT_FALSE(modular.equal(modular.buffer(4), modular.buffer(4)));

  Bench floating(Arithmetic::floating);
  const BufferId x = floating.feed("x");
  floating.free(x);
  floating.fetch(x);
  floating.fetch(floating.buffer(4));
  for (const Tensor& value : floating.run()) EXPECT_TRUE(std::isnan(value.number_at(3)));
}

TEST(Memory, AccumulationStartsAfreshWithEachValue) {
  Bench bench(Arithmetic::floating);
  const BufferId parts = bench.buffer(1, 4, 4);
  const BufferId sum = bench.buffer(1);
  bench.task({bench.input("x")}, {}, parts, 4);
  bench.task({.function = Scale{{1, 4}}, .accumulates = true}, {parts}, sum, 4);
  bench.fetch(sum);
  bench.fetch(bench.feed("x", 1));
  const std::vector<Tensor> values = bench.run(2);
  EXPECT_NEAR(values[0].number_at(0), values[1].number_at(0), 1e-6);
  EXPECT_NEAR(values[2].number_at(0), values[3].number_at(0), 1e-6);
  EXPECT_NE(values[0], values[2]);
}

TEST(Memory, ARareTaskTakesARunOfValuesFromTheirSlots) {
  const auto halves_are_equal = [](std::uint32_t slots) {
    Bench bench;
    const BufferId parts = bench.buffer(4, 2, slots);
    // Each act also reads what its slot held, so that the two values differ.
    const BufferId state = bench.feed("x");
    bench.task({Opaque{bench.plan.name("F")}}, {state, parts}, parts, 2);
    const BufferId both = bench.apply(Concat{}, {parts}, 8);
    return bench.equal(bench.apply(Part{0}, {both}), bench.apply(Part{1}, {both}));
  };
  EXPECT_FALSE(halves_are_equal(2));
  EXPECT_TRUE(halves_are_equal(1));
}

TEST(Memory, RefusesPastTheLimitBeforeAllocating) {
  for (const std::int64_t count : {std::int64_t{1} << 40, std::int64_t{1} << 62}) {
    Bench bench;
    bench.buffer(count);
    const std::string refusal = refusal_of([&] { bench.run(); });
    EXPECT_TRUE(refusal.starts_with("plan.yaml:1:1:") && refusal.ends_with("--max-tensor-bytes")) << refusal;
  }
}

}  // namespace
}  // namespace rehearse::detail
