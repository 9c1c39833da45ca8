// ONNX's operators where rounding, overflow, infinities or NaN decide. The values are onnxruntime's.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include <cmath>
#include <numeric>

#include "formats/models/lower.h"
#include "formats/models/onnx/onnx.h"
#include "graph/eager.h"

namespace rehearse::detail {
namespace {

using testing::ElementsAre;
using testing::IsNan;

Tensor reals(const std::vector<float>& values) { return tensor_of({std::ssize(values)}, values); }
Tensor integers(const std::vector<std::int64_t>& values) { return tensor_of({std::ssize(values)}, values); }

// `node` has the operator and its attributes, as text. An input that is missing is left out.
template <class T>
std::vector<T> output_of(const std::string& node, const std::vector<std::optional<Tensor>>& inputs) {
  onnx::ModelProto file;
  ENSURE(google::protobuf::TextFormat::ParseFromString(
      "opset_import {version: 17} graph { output {name: 'y'} node {output: 'y' " + node + "} }", &file));
  onnx::GraphProto& proto = *file.mutable_graph();
  for (const std::optional<Tensor>& input : inputs) {
    const std::string name = input ? fmt::format("x{}", proto.initializer_size()) : "";
    proto.mutable_node(0)->add_input(name);
    if (!input) continue;
    onnx::TensorProto& tensor = *proto.add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(is_real(input->dtype()) ? onnx::TensorProto::FLOAT : onnx::TensorProto::INT64);
    for (const std::int64_t length : input->shape()) tensor.add_dims(length);
    tensor.set_raw_data(input->bytes().data(), input->bytes().size());
  }
  const Graph graph = model::lower(decode_onnx("m.onnx", file.SerializeAsString(), {}), {}, {}, {});
  const GraphInputs none_fed(graph, 0, {});
  const Tensor output = Eager(graph, none_fed, Limits{}.tensor_bytes).step().at(0);
  return {output.values<T>().begin(), output.values<T>().end()};
}

TEST(OnnxEdges, RemaindersOfLargeAndInfiniteRealsAreExact) {
  EXPECT_THAT(output_of<float>("op_type: 'Mod' attribute {name: 'fmod' type: INT i: 1}",
                               {reals({0x1p100F, -0x1p100F, 5, -5, INFINITY, 1}),
                                reals({3, 7, INFINITY, INFINITY, 2, 0})}),
              ElementsAre(1, -2, 5, -5, IsNan(), IsNan()));
}

TEST(OnnxEdges, IntegersDivideExactly) {
  const std::vector<std::optional<Tensor>> operands{integers({INT64_MAX, -7, 7, -6, INT64_MIN, 5}),
                                                    integers({10, 2, -2, 3, -1, 0})};
  // onnxruntime has no answer for the last two, which are NumPy's.
  EXPECT_THAT(output_of<std::int64_t>("op_type: 'Div'", operands),
              ElementsAre(INT64_MAX / 10, -3, -3, -2, INT64_MIN, 0));
  EXPECT_THAT(output_of<std::int64_t>("op_type: 'Mod'", operands), ElementsAre(7, 1, -1, 0, 0, 0));
  EXPECT_THAT(output_of<std::int64_t>("op_type: 'Mod' attribute {name: 'fmod' type: INT i: 1}", operands),
              ElementsAre(7, -1, 1, 0, 0, 0));
}

TEST(OnnxEdges, TheLeastIntegerIsAMinimum) {
  EXPECT_THAT(output_of<std::int64_t>("op_type: 'ReduceMin'", {integers({5, INT64_MIN})}),
              ElementsAre(INT64_MIN));
  EXPECT_THAT(output_of<std::int64_t>("op_type: 'ArgMin'", {integers({5, INT64_MIN})}), ElementsAre(1));
}

TEST(OnnxEdges, TheSignOfNanIsNan) {
  EXPECT_THAT(output_of<float>("op_type: 'Sign'", {reals({NAN, -INFINITY, 0, 0.1F})}),
              ElementsAre(IsNan(), -1, 0, 1));
}

TEST(OnnxEdges, GemmLeavesOutItsAddendButNeverItsProduct) {
  const Tensor finite = tensor_of<float>({1, 1}, {2});
  const Tensor infinite = tensor_of<float>({1, 1}, {INFINITY});
  EXPECT_THAT(output_of<float>("op_type: 'Gemm' attribute {name: 'beta' type: FLOAT f: 0}",
                               {finite, finite, infinite}),
              ElementsAre(4));
  EXPECT_THAT(output_of<float>("op_type: 'Gemm' attribute {name: 'alpha' type: FLOAT f: 0}",
                               {infinite, finite, finite}),
              ElementsAre(IsNan()));
}

TEST(OnnxEdges, ResizePicksTheNearestElementAsOnnxruntimeDoes) {
  const auto picked = [](const char* alignment, const char* rounding, int from, int to, int element) {
    std::vector<float> ramp(from);
    std::iota(ramp.begin(), ramp.end(), 0.0F);
    const std::string node = fmt::format(
        "op_type: 'Resize' attribute {{name: 'coordinate_transformation_mode' type: STRING s: '{}'}} "
        "attribute {{name: 'nearest_mode' type: STRING s: '{}'}}",
        alignment, rounding);
    return output_of<float>(node, {reals(ramp), reals({0.1F, 0.9F}), std::nullopt, integers({to})})
        .at(element);
  };
  EXPECT_EQ(picked("align_corners", "floor", 23, 45, 30), 15);
  EXPECT_EQ(picked("align_corners", "round_prefer_floor", 23, 45, 25), 12);
  EXPECT_EQ(picked("align_corners", "round_prefer_ceil", 23, 45, 15), 8);
  EXPECT_EQ(picked("half_pixel", "floor", 7, 1, 0), 2);
  EXPECT_EQ(picked("tf_half_pixel_for_nn", "floor", 20, 6, 4), 14);
  EXPECT_EQ(picked("tf_crop_and_resize", "floor", 7, 1, 0), 3);
  EXPECT_EQ(picked("tf_crop_and_resize", "round_prefer_floor", 26, 11, 0), 2);
}

}  // namespace
}  // namespace rehearse::detail
