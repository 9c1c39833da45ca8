"""CUDA graphs, `torch.compile` and Triton kernels."""

import harness
import torch
from harness import busy, error_of, watching
from torch.testing import assert_close

from rehearse_torch import _native

harness.begin()

import triton  # noqa: E402
import triton.language as tl  # noqa: E402


def check_a_graph_is_computed_at_each_replay():
    x, graph = torch.ones(3, device="cuda"), torch.cuda.CUDAGraph()
    with watching() as captured, torch.cuda.graph(graph):
        y = x.add_(1) * 10
        noise = torch.rand(3, device="cuda")
    assert x.tolist() == [1, 1, 1]
    assert "add_" not in [kernel.name for kernel in captured.kernels]
    noises = []
    for expected in (20, 30):
        with watching() as replayed:
            graph.replay()
        assert y.tolist() == [expected] * 3
        assert [kernel.name for kernel in replayed.kernels][-3:] == ["add_", "mul", "uniform_"]
        noises.append(noise.tolist())
    assert noises[0] != noises[1]
    assert not captured.gaps + replayed.gaps


def check_a_graph_cannot_wait():
    x = torch.ones(3, device="cuda")

    def capture():
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            x.nonzero()

    assert "captur" in error_of(capture), error_of(capture)


def check_compile():
    def function(x):
        y = x.sin()
        torch._dynamo.graph_break()
        return (y @ y).sum()

    def gradient(function, device):
        x = torch.eye(3, device=device, requires_grad=True)
        return torch.autograd.grad(function(x), x)[0].cpu()

    expected = gradient(function, "cpu")
    with watching() as seen:
        for options in (
            {},
            {"mode": "reduce-overhead"},
            {"options": {"max_autotune": True}},
            {"backend": "cudagraphs"},
        ):
            assert_close(gradient(torch.compile(function, **options), "cuda"), expected)
        layer = torch.nn.Sequential(torch.nn.Linear(3, 3)).cuda()
        layer.compile(fullgraph=True)
        assert_close(gradient(lambda x: layer(x).sum(), "cuda")[0], layer[0].weight.sum(0).cpu())
    assert not seen.gaps
    assert seen.replacements == [
        ("torch.compile's backend inductor", "aot_eager"),
        ("torch.compile's backend cudagraphs", "aot_eager"),
    ]


def check_dynamo_leaves_our_kernels_alone():
    graphs = torch._dynamo.utils.counters["stats"]
    x, before = torch.ones(7, device="cuda"), graphs["unique_graphs"]
    assert torch.compile(lambda x: x.nonzero().sum().item())(x) == 21
    assert graphs["unique_graphs"] - before <= 1


def check_flex_attention():
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    x = torch.randn(1, 1, 128, 16, device="cuda", requires_grad=True)
    with watching() as seen:
        mask = create_block_mask(lambda _batch, _head, query, key: query >= key, 1, 1, 128, 128, "cuda")
        y = torch.compile(flex_attention)(x, x, x, block_mask=mask)
        expected = torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)
        assert_close(*((z, torch.autograd.grad(z.sum(), x)) for z in (y, expected)), rtol=1e-3, atol=1e-3)
    assert not seen.gaps


@triton.autotune([triton.Config({"BLOCK": 8}), triton.Config({"BLOCK": 16})], key=[])
@triton.jit
def double_rows(source, target, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * 8 + columns
    tl.store(target + offsets, 2 * tl.load(source + offsets, mask=columns < width), mask=columns < width)


def check_a_triton_kernel_is_one_kernel_with_its_own_bytes():
    x, y = torch.ones(4, 8, device="cuda"), torch.zeros(4, 8, device="cuda")
    with watching() as seen:
        double_rows[(3,)](x, y, 2)
    (kernel,) = seen.kernels
    assert (kernel.name, seen.waits, seen.gaps) == ("double_rows", 0, [])
    for ranges, tensor in ((kernel.reads, x), (kernel.writes, y)):
        assert ranges == [[(*_native.locate(tensor.data_ptr())[1:], 8, 32, 3)]]
    assert seen.replacements == [("Triton's compiler", "its interpreter")]
    assert y.sum(1).tolist() == [4, 4, 4, 0]
    assert "cpu tensor" in error_of(lambda: double_rows[(3,)](x.cpu(), y, 2))


def check_a_triton_kernel_in_compiled_code():
    def doubled(x):
        y = torch.empty_like(x)
        double_rows[(4,)](x + 1, y, 8)
        return y + 1

    assert torch.compile(doubled)(torch.ones(4, 8, device="cuda")).tolist() == [[5] * 8] * 4


def check_a_triton_kernel_in_a_graph_is_computed_but_a_gap():
    x, graph = torch.ones(1, 8, device="cuda"), torch.cuda.CUDAGraph()
    with watching() as seen, torch.cuda.graph(graph):
        double_rows[(1,)](x, x, 8)
    with busy(x):
        graph.replay()
        graph.replay()
    assert x.tolist() == [[4] * 8]
    assert seen.gaps == ["the memory of the Triton kernel double_rows in a CUDA graph"]


torch.autograd.set_multithreading_enabled(False)
harness.run_checks(globals())
