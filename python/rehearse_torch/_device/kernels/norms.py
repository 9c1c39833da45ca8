"""Batch norm, with the pieces from which SyncBatchNorm is made, and RMS norm."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from rehearse_torch._device.kernels.precision import wide
from rehearse_torch._device.memory import map_tensors

_aten = torch.ops.aten


def _per_channel(values: Tensor, like: Tensor) -> Tensor:
    return values.reshape(1, -1, *[1] * (like.dim() - 2))


def _other_axes(x: Tensor) -> list[int]:
    return [0, *range(2, x.dim())]


def _statistics(x: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(wide(x), _other_axes(x), correction=0)
    return mean, (variance + eps).rsqrt()


def _update(running: Tensor | None, new: Tensor, momentum: float) -> None:
    if running is not None:
        running.copy_((1 - momentum) * wide(running) + momentum * new)


def _gather_with_counts(
    _x: Tensor,
    means: Tensor,
    invstds: Tensor,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    counts = counts.to(means.dtype).reshape(-1, 1)
    total = counts.sum()
    mean = (means * counts).sum(0) / total
    spreads = invstds.pow(-2) - eps + (means - mean).square()
    variance = torch.where(counts > 0, spreads * counts, 0).sum(0) / total
    _update(running_mean, mean, momentum)
    _update(running_variance, variance * total / (total - 1), momentum)
    return mean, (variance + eps).rsqrt()


def _gather(x: Tensor, means: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    *others, count = rest
    arguments: list[Any] = [*others, means.new_full(means.shape[:1], count)]
    return _gather_with_counts(x, means, *arguments)


def _normalise(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, invstd: Tensor, _eps: float
) -> Tensor:
    y = (x - _per_channel(mean, x)) * _per_channel(invstd if weight is None else invstd * weight, x)
    return (y if bias is None else y + _per_channel(bias, x)).to(x.dtype)


def _backward_sums(
    grad: Tensor, x: Tensor, mean: Tensor, invstd: Tensor, weight: Tensor | None, *wanted: bool
) -> tuple[Tensor | None, ...]:
    total = wide(grad).sum(_other_axes(x))
    centred = (grad * (x - _per_channel(mean, x))).sum(_other_axes(x))
    dtype = mean.dtype if weight is None else weight.dtype
    for_input, for_weight, for_bias = wanted
    return (
        total if for_input else None,
        centred if for_input else None,
        (centred * invstd).to(dtype) if for_weight else None,
        total.to(dtype) if for_bias else None,
    )


def _backward_input(
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    total: Tensor,
    centred: Tensor,
    counts: Tensor,
) -> Tensor:
    count = counts.sum()
    slope = _per_channel(invstd.square() * centred / count, x)
    residual = grad - _per_channel(total / count, x) - (x - _per_channel(mean, x)) * slope
    return (residual * _per_channel(invstd if weight is None else invstd * weight, x)).to(x.dtype)


def _batch_norm(*args: Any) -> tuple[Tensor, ...]:
    """In evaluation CUDA returns the running statistics, and the CPU nothing."""
    *_, running_mean, running_variance, is_training, _momentum, eps = args
    widened = map_tensors(wide, args)
    y, mean, invstd = _aten.native_batch_norm(*widened)
    if not is_training:
        return y, running_mean, (widened[4] + eps).rsqrt()
    for running, updated in zip((running_mean, running_variance), widened[3:5], strict=True):
        if running is not updated:
            running.copy_(updated)
    return y, mean, invstd


def _batch_norm_backward(*args: Any) -> Any:
    return _aten.native_batch_norm_backward(*map_tensors(wide, args))


def _rms_norm(
    x: Tensor, shape: Sequence[int], weight: Tensor | None, eps: float | None
) -> tuple[Tensor, Tensor]:
    values = wide(x).contiguous()
    eps = torch.finfo(values.dtype).eps if eps is None else eps
    scale = (values.square().mean(list(range(-len(shape), 0)), keepdim=True) + eps).rsqrt()
    return (values * scale if weight is None else values * scale * weight).to(x.dtype), scale


def _rms_norm_backward(
    grad: Tensor,
    x: Tensor,
    shape: Sequence[int],
    scale: Tensor,
    weight: Tensor | None,
    wanted: Sequence[bool],
) -> tuple[Tensor | None, Tensor | None]:
    normalised = wide(x) * scale
    weighted = wide(grad) if weight is None else wide(grad) * weight
    along = (weighted * normalised).mean(list(range(-len(shape), 0)), keepdim=True)
    for_input = ((weighted - normalised * along) * scale).to(x.dtype).contiguous() if wanted[0] else None
    if weight is None or not wanted[1]:
        return for_input, None
    return for_input, (grad * normalised).sum_to_size(weight.shape).to(weight.dtype)


KERNELS: dict[str, Callable[..., Any]] = {
    "batch_norm_stats": _statistics,
    "batch_norm_gather_stats": _gather,
    "batch_norm_gather_stats_with_counts": _gather_with_counts,
    "batch_norm_elemt": _normalise,
    "batch_norm_backward_reduce": _backward_sums,
    "batch_norm_backward_elemt": _backward_input,
    "native_batch_norm": _batch_norm,
    "native_batch_norm_backward": _batch_norm_backward,
    "_fused_rms_norm": _rms_norm,
    "_fused_rms_norm_backward": _rms_norm_backward,
}
