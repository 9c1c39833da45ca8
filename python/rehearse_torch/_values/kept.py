"""What a rank leaves for the comparison: a file with the bytes of tensors, and a list of what they are."""

import pickle
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from rehearse_torch._device.memory import Layout
from rehearse_torch._values.shares import Share


class Reading(NamedTuple):
    offset: int  # In the file.
    layout: Layout
    share: Share


@dataclass
class Step:
    stack: int
    gradient: Reading | None = None
    after: Reading | None = None


@dataclass(eq=False)
class Parameter:
    name: str
    start: Reading
    steps: list[Step] = field(default_factory=list)

    @property
    def is_trained(self) -> bool:
        return any(step.gradient for step in self.steps)


@dataclass(eq=False)
class Kept:
    path: Path
    rank: int = 0
    parameters: list[Parameter] = field(default_factory=list)
    fetches: dict[str, list[tuple[int, Reading]]] = field(default_factory=dict)  # With their stacks.
    dtypes: set[torch.dtype] = field(default_factory=set)  # All that the rank has computed in.
    unreadable: str | None = None  # The first tensor that could not be read.
    is_cut_short: bool = False

    def save(self) -> None:
        self.path.with_suffix(".list").write_bytes(pickle.dumps(self))

    @staticmethod
    def all_in(folder: Path) -> list["Kept"]:
        return sorted(
            (pickle.loads(path.read_bytes()) for path in folder.glob("*.list")), key=lambda k: k.rank
        )

    @cached_property
    def _bytes(self) -> Tensor:
        return torch.from_file(str(self.path), size=self.path.stat().st_size, dtype=torch.uint8, device="cpu")

    def load(self, reading: Reading) -> Tensor:
        """Returns the elements in a row."""
        sizes, strides, dtype = reading.layout
        if 0 in sizes:
            return torch.zeros(0, dtype=torch.float64, device="cpu")
        elements = self._bytes.narrow(0, reading.offset, reading.layout.span() * dtype.itemsize).view(dtype)
        return elements.as_strided(sizes, strides).flatten().double()
