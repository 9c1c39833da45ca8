// The types and the numbers here are those of PyTorch 2.14.
#include <gmock/gmock.h>

#include "formats/models/lower.h"
#include "graph/eager.h"
#include "tests/graphnet_sample.h"

namespace rehearse::detail {
namespace {

void expect_as_in_pytorch(const std::string& body, const TensorType& type,
                          const std::vector<double>& elements) {
  SCOPED_TRACE(body);
  Tensor result;
  ASSERT_NO_THROW({
    const Graph graph = model::lower(sample_model("F = torch.nn.functional\n" + body), {}, {}, {});
    const GraphInputs inputs(graph, 0);
    result = Eager(graph, inputs, Limits{}.tensor_bytes).step().at(0);
  });
  EXPECT_EQ(text_of(result.type()), text_of(type));
  const Tensor exact = cast_tensor(result, DType::f64);
  EXPECT_THAT(std::vector(exact.values<double>().begin(), exact.values<double>().end()),
              testing::Pointwise(testing::DoubleNear(1e-4), elements));
}

TEST(GraphNetCalls, MakingTensors) {
  expect_as_in_pytorch(
      "return torch.full((2, 1), -2.5, device=device(type='cpu')) + torch.full([2], fill_value=x[0, "
      "2].item())",
      {DType::f32, {2, 2}}, {0.5, 0.5, 0.5, 0.5});
  expect_as_in_pytorch(
      "return torch.full_like(x.long(), 7.9) + x.new_ones(3) + x.new_zeros((), dtype=torch.bool)",
      {DType::f32, {2, 3}}, {8, 8, 8, 8, 8, 8});
  expect_as_in_pytorch(
      "return torch.cat([torch.arange(2, -2, -1.5), torch.arange(end=2, dtype=x.dtype), torch.linspace(0.5, "
      "2, steps=3)])",
      {DType::f32, {8}}, {2, 0.5, -1, 0, 1, 0.5, 1.25, 2});
  expect_as_in_pytorch(
      "return torch.tensor([[1, 2.5], [True, x.size(1)]]) + torch.eye(2) + torch.diag(x[0, 1:]) + x.diag()",
      {DType::f32, {2, 2}}, {1, 7.5, 2, 12});
  expect_as_in_pytorch("return torch.triu(x, diagonal=1) - x.tril(-1)", {DType::f32, {2, 3}},
                       {0, -2, 3, 4, 0, -6});
  expect_as_in_pytorch(
      "return F.one_hot(torch.as_tensor([2, 0])) + torch._C._nn.one_hot(torch.tensor(1), num_classes=3)",
      {DType::i64, {2, 3}}, {0, 1, 1, 1, 1, 0});
  expect_as_in_pytorch("return torch.cat([torch.tensor([]), x, torch.empty(2, 0)], dim=-1)",
                       {DType::f32, {2, 3}}, {1, -2, 3, -4, 5, -6});
}

TEST(GraphNetCalls, Arithmetic) {
  expect_as_in_pytorch(
      "return torch.cat([x // 4, x % -4, torch.div(x, 4, rounding_mode='trunc'), x.int() // -4, x.long() % "
      "4])",
      {DType::f32, {10, 3}}, {0,  -1, 0,  -1, 1, -2, -3, -2, -1, 0, -3, -2, 0, 0, 0,
                              -1, 1,  -1, -1, 0, -1, 1,  -2, 1,  1, 2,  3,  0, 1, 2});
  expect_as_in_pytorch("return torch.add(x, x[0], alpha=2) - torch.addcmul(x, x, x, value=0.5)",
                       {DType::f32, {2, 3}}, {1.5, -6, 1.5, -6, -16.5, -12});
  expect_as_in_pytorch(
      "return torch.min(x, x[0] * 2) + torch.max(x.long(), torch.tensor(2)) + x.sign() + (x / 4).ceil()",
      {DType::f32, {2, 3}}, {5, -3, 8, -4, 4, -6});
  expect_as_in_pytorch(
      "return torch.logical_and(x - 1, x > 0).__or__(~x.__eq__(-6).logical_not()) ^ (x == 3)",
      {DType::boolean, {2, 3}}, {0, 0, 0, 0, 1, 1});
  expect_as_in_pytorch(
      "return torch.stack([F.softplus(x[0], 2.0, 5.0), torch.logit(x[0] / 4, eps=0.1), x[0].abs().rsqrt()])",
      {DType::f32, {3, 3}}, {1.06346, 0.00907, 3, -1.09861, -2.19722, 1.09861, 1, 0.70711, 0.57735});
  expect_as_in_pytorch("return F.glu(x, 0) + torch.prelu(x, x[0])", {DType::f32, {2, 3}},
                       {1.01799, 2.01339, 3.00742, -3.98201, 3.01339, -17.99258});
  expect_as_in_pytorch("return x[None, :, :2].baddbmm(batch1=x[None], batch2=x.T[None], beta=2, alpha=0.5)",
                       {DType::f32, {1, 2, 2}}, {9, -20, -24, 48.5});
  expect_as_in_pytorch(
      "return torch.functional.einsum('ij,kj->ki', [x, x + 1]) + torch.outer(x[0, 1:], x[1, 1:])",
      {DType::f32, {2, 2}}, {6, -25, -15, 54});
  expect_as_in_pytorch(
      "n = torch.sym_sum([-1, x.size(1)])\nreturn x[:, :torch.sym_int(n * 0.75)] * (n / 4) + max(n, 1)",
      {DType::f32, {2, 1}}, {2.5, 0});
  expect_as_in_pytorch("y = x.long()\ny *= 3\ny //= 2\nreturn y", {DType::i64, {2, 3}},
                       {1, -3, 4, -6, 7, -9});
}

TEST(GraphNetCalls, Reductions) {
  expect_as_in_pytorch(
      "return torch.stack([x.max(0)[0], x.max(0)[1], torch.min(x, dim=0).indices, x.amax(dim=0), x.prod(0)])",
      {DType::f32, {5, 3}}, {1, 5, 3, 0, 1, 0, 1, 0, 1, 1, 5, 3, -4, -10, -18});
  expect_as_in_pytorch(
      "return torch.stack([x.max(), x.argmax(), x.argmin(dim=1)[1], (x > -7).all(), (x > 5).any()])",
      {DType::f32, {5}}, {5, 4, 2, 1, 0});
  expect_as_in_pytorch(
      "return torch.cat([x.topk(2)[0], x.topk(2, largest=False)[1], torch.sort(x, dim=1)[0]], 1)",
      {DType::f32, {2, 7}}, {3, 1, 1, 0, -2, 1, 3, 5, -4, 2, 0, -6, -4, 5});
  expect_as_in_pytorch("return (x > 0).cumsum(1) + torch.cumsum(x.int(), axis=0, dtype=torch.float32)",
                       {DType::f32, {2, 3}}, {2, -1, 5, -3, 4, -2});
  expect_as_in_pytorch(
      "return torch.stack([x.var(1), x.std(dim=(1,), unbiased=False), x.norm(p=1, dim=1), "
      "torch.linalg.norm(x, dim=-1)])",
      {DType::f32, {4, 2}}, {6.33333, 34.33333, 2.0548, 4.78423, 6, 15, 3.74166, 8.77496});
  expect_as_in_pytorch("return F.normalize(x, dim=0) + torch._weight_norm(x, x[:1], 1)", {DType::f32, {2, 3}},
                       {0.48507, 0.37139, 1.78885, -1.94029, -0.92848, -3.57771});
}

TEST(GraphNetCalls, Rearranging) {
  expect_as_in_pytorch("return x[0, 1:].repeat(2, 2) + x.repeat_interleave(2, dim=1)[:, 1:5]",
                       {DType::f32, {2, 4}}, {-1, 1, -4, 6, -6, 8, 3, -3});
  expect_as_in_pytorch("return x.repeat_interleave(torch.tensor([0, 2, 1]), 1)", {DType::f32, {2, 3}},
                       {-2, -2, 3, 5, 5, -6});
  expect_as_in_pytorch("return torch.roll(x, shifts=(1, -1), dims=(0, 1)) * 10 + x.roll(2) + x.flip(1) / 10",
                       {DType::f32, {2, 3}}, {55.3, -66.2, -38.9, -22.6, 33.5, 5.6});
  expect_as_in_pytorch(
      "grid = torch.functional.meshgrid(x[0], x[:, 0], indexing='xy')\nreturn grid[0] * 10 + grid[1]",
      {DType::f32, {2, 3}}, {11, -19, 31, 6, -24, 26});
  expect_as_in_pytorch(
      "return torch.cat([x.tensor_split(2, -1)[0], x.tensor_split([1], 1)[1], x.narrow(1, -1, 1)], 1)",
      {DType::f32, {2, 5}}, {1, -2, -2, 3, 3, -4, 5, 5, -6, -6});
  expect_as_in_pytorch("return x.view(3, 2).unfold(0, 2, 1)", {DType::f32, {2, 2, 2}},
                       {1, 3, -2, -4, 3, 5, -4, -6});
  expect_as_in_pytorch("return torch.pixel_shuffle(torch.arange(8).view(1, 4, 1, 2), 2)",
                       {DType::i64, {1, 1, 2, 4}}, {0, 2, 1, 3, 4, 6, 5, 7});
}

TEST(GraphNetCalls, Indexing) {
  expect_as_in_pytorch("return x[:, torch.tensor([-1, 0])] + x[..., [1]]", {DType::f32, {2, 2}},
                       {1, -1, -1, 1});
  expect_as_in_pytorch(
      "c = torch.arange(24).view(2, 3, 4)\nreturn c[torch.tensor([1, 0]), :, torch.tensor([3, -3])]",
      {DType::i64, {2, 3}}, {15, 19, 23, 1, 5, 9});
  expect_as_in_pytorch(
      "c = torch.arange(24).view(2, 3, 4)\nreturn c[:, torch.tensor([2, 0]), torch.tensor([[1], [3]])]",
      {DType::i64, {2, 2, 2}}, {9, 1, 11, 3, 21, 13, 23, 15});
  expect_as_in_pytorch("c = torch.arange(24).view(2, 3, 4)\nreturn c[torch.arange(2), x.argmax(1)]",
                       {DType::i64, {2, 4}}, {8, 9, 10, 11, 16, 17, 18, 19});
  expect_as_in_pytorch("c = torch.arange(24).view(2, 3, 4)\nreturn c[1, :, [0, 2]]", {DType::i64, {3, 2}},
                       {12, 14, 16, 18, 20, 22});
  expect_as_in_pytorch("c = torch.arange(24).view(2, 3, 4)\nreturn c[x > 0, 1:3]", {DType::i64, {3, 2}},
                       {1, 2, 9, 10, 17, 18});
  expect_as_in_pytorch("return x[:, x[0] > 0]", {DType::f32, {2, 2}}, {1, 3, -4, -6});
  expect_as_in_pytorch("return x.index_select(1, torch.tensor([2, 2])) + x.gather(1, x.topk(2)[1])",
                       {DType::f32, {2, 2}}, {6, 4, -1, -10});
}

TEST(GraphNetCalls, Writes) {
  expect_as_in_pytorch("y = x.clone()\ny[:, 1:] = x[0, :2]\ny[0, 0] = 9\nreturn y", {DType::f32, {2, 3}},
                       {9, 1, -2, -4, 1, -2});
  expect_as_in_pytorch("y = x.clone()\ny[..., ::2] = torch.tensor([[[7], [8]]])\ny[1, -5:0] = 3\nreturn y",
                       {DType::f32, {2, 3}}, {7, -2, 7, 8, 5, 8});
  expect_as_in_pytorch("y = x.clone()\ny[x < 0] = 0.5\ny[1] += 1\nreturn y", {DType::f32, {2, 3}},
                       {1, 0.5, 3, 1.5, 6, 1.5});
  expect_as_in_pytorch("y = x.clone()\ny[x < 0] = x[0]\ny[:, [2]] = x[:, :1]\nreturn y", {DType::f32, {2, 3}},
                       {1, 1, 1, -2, 5, -4});
  expect_as_in_pytorch("c = torch.zeros(2, 2, 2)\nc[[1, 0], :, [0, 1]] = x[:, 1:]\nreturn c",
                       {DType::f32, {2, 2, 2}}, {0, 5, 0, -6, -2, 0, 3, 0});
  expect_as_in_pytorch(
      "y = x.clone()\ncolumn = y[:, 1]\nrow = y.t().permute(1, 0)[None, -1]\nrow.mul_(2)\nreturn "
      "torch.cat([y[1], column])",
      {DType::f32, {5}}, {-8, 10, -12, -2, 10});
  expect_as_in_pytorch(
      "y = x.clone()\nparts = y.chunk(3, 1)\nparts[1].fill_(7)\nlast = parts[2]\ny += 1\nreturn "
      "torch.cat([y, last, parts[0]], 1)",
      {DType::f32, {2, 5}}, {2, 8, 4, 4, 2, -3, 8, -5, -5, -3});
  expect_as_in_pytorch("y = x.clone()\ny.reshape(3, 2)[1].zero_()\nreturn y", {DType::f32, {2, 3}},
                       {1, -2, 0, 0, 5, -6});
  expect_as_in_pytorch(
      "y = x.clone()\npicked = y[[0]]\nwhole = y.long()\npicked += 1\nwhole += 1\ny *= 2\nreturn "
      "torch.cat([y, picked, whole])",
      {DType::f32, {5, 3}}, {2, -4, 6, -8, 10, -12, 2, -1, 4, 2, -1, 4, -3, 6, -5});
  expect_as_in_pytorch("y = x.long()\ny[0].copy_(x[1] / 4)\nreturn y", {DType::i64, {2, 3}},
                       {-1, 1, -1, -4, 5, -6});
  expect_as_in_pytorch(
      "return x.new_ones(2, 3).scatter_reduce_(1, (x > 0).long(), x, reduce='amax', include_self=False)",
      {DType::f32, {2, 3}}, {-2, 3, 1, -4, 5, 1});
  expect_as_in_pytorch("return torch.scatter_reduce(x / 2, 0, (x > 4).long(), x, 'amin')",
                       {DType::f32, {2, 3}}, {-4, -2, -6, -2, 2.5, -3});
  expect_as_in_pytorch("return x.new_ones(2, 3).scatter_add_(0, (x > 0).long(), x)", {DType::f32, {2, 3}},
                       {-3, -1, -5, 2, 6, 4});
}

TEST(GraphNetCalls, Images) {
  expect_as_in_pytorch("i = x[None, None]\nreturn F.interpolate(i, size=(3, 4))", {DType::f32, {1, 1, 3, 4}},
                       {1, 1, -2, 3, 1, 1, -2, 3, -4, -4, 5, -6});
  expect_as_in_pytorch(
      "i = x[None, None]\nreturn F.interpolate(i, scale_factor=(1, 1.7), mode='nearest-exact')",
      {DType::f32, {1, 1, 2, 5}}, {1, 1, -2, 3, 3, -4, -4, 5, -6, -6});
  expect_as_in_pytorch("i = x[None, None]\nreturn F.interpolate(i, [3, 4], None, 'bilinear', False)",
                       {DType::f32, {1, 1, 3, 4}},
                       {1, -0.875, -0.125, 3, -1.5, 0.375, 0.375, -1.5, -4, 1.625, 0.875, -6});
  expect_as_in_pytorch(
      "i = x[None, None]\nreturn F.interpolate(i, size=torch.Size([1, 5]), mode='bilinear', "
      "align_corners=True)",
      {DType::f32, {1, 1, 1, 5}}, {1, -0.5, -2, 0.5, 3});
  expect_as_in_pytorch("i = x[None, None]\nreturn F.interpolate(i, scale_factor=1.5, mode='bilinear')",
                       {DType::f32, {1, 1, 3, 4}},
                       {1, -0.5, -1.16667, 2.16667, -1.5, 0, 1, -1, -4, 0.5, 3.16667, -4.16667});
  expect_as_in_pytorch(
      "i = x[None, None]\nreturn F.interpolate(i, scale_factor=1.5, mode='bicubic', "
      "recompute_scale_factor=True)",
      {DType::f32, {1, 1, 3, 4}},
      {1.72413, -1.85312, -0.74942, 4.23983, -1.71533, 0.74854, 0.74854, -1.71533, -5.15479, 3.35019, 2.24649,
       -7.67049});
  expect_as_in_pytorch(
      "return F.interpolate(torch.arange(14.0).sin().view(1, 1, 2, 7), size=(3, 3), mode='bicubic', "
      "antialias=True)",
      {DType::f32, {1, 1, 3, 3}},
      {0.5782, 0.13775, -0.7504, 0.70072, -0.14904, -0.51442, 0.82325, -0.43583, -0.27843});
  expect_as_in_pytorch(
      "i = x[None, None]\nreturn torch.conv2d(i, i[..., 1:], None, (1, 1), 'same', (1, 1), 1)",
      {DType::f32, {1, 1, 2, 3}}, {-58, 74, -36, 23, -28, 12});
  expect_as_in_pytorch(
      "i = x[None, None]\nreturn torch.conv_transpose2d(i, i[..., 1:], x[0, :1], (2, 1), (1, 1), (1, 0), 1, "
      "(1, 1))",
      {DType::f32, {1, 1, 3, 2}}, {-15, 28, -21, 28, 50, -59});
  expect_as_in_pytorch("i = x[None, None]\nreturn F.unfold(i, kernel_size=2, padding=(0, 1), stride=2)",
                       {DType::f32, {1, 4, 2}}, {0, -2, 1, 3, 0, 5, -4, -6});
  expect_as_in_pytorch("i = x[None, None]\nreturn F.fold(F.unfold(i, 2), output_size=(2, 3), kernel_size=2)",
                       {DType::f32, {1, 1, 2, 3}}, {1, -4, 3, -4, 10, -6});
  expect_as_in_pytorch(
      "i = x[None, None]\nreturn F.grid_sample(i, x.view(1, 1, 3, 2) / 5, mode='bilinear', "
      "padding_mode='zeros', align_corners=False)",
      {DType::f32, {1, 1, 1, 3}}, {-0.28, 1.75, 0.45});
  expect_as_in_pytorch("i = x[None, None]\nreturn F.avg_pool2d(i, 40000, 40000, 0, True, True, None)",
                       {DType::f32, {1, 1, 1, 1}}, {-0.5});
  expect_as_in_pytorch("i = x[None, None]\nreturn F.adaptive_max_pool2d(i, (None, 2))",
                       {DType::f32, {1, 1, 2, 2}}, {1, 3, 5, 5});
  expect_as_in_pytorch("return F.batch_norm(x.t(), None, None, x[0, 1:], None, True, 0.1, 0.5)",
                       {DType::f32, {3, 2}}, {-0.30679, -1.44742, 2.45429, 4.13547, -2.1475, -2.68806});
  expect_as_in_pytorch("return torch.rms_norm(x, (3,), x[0], 0.5) + F.instance_norm(x[None])",
                       {DType::f32, {1, 2, 3}}, {0.60216, 0.462, 5.09502, -1.26968, -0.56144, -4.42458});
}

TEST(GraphNetCalls, Attention) {
  expect_as_in_pytorch(
      "return F.scaled_dot_product_attention(x, x, x, attn_mask=torch.tensor([[False, False], [True, "
      "False]]))",
      {DType::f32, {2, 3}}, {0, 0, 0, 1, -2, 3});
  expect_as_in_pytorch(
      "q = torch.arange(8.0).sin().view(4, 1, 2)\nreturn F.scaled_dot_product_attention(q, x.view(2, 3, "
      "1).expand(2, 3, 2), x.view(2, 3, 1), enable_gqa=True)",
      {DType::f32, {4, 1, 1}}, {2.36274, 2.54053, -5.83762, 3.77785});
  expect_as_in_pytorch(
      "w = torch.arange(48.0).sin().view(12, 4)\nq = w[:4].view(2, 2, 4).cos()\nm = "
      "F.multi_head_attention_forward(q, q * 2, q + 1, 4, 2, w, w[:, 0], None, None, False, 0.1, w[4:8], "
      "w[0], training=False, attn_mask=x[:, :2] < -3)\nreturn m[0]",
      {DType::f32, {2, 2, 4}},
      {2.08344, -0.2719, 0.28135, 2.07539, 1.98327, -0.15354, 0.2268, 2.02836, 2.18283, -0.25943, 0.16567,
       2.21416, 2.09506, -0.27753, 0.27709, 2.0866});
  expect_as_in_pytorch(
      "w = torch.arange(48.0).sin().view(12, 4)\nq = w[:4].view(2, 2, 4).cos()\nm = "
      "F.multi_head_attention_forward(q, q * 2, q + 1, 4, 2, w, w[:, 0], None, None, False, 0.1, w[4:8], "
      "w[0], training=False, key_padding_mask=x[:, 1:])\nreturn m[1]",
      {DType::f32, {2, 2, 2}}, {0.01303, 0.98697, 0.01624, 0.98376, 0.99999, 0.00001, 0.99999, 0.00001});
  expect_as_in_pytorch(
      "w = torch.arange(48.0).sin().view(12, 4)\nq = w[:4].view(2, 2, 4).cos()\nreturn "
      "torch._native_multi_head_attention(q, q, q, 4, 2, w, w[:, 0], w[4:8], w[0], None, False, True, "
      "None)[0]",
      {DType::f32, {2, 2, 4}},
      {0.96745, 0.24323, 0.72391, 0.98171, 0.95944, 0.24745, 0.72642, 0.97422, 1.10411, 0.12183, 0.74596,
       1.07429, 1.10956, 0.11828, 0.74516, 1.07889});
}

}  // namespace
}  // namespace rehearse::detail
