import runpy
from pathlib import Path
from typing import Any

import pytest
import torch

# Importing its package would put the virtual GPU into this process.
MODULE = runpy.run_path(str(Path(__file__).parents[1] / "rehearse_torch" / "_host" / "_ranges.py"))
Range, ranges_of = MODULE["Range"], MODULE["ranges_of"]

WHOLE = torch.arange(120, dtype=torch.int32)
GRID = WHOLE.view(4, 5, 6)


def elements_in(ranges: list[Any]) -> list[int]:
    starts = [(r.offset + run * r.stride, r.length) for r in ranges for run in range(r.runs)]
    return sorted(byte // 4 for start, length in starts for byte in range(start, start + length, 4))


@pytest.mark.parametrize(
    ("view", "range_count"),
    [
        (GRID, 1),
        (GRID.permute(2, 0, 1), 1),
        (GRID[:, 1], 1),
        (GRID[..., ::3], 1),
        (GRID[..., 1:3], 1),
        (GRID[::2, 1:4, 2], 2),
        (GRID[::2, ::2, 1::4], 4),
        (GRID[1, 1, 1], 1),
        (GRID[0, 0].expand(5, 6), 1),
        (WHOLE.unfold(0, 4, 2), 1),
    ],
)
def test_ranges_hold_just_the_elements_of_a_view(view: torch.Tensor, range_count: int) -> None:
    ranges = ranges_of(view, with_repeats=True)
    assert elements_in(ranges) == sorted(view.flatten().tolist())
    assert len(ranges) == range_count
    assert set(elements_in(ranges_of(view, with_repeats=False))) == set(view.flatten().tolist())


def test_an_expanded_axis_adds_no_bytes() -> None:
    assert ranges_of(GRID[0, 1].expand(1000, 6), with_repeats=False) == [Range(24, 24, 0, 1)]
