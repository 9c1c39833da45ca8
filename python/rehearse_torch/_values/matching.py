"""Finds, for each parameter of a rank, its place among the reference's.

A name is not enough: a pipeline's stage may number its layers anew, and a layer that is sharded by hand has
another shape. The values before the first step tell.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rehearse_torch._values.kept import Kept, Parameter, Reading
from rehearse_torch._values.outcome import Doubt, Outcome

_START_TOLERANCE = 1e-4


class Window(NamedTuple):
    axis: int
    first: int
    length: int  # It may reach past the end, into padding.


def elements_of(reading: Reading, shape: tuple[int, ...], window: Window | None = None) -> Tensor:
    """For each element of a reading, its position in the whole tensor of this shape, or -1 for padding."""
    positions = torch.arange(math.prod(shape), device="cpu").view(shape)
    if window:
        axis, first, length = window
        padding = [0, 0] * (len(shape) - 1 - axis) + [0, max(first + length - shape[axis], 0)]
        positions = torch.constant_pad_nd(positions, padding, -1).narrow(axis, first, length)
    return reading.share.select(positions)


def picked(whole: Tensor, positions: Tensor) -> Tensor:
    return whole[positions].masked_fill_(positions < 0, 0) if whole.numel() else whole


class Holder(NamedTuple):
    """A rank's parameter, and the reference's of which it is all or part."""

    kept: Kept
    own: Parameter
    whole: Parameter
    window: Window | None

    def positions(self, reading: Reading) -> Tensor:
        return elements_of(reading, self.whole.start.share.shape, self.window)


class Matcher:
    def __init__(self, reference: Kept, outcome: Outcome) -> None:
        self._reference = reference
        self._outcome = outcome
        self._by_name: dict[str, list[Parameter]] = {}
        for parameter in reference.parameters:
            self._by_name.setdefault(parameter.name, []).append(parameter)

    def holders(self, ranks: Sequence[Kept]) -> dict[Parameter, list[Holder]]:
        """Names are trusted only if they account for everything, since many parameters start alike."""
        for by_name in (True, False):
            holders, doubts = self._match(ranks, by_name=by_name)
            if not doubts:
                break
        for doubt, name in doubts:
            self._outcome.note(doubt, name)
        return {whole: own for whole, own in holders.items() if own}

    def _match(
        self, ranks: Sequence[Kept], *, by_name: bool
    ) -> tuple[dict[Parameter, list[Holder]], list[tuple[Doubt, str]]]:
        holders: dict[Parameter, list[Holder]] = {whole: [] for whole in self._reference.parameters}
        doubts = []
        for kept in ranks:
            for own in (own for own in kept.parameters if 0 not in own.start.layout.sizes):
                namesakes = self._by_name.get(own.name, [])
                if fitting := self._fitting(kept, own, namesakes if by_name else self._reference.parameters):
                    holder = min(fitting, key=self._distance) if len(fitting) > 1 else fitting[0]
                    holders[holder.whole].append(holder)
                elif own.is_trained:
                    has_twin = any(whole.start.share.shape == own.start.share.shape for whole in namesakes)
                    doubts.append((Doubt.OTHER_START if has_twin else Doubt.UNMATCHED, own.name))
        unowned = [
            whole for whole, own in holders.items() if whole.is_trained and not _is_covered(whole, own)
        ]
        return holders, doubts + [(Doubt.UNOWNED, whole.name) for whole in unowned]

    def _fitting(self, kept: Kept, own: Parameter, wholes: Sequence[Parameter]) -> list[Holder]:
        start, fitting = kept.load(own.start), []
        for whole in wholes:
            for window in _windows(own.start.share.shape, whole.start.share.shape):
                holder = Holder(kept, own, whole, window)
                expected = picked(self._reference.load(whole.start), holder.positions(own.start))
                if (
                    expected.shape == start.shape
                    and start.dist(expected) <= _START_TOLERANCE * expected.norm()
                ):
                    fitting.append(holder)
        return fitting

    def _distance(self, holder: Holder) -> tuple[float, bool]:
        """Among parameters that start alike, as biases do, the first gradient decides."""
        own, whole = holder.own.steps[0].gradient, holder.whole.steps[0].gradient
        distance = float(bool(own) != bool(whole))
        if own and whole:
            got, expected = holder.kept.load(own), picked(self._reference.load(whole), holder.positions(own))
            scale = got.norm() + expected.norm()
            distance = (
                float((got.dist(expected) / scale).nan_to_num()) if got.shape == expected.shape else 1.0
            )
        return round(distance, 3), holder.own.name != holder.whole.name


def _windows(own: tuple[int, ...], whole: tuple[int, ...]) -> Sequence[Window | None]:
    """The equal parts along one axis that a tensor of this shape could be."""
    if own == whole:
        return [None]
    axes = [axis for axis in range(len(own)) if own[axis] != whole[axis]] if len(own) == len(whole) else []
    if len(axes) != 1 or own[axes[0]] > whole[axes[0]]:
        return []
    axis, length = axes[0], own[axes[0]]
    firsts = range(0, whole[axis], length)
    return [Window(axis, first, length) for first in sorted({*firsts, whole[axis] - length})]


def _is_covered(whole: Parameter, holders: Sequence[Holder]) -> bool:
    is_held = torch.zeros(math.prod(whole.start.share.shape) + 1, dtype=torch.bool, device="cpu")
    for holder in holders:
        is_held[holder.positions(holder.own.start)] = True
    return bool(is_held[:-1].all())
