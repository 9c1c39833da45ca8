// ONNX's own tests of its operators, from the package libonnx-testdata.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "formats/models/lower.h"
#include "formats/models/onnx/onnx.h"
#include "graph/eager.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

// ONNX's own tolerance, which holds for each element.
bool is_near_enough(const Tensor& actual, const Tensor& expected) {
  if (actual.type() != expected.type() || !is_real(actual.dtype())) return actual == expected;
  for (std::int64_t i = 0; i < actual.count(); ++i) {
    const double a = actual.number_at(i);
    const double b = expected.number_at(i);
    if (a != b && !(std::isnan(a) && std::isnan(b)) && !(std::abs(a - b) <= 1e-7 + 1e-3 * std::abs(b)))
      return false;
  }
  return true;
}

// Throws if the model is refused.
bool gives_expected_outputs(const std::string& folder) {
  const model::ImportedModel network = read_onnx(folder + "/model.onnx", {});
  const auto tensor = [&](const char* kind, std::size_t number) {
    return read_onnx_tensor(fmt::format("{}/test_data_set_0/{}_{}.pb", folder, kind, number),
                            Limits{}.tensor_bytes);
  };
  model::require_known_operators(network);
  model::Bindings bindings;
  for (std::size_t i = 0; i < network.inputs.size(); ++i)
    bindings.feeds[network.inputs[i].name] = tensor("input", i);
  const Graph graph = model::lower(network, bindings, {}, {});
  const GraphInputs inputs(graph, 0, bindings.feeds);
  const std::vector<Tensor> outputs = Eager(graph, inputs, Limits{}.tensor_bytes).step();
  for (std::size_t i = 0; i < outputs.size(); ++i)
    if (!is_near_enough(outputs[i], tensor("output", i))) return false;
  return true;
}

// Some declare bfloat16, but hold the bits as uint16. Two align corners with an unrounded length, which later
// releases of ONNX corrected.
bool is_faulty_test(const std::string& name) {
  return name.find("BFLOAT16") != std::string::npos ||
         (name.starts_with("test_resize_downsample_scales") && name.ends_with("align_corners"));
}

// The variable names another release's tests, laid out in the same way.
std::string onnx_tests_folder() {
  const char* const other = std::getenv("REHEARSE_ONNX_TESTS");
  return other ? other : REHEARSE_ONNX_TESTS;
}

// The tests' names by their outcome: passed, wrong, or why the model is refused.
std::map<std::string, std::set<std::string>> outcomes_of_suite(const std::string& suite) {
  std::map<std::string, std::set<std::string>> outcomes;
  for (const auto& entry : std::filesystem::directory_iterator(onnx_tests_folder() + "/" + suite)) {
    if (is_faulty_test(entry.path().filename())) continue;
    std::string outcome;
    try {
      outcome = gives_expected_outputs(entry.path()) ? "passed" : "wrong";
    } catch (const InputError& error) {
      const auto says = [&](const char* words) { return error.cause().find(words) != std::string::npos; };
      outcome = says("the model needs")                                           ? "unsupported operator"
                : says("strings") || says("only tensors") || says("element type") ? "unsupported type"
                : says("is random")                                               ? "random"
                                                                                  : error.cause();
    }
    outcomes[outcome].insert(entry.path().filename());
  }
  for (const auto& [outcome, names] : outcomes) fmt::print("{}: {} {}\n", suite, names.size(), outcome);
  return outcomes;
}

bool has_onnx_tests() { return std::filesystem::exists(onnx_tests_folder()); }

TEST(OnnxNodes, EveryTestOfASupportedOperatorPasses) {
  if (!has_onnx_tests()) GTEST_SKIP() << "install libonnx-testdata";
  auto outcomes = outcomes_of_suite("node");
  EXPECT_GE(outcomes["passed"].size(), 746);
  for (const char* fine : {"passed", "unsupported operator", "unsupported type", "random"})
    outcomes.erase(fine);
  EXPECT_THAT(outcomes, testing::IsEmpty());
}

// These cover convolutions and pools in groups, with dilations and in three axes. They are of opset 6, so
// some forms are refused.
TEST(OnnxNodes, NoLayerExportedFromPyTorchIsWrong) {
  if (!has_onnx_tests()) GTEST_SKIP() << "install libonnx-testdata";
  for (const auto& [suite, least] : {std::pair("pytorch-converted", 75), std::pair("pytorch-operator", 30)}) {
    auto outcomes = outcomes_of_suite(suite);
    EXPECT_GE(outcomes["passed"].size(), least);
    EXPECT_THAT(outcomes["wrong"], testing::IsEmpty());
  }
}

}  // namespace
}  // namespace rehearse::detail
