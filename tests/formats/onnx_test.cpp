// ONNX files, their side files, and `model:` scenarios.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include "formats/models/onnx/onnx.h"
#include "tests/inline_scenario.h"
#include "tests/scratch.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

template <class Message>
std::string serialized(const std::string& text) {
  Message message;
  ENSURE(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message.SerializeAsString();
}

Tensor tensor_from_text(const std::string& text) {
  return decode_onnx_tensor("t.pb", serialized<onnx::TensorProto>(text), Limits{}.tensor_bytes);
}

TEST(OnnxTensors, EveryWayToStoreElementsIsRead) {
  const Tensor reals = tensor_of<float>({2}, {1, -2});
  const Tensor integers = tensor_of<std::int64_t>({2}, {1, -2});
  EXPECT_EQ(tensor_from_text("dims: 2 data_type: 1 float_data: [1, -2]"), reals);
  EXPECT_EQ(tensor_from_text("dims: 2 data_type: 10 int32_data: [0x3C00, 0xC000]"), reals);
  EXPECT_EQ(tensor_from_text(R"(dims: 2 data_type: 16 raw_data: "\x80\x3F\x00\xC0")"), reals);
  EXPECT_EQ(tensor_from_text("dims: 2 data_type: 3 int32_data: [1, -2]"), integers);
  EXPECT_EQ(tensor_from_text("dims: 2 data_type: 7 int64_data: [1, -2]"), integers);
  EXPECT_EQ(tensor_from_text("data_type: 9 int32_data: 1"), tensor_of({}, std::vector{true}));
}

TEST(OnnxTensors, BadOnesAreRefused) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {"dims: 3 data_type: 1 float_data: 1", "needs 12 bytes of data, but it has 4"},
           {"dims: -1 data_type: 1", "negative length"},
           {"dims: 1000000000000 data_type: 1", "--max-tensor-bytes"},
           {"data_type: 8", "strings"},
           {"", "not an ONNX tensor"}})
    EXPECT_THAT(refusal_of([&, &proto = text] { tensor_from_text(proto); }), HasSubstr(cause));
}

TEST(OnnxFiles, OtherFilesAreRefused) {
  for (const auto& [bytes, cause] : std::map<std::string, std::string>{
           {"", "it has no graph"},
           {"\x3A\x7F", "damaged"},
           {"version https://git-lfs.github.com/spec/v1", "git lfs pull"},
           {serialized<onnx::ModelProto>("graph {} opset_import {version: 99}"), "its opset is 99"}})
    EXPECT_THAT(refusal_of([&, &file = bytes] { decode_onnx("m.onnx", file, {}); }), HasSubstr(cause));
}

TEST(OnnxFiles, SideFilesAreReadOnlyInTheModelsFolder) {
  const Scratch scratch;
  std::filesystem::create_directories(scratch.path("model/parts"));
  const std::string bytes("skip\0\0\x80\x3F", 8);
  const std::string outside = scratch.write("outside", bytes);
  scratch.write("model/parts/inside", bytes);
  std::filesystem::create_symlink(outside, scratch.path("model/link"));
  const auto load = [&](const std::string& location, int offset = 4) {
    const std::string text = fmt::format(
        "ir_version: 11 graph {{ initializer {{ name: 'w' data_type: 1 data_location: EXTERNAL "
        "external_data {{ key: 'location' value: '{}' }} external_data {{ key: 'offset' value: '{}' }} }} }}",
        location, offset);
    return read_onnx(scratch.write("model/m.onnx", serialized<onnx::ModelProto>(text)), {}).weights[0].load();
  };
  EXPECT_EQ(load("parts/inside"), tensor_of<float>({}, {1}));
  for (const std::string& location :
       std::vector<std::string>{"../outside", "parts/../../outside", "link", outside})
    EXPECT_THAT(refusal_of([&] { load(location); }), HasSubstr("outside the model's folder")) << location;
  EXPECT_THAT(refusal_of([&] { load("parts/inside", 5); }), HasSubstr("which has 8"));
  EXPECT_THAT(refusal_of([&] { load("missing"); }),
              HasSubstr("the weight `w`: cannot read its side file `missing`"));
}

// Two feed-forward blocks on [batch, 8].
std::string sample_model_with(const std::string& keys) {
  return "params: {batch: 8}\nranks: 4\nmodel:\n  path: " REHEARSE_SOURCE_DIR
         "/scenarios/models/blocks.onnx\n" +
         keys;
}

TEST(ModelScenarios, PatternsChooseLayoutsAndMeshes) {
  const Job job = job_of(
      sample_model_with("  data: 2\n  tensor: 2\n  layouts: {'block0.up.weight': [S0, S1], '*/up:1': S1}"));
  std::map<std::string, std::string> layouts;
  for (const Graph::Node& node : job.reference.graph()->nodes) {
    if (const auto* const input = std::get_if<Graph::Input>(&node.work))
      layouts[input->name] = text_of(node.layout.value_or(Layout{}));
  }
  EXPECT_EQ(layouts["x"], "[S0, B]");
  EXPECT_EQ(layouts["block0.up.weight"], "[S0, S1]");
  EXPECT_EQ(layouts["block1.up.weight"], "[B, S1]");
  EXPECT_EQ(layouts["block1.down.weight"], "[B, B]");
  EXPECT_EQ(checked(job).verdict, Verdict::proved);
}

TEST(ModelScenarios, MistakesAreRefusedAtTheirLine) {
  for (const auto& [keys, cause] : std::map<std::string, std::string>{
           {"  tensro: 2", "6:3: unknown key `tensro` of `model`; did you mean `tensor`"},
           {"  tensor: 3", "3 does not divide the 4 ranks"},
           {"  stages: 6", "a multiple of that, not 6"},
           {"  tensor: 2\n  cuts: [nowhere]", "7:10: `nowhere` matches the name or output of no node"},
           {"  stages: 4\n  cuts: [a]", "4 stages need 3 cuts"},
           {"  layouts: {'*.wieght': S0}", "6:13: `*.wieght` matches no input"},
           {"  layouts: {x: S7}", "test.yaml:6:13:"},
           {"  layouts: {x: [B]}", "a list of two"},
           {"reference: pass", "does not apply to a `model`"}})
    EXPECT_THAT(refusal_of([&, &text = keys] { job_of(sample_model_with(text)); }), HasSubstr(cause));
}

}  // namespace
}  // namespace rehearse::detail
