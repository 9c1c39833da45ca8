// Subgraphs that are written in the format of their model.
#include "mining/excerpts.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include "commands/mine.h"
#include "formats/models/lower.h"
#include "formats/models/onnx/onnx.h"
#include "formats/models/read_model.h"
#include "graph/eager.h"
#include "mining/sha256.h"
#include "tests/graphnet_sample.h"
#include "tests/launch.h"

namespace rehearse::detail {
namespace {

using testing::HasSubstr;

// Of the nodes from the one named `first` to the one named `last`.
mining::Files excerpt_of(const std::string& path, const std::string& first, const std::string& last) {
  const model::ImportedModel network = model::read_model(path, {});
  mining::Nodes nodes;
  for (std::uint32_t position = 0; position < network.nodes.size(); ++position) {
    if (!nodes.empty() || network.nodes[position].name == first) nodes.push_back(position);
    if (network.nodes[position].name == last) break;
  }
  const mining::SubgraphCutter cutter(network, {}, {});
  return mining::Excerpts(path, cutter, {}).files_for(nodes, "part");
}

mining::Files sample_excerpt(const std::string& body, const std::string& first, const std::string& last,
                             const std::string& meta = sample_meta, const std::string& arguments = "x") {
  const Scratch folder;
  folder.write("model.py", sample_python(body, arguments));
  folder.write("weight_meta.py", meta);
  return excerpt_of(folder.folder(), first, last);
}

std::vector<Tensor> example_outputs(const model::ImportedModel& network, const GivenTensors& feeds = {}) {
  const Graph graph = model::lower(network, {}, {}, {});
  return Eager(graph, GraphInputs(graph, 0, feeds), Limits{}.tensor_bytes).step();
}

std::vector<Tensor> outputs_of_files(const mining::Files& files) {
  const Scratch folder;
  for (const auto& [name, bytes] : files) folder.write(name, bytes);
  return example_outputs(model::read_model(folder.folder(), {}));
}

TEST(Sha256, GivesTheStandardsExamples) {
  EXPECT_EQ(mining::sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(mining::sha256("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq"),
            "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
}

TEST(SampleExcerpts, KeepTheStatementsAndBeginWithTheirValues) {
  const std::string body =
      "w = L_self_w\na = x * 2;  x = None\nrows = a.size(0)\nparts = a.split(1)\nbefore = a + 1\n"
      "b = torch.cat(\n  [parts[1], parts[0]],  # swapped; on purpose\n)\nb += w\nc = b.view(rows, 3, 1)\n"
      "d = c.sum(2) - before\nafter = d + b\nreturn (after, d, b)";
  const std::string meta =
      sample_meta + "class W:\n name = 'L_self_w'\n shape = [3]\n dtype = 'torch.float32'\n std = 2.0\n";
  const mining::Files files = sample_excerpt(body, "parts", "d", meta, "x, L_self_w");
  const std::vector<Tensor> whole = example_outputs(sample_model(body, meta, "x, L_self_w"));
  EXPECT_THAT(outputs_of_files(files), testing::ElementsAre(whole[2], whole[1]));
  EXPECT_THAT(files.at("model.py"),
              HasSubstr("    ):\n        rows = 2\n        w = L_self_w\n        parts = a.split(1)\n"));
  EXPECT_THAT(files.at("weight_meta.py"), HasSubstr(meta.substr(sample_meta.size())));
  EXPECT_EQ(files.at("graph_hash.txt"), mining::sha256(files.at("model.py")));
}

TEST(SampleExcerpts, ACutThroughATupleKeepsItsItems) {
  const std::string body =
      "a = -x\nparts = a.chunk(2)\ntop = parts[0]\nlow = parts[1]\ny = top * low\nreturn (y,)";
  EXPECT_THAT(sample_excerpt(body, "a", "parts").at("model.py"), HasSubstr("return (top, low)"));
  EXPECT_EQ(outputs_of_files(sample_excerpt(body, "low", "y")), example_outputs(sample_model(body)));
}

TEST(SampleExcerpts, IndicesAndRootsGetValidData) {
  const std::string large = "class X:\n name = 'x'\n shape = [4096, 2048]\n dtype = 'torch.float32'\n";
  const std::string body =
      "steps = torch.arange(5000) + 7\nat = x[0].long()\nmean = x.pow(2).mean(0)\n"
      "a = mean.rsqrt()\nb = a[at]\nc = steps * 2\nreturn (b, c)";
  const std::string meta = sample_excerpt(body, "a", "c", large).at("weight_meta.py");
  EXPECT_THAT(meta, HasSubstr("min_val = 7\n    max_val = 5006"));
  EXPECT_THAT(meta, HasSubstr("min_val = 0\n    max_val = 0"));
  EXPECT_THAT(meta, HasSubstr("min_val = 0.001"));
}

TEST(SampleExcerpts, HalvesStayHalvesOnTheirDevice) {
  const std::string half =
      "class X:\n name = 'x'\n shape = [2]\n dtype = 'torch.bfloat16'\n device = 'cuda:0'\n";
  const std::string body =
      "a = x * 2\nb = a.to(torch.float32)\nc = a + b\nd = c.type_as(x)\ny = torch.stack([a, c, d])\nz = y > "
      "0\nreturn (z,)";
  const mining::Files files = sample_excerpt(body, "y", "z", half);
  const auto described = [](const char* name, const char* dtype) {
    return HasSubstr(fmt::format("\"{}\"\n    shape = [2]\n    dtype = \"torch.{}\"\n    device = \"cuda:0\"",
                                 name, dtype));
  };
  EXPECT_THAT(
      files.at("weight_meta.py"),
      testing::AllOf(described("a", "bfloat16"), described("c", "float32"), described("d", "bfloat16")));
  EXPECT_THAT(files.at("model.py"), HasSubstr("return (z.long(), z)"));
}

TEST(SampleExcerpts, AnUnsupportedCallHidesOnlyTheShapesThatFollowFromIt) {
  const std::string body = "a = x.odd()\nb = x + 1\nc = b.even()\nd = a * c\nreturn (d,)";
  EXPECT_THAT(sample_excerpt(body, "c", "c").at("model.py"), HasSubstr("c = b.even()\n        return (c,)"));
  EXPECT_EQ(refusal_of([&] { sample_excerpt(body, "d", "d"); }), "the shape of `a` is not known");
  const model::ImportedModel network = sample_model(body);
  const mining::SubgraphCutter cutter(network, {}, {});
  EXPECT_EQ(cutter.obstacle_to({1}), std::nullopt);
  EXPECT_EQ(cutter.obstacle_to({3}), "the operator `odd` is not supported");
}

TEST(OnnxExcerpts, KeepNarrowTypesAndGoOnFromStatedShapes) {
  onnx::ModelProto file;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(R"(opset_import {version: 17} graph {
    input {name: 'x' type {tensor_type {elem_type: 1 shape {dim {dim_param: 'n'} dim {dim_value: 3}}}}}
    value_info {name: 'odd' type {tensor_type {elem_type: 1 shape {dim {dim_param: 'n'} dim {dim_value: 1}}}}}
    initializer {name: 'w' data_type: 6 dims: 2 int32_data: [5, 7]}
    node {op_type: 'Odd' input: 'x' output: 'odd'}
    node {op_type: 'Cast' input: 'odd' output: 'whole' attribute {name: 'to' type: INT i: 6}}
    node {op_type: 'Neg' input: 'whole' output: 'a'}
    node {op_type: 'Mul' input: ['a', 'w'] output: 'b' name: 'first'}
    node {op_type: 'Add' input: ['b', 'a'] output: 'y' name: 'last'}
    output {name: 'y'}})",
                                                            &file));
  const Scratch folder;
  const std::string bytes =
      excerpt_of(folder.write("m.onnx", file.SerializeAsString()), "first", "last").at("model.onnx");
  onnx::ModelProto part;
  ASSERT_TRUE(part.ParseFromString(bytes));
  EXPECT_EQ(part.graph().input(0).type().tensor_type().elem_type(), onnx::TensorProto::INT32);
  EXPECT_EQ(part.graph().output(0).type().tensor_type().elem_type(), onnx::TensorProto::INT32);
  EXPECT_THAT(example_outputs(decode_onnx("part.onnx", bytes, {}), {{"a", tensor_of({2, 1}, Shape{1, 2})}}),
              testing::ElementsAre(tensor_of({2, 2}, Shape{6, 8, 12, 16})));
}

TEST(MineCommand, WritesModelsThatCheckAccepts) {
  for (const auto& [name, file] :
       {std::pair("models/residual_net", ""), std::pair("models/blocks.onnx", "/model.onnx")}) {
    const Scratch out;
    const MiningSummary summary = mine(sample(name), out.folder(), {}, {});
    ASSERT_TRUE(summary.subgraphs.at(0).has_model);
    const std::string path = out.path(summary.subgraphs[0].folder() + file);
    EXPECT_EQ(json_from({REHEARSE_PROGRAM, "check", path})["verdict"], "proved");
    EXPECT_EQ(model::read_model(path, {}).nodes.size(), summary.subgraphs[0].operators.size());
  }
}

TEST(MineCommand, DoesNotMineItsOwnOutput) {
  const Scratch tree;
  std::filesystem::copy(sample("models/residual_net"), tree.path("net"));
  for (int time = 0; time < 2; ++time)
    EXPECT_EQ(mine(tree.folder(), tree.path("out"), {}, {}).models.size(), 1);
}

}  // namespace
}  // namespace rehearse::detail
