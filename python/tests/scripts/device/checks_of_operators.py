"""What operators compute and log."""

import copy
import inspect
import threading

import harness
import torch
import torch.nn.functional as F
from harness import busy, error_of, watching
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

from rehearse_torch import _native


def line():
    return inspect.currentframe().f_back.f_lineno


def own_lines(kernel):
    return [number for file, _, number in kernel.stack if file.endswith("checks_of_operators.py")]


def train_step(model, x, **options):
    x = x.clone().requires_grad_()
    y = model(x, **options)
    y = y[0] if isinstance(y, tuple) else y
    (y.float() * torch.linspace(-1, 1, y.numel()).view(y.shape).to(y.device)).sum().backward()
    return [y, x.grad, *(parameter.grad for parameter in model.parameters()), *model.buffers()]


def assert_like_cpu(model, x, **tolerances):
    with watching() as seen:
        on_gpu = train_step(copy.deepcopy(model).cuda(), x.cuda())
    assert_close(on_gpu, train_step(model, x), check_device=False, **tolerances)
    assert not seen.gaps
    return {kernel.name for kernel in seen.kernels}


def check_a_column_is_logged_exactly():
    matrix = torch.zeros(4, 8, device="cuda")
    with watching() as seen:
        matrix[:, 2].add_(matrix[:, 5])
    _, allocation, offset = _native.locate(matrix.data_ptr())
    (kernel,) = seen.kernels
    assert (kernel.name, kernel.flops, own_lines(kernel)[-1]) == ("add_", 4, line() - 3)
    assert kernel.reads == [[(allocation, offset + 20, 4, 32, 4)]]
    assert kernel.writes == [[(allocation, offset + 8, 4, 32, 4)]]


def check_flops():
    def ones(*sizes):
        return torch.ones(sizes, device="cuda", dtype=torch.half)

    with watching() as seen:
        ones(3, 5) @ ones(5, 7)
        F.conv2d(ones(2, 3, 8, 8), ones(4, 3, 3, 3))
        F.scaled_dot_product_attention(ones(1, 2, 16, 8), ones(1, 2, 32, 8), ones(1, 2, 32, 8))
    assert {kernel.name: kernel.flops for kernel in seen.kernels if kernel.name != "fill_"} == {
        "mm": 2 * 3 * 5 * 7,
        "convolution": 2 * (2 * 4 * 6 * 6) * (3 * 3 * 3),
        "_scaled_dot_product_flash_attention": 2 * 2 * (2 * 16 * 32) * 8,
    }


def check_work_that_is_put_off_gives_the_same_log_and_values():
    x = torch.randn(4, 8).cuda()
    norm, factor = nn.LayerNorm(8).cuda().requires_grad_(False), torch.tensor(2.0)

    def work():
        torch.cuda.manual_seed(1)
        factor.fill_(2)
        y = F.dropout(norm(x * factor), 0.5).t().sort().values @ x
        factor.fill_(3)  # The kernel has taken its value.
        return torch.cat((y, y), out=x.new_empty(0)).softmax(0)

    runs = []
    for is_put_off in (False, True):
        with busy(*[x][:is_put_off]), watching() as seen:
            result = work()
        logged = [(kernel.name, kernel.reads, kernel.writes) for kernel in seen.kernels]
        runs.append((logged, seen.placements, seen.waits, result.stride(), result.tolist()))
        del result
    assert runs[0] == runs[1]
    assert runs[1][2] == 0


def check_new_and_resized_storage_is_placed():
    with watching() as seen:
        x = torch.empty(10, device="cuda")
        y = x + 1
        x.untyped_storage().resize_(0)
        assert "not allocated" in error_of(lambda: x + 1)
        x.untyped_storage().resize_(80)
        y.resize_(1000)
    assert [size for _, _, size in seen.placements] == [40, 40, 40, 80, 4000]
    assert seen.placements[-1][:2] == _native.locate(y.data_ptr())[1:]


def check_backward_has_the_stack_of_its_forward_call():
    x = torch.ones(3, device="cuda", requires_grad=True)
    y, first = x.sin(), line()
    z, second = y.tanh(), line()
    hook, third = y.register_hook(lambda grad: grad.exp()), line()
    with watching() as seen:
        z.sum().backward()
    hook.remove()
    kernels = {kernel.name: kernel for kernel in seen.kernels}
    assert (own_lines(kernels["cos"])[-1], kernels["cos"].stack[-1][1]) == (first, "SinBackward0")
    assert own_lines(kernels["tanh_backward"])[-1] == second
    assert own_lines(kernels["exp"])[-1] == third


def check_modes_and_autocast_do_not_see_the_cpus_work():
    names = []

    class Dispatches(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            names.append(str(operator))
            return operator(*args, **kwargs or {})

    class Functions(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            names.append(function.__name__)
            return function(*args, **kwargs or {})

    x = torch.full((5, 5), 1.001).cuda()
    with torch.autocast("cpu", torch.bfloat16), torch.device("meta"), Dispatches(), Functions():
        y = torch.mm(x, x)
    assert names == ["mm", "aten.mm.default"]
    assert_close(y.cpu(), x.cpu() @ x.cpu())


def check_inference_mode_and_other_threads():
    with torch.inference_mode():
        x = torch.ones(3, device="cuda")
        with busy(x):
            x.mul_(2)
    results = []
    thread = threading.Thread(target=lambda: (_native.set_thread(1), results.append((x + 1).tolist())))
    thread.start()
    thread.join()
    assert results == [[3, 3, 3]]


def check_refusals():
    gpu, cpu = torch.ones(2, 2, device="cuda"), torch.ones(2, 2)
    same_device = "RuntimeError: Expected all tensors to be on the same device"
    for refused in (
        lambda: gpu + cpu,
        lambda: gpu @ cpu,
        lambda: torch.cat((gpu, cpu)),
        lambda: cpu.add_(gpu),
    ):
        assert error_of(refused).startswith(same_device), error_of(refused)
    assert error_of(lambda: F.embedding(cpu.long(), gpu)).startswith(same_device)
    assert error_of(lambda: F.conv1d(cpu, gpu[..., None])).startswith(same_device)
    assert "indices should be either on cpu" in error_of(lambda: cpu[gpu.long()])
    assert "same dtype" in error_of(lambda: gpu @ gpu.half())
    assert "must match the size of tensor b" in error_of(lambda: gpu + gpu.new_ones(3))
    assert "'cuda' device type for generator" in error_of(lambda: gpu.normal_(generator=torch.Generator()))
    assert (gpu + cpu[0, 0]).tolist() == gpu[cpu[0].long()].mul(2).tolist() == [[2, 2], [2, 2]]
    torch._foreach_copy_([gpu], [cpu * 5])
    assert (gpu % 3).tolist() == [[2, 2], [2, 2]]


def check_what_cannot_be_computed_is_a_gap():
    x = torch.eye(4, device="cuda")
    for unserved, words in (
        (lambda: x.to_sparse(), "sparse"),
        (lambda: torch.nested.nested_tensor([x, x[:2]]).relu(), "nested"),
        (lambda: torch.ops.aten.cudnn_affine_grid_generator(x[None, :2, :3], 1, 1, 2, 2), "cudnn_affine"),
    ):
        with watching() as seen:
            error_of(unserved)
        assert any(words in gap for gap in seen.gaps), words


def check_random_numbers_follow_the_generator():
    torch.manual_seed(3)
    on_cpu, first = torch.get_rng_state(), torch.rand(8, device="cuda")
    state = torch.cuda.get_rng_state()
    second = torch.rand(8, device="cuda")
    torch.cuda.set_rng_state(state)
    assert torch.rand(8, device="cuda").tolist() == second.tolist() != first.tolist()
    assert torch.rand(8, device="cuda", generator=torch.Generator("cuda").manual_seed(3)).equal(first)
    x = torch.ones(1000, device="cuda", requires_grad=True)
    y = checkpoint(lambda x: F.dropout(x, 0.25), x, use_reentrant=False)
    y.sum().backward()
    assert x.grad.equal(y) and 700 < y.count_nonzero() < 800
    assert_close(y.max().item(), 4 / 3, rtol=1e-6, atol=0)
    assert torch.get_rng_state().equal(on_cpu)


def check_layers_that_cuda_computes_in_its_own_way():
    torch.backends.cudnn.enabled = True
    assert torch.backends.cudnn.enabled
    assert "_thnn_fused_lstm_cell_backward_impl" in assert_like_cpu(nn.LSTM(4, 5), torch.randn(3, 2, 4))
    assert "_thnn_fused_gru_cell_backward" in assert_like_cpu(nn.GRU(4, 5), torch.randn(3, 2, 4))
    assert "_fused_rms_norm_backward" in assert_like_cpu(nn.RMSNorm(4), torch.randn(3, 2, 4))
    images = nn.Sequential(nn.Conv2d(4, 4, 3, groups=4), nn.BatchNorm2d(4), nn.LogSigmoid())
    for is_training in (True, False):
        images.zero_grad()
        assert_like_cpu(images.train(is_training), torch.randn(3, 4, 5, 5), rtol=1e-4, atol=1e-4)
    assert_like_cpu(nn.LayerNorm(8).bfloat16(), torch.randn(3, 8).bfloat16(), rtol=0.05, atol=0.05)
    half = torch.ones(2, 8, device="cuda", dtype=torch.half)
    assert torch.native_layer_norm(half, [8], None, None, 1e-5)[1].dtype == torch.float32
    assert half.softmax(1, dtype=torch.float32).tolist() == [[0.125] * 8] * 2
    assert torch.mm(half, half.t(), out_dtype=torch.float32).tolist() == [[8, 8], [8, 8]]


def check_the_pieces_of_sync_batch_norm():
    norm, x = nn.BatchNorm1d(3), torch.randn(7, 3, 2)
    nn.init.normal_(norm.weight)
    expected = train_step(norm, x)
    weight, bias = norm.weight.detach().cuda(), norm.bias.detach().cuda()
    parts, grads = x.cuda().split(4), torch.linspace(-1, 1, x.numel()).view(x.shape).cuda().split(4)
    running, counts = [torch.zeros(3).cuda(), torch.ones(3).cuda()], torch.tensor([8, 6]).cuda()
    gathered = map(torch.stack, zip(*(torch.batch_norm_stats(part, 1e-5) for part in parts), strict=True))
    statistics = torch.batch_norm_gather_stats_with_counts(
        parts[0], *gathered, *running, 0.1, 1e-5, counts.float()
    )
    y = torch.cat([torch.batch_norm_elemt(part, weight, bias, *statistics, 1e-5) for part in parts])
    pairs = list(zip(grads, parts, strict=True))
    sums = [torch.batch_norm_backward_reduce(*pair, *statistics, weight, True, True, True) for pair in pairs]
    total, centred, of_weight, of_bias = map(sum, zip(*sums, strict=True))
    of_x = [
        torch.batch_norm_backward_elemt(*pair, *statistics, weight, total, centred, counts.int())
        for pair in pairs
    ]
    assert_close([y, torch.cat(of_x), of_weight, of_bias, *running], expected[:6], check_device=False)


def attend(backend, device, dtype, tensors, **options):
    leaves = [tensor.to(device, dtype).requires_grad_() for tensor in tensors]
    with sdpa_kernel(backend):
        y = F.scaled_dot_product_attention(*leaves, **options)
    return [t.cpu().double() for t in (y, *torch.autograd.grad(y.square().sum(), leaves))]


def check_attention():
    query, key, value, bias = (torch.randn(2, 4, 16, 16).half() for _ in range(4))
    flash, efficient = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION
    for backend, tensors, options in (
        (flash, (query, key, value), {"is_causal": True}),
        (flash, (query, key[:, :2], value[:, :2]), {"enable_gqa": True, "scale": 0.1}),
        (efficient, (query, key, value, bias), {}),
        (efficient, (query[:, :, :9], key, value[..., :8]), {"is_causal": True}),
        (SDPBackend.CUDNN_ATTENTION, (query, key, value), {"is_causal": True}),
    ):
        expected = attend(SDPBackend.MATH, "cpu", torch.double, tensors, **options)
        assert_close(attend(backend, "cuda", torch.half, tensors, **options), expected, rtol=0.02, atol=0.02)


def check_attention_repeats_its_dropout_in_backward():
    """The output is linear in the values, and with the identity for values it shows the weights."""
    tensors = (torch.randn(1, 1, 16, 16), torch.randn(1, 1, 16, 16), torch.eye(16)[None, None])
    for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION):
        weights, _, _, of_value = attend(backend, "cuda", torch.half, tensors, dropout_p=0.5)
        assert 90 < weights.count_nonzero() < 166
        assert_close(of_value, weights.mT @ (2 * weights), rtol=0.01, atol=0.01)


def check_optimisers():
    def trained(device, optimiser, **options):
        weight = torch.linspace(-1, 1, 6, device=device).requires_grad_()
        steps, scaler = optimiser([weight], lr=0.1, **options), torch.amp.GradScaler(device)
        for _ in range(3):
            steps.zero_grad()
            scaler.scale(weight.sin().sum()).backward()
            scaler.unscale_(steps)
            nn.utils.clip_grad_norm_([weight], 1.0)
            scaler.step(steps)
            scaler.update()
        return weight.cpu()

    for optimiser in (torch.optim.AdamW, torch.optim.SGD):
        for options in ({"foreach": True}, {"fused": True}):
            assert_close(trained("cuda", optimiser, **options), trained("cpu", optimiser))


def check_a_custom_operator():
    @torch.library.custom_op("checks::twice", mutates_args=(), device_types="cuda")
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    x = torch.ones(2, device="cuda")
    with watching() as seen:
        y = twice(x)
        torch.cuda._sleep(10**9)
    assert ([kernel.name for kernel in seen.kernels], seen.gaps, y.tolist()) == (["mul", "sleep"], [], [2, 2])


harness.begin()
torch.manual_seed(0)
torch.autograd.set_multithreading_enabled(False)
harness.run_checks(globals())
