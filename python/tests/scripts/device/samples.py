"""Holds operators and their gradients against the CPU on PyTorch's own samples.

argv: how many operators to draw, or `every`, or their names.
"""

import collections
import json
import random
import sys
import warnings

import harness
import torch
from torch.testing._internal import common_methods_invocations as invocations
from torch.utils._pytree import tree_leaves, tree_map

from rehearse_torch._device.launcher import Launcher

DTYPES = (torch.float32, torch.bfloat16, torch.int64)
SAMPLES = 6  # For each operator and dtype.
# These leave memory unwritten.
OTHER_VALUES = {
    "empty",
    "empty_like",
    "empty_strided",
    "empty_permuted",
    "new_empty",
    "new_empty_strided",
    "resize_",
    "resize_as_",
}
# A sparse tensor is a gap, and CUDA lacks the other.
LEFT_OUT = {"to_sparse", "torch.ops.aten._scaled_dot_product_flash_attention_for_cpu"}
# After their first result these give statistics, whose shapes or dtypes are not the CPU's on CUDA.
NORMS = {"native_batch_norm", "_native_batch_norm_legit", "_batch_norm_with_update", "native_layer_norm"}


def on_gpu(value):
    if isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu"):
        return "cuda"
    if not isinstance(value, torch.Tensor):
        return value
    whole = value.detach().new_empty(0).set_(value.untyped_storage()).cuda()
    moved = whole.as_strided(value.shape, value.stride(), value.storage_offset())
    return moved.requires_grad_(value.requires_grad)


def outcome(info, arguments):
    args, kwargs = arguments
    results = tree_leaves(info.op(*args, **kwargs))[: 1 if info.name in NORMS else None]
    leaves = [t for t in tree_leaves(arguments) if isinstance(t, torch.Tensor) and t.requires_grad]
    outputs = [t for t in results if isinstance(t, torch.Tensor) and t.requires_grad]
    if leaves and outputs:
        results += torch.autograd.grad(sum(t.abs().sum() for t in outputs), leaves, allow_unused=True)
    return results


def compare(info, sample, dtype):
    arguments = ([sample.input, *sample.args], sample.kwargs)
    if any(isinstance(t, torch.Tensor) and t.layout != torch.strided for t in tree_leaves(arguments)):
        return "not strided"
    moved = tree_map(on_gpu, arguments)
    if info.name == "tensor_split":  # Its indices must stay on the CPU.
        moved[0][1:] = arguments[0][1:]
    try:
        state = torch.get_rng_state()
        expected = outcome(info, arguments)
        is_random = not state.equal(torch.get_rng_state())
    except Exception:
        return "refused by the CPU"
    with harness.watching() as seen:
        actual = outcome(info, moved)
    assert not seen.gaps, seen.gaps
    is_random |= any(kernel.name in ("normal_", "random_", "uniform_") for kernel in seen.kernels)
    if is_random or info.name in OTHER_VALUES:
        assert_close(tree_map(as_meta, actual), tree_map(as_meta, expected), 0)
        return "equal in shape and dtype"
    try:
        assert_close(actual, expected, 0.05 if dtype == torch.bfloat16 else 1e-3)
    except AssertionError:
        if dtype != torch.bfloat16:
            raise
        # The CPU rounds intermediate results, which CUDA keeps in float32.
        assert_close(tree_map(as_meta, actual), tree_map(as_meta, expected), 0)
        assert_close(
            tree_map(widened, actual), tree_map(widened, outcome(info, tree_map(widened, arguments))), 0.05
        )
    return "equal"


def assert_close(actual, expected, tolerance):
    options = {"rtol": tolerance, "atol": tolerance, "equal_nan": True, "check_device": False}
    for one, other in zip(actual, expected, strict=True):
        if isinstance(other, torch.Tensor):
            torch.testing.assert_close(one, other, **options)
        else:
            assert one == other, (one, other)


def widened(value):
    return value.float() if isinstance(value, torch.Tensor) and value.dtype == torch.bfloat16 else value


def as_meta(value):
    return value.to("meta") if isinstance(value, torch.Tensor) else value


def raise_in_place_of_ending(_launcher, _work, error):
    raise error


def main(*words):
    infos = [info for info in invocations.op_db if info.name in words] or invocations.op_db
    infos = [info for info in infos if info.name not in LEFT_OUT]
    if words[0].isdigit():
        infos = random.Random(0).sample(sorted(infos, key=lambda info: info.full_name), int(words[0]))
    counts, failures = collections.Counter(), {}
    for info in infos:
        for dtype in DTYPES:
            if not (info.supports_dtype(dtype, "cpu") and info.supports_dtype(dtype, "cuda")):
                continue
            has_gradient = info.supports_autograd and dtype == torch.float32
            samples = list(info.sample_inputs("cpu", dtype, requires_grad=has_gradient))
            for sample in random.Random(0).sample(samples, min(SAMPLES, len(samples))):
                try:
                    counts[compare(info, sample, dtype)] += 1
                except Exception as error:
                    counts["failed"] += 1
                    failures[f"{info.full_name} {dtype}"] = " ".join(
                        f"{type(error).__name__}: {error}".split()
                    )[:300]
    print(json.dumps({"ran": len(infos), "samples": counts, "failures": failures}, indent=1))


harness.begin()
warnings.simplefilter("ignore")
torch.autograd.set_multithreading_enabled(False)
# This wrapper restores the generator's state, which would hide that an operator is random.
invocations.wrapper_set_seed = lambda operator, *args, **kwargs: operator(*args, **kwargs)
Launcher._fail = raise_in_place_of_ending
main(*sys.argv[1:])
