"""Says what the operators of `c10d` do, in the words of the call log."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from rehearse_torch._dtypes import logged_dtype

# These two are in the order of their numbers in the log.
COLLECTIVES = (
    "barrier",
    "all_reduce",
    "broadcast",
    "reduce",
    "all_gather",
    "reduce_scatter",
    "all_to_all",
    "gather",
    "scatter",
)
REDUCE_OPS = ("sum", "avg", "product", "min", "max")

# By the operator's name, without the underscores around it.
FUNCTIONS = {
    name: function
    for function, names in {
        "all_reduce": "allreduce allreduce_coalesced",
        "all_gather": "allgather allgather_base allgather_coalesced allgather_into_tensor_coalesced",
        "reduce_scatter": "reduce_scatter reduce_scatter_base reduce_scatter_tensor_coalesced",
        "all_to_all": "alltoall alltoall_base",
        "gather": "gather gather_into_tensor",
        "scatter": "scatter",
        "broadcast": "broadcast",
        "reduce": "reduce",
        "barrier": "barrier monitored_barrier",
        "send": "send",
        "recv": "recv recv_any_source",
    }.items()
    for name in names.split()
}

# In the order of `ReduceOp`. A sum with factors pairs with a plain one.
_TORCH_REDUCE_OPS = (*REDUCE_OPS, "band", "bor", "bxor", "sum")


class MisfitError(ValueError):
    """The sizes of a call's tensors do not fit each other, so the log has no record for it."""


@dataclass
class Operand:
    """The tensors that a call uses as one buffer."""

    tensors: list[torch.Tensor]
    count: int
    dtype: torch.dtype
    is_written: bool


@dataclass
class Request:
    function: str
    input: Operand | None = None  # Also a message's buffer, and that of a collective that works in place.
    output: Operand | None = None
    peer: int = 0  # Or the root, as a position in the group.
    tag: int = 0
    op: str = "sum"
    splits: list[int] = field(default_factory=list)  # To each member, and then from each.

    @property
    def operands(self) -> list[Operand]:
        return [operand for operand in (self.input, self.output) if operand]


def tensors_in(value: object) -> list[torch.Tensor]:
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def operand_of(tensors: list[torch.Tensor], *, is_written: bool) -> Operand:
    """A dtype that the log lacks, or a mixture, is counted in bytes."""
    dtypes = {tensor.dtype for tensor in tensors}
    dtype = logged_dtype(dtypes.pop()) if len(dtypes) == 1 else torch.uint8
    return Operand(
        tensors, sum(t.numel() * t.element_size() for t in tensors) // dtype.itemsize, dtype, is_written
    )


def request_of(function: str, arguments: dict[str, Any], position: int, size: int) -> Request:
    """For the member at `position` of a group of `size`."""
    request = Request(function, tag=arguments.get("tag", 0))
    request.peer = next((arguments[key] for key in ("root_rank", "src", "dst") if key in arguments), 0)
    if not 0 <= request.peer < size or request.tag < 0:
        raise MisfitError(f"`{function}` with a rank or a tag that is out of range")
    if "reduce_op" in arguments:
        request.op = _TORCH_REDUCE_OPS[arguments["reduce_op"].op()]
    if function != "barrier":
        _add_operands(request, arguments, position, size)
    return request


def _add_operands(request: Request, arguments: dict[str, Any], position: int, size: int) -> None:
    function = request.function
    given = {key: tensors_in(value) for key, value in arguments.items() if key != "sparse_indices"}
    outputs = [tensor for key in given if key.startswith("out") for tensor in given[key]]
    inputs = [tensor for key in given if not key.startswith("out") for tensor in given[key]]
    is_root = request.peer == position
    if function in ("all_reduce", "broadcast", "reduce", "send", "recv"):
        request.input = operand_of(inputs, is_written=function != "send")
        return
    source = operand_of(inputs, is_written=False) if is_root or function != "scatter" else None
    target = operand_of(outputs, is_written=True) if is_root or function != "gather" else None
    request.input, request.output = source, target
    if not (source and target):
        return
    if function == "all_to_all":
        request.splits = _splits(arguments, size, source, target)
        return
    whole, part = (target, source) if "gather" in function else (source, target)
    if (whole.count, whole.dtype) != (part.count * size, part.dtype):
        raise MisfitError(f"`{function}` with parts that differ in size or dtype")


def _splits(arguments: dict[str, Any], size: int, source: Operand, target: Operand) -> list[int]:
    def counts(operand: Operand, rows: Sequence[int] | None) -> list[int]:
        if rows is None:
            return [operand_of([tensor], is_written=False).count for tensor in operand.tensors]
        if not rows:
            return [operand.count // size] * size
        tensor = operand.tensors[0]
        row = tensor.shape[1:].numel() * tensor.element_size() // operand.dtype.itemsize
        return [count * row for count in rows]

    sent = counts(source, arguments.get("input_split_sizes"))
    received = counts(target, arguments.get("output_split_sizes"))
    fits = (sum(sent), sum(received), source.dtype) == (source.count, target.count, target.dtype)
    if not fits or len(sent) != size or len(received) != size or min(sent + received) < 0:
        raise MisfitError("`all_to_all` with splits that do not fit its tensors")
    return sent + received if len({*sent, *received}) > 1 or source.count == 0 else []
