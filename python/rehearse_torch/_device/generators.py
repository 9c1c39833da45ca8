"""Random numbers. They follow from a CUDA generator's state as on a GPU, but are not a GPU's numbers."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import torch

_STEP = 4  # A generator's offset must stay a multiple of this.
# A generator keeps its state to itself while a graph is captured, so the state is read beforehand.
_captured_seeds: list[Iterator[int]] = []


def install() -> None:
    capture_begin = torch.cuda.CUDAGraph.capture_begin

    @functools.wraps(capture_begin)
    def begin(*args: Any, **kwargs: Any) -> None:
        default = torch.cuda.default_generators[torch.cuda.current_device()]
        _captured_seeds[:] = [itertools.count(_seed_of(default) + 1)]
        capture_begin(*args, **kwargs)

    torch.cuda.CUDAGraph.capture_begin = begin  # type: ignore[method-assign]


def draw(generator: torch.Generator | None) -> torch.Generator:
    """A CPU generator for one kernel. A captured kernel keeps it, so each replay gets other numbers."""
    if generator is None:
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
    if generator.device.type != "cuda":
        raise RuntimeError(f"Expected a 'cuda' device type for generator but found '{generator.device.type}'")
    if torch.cuda.is_current_stream_capturing():
        return torch.Generator().manual_seed(next(_captured_seeds[0]))
    seed = _seed_of(generator)
    generator.set_offset(generator.get_offset() + _STEP)
    return torch.Generator().manual_seed(seed)


def _seed_of(generator: torch.Generator) -> int:
    """The CPU's generator uses only 32 bits of a seed."""
    return hash((generator.initial_seed(), generator.get_offset())) >> 16 & 0xFFFFFFFF
