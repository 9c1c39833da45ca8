"""Where PyTorch's CUDA kernels make the host wait for the current stream.

A missing wait would give false races and hide hangs, and one too many would hide races. More waits come from
the steps in `host_steps`, and from code that stays PyTorch's own: `item()` and copies across the bus.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any

import torch

from rehearse_torch._device.schemas import Schema


class Wait(Enum):
    BEFORE = auto()  # The host reads an argument, to check it or to set the kernel up.
    AFTER = auto()  # It reads the kernel's status.
    FOR_SIZES = auto()  # It needs values before it can make the results.


_Condition = Callable[[dict[str, Any]], object]


def _always(_arguments: dict[str, Any]) -> bool:
    return True


def _has_elements(arguments: dict[str, Any]) -> object:
    return next(iter(arguments.values())).numel()


def _checks_deviations(arguments: dict[str, Any]) -> object:
    """PyTorch 2.10 checks them on the host, and 2.14 on the device. Those between are taken to do as 2.14."""
    std = arguments["std"]
    return torch.__version__ < "2.11" and isinstance(std, torch.Tensor) and std.numel()


def _sorts_to_find(arguments: dict[str, Any]) -> object:
    """With many values to look for, `isin` sorts them, in steps that wait."""
    count, wanted = arguments["elements"].numel(), arguments["test_elements"].numel()
    return count and wanted >= int(10 * count**0.145)


# By an operator's name, with or without its overload.
_WAITS: dict[str, tuple[Wait, _Condition]] = {
    "nonzero": (Wait.FOR_SIZES, _always),
    "masked_select": (Wait.FOR_SIZES, _always),
    "bincount": (Wait.FOR_SIZES, _has_elements),
    "_unique": (Wait.FOR_SIZES, _has_elements),
    "_unique2": (Wait.FOR_SIZES, _has_elements),
    "unique_consecutive": (Wait.FOR_SIZES, _has_elements),
    "unique_dim": (Wait.FOR_SIZES, _has_elements),
    "unique_dim_consecutive": (Wait.FOR_SIZES, _has_elements),
    "repeat_interleave": (Wait.FOR_SIZES, lambda a: a["output_size"] is None and a["repeats"].numel()),
    "equal": (Wait.FOR_SIZES, _always),
    "_ctc_loss": (Wait.FOR_SIZES, _always),
    "linalg_lstsq": (Wait.FOR_SIZES, _always),
    "_ctc_loss_backward": (Wait.BEFORE, _always),
    "histc": (Wait.BEFORE, lambda a: a["min"] == a["max"] and a["self"].numel()),
    "normal": (Wait.BEFORE, _checks_deviations),
    "isin.Tensor_Tensor": (Wait.BEFORE, _sorts_to_find),
    "isin.Tensor_Tensor_out": (Wait.BEFORE, _sorts_to_find),
    "segment_reduce": (Wait.BEFORE, lambda a: a["lengths"] is not None and not a["unsafe"]),
    "searchsorted": (Wait.BEFORE, lambda a: a["sorter"] is not None and a["sorter"].numel()),
    "linalg_matrix_exp": (Wait.BEFORE, lambda a: a["self"].numel() and a["self"].size(-1) > 1),
    "linalg_ldl_solve": (Wait.BEFORE, lambda a: a["B"].numel()),
    "_linalg_eigh": (Wait.AFTER, _has_elements),
    "_linalg_svd": (Wait.AFTER, _has_elements),
    "linalg_eig": (Wait.AFTER, _has_elements),
    "_linalg_eigvals": (Wait.AFTER, _has_elements),
    "linalg_eigvals": (Wait.AFTER, _has_elements),
}

# These take some of their arguments from the host's memory.
TAKE_HOST_TENSORS = frozenset(
    (
        "_ctc_loss",
        "_ctc_loss_backward",
        "_foreach_addcdiv",
        "_foreach_addcdiv_",
        "_foreach_addcmul",
        "_foreach_addcmul_",
    )
)


def wait_of(schema: Schema, values: Sequence[Any]) -> Wait | None:
    entry = _WAITS.get(schema.name) or _WAITS.get(schema.base)
    return entry[0] if entry and entry[1](schema.named(values)) else None


def wait_for_stream() -> None:
    torch._C._CudaStreamBase.synchronize(torch.cuda.current_stream())
