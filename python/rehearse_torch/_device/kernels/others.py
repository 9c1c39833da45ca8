"""Dropout, and operators whose CUDA form takes or gives other things than the CPU's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rehearse_torch._device.kernels.precision import wide

_aten = torch.ops.aten


def _dropout(
    x: Tensor, p: float, is_training: bool | None, *, generator: torch.Generator | None = None
) -> tuple[Tensor, Tensor]:
    if is_training is False:
        return x, torch.ones_like(x, dtype=torch.bool)
    kept = torch.empty_like(x, dtype=torch.bool).bernoulli_(1 - p, generator=generator)
    return x * kept * (1 / (1 - p) if p < 1 else 0.0), kept


def _softmax(operator: Any, x: Tensor, axis: int, to_float: bool) -> Any:
    return operator(x.float() if to_float else x, axis, False)


def _softmax_backward(operator: Any, grad: Tensor, output: Tensor, axis: int, dtype: torch.dtype) -> Any:
    return operator(grad, output, axis, grad.dtype).to(dtype)


def _product_in_dtype(operator: Any, *args: Any, out: Tensor | None = None, **factors: Any) -> Any:
    *tensors, dtype = args
    product = operator(*map(wide, tensors), **factors).to(dtype)
    return product if out is None else out.resize_(product.shape).copy_(product)


def _embedding_bag(weight: Tensor, indices: Tensor, offsets: Tensor, *options: Any) -> tuple[Tensor, ...]:
    """CUDA always says which bag each index is in, and the backward pass then relies on it."""
    output, _, sizes, largest = _aten._embedding_bag(weight, indices, offsets, *options)
    positions = torch.arange(indices.numel(), device=offsets.device)
    bags = torch.searchsorted(offsets[: output.size(0)].contiguous(), positions, right=True) - 1
    unused = offsets.numel() - output.size(0)  # The last offset may begin no bag.
    sizes = torch.constant_pad_nd(sizes[: output.size(0)], (0, unused))
    return output, bags, sizes, largest


def _log_sigmoid_backward(grad: Tensor, x: Tensor, _buffer: Tensor) -> Tensor:
    """CUDA leaves the buffer empty, which the CPU's kernel reads."""
    return grad * (-wide(x)).sigmoid()


KERNELS: dict[str, Callable[..., Any]] = {
    "native_dropout": _dropout,
    "_softmax": partial(_softmax, _aten._softmax),
    "_log_softmax": partial(_softmax, _aten._log_softmax),
    "_softmax_backward_data": partial(_softmax_backward, _aten._softmax_backward_data),
    "_log_softmax_backward_data": partial(_softmax_backward, _aten._log_softmax_backward_data),
    "_embedding_bag": _embedding_bag,
    "_embedding_bag_forward_only": _embedding_bag,
    "log_sigmoid_backward": _log_sigmoid_backward,
    **{
        f"{name}.{overload}": partial(_product_in_dtype, getattr(_aten, name))
        for name in ("mm", "bmm", "addmm", "baddbmm")
        for overload in ("dtype", "dtype_out")
    },
}
