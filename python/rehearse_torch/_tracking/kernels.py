"""Carries the marks of device memory through operators.

A kernel that reads unwritten bytes is first computed with poison in them. The elements of its results that
then come out differently depend on those bytes, and no others do. So padding may be moved and reduced, and
the job itself never sees the poison.
"""

import ctypes
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from rehearse_torch import _native
from rehearse_torch._device.memory import operand, view_at
from rehearse_torch._tracking.parameters import Parameters
from rehearse_torch._tracking.reads import Reads
from rehearse_torch._tracking.unwritten import Unwritten, bounds_of

Compute = Callable[[], object]

# These work in place, but read nothing of their targets. Others would give the same marks, only more slowly.
_OVERWRITING = frozenset(
    (
        *("copy_", "fill_", "zero_", "_foreach_copy_", "_foreach_zero_"),
        *(
            "bernoulli_",
            "cauchy_",
            "exponential_",
            "geometric_",
            "log_normal_",
            "normal_",
            "random_",
            "uniform_",
        ),
    )
)
_COMPARING = frozenset(("eq", "ne", "lt", "le", "gt", "ge"))
_NAN, _LARGE = b"\xff", b"\x7b"  # In every byte of a floating-point number, of any width.
_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class _Operand(NamedTuple):
    words: tuple[int, ...]
    dtype: torch.dtype

    def view(self) -> Tensor:
        """On the CPU."""
        address, axes = self.words[0], self.words[4]
        sizes, strides = self.words[5 : 5 + axes], self.words[5 + axes :]
        return view_at(address, self.dtype, sizes, strides)


class Kernels:
    def __init__(self, unwritten: Unwritten, parameters: Parameters, reads: Reads) -> None:
        self._unwritten = unwritten
        self._parameters = parameters
        self._reads = reads
        self._lock = threading.Lock()  # Two kernels may read the same bytes at once.

    def note_fresh(self, address: int, size: int, stack: int) -> None:
        _native.mark_fresh(address, size, self._unwritten.origin_here(stack))

    def follow(
        self,
        name: str,
        stack: int,
        reads: Sequence[Tensor],
        writes: Sequence[Tensor],
        compute: Compute | None,
    ) -> Compute | None:
        if compute is None and not writes:
            return self._reads.watch_sizes(name, stack, reads)
        self._parameters.note_kernel()
        sources = [_Operand(words, t.dtype) for t in reads if (words := operand(t, False))]
        targets = [_Operand(words, t.dtype) for t in writes if (words := operand(t, True))]
        is_update = name.endswith("_") and name not in _OVERWRITING
        inputs = sources + targets if is_update else sources
        check = self._parameters.watch_update(stack, writes) if name.endswith("_") else None

        def compute_with_marks() -> None:
            runs = _native.find_unwritten(_words_of(inputs)) if compute else []
            affected: list[int] = []
            if compute and runs:
                with self._lock:
                    affected = _compute_with_poison(name, inputs, targets, compute)
            elif compute:
                compute()
            _native.mark_computed(_words_of(sources + targets), is_update)
            if affected:
                _native.mark_unwritten(affected, runs[0].origin)
                if check:
                    check()

        return compute_with_marks


def _words_of(operands: list[_Operand]) -> list[int]:
    return [word for each in operands for word in each.words]


@cache
def _draws_numbers(name: str) -> bool:
    packet = getattr(torch.ops.aten, name, None)
    overloads = [getattr(packet, overload) for overload in packet.overloads()] if packet else []
    return any(torch.Tag.nondeterministic_seeded in overload.tags for overload in overloads)


def _poisons(name: str, dtype: torch.dtype) -> tuple[bytes, bytes]:
    """An integer may be an index, which not every kernel checks, so it gets only 0 and 1."""
    if dtype.is_floating_point or dtype.is_complex or (name in _COMPARING and dtype != torch.bool):
        return _NAN, _LARGE
    return (1).to_bytes(dtype.itemsize, "little"), b"\0"


def _compute_with_poison(
    name: str, inputs: list[_Operand], targets: list[_Operand], compute: Compute
) -> list[int]:
    """Returns the beginnings and ends of the bytes of the results that depend on unwritten ones."""
    runs = [
        (run.first, ctypes.string_at(run.first, run.end - run.first), _poisons(name, each.dtype))
        for each in inputs
        for run in _native.find_unwritten(each.words)
    ]
    views = [target.view() for target in targets]
    before = [view.clone() for view in views]
    trials: list[list[Tensor] | None] = []
    for trial in range(2):
        for address, kept, poisons in runs:
            pattern, start = poisons[trial], address % len(poisons[trial])
            ctypes.memmove(address, (pattern * (len(kept) // len(pattern) + 2))[start:], len(kept))
        try:
            compute()
            trials.append([view.clone() for view in views])
        except Exception:  # The kernel cannot bear some contents.
            trials.append(None)
        for view, old in zip(views, before, strict=True):
            view.copy_(old)
        for address, kept, _ in runs:
            ctypes.memmove(address, kept, len(kept))
    compute()
    bounds: list[int] = []
    for i, view in enumerate(views):
        masks = [
            _differences(name, view, trial[i]) if trial else torch.ones_like(view, dtype=torch.bool)
            for trial in trials
        ]
        bounds += bounds_of(view, masks[0] | masks[1])
    return bounds


def _differences(name: str, real: Tensor, poisoned: Tensor) -> Tensor:
    if _draws_numbers(name):  # Each computation draws other numbers.
        return poisoned.isnan() & ~real.isnan()
    if real.is_complex():
        return poisoned != real
    bits = _INTEGERS[real.itemsize]
    differ = poisoned.view(bits) != real.view(bits)
    if real.is_floating_point() and real.itemsize > 1:  # The sign of a zero does not matter.
        differ &= poisoned != real
    return differ
