"""The bytes that an interpreted Triton kernel loads and stores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from rehearse_torch import _native
from rehearse_torch._device.memory import bytes_at

_Runs = NDArray[np.int64]  # Each row is where a run of bytes begins and ends.


class Accesses:
    """Stands in for the compiled module through which the interpreter reaches memory."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self.clear()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)

    def clear(self) -> None:
        self._reads: list[_Runs] = []
        self._writes: list[_Runs] = []

    def as_tensors(self) -> tuple[list[Tensor], list[Tensor]]:
        """Tensors of bytes that cover just what was read, and just what was written."""
        return _covering(self._reads), _covering(self._writes)

    def load(self, pointers: Any, mask: Any, other: Any, dtype: Any) -> Any:
        self._reads.append(_runs(pointers, mask, np.dtype(dtype).itemsize))
        return self._module.load(pointers, mask, other, dtype)

    def store(self, pointers: Any, values: Any, mask: Any) -> Any:
        self._writes.append(_runs(pointers, mask, values.itemsize))
        return self._module.store(pointers, values, mask)

    def atomic_rmw(self, operation: Any, pointers: Any, values: Any, mask: Any, order: Any) -> Any:
        self._writes.append(_runs(pointers, mask, values.itemsize))
        return self._module.atomic_rmw(operation, pointers, values, mask, order)

    def atomic_cas(self, pointers: Any, expected: Any, values: Any, order: Any) -> Any:
        self._writes.append(_runs(pointers, True, values.itemsize))
        return self._module.atomic_cas(pointers, expected, values, order)


def _runs(pointers: Any, mask: Any, width: int) -> _Runs:
    begins = pointers[np.broadcast_to(mask, pointers.shape).astype(bool)].astype(np.int64)
    return _merged(np.stack((begins, begins + width), 1))


def _merged(runs: _Runs) -> _Runs:
    if not len(runs):
        return runs
    runs = runs[np.argsort(runs[:, 0])]
    begins, ends = runs[:, 0], np.maximum.accumulate(runs[:, 1])
    has_gap = begins[1:] > ends[:-1]
    return np.stack((begins[np.append(True, has_gap)], ends[np.append(has_gap, True)]), 1)


def _covering(parts: list[_Runs]) -> list[Tensor]:
    """Runs of one length at even steps become the rows of one tensor."""
    blocks: list[list[int]] = []  # Each is a first address, a length, a step and a count.
    for begin, end in _merged(np.concatenate(parts)).tolist() if parts else ():
        if blocks:
            first, length, step, count = blocks[-1]
            step = step or begin - first
            if end - begin == length and begin == first + count * step and _share_allocation(first, begin):
                blocks[-1] = [first, length, step, count + 1]
                continue
        blocks.append([begin, end - begin, 0, 1])
    return [bytes_at(first, (count, length), (step, 1)) for first, length, step, count in blocks]


def _share_allocation(first: int, second: int) -> bool:
    one, other = _native.locate(first), _native.locate(second)
    return one is not None and other is not None and one.allocation == other.allocation
