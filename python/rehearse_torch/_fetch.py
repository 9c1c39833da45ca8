"""Lets a script name tensors for `capture --eager`. It needs neither PyTorch nor the virtual GPU."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

listeners: list[Callable[[str, "Tensor"], None]] = []


def fetch(name: str, tensor: "Tensor") -> None:
    """Has `rehearse capture --eager` compare the tensor with that of one rank, and else does nothing.

    Each rank's k-th fetch of a name must equal the reference's k-th. A DTensor stands for its whole tensor.
    """
    for listener in listeners:
        listener(name, tensor)
