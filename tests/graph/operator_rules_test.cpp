// Holds every operator's gradient rule and layout rule against its kernel.

#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "base/random.h"
#include "graph/rule_tests.h"
#include "graph/signatures.h"
#include "tests/graph/examples.h"

namespace rehearse::detail {
namespace {

TEST(OperatorRules, EveryGradientMatchesFiniteDifferences) {
  Random random(1);
  std::set<std::string, std::less<>> tested{"detach"};  // Its gradient is wrong by design.
  for (const OperatorExample& example : forward_examples()) {
    if (!has_gradient(example)) continue;
    tested.insert(example.op.name);
    EXPECT_THAT(gradient_faults(example.op, random_operands(example, random)), testing::IsEmpty())
        << described(example);
  }
  for (const std::string_view name : operator_names())
    EXPECT_TRUE(tested.contains(name) || !definition_of(name).gradient || name.starts_with("user_")) << name;
}

TEST(OperatorRules, EverySignatureGivesThePartsOfTheWholeResult) {
  Random random(3);
  std::set<std::string, std::less<>> tested;
  for (const OperatorExample& example : all_examples()) {
    if (axis_signatures(example.op, example.operands, 2).size() > 1) tested.insert(example.op.name);
    EXPECT_THAT(layout_faults(example.op, random_operands(example, random)), testing::IsEmpty())
        << described(example);
  }
  for (const std::string_view name : operator_names())
    EXPECT_TRUE(tested.contains(name) || !definition_of(name).layouts || name.starts_with("user_")) << name;
}

TEST(OperatorRules, AnAttributeCannotBeNaN) {
  EXPECT_THROW(result_type({"eq", {{"right", std::nan("")}}}, std::vector{f64({2})}), InputError);
}

// Operators also come from files. Whatever the shape rule lets through, the kernel must survive.
TEST(OperatorRules, DamagedOperatorsAreRefusedOrRun) {
  const std::set<OperatorExample> examples = all_examples();
  const std::vector<Attribute> values{0,   -1,    2,       INT64_MIN,   INT64_MAX,
                                      0.5, "f16", Shape{}, Shape{0, 0}, Shape{-1, 1}};
  const std::vector<TensorType> types{f64({}), f64({0}), f64({2, 0}), f32({5, 2}), i64({5}), boolean({5, 2})};
  Random random(4);
  int ran = 0;
  int refused = 0;
  const auto attempt = [&](const OperatorExample& example) {
    try {
      result_type(example.op, example.operands);
    } catch (const InputError&) {
      ++refused;
      return;
    }
    evaluated(example.op, random_operands(example, random));
    ++ran;
  };
  for (const OperatorExample& example : examples) {
    for (const std::string& name : definition_of(example.op.name).attributes)
      for (const Attribute& value : values)
        attempt({with_attribute(example.op, name, value), example.operands});
    for (const TensorType& type : types) {
      OperatorExample damaged = example;
      damaged.operands[random.below(damaged.operands.size())] = type;
      attempt(damaged);
      attempt({example.op, std::vector(random.below(4), type)});
    }
  }
  EXPECT_GT(ran, 1000);
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace rehearse::detail
