"""What an operator makes, worked out from its arguments' shapes alone.

Outputs are allocated before any value is computed, so the log is the same whether or not work is put off.
The source is PyTorch's Meta kernels, which follow CUDA where it differs from the CPU.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rehearse_torch._device.flops import PRODUCTS, count_flops
from rehearse_torch._device.memory import CPU, META, Layout, map_tensors, tensors_in
from rehearse_torch._device.schemas import Schema

_MOST_PLANS = 4096  # Of one operator.
_NUMBERS = (int, float)


class Plan(NamedTuple):
    """Meta tensors stand for device tensors."""

    results: list[Any]  # None in the place of a result that is an argument.
    outs: list[Any]  # The `out=` arguments, as the operator resizes them.
    flops: int
    most_bytes: int  # Of any one argument or result.


def plan_from(schema: Schema, values: Sequence[Any], results: Any) -> Plan:
    """From a call that has been made with `values`."""
    listed = schema.as_list(results)
    made = [result if i is None else None for result, i in zip(listed, schema.returned, strict=True)]
    written = tensors_in([made, [values[i] for i in schema.written(values)]])
    return Plan(
        map_tensors(_on_meta, made),
        map_tensors(_on_meta, [values[i] for i in schema.outs]),
        count_flops(schema, values, written),
        max((tensor.numel() * tensor.itemsize for tensor in tensors_in([values, made])), default=0),
    )


class Planner:
    def __init__(self, schema: Schema, compute: Callable[..., Any]) -> None:
        self._schema = schema
        self._compute = compute
        self._plans: dict[object, Plan] = {}
        # An optimiser's numbers differ at each step, and decide no shape.
        self._ignores_numbers = torch.Tag.pointwise in schema.operator.tags or schema.base.startswith(
            ("_foreach_", "_fused_ada", "_fused_sgd")
        )

    def plan(self, values: list[Any]) -> Plan:
        """Raises what PyTorch raises for arguments that do not fit."""
        signature = (torch.get_default_dtype(), self._signature(values))
        plan = self._plans.get(signature)
        if plan is None:
            if len(self._plans) == _MOST_PLANS:
                self._plans.clear()
            plan = self._plans[signature] = self._make(values)
        return plan

    def _signature(self, value: Any) -> object:
        if isinstance(value, Tensor):
            return value.shape, value.stride(), value.dtype, value.is_cuda
        if isinstance(value, list):
            return tuple([self._signature(item) for item in value])
        kind = type(value)
        if kind is torch.Generator or (self._ignores_numbers and kind in _NUMBERS):
            return kind
        return kind, value

    def _make(self, values: list[Any]) -> Plan:
        schema = self._schema
        if schema.is_in_place and (not schema.returned or not _has_meta_kernel(schema)):
            return plan_from(schema, values, values[0])
        if not _mixes_dtypes(schema, values):
            for function in dict.fromkeys((schema.operator, self._compute)):
                with suppress(Exception):
                    return self._try(function, values, META)
        # Meta lacks the operator or refuses the call. If the fault is the job's, the CPU has CUDA's words.
        return self._try(self._compute, values, CPU)

    def _try(self, function: Callable[..., Any], values: list[Any], device: torch.device) -> Plan:
        stand_in = _on_meta if device == META else zeros_like
        stand_ins = map_tensors(lambda t: stand_in(t) if t.is_cuda else t.clone(), values)
        self._schema.replace(stand_ins, "device", device)
        self._schema.replace(stand_ins, "generator", torch.Generator() if device == CPU else None)
        return plan_from(self._schema, stand_ins, self._schema.call(function, stand_ins))


def _on_meta(tensor: Tensor) -> Tensor:
    return Layout.of(tensor).empty(META)


def zeros_like(tensor: Tensor) -> Tensor:
    """On the CPU, with the same strides."""
    layout = Layout.of(tensor)
    zeros = torch.zeros(layout.span(), dtype=layout.dtype, device=CPU)
    return zeros.as_strided(layout.sizes, layout.strides)


def _has_meta_kernel(schema: Schema) -> bool:
    return torch._C._dispatch_has_computed_kernel_for_dispatch_key(f"aten::{schema.name}", "Meta")


def _mixes_dtypes(schema: Schema, values: list[Any]) -> bool:
    """Meta lets a product of unlike dtypes pass."""
    is_product = schema.base in PRODUCTS and "out_dtype" not in schema.names
    return is_product and len({tensor.dtype for tensor in tensors_in(values)}) > 1
