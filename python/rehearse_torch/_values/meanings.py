"""What a call's tensor is to the program, where that can be told in words that all ranks share."""

import sys
from types import FrameType
from typing import Any

import torch.distributed as dist
from torch import Tensor, nn

from rehearse_torch._patching import Wrapper, around
from rehearse_torch._stacks import is_users, variables_of
from rehearse_torch._values.names import parts_of
from rehearse_torch._values.steps import optimisers

_MOST_ENTRIES = 1000  # Of a dictionary that is searched.
_PLAIN = (Tensor, nn.Parameter)
# A stage's methods that make messages: what they carry, and whose output that is, from the stage on.
_STAGE_METHODS = {
    "get_fwd_send_ops": ("", 0),
    "get_fwd_recv_ops": ("", -1),
    "get_bwd_send_ops": ("the gradient of ", -1),
    "get_bwd_recv_ops": ("the gradient of ", 0),
}

_messages: dict[int, str] = {}  # By the id of the tensor, from its `P2POp` until its call.


def install() -> None:
    @around(dist.P2POp, "__init__")
    def make_message(real: Wrapper, message: dist.P2POp, *args: Any, **kwargs: Any) -> None:
        real(message, *args, **kwargs)
        frame: FrameType | None = sys._getframe(2)
        while frame and "pipelining" in frame.f_code.co_filename:
            if frame.f_code.co_name in _STAGE_METHODS:
                what, distance = _STAGE_METHODS[frame.f_code.co_name]
                stage, number = map(variables_of(frame).get, frame.f_code.co_varnames[:2])
                source = getattr(stage, "stage_index", 0) + distance
                _messages[id(message.tensor)] = f"{what}stage {source}'s output for micro-batch {number}"
                return
            frame = frame.f_back


def meaning_of(tensor: Tensor, is_message: bool) -> str | None:
    """Of messages only a pipeline's have one, since two ends rightly have such names as left and right."""
    if is_message:
        return _messages.pop(id(tensor), None)
    return _as_parameter(tensor) or _as_entry(tensor)


def _as_parameter(tensor: Tensor) -> str | None:
    def is_it(other: Tensor | None) -> bool:
        return (
            other is not None
            and type(other) in _PLAIN
            and other.shape == shape
            and _address(other) == address
        )

    shape, address = tensor.shape, _address(tensor)
    for optimiser in optimisers() if address else ():
        for own in optimiser.parameters():
            if (
                type(own) in _PLAIN
                and own.shape == shape
                and (is_it(own) or (own.is_leaf and is_it(own.grad)))
            ):
                name = next((part.name for other, part in parts_of(optimiser) if other is own), None)
                return name and (f"`{name}`" if is_it(own) else f"the gradient of `{name}`")
    return None


def _address(tensor: Tensor) -> int:
    return 0 if tensor.is_sparse or tensor.is_sparse_csr else tensor.data_ptr()


def _as_entry(tensor: Tensor) -> str | None:
    frame: FrameType | None = sys._getframe()
    while frame:
        if is_users(frame.f_code.co_filename):
            variables = variables_of(frame)
            attributes = getattr(variables.get("self"), "__dict__", {})
            for name, entries in [*variables.items(), *attributes.items()]:
                if (
                    issubclass(type(entries), dict)
                    and not name.startswith("__")
                    and dict.__len__(entries) <= _MOST_ENTRIES
                ):
                    for key, value in list(dict.items(entries)):
                        if value is tensor and type(key) in (str, int):
                            return f"`{name}[{key!r}]`"
        frame = frame.f_back
    return None
