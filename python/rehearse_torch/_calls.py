"""Says what PyTorch's communication operators do, in the words of the call log."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d
from torch.utils._pytree import tree_leaves

# These three are in the order of their numbers in the log.
DTYPE_BYTES = {"f32": 4, "f64": 8, "i64": 8, "bool": 1, "f16": 2, "bf16": 2, "i32": 4, "i8": 1, "u8": 1}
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

_DTYPES = {
    torch.float32: "f32",
    torch.float64: "f64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.bool: "bool",
}

# By the operator's name, without the underscores around it.
_FUNCTIONS = {
    name: function
    for function, names in {
        "all_reduce": "allreduce allreduce_coalesced all_reduce all_reduce_coalesced",
        "all_gather": "allgather allgather_base allgather_coalesced allgather_into_tensor_coalesced "
        "all_gather_into_tensor all_gather_into_tensor_coalesced all_gather_into_tensor_out",
        "reduce_scatter": "reduce_scatter reduce_scatter_base reduce_scatter_tensor "
        "reduce_scatter_tensor_coalesced reduce_scatter_tensor_out",
        "all_to_all": "alltoall alltoall_base all_to_all_single",
        "gather": "gather gather_into_tensor",
        "scatter": "scatter",
        "broadcast": "broadcast",
        "reduce": "reduce",
        "barrier": "barrier",
        "send": "send isend",
        "recv": "recv irecv",
    }.items()
    for name in names.split()
}

# In the order of `ReduceOp`. NCCL has no bitwise ones, and a sum with factors pairs with a plain one.
_TORCH_REDUCE_OPS = (*REDUCE_OPS, "band", "bor", "bxor", "sum")


class UnsupportedError(RuntimeError):
    """NCCL would refuse the call, or it cannot be recorded."""


@dataclass
class Operand:
    """The tensors that a call uses as one buffer. A functional collective's output has none yet."""

    tensors: list[torch.Tensor]
    count: int
    dtype: str
    is_written: bool
    allocation: int = 0  # That such an output was given.


@dataclass
class Request:
    function: str
    group: dist.ProcessGroup
    input: Operand | None = None  # Also a message's buffer, and that of a collective that works in place.
    output: Operand | None = None
    peer: int = 0  # Or the root, as a position in the group.
    tag: int = 0
    op: str = "sum"
    splits: list[int] = field(default_factory=list)  # To each member, and then from each.


def tensors_in(value: object) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def operand_of(tensors: list[torch.Tensor], *, is_written: bool) -> Operand:
    """A dtype that the log lacks, or a mixture, is counted in bytes."""
    if len({tensor.dtype for tensor in tensors}) == 1 and tensors[0].dtype in _DTYPES:
        return Operand(tensors, sum(t.numel() for t in tensors), _DTYPES[tensors[0].dtype], is_written)
    return Operand(tensors, sum(t.numel() * t.element_size() for t in tensors), "u8", is_written)


def request_of(name: str, arguments: dict[str, Any]) -> Request | None:
    """`name` is that of an operator of `c10d` or `_c10d_functional`. None if it does not communicate."""
    if name == "recv_any_source_":
        raise UnsupportedError("NCCL cannot receive from any source; give `src`")
    if name == "batch_p2p_ops":
        raise UnsupportedError("the functional `batch_p2p_ops` cannot be recorded; use `batch_isend_irecv`")
    function = _FUNCTIONS.get(name.strip("_"))
    if function is None:
        return None
    if name in ("allreduce_", "broadcast_", "reduce_") and not all(map(_is_packed, arguments["tensors"])):
        raise UnsupportedError(f"NCCL needs a contiguous tensor for `{function}`")
    request = Request(function, _group_in(arguments), tag=arguments.get("tag", 0))
    request.peer = next((arguments[key] for key in ("root_rank", "src", "dst") if key in arguments), 0)
    if "reduce_op" in arguments:
        request.op = _reduce_op(arguments["reduce_op"])
    if function != "barrier":
        _add_operands(request, arguments, dist.get_process_group_ranks(request.group))
    return request


def _is_packed(tensor: torch.Tensor) -> bool:
    formats = (torch.contiguous_format, torch.channels_last, torch.channels_last_3d)
    return tensor.layout != torch.strided or any(tensor.is_contiguous(memory_format=f) for f in formats)


def _group_in(arguments: dict[str, Any]) -> dist.ProcessGroup:
    group: Any = arguments.get("process_group", arguments.get("group_name"))
    if isinstance(group, str):
        return distributed_c10d._resolve_process_group(group)  # type: ignore[attr-defined, arg-type]
    return group if isinstance(group, dist.ProcessGroup) else dist.ProcessGroup.unbox(group)


def _reduce_op(op: Any) -> str:
    name = op.lower() if isinstance(op, str) else _TORCH_REDUCE_OPS[op.op()]
    if name not in REDUCE_OPS:
        raise UnsupportedError(f"NCCL has no reduce op `{name}`")
    return name


def _add_operands(request: Request, arguments: dict[str, Any], members: list[int]) -> None:
    function = request.function
    given = {key: tensors_in(value) for key, value in arguments.items() if key != "sparse_indices"}
    outputs = [tensor for key in given if key.startswith("out") for tensor in given[key]]
    inputs = [tensor for key in given if not key.startswith("out") for tensor in given[key]]
    is_root = members[request.peer] == dist.get_rank()
    if function in ("all_reduce", "broadcast", "reduce", "send", "recv"):
        request.input = operand_of(inputs, is_written=function != "send")
        return
    source = operand_of(inputs, is_written=False) if is_root or function != "scatter" else None
    target = operand_of(outputs, is_written=True) if is_root or function != "gather" else None
    request.input, request.output = source, target
    if not (source and target):
        return
    if not outputs:
        target.dtype = source.dtype
        target.count = source.count * len(members) if function == "all_gather" else source.count
        target.count //= len(members) if function == "reduce_scatter" else 1
    if function == "all_to_all":
        _add_splits(request, arguments, members, source, target)
        return
    whole, part = (target, source) if "gather" in function else (source, target)
    if (whole.count, whole.dtype) != (part.count * len(members), part.dtype):
        raise UnsupportedError(
            f"`{function}` among {len(members)} ranks needs equal parts of one dtype, but the whole is "
            f"{whole.count} x {whole.dtype} and this rank's part {part.count} x {part.dtype}"
        )


def _add_splits(
    request: Request, arguments: dict[str, Any], members: list[int], source: Operand, target: Operand
) -> None:
    def counts(operand: Operand, rows: Sequence[int] | None) -> list[int]:
        if rows is None:
            return [operand_of([tensor], is_written=False).count for tensor in operand.tensors]
        if not rows:
            return [operand.count // len(members)] * len(members)
        like = (operand.tensors or source.tensors)[0]
        row = like.shape[1:].numel() * (1 if like.dtype in _DTYPES else like.element_size())
        return [count * row for count in rows]

    splits = counts(source, arguments.get("input_split_sizes"))
    out_splits = counts(target, arguments.get("output_split_sizes"))
    if not target.tensors:
        target.count = sum(out_splits)
    fits = (sum(splits), sum(out_splits), source.dtype) == (source.count, target.count, target.dtype)
    if not fits or len(splits) != len(members) or len(out_splits) != len(members):
        raise UnsupportedError("the splits of `all_to_all` do not fit its tensors")
    if len({*splits, *out_splits}) > 1 or source.count == 0:
        request.splits = splits + out_splits
