"""The CPU code for each operator: PyTorch's own, or ours where the CPU lacks it or differs from CUDA.

Ours take every argument of the schema. They may return any dtype and strides, since results are copied.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from rehearse_torch._device.kernels import attention, cells, norms, others
from rehearse_torch._device.kernels.precision import in_float32, lacks_dtype, narrowed
from rehearse_torch._device.schemas import Schema

_OURS: dict[str, Callable[..., Any]] = attention.KERNELS | cells.KERNELS | norms.KERNELS | others.KERNELS
# CUDA computes these in float32. In 16 bits the CPU is slow, or rounds its intermediate results.
_IN_FLOAT32 = frozenset(
    [
        "mm",
        "bmm",
        "addmm",
        "addbmm",
        "baddbmm",
        "addmv",
        "_addmm_activation",
        "convolution",
        "convolution_backward",
        "native_layer_norm",
        "native_layer_norm_backward",
        "native_group_norm",
        "native_group_norm_backward",
    ]
)


def cpu_kernel(schema: Schema) -> Callable[..., Any]:
    if schema.name in _OURS:
        return _OURS[schema.name]
    widened = partial(in_float32, schema)
    if schema.base in _IN_FLOAT32:
        return widened

    def compute(*args: Any, **kwargs: Any) -> Any:
        try:
            return schema.operator(*args, **kwargs)
        except RuntimeError as error:
            if not lacks_dtype(error):
                raise
        return narrowed(widened(*args, **kwargs), args)

    return compute


def draws_numbers(schema: Schema, values: Sequence[Any]) -> bool:
    """If the schema has no generator, our kernel takes one by keyword."""
    if "generator" in schema.names:
        return True
    if torch.Tag.nondeterministic_seeded not in schema.operator.tags or schema.base.endswith("backward"):
        return False
    named = schema.named(values)
    return schema.name in _OURS and bool(named.get("dropout_p", named.get("train") is not False))
