"""An operator's arithmetic. A multiplication and an addition count as two."""

from collections.abc import Sequence
from math import prod
from typing import Any

from torch import Tensor

from rehearse_torch._device.memory import tensors_in
from rehearse_torch._device.schemas import Schema

# The position of each matrix product's left factor. The right one follows it.
_LEFT_FACTORS = {
    **dict.fromkeys(("mm", "bmm", "_int_mm", "_scaled_mm", "_scaled_mm_v2", "_grouped_mm"), 0),
    **dict.fromkeys(("addmm", "baddbmm", "addbmm", "addmv", "_addmm_activation"), 1),
    **dict.fromkeys(("addmm_", "baddbmm_", "addbmm_", "addmv_"), 1),
}
# These want all their tensors in one dtype.
PRODUCTS = frozenset(("mm", "bmm", "addmm", "addmm_", "baddbmm", "addbmm", "addmv", "convolution"))


def count_flops(schema: Schema, values: Sequence[Any], written: Sequence[Tensor]) -> int:
    base, named = schema.base, schema.named(values)
    if base in _LEFT_FACTORS:
        left, right = values[_LEFT_FACTORS[base] :][:2]
        return int(2 * left.numel() * (right.size(-1) if right.dim() > 1 else 1))
    if base == "convolution":
        return _convolution(named, written[0])
    if base == "convolution_backward":
        return int(sum(named["output_mask"][:2]) * _convolution(named, named["grad_output"]))
    if base.startswith("_scaled_dot_product"):
        return _attention(named, is_backward=base.endswith("backward"))
    largest = max((tensor.numel() for tensor in tensors_in(values)), default=0)
    return max(largest, sum(tensor.numel() for tensor in written))


def _convolution(named: dict[str, Any], output: Tensor) -> int:
    positions = named["input"] if named["transposed"] else output
    return int(2 * positions.numel() * prod(named["weight"].shape[1:]))


def _attention(named: dict[str, Any], *, is_backward: bool) -> int:
    query, key, value = named["query"], named["key"], named["value"]
    scores = prod(query.shape[:-1]) * key.size(-2)
    # The backward pass computes the scores again, and then four gradients.
    width = 3 * query.size(-1) + 2 * value.size(-1) if is_backward else query.size(-1) + value.size(-1)
    return int(scores * width * (1 if named["is_causal"] else 2))
