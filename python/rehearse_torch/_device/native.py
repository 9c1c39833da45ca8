"""PyTorch's own CUDA kernels, which we call where they run on the host alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rehearse_torch import _native
from rehearse_torch._device.launcher import Launcher
from rehearse_torch._device.memory import Layout
from rehearse_torch._device.schemas import Schema

_CUDA = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
_ANY_GPU = torch.device("cuda")
_kept: dict[str, Callable[..., Any]] = {}


def current_kernel(name: str, key: str) -> Callable[..., Any]:
    """It takes a set of dispatch keys, and then the operator's arguments."""
    kernel = torch._C._dispatch_get_computed_kernel_for_dispatch_key(
        f"aten::{name}", getattr(torch._C.DispatchKey, key)
    )
    return kernel.call_boxed


def keep(name: str) -> None:
    """Call it before the kernel is replaced."""
    _kept[name] = partial(current_kernel(name, "CUDA"), _CUDA)


def kept(name: str) -> Callable[..., Any]:
    return _kept[name]


def allocate(layout: Layout, launcher: Launcher) -> Tensor:
    """On the current device."""
    tensor: Tensor = _kept["empty_strided"](layout.sizes, layout.strides, dtype=layout.dtype, device=_ANY_GPU)
    size = layout.span() * tensor.itemsize
    launcher.place(tensor.data_ptr(), size, written=size)
    return tensor


def refuse_mixed_devices(schema: Schema, values: list[Any]) -> None:
    """PyTorch's kernel compares devices before it does anything else, so it is asked for its verdict."""
    try:
        with _native.mode(_native.Mode.MUTED):
            schema.call(_kept[schema.name], values)
    except RuntimeError as error:
        if "device" in str(error) or "should be the same" in str(error):
            raise
