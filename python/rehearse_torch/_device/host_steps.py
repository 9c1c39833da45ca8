"""Operators whose CUDA code takes steps on the host before its kernel. Most of those steps wait.

Each function takes our kernel, and then the operator's arguments.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from rehearse_torch._device import native
from rehearse_torch._device.memory import Layout, tensors_in
from rehearse_torch._device.schemas import find_operator

Kernel = Callable[..., Any]
_Indices = Sequence[Tensor | None]


def _copy(kernel: Kernel, target: Tensor, source: Any, non_blocking: bool = False) -> Any:
    """A copy between devices stays PyTorch's, with its cudaMemcpyAsync, its wait and its events."""
    if not isinstance(source, Tensor):
        source = torch.tensor(source, dtype=target.dtype, device="cpu")
    if source.device != target.device:
        return native.kept("copy_")(target, source, non_blocking)
    return target if source is target else kernel(target, source)


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _positions(tensor: Tensor, indices: _Indices) -> list[Tensor | None]:
    """Turns masks into positions, and brings all to the tensor's device."""
    if not tensor.is_cuda:
        raise RuntimeError(
            f"indices should be either on cpu or on the same device as the indexed tensor ({tensor.device})"
        )
    positions: list[Tensor | None] = []
    for index in indices:
        if index is None or not _is_mask(index):
            positions.append(index)
            continue
        for axis, size in enumerate(index.shape):
            if size != tensor.size(len(positions) + axis):
                raise IndexError(
                    f"The shape of the mask {list(index.shape)} at index {axis} does not match the shape of "
                    f"the indexed tensor {list(tensor.shape)} at index {len(positions) + axis}"
                )
        positions += index.nonzero().to(tensor.device, non_blocking=True).unbind(1)[: index.dim()]
    return [index if index is None or index.is_cuda else index.to(tensor.device) for index in positions]


def _index(kernel: Kernel, tensor: Tensor, indices: _Indices, **out: Tensor) -> Any:
    return kernel(tensor, _positions(tensor, indices), **out)


def _sole_mask(tensor: Tensor, indices: _Indices) -> Tensor | None:
    """The mask for `masked_fill_`, if that can do the work of an assignment."""
    given = [(axis, index) for axis, index in enumerate(indices) if index is not None]
    if len(given) != 1:
        return None
    axis, mask = given[0]
    if not _is_mask(mask) or mask.device != tensor.device or tensor.shape[axis:][: mask.dim()] != mask.shape:
        return None
    return mask.view(*mask.shape, *[1] * (tensor.dim() - axis - mask.dim())) if mask.dim() else mask


def _index_put(
    kernel: Kernel,
    tensor: Tensor,
    indices: _Indices,
    values: Tensor,
    accumulate: bool = False,
    unsafe: bool = False,
) -> Any:
    if not values.is_cuda and values.numel() == 1 and not accumulate:
        mask = _sole_mask(tensor, indices)
        if mask is not None:
            return tensor.masked_fill_(mask, values.item())
    if not values.dim():
        values = values.to(tensor.device)
    return kernel(tensor, _positions(tensor, indices), values, accumulate, unsafe)


def _masked_fill(kernel: Kernel, tensor: Tensor, mask: Tensor, value: Any) -> Any:
    if isinstance(value, Tensor) and not value.dim():
        return tensor.masked_fill_(mask, value.item())
    return kernel(tensor, mask, value)


def _index_fill(kernel: Kernel, tensor: Tensor, axis: int, index: Tensor, value: Any) -> Any:
    if isinstance(value, Tensor) and not value.dim():
        return tensor.index_fill_(axis, index, value.item())
    return kernel(tensor, axis, index, value)


def _bernoulli(kernel: Kernel, tensor: Tensor, p: Tensor, **generator: Any) -> Any:
    return kernel(tensor, p.to(tensor.device), **generator)


def _equal(kernel: Kernel, first: Tensor, second: Tensor) -> Any:
    if first.device != second.device:
        return kernel(first, second)
    if first.shape != second.shape or not first.numel():
        return first.shape == second.shape
    is_same = first.data_ptr() == second.data_ptr() and Layout.of(first) == Layout.of(second)
    return is_same or kernel(first, second)


def foreach(name: str) -> Callable[..., Any]:
    """With lists on several devices, a foreach operator calls the plain one for each tensor."""

    def step(kernel: Kernel, *args: Any, **kwargs: Any) -> Any:
        lists = [argument for argument in args if isinstance(argument, list)]
        if len({tensor.get_device() for tensor in tensors_in(lists)}) > 1:
            return find_operator(name)._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args, **kwargs)
        return kernel(*args, **kwargs)

    return step


HOST_STEPS: dict[str, Callable[..., Any]] = {
    "copy_": _copy,
    "index.Tensor": _index,
    "index.Tensor_out": _index,
    "_index_put_impl_": _index_put,
    "masked_fill_.Tensor": _masked_fill,
    "index_fill_.int_Tensor": _index_fill,
    "bernoulli_.Tensor": _bernoulli,
    "equal": _equal,
}
