#include "tests/api/public_support.h"
#include "tests/scratch.h"

namespace rehearse {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Defines `square` under a new name, with one thing changed. Names differ even when a test is repeated.
std::string changed_square(const std::function<void(Operator&)>& change) {
  static int count = 0;
  Operator definition = square_named("changed_" + std::to_string(count++));
  change(definition);
  define_operator(definition);
  return definition.name;
}

std::string square_with(const Signature& signature) {
  return changed_square(
      [=](Operator& op) { op.layouts = [=](const LayoutCall&) { return std::vector{signature}; }; });
}

std::vector<std::string> faults_of(const std::string& name) {
  return test_operator(name, {Tensor::random({DType::f64, {5, 2}})}, {.attributes = {{"factor", 3}}});
}

TEST(PublicOperator, WrongRulesAreFound) {
  EXPECT_THAT(faults_of("square"), IsEmpty());
  const std::string halved = changed_square([](Operator& op) {
    op.gradient = [](const GradientCall& use) { return 3 * use.operands[0] * use.gradient; };
  });
  EXPECT_THAT(faults_of(halved), ElementsAre(HasSubstr("for operand 0 is not what finite differences give")));
  const std::string flat =
      changed_square([](Operator& op) { op.gradient = [](const GradientCall&) { return std::nullopt; }; });
  EXPECT_THAT(faults_of(flat), ElementsAre(HasSubstr("finite differences")));
  EXPECT_THAT(faults_of(square_with({{"P"}, "P"})), ElementsAre(HasSubstr("says that P gives P")));
  EXPECT_THAT(faults_of(square_with({{"S0"}, "S1"})),
              ElementsAre(HasSubstr("is f64[3, 2] and should be f64[5, 1]")));
}

TEST(PublicOperator, GradientsAreTestedInF32AndNotAtNaNs) {
  EXPECT_THAT(test_operator("softmax", {Tensor::random({DType::f32, {6, 5}})}), IsEmpty());
  EXPECT_THAT(test_operator("log", {f64_vector({-1})}), ElementsAre(HasSubstr("cannot be tested")));
}

TEST(PublicOperator, BrokenRulesAreErrorsThatNameIt) {
  const auto refusal = [](const std::string& name) {
    return public_refusal([&] { check(graph_through(name)); });
  };
  const auto names = [](const std::string& name, const char* cause) {
    return AllOf(HasSubstr(name), HasSubstr(cause));
  };
  std::string name = square_with({{"S0"}, "Q"});
  EXPECT_THAT(refusal(name), names(name, "`Q`"));
  name = square_with({{"S0", "S0"}, "S0"});
  EXPECT_THAT(refusal(name), names(name, "does not fit"));
  name = square_with({{"S0"}, "B"});
  EXPECT_THAT(refusal(name), names(name, "f64[3]"));
  name = changed_square(
      [](Operator& op) { op.type = [](const Call&) -> TensorType { throw std::range_error("no"); }; });
  EXPECT_THAT(refusal(name), names(name, ": no"));
  name = changed_square(
      [](Operator& op) { op.kernel = [](const KernelCall&, Tensor& result) { result = Tensor(); }; });
  EXPECT_THAT(refusal(name), names(name, "gives f32[], but its shape rule says"));
}

TEST(PublicOperator, BadDefinitionsAreRefused) {
  const auto refusal = [](const std::function<void(Operator&)>& change) {
    return public_refusal([&] { changed_square(change); });
  };
  EXPECT_THAT(refusal([](Operator& op) { op.name = "relu"; }), HasSubstr("already an operator named `relu`"));
  EXPECT_THAT(refusal([](Operator& op) { op.name = "range"; }), HasSubstr("scripts already have `range`"));
  EXPECT_THAT(refusal([](Operator& op) { op.name = "a b"; }), HasSubstr("`a b`"));
  EXPECT_THAT(refusal([](Operator& op) { op.attributes = {"k", "k"}; }), HasSubstr("the attribute `k`"));
  EXPECT_THAT(refusal([](Operator& op) { op.operands = 0; }), HasSubstr("not 0"));
  EXPECT_THAT(refusal([](Operator& op) { op.kernel = nullptr; }),
              HasSubstr("needs a name, a shape rule and a kernel"));
}

TEST(PublicOperator, ScriptsAndPrintedPlansCallItByName) {
  const Scenario scenario = Scenario::from_text(R"(version: 1
ranks: 1
graph: |
  with placement([0]):
      fetch("y", square(feed("x", shape=[2], dtype="f64"), factor=0.5).square())
)");
  const RunOptions options{.feeds = {{"x", f64_vector({2, 4})}}, .fetches = {"y"}};
  EXPECT_EQ(simulate(scenario, options).fetched("y", 0), f64_vector({4, 64}));
  EXPECT_EQ(simulate(Scenario::from_text(compile(scenario)), options).fetched("y", 0), f64_vector({4, 64}));
  EXPECT_THAT(compile(scenario, {.dot = true}), testing::StartsWith("digraph"));
}

// The program has none of this test's operators.
TEST(PublicOperator, APlanOrATraceThatNamesAnUnknownOneIsRefused) {
  const detail::Scratch scratch;
  const std::string name = changed_square([](Operator&) {});
  const Result result = simulate(graph_through(name), {.trace = scratch.path("run.trace")});
  EXPECT_EQ(replay(result.trace).digest, result.digest);
  for (const std::string& words :
       {"replay " + result.trace, "check " + scratch.write("plan.yaml", compile(graph_through(name)))}) {
    const int status = std::system((REHEARSE_PROGRAM " " + words + " 2>" + scratch.path("errors")).c_str());
    EXPECT_EQ(WEXITSTATUS(status), 2);
    EXPECT_THAT(detail::read_file(scratch.path("errors"), detail::Limits{}.file_bytes),
                HasSubstr("unknown operator `" + name + "`; one that is defined in C++"));
  }
}

TEST(PublicOperator, OneThatTheRanksCannotKnowIsRefused) {
  const std::string late = changed_square([](Operator&) {});
  EXPECT_THAT(public_refusal([&] { run(graph_through(late)); }), HasSubstr("define it before `with_ranks`"));
}

}  // namespace
}  // namespace rehearse
