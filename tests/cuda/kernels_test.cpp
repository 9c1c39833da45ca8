// Holds each of the device's kernels against the CPU's.
#include <gmock/gmock.h>

#include "exec/device/gpu_variables.h"
#include "exec/supervisor/installation.h"
#include "graph/compare.h"
#include "runtime/data/elements.h"
#include "runtime/data/kernels.h"
#include "tests/graph/examples.h"

namespace rehearse::detail {
namespace {

class DeviceKernels : public testing::Test {
 protected:
  Tensor on_device(const Plan& plan, const Function& function, const std::vector<Tensor>& operands,
                   const TensorType& type) {
    std::vector<DeviceTensor> uploaded;
    for (const Tensor& operand : operands) {
      uploaded.push_back({operand.type(), device->allocate(operand.bytes().size()).data()});
      device->upload(uploaded.back().bytes(), operand.bytes());
    }
    const DeviceTensor result{type, device->allocate(type.bytes()).data()};
    const std::span<std::byte> pinned = device->allocate_pinned(type.bytes());
    device->fill_with_garbage(stream, plan.arithmetic, result, 1);
    std::vector<TensorType> types(operands.size());
    std::ranges::transform(operands, types.begin(), &Tensor::type);
    if (type.count() > 0) {
      device->warm_up(stream, function, types, type);
      device->evaluate(stream, plan, function, uploaded, result);
    }
    device->copy(stream, pinned, result.bytes());
    const MarkId done = device->mark(stream);
    while (!device->is_reached(done)) std::this_thread::yield();
    Tensor value(type);
    std::ranges::copy(pinned, value.bytes().begin());
    return value;
  }

  void expect_alike(const Plan& plan, const Function& function, const std::vector<Tensor>& operands,
                    const TensorType& type, const std::string& what) {
    std::vector<const Tensor*> pointers(operands.size());
    std::ranges::transform(operands, pointers.begin(), [](const Tensor& operand) { return &operand; });
    Tensor expected(type);
    evaluate(plan, function, pointers, expected);
    const TensorComparison comparison = compare(on_device(plan, function, operands, type), expected);
    EXPECT_TRUE(comparison.close()) << what << ": " << text_of(comparison);
  }

  std::unique_ptr<Accelerator> device = [] {
    set_gpu_variables();
    return open_accelerator();
  }();
  StreamId stream = device->add_stream(true);
};

std::set<OperatorExample> device_examples() {
  std::set<OperatorExample> examples = all_examples();
  for (OperatorExample example : std::set(examples)) {
    for (TensorType& type : example.operands) type.dtype = type.dtype == DType::f64 ? DType::f32 : type.dtype;
    examples.insert(example);
  }
  const Attributes gain{{"gain", 0.5}};
  const TensorType rows = f64({2, 3});
  examples.insert({{{"stage_forward", gain}, {rows, f64({3, 3})}},
                   {{"stage_input_gradient", gain}, {rows, rows, f64({3, 3}), rows}},
                   {{"stage_weight_gradient", gain}, {rows, rows, rows}},
                   {{"stage_loss_gradient"}, {rows, rows}},
                   // Large enough for threads to share a sum, and for each to have several elements.
                   {{"sum", {{"axes", 1}}}, {f32({3, 5000})}},
                   {{"mse_loss"}, {f64({70'000}), f64({70'000})}},
                   {{"sub"}, {i64({1100, 1000}), i64({1000})}}});
  return examples;
}

TEST_F(DeviceKernels, EveryOperatorEqualsTheCpus) {
  Random random(5);
  std::set<std::string, std::less<>> tested;
  for (const OperatorExample& example : device_examples()) {
    ASSERT_TRUE(device->has_kernel_for(example.op)) << example.op.name;
    tested.insert(example.op.name);
    expect_alike({.arithmetic = Arithmetic::floating}, example.op, random_operands(example, random),
                 result_type(example.op, example.operands), described(example));
  }
  for (const std::string_view name : operator_names()) EXPECT_TRUE(tested.contains(name)) << name;
}

TEST_F(DeviceKernels, EveryOperatorEqualsTheCpusIn16Bits) {
  Random random(6);
  for (OperatorExample example : all_examples()) {
    const DType half = random.below(2) == 0 ? DType::bf16 : DType::f16;
    std::vector<Tensor> operands = random_operands(example, random);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (is_real(operands[i].dtype())) operands[i] = cast_tensor(operands[i], half);
      example.operands[i] = operands[i].type();
    }
    expect_alike({.arithmetic = Arithmetic::floating}, example.op, operands,
                 result_type(example.op, example.operands), described(example));
  }
}

TEST_F(DeviceKernels, EveryOtherFunctionEqualsTheCpus) {
  for (const auto& [arithmetic, dtype] : {std::pair(Arithmetic::modular, DType::i64),
                                          {Arithmetic::floating, DType::f32},
                                          {Arithmetic::floating, DType::bf16},
                                          {Arithmetic::floating, DType::f16}}) {
    Plan plan{.arithmetic = arithmetic};
    const auto type = [dtype = dtype](std::int64_t count) { return TensorType{dtype, {count}}; };
    std::vector<Tensor> two{Tensor(type(9000)), Tensor(type(9000))};
    fill_from_seed(arithmetic, two[0], 1);
    fill_from_seed(arithmetic, two[1], 2);
    const Opaque opaque{plan.names.add("F")};
    expect_alike(plan, opaque, {}, type(5), "opaque of nothing");
    expect_alike(plan, opaque, {two[0], Tensor(type(0)), two[1]}, type(300), "opaque");
    expect_alike(plan, Add{}, two, type(9000), "add");
    expect_alike(plan, Scale{{-3, 7}}, {two[0]}, type(9000), "scale");
    expect_alike(plan, Copy{}, {two[0]}, type(9000), "copy");
    expect_alike(plan, Concat{}, two, type(18'000), "concat");
    expect_alike(plan, Part{2}, {two[0]}, type(3000), "part");
    if (arithmetic == Arithmetic::floating)
      expect_alike(plan, Rearrange{{{0, {{5}, {20}}, {0}}, {1, {{0}, {20}}, {10}}}, 2}, two, type(40),
                   "rearrange");
  }
}

}  // namespace
}  // namespace rehearse::detail
