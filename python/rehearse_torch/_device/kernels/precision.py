"""Computes in float32 what the CPU cannot, or should not, compute in fewer bits."""

from typing import Any

import torch
from torch import Tensor

from rehearse_torch._device.flops import PRODUCTS
from rehearse_torch._device.memory import map_tensors, tensors_in
from rehearse_torch._device.schemas import Schema


def _wide_dtype(dtype: torch.dtype) -> torch.dtype:
    if dtype == torch.complex32:
        return torch.complex64
    return torch.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype


def wide(tensor: Tensor) -> Tensor:
    dtype = _wide_dtype(tensor.dtype)
    return tensor if dtype == tensor.dtype else tensor.to(dtype)


def lacks_dtype(error: RuntimeError) -> bool:
    return any(sign in str(error) for sign in ("not implemented for '", "Unsupported dtype"))


def in_float32(schema: Schema, *args: Any, **kwargs: Any) -> Any:
    values = schema.bind(args, kwargs)
    if schema.base in PRODUCTS and len({tensor.dtype for tensor in tensors_in(values)}) > 1:
        return schema.call(schema.operator, values)  # It refuses them.
    widened = map_tensors(wide, values)
    results = schema.call(schema.operator, widened)
    for i in schema.written(values):
        for target, source in zip(tensors_in(values[i]), tensors_in(widened[i]), strict=True):
            if source is not target:
                (target.resize_(source.shape) if i in schema.outs else target).copy_(source)
    return results


def narrowed(results: Any, arguments: Any) -> Any:
    """Gives results of `in_float32` the dtypes of the arguments that it widened."""
    dtypes = {_wide_dtype(tensor.dtype): tensor.dtype for tensor in reversed(tensors_in(arguments))}
    return map_tensors(lambda tensor: tensor.to(dtypes.get(tensor.dtype, tensor.dtype)), results)
