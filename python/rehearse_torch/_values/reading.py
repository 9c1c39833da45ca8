"""Reads tensors without the job's noticing: nothing is logged or allocated, and the host does not wait."""

import sys
from ctypes import c_uint64
from typing import Any

import torch
from torch import Tensor

from rehearse_torch import _native
from rehearse_torch._device.memory import Layout, storage_address

Digest = c_uint64  # It is 0 until the unfinished work on the tensor has ended, and must live as long.


def is_dtensor(tensor: Tensor) -> bool:
    module = sys.modules.get("torch.distributed.tensor")
    return module is not None and isinstance(tensor, module.DTensor)


def local_part(tensor: Any) -> Tensor | None:
    """The plain tensor that holds this rank's elements, or None if they cannot be read."""
    if is_dtensor(tensor):
        tensor = tensor._local_tensor
    if type(tensor).__name__ == "AsyncCollectiveTensor":
        tensor = tensor.elem
    if not isinstance(tensor, Tensor) or torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python):
        return None
    is_plain = tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized)
    if not (is_plain and (tensor.is_cpu or tensor.is_cuda) and torch._C._has_storage(tensor)):
        return None
    return tensor if storage_address(tensor) > 0 or not tensor.numel() else None


def span_bytes(tensor: Tensor) -> int:
    return Layout.of(tensor).span() * tensor.itemsize


def digest_of(tensor: Tensor | None) -> Digest:
    """It stays 0 for a tensor that cannot be read, or that has others' bytes between its own."""
    digest, local = Digest(), local_part(tensor)
    if local is not None and local.numel() and span_bytes(local) == local.nbytes:
        _native.read(local.data_ptr(), local.nbytes, digest)
    return digest
