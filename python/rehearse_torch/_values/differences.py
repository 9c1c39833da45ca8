"""Measures how a tensor differs from the reference's, and tells rounding from a fault."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rehearse_torch._values.outcome import Look


class Tolerance(NamedTuple):
    relative: float  # To the norm of the reference's tensor.
    floor: float  # To the typical element of all gradients, since one that is truly 0 is all rounding.

    @staticmethod
    def of(dtypes: Iterable[torch.dtype]) -> "Tolerance":
        """That of the coarsest."""
        known = {torch.float16: Tolerance(1e-2, 1e-3), torch.bfloat16: Tolerance(3e-2, 8e-3)}
        eight_bits = Tolerance(0.25, 0.06)
        coarse = [known.get(d, eight_bits) for d in dtypes if d.is_floating_point and d.itemsize < 4]
        return max(coarse, default=Tolerance(1e-3, 1e-5))


class Piece(NamedTuple):
    """What one rank holds of a tensor, beside the same elements of the reference's."""

    rank: int
    stack: int
    got: Tensor
    expected: Tensor
    positions: Tensor
    least_norm: float = 0.0  # The difference is taken relative to at least this.

    def error(self) -> float:
        distance, norm = (
            float(self.got.dist(self.expected)),
            max(float(self.expected.norm()), self.least_norm),
        )
        return 0.0 if distance == 0 else distance / norm if norm and math.isfinite(distance) else math.inf


class Likeness(NamedTuple):
    look: Look
    error: float
    ratio: float


def likeness_of(wrong: Sequence[Piece], pieces: Sequence[Piece], tolerance: float) -> Likeness:
    got, expected = torch.cat([p.got for p in wrong]), torch.cat([p.expected for p in wrong])
    if not got.isfinite().all():
        return Likeness(Look.NOT_FINITE, math.inf, 0.0)
    if not expected.any():
        return Likeness(Look.UNLIKE, math.inf, 0.0)
    error, ratio = (
        float(got.dist(expected) / expected.norm()),
        float(got.dot(expected) / expected.dot(expected)),
    )
    if not got.any():
        return Likeness(Look.ZERO, error, 0.0)
    copies = [piece.got for piece in pieces if torch.equal(piece.positions, wrong[0].positions)]
    if len(copies) > 1 and any(copy.dist(copies[0]) > tolerance * copies[0].norm() for copy in copies):
        total, whole = torch.stack(copies).sum(0), wrong[0].expected
        for look, divisor in ((Look.NOT_ADDED, 1), (Look.NOT_AVERAGED, len(copies))):
            if (total / divisor).dist(whole) <= tolerance * whole.norm():
                return Likeness(look, error, ratio)
    is_multiple = got.dist(ratio * expected) <= min(tolerance, error / 4) * got.norm()
    if is_multiple and len(wrong[0].got) > 1:  # One number is a multiple of any other.
        return Likeness(Look.MULTIPLE, error, _rounded(ratio, min(tolerance, error) / 4))
    return Likeness(Look.UNLIKE, error, ratio)


def _rounded(ratio: float, tolerance: float) -> float:
    """To a whole number or its inverse, if that is as near as rounding allows."""
    simple = round(ratio) if abs(ratio) >= 1 else 1 / round(1 / ratio)
    return float(simple) if abs(simple - ratio) <= tolerance * abs(ratio) else ratio
