"""How a comparison with the reference ends. The enumerations are those of `plan/value_checks.h`."""

import struct
from dataclasses import dataclass, field
from enum import IntEnum

from rehearse_torch._log import Kind, record

Doubt = IntEnum(
    "Doubt",
    "SHAPES_ONLY REFERENCE_FAILED SEVERAL_RANKS NOTHING_COMPARED TOO_LARGE UNREADABLE RANDOM_NUMBERS "
    "BATCH_STATISTICS OTHER_START UNMATCHED UNOWNED OTHER_STEPS OTHER_FETCHES NOT_FINITE ROUNDING",
    start=0,
)
Quantity = IntEnum("Quantity", "GRADIENT UPDATE FETCHED", start=0)  # `ValueKind` there.
Look = IntEnum("Look", "UNLIKE MULTIPLE ZERO NOT_FINITE NOT_ADDED NOT_AVERAGED", start=0)


@dataclass
class Difference:
    quantity: Quantity
    look: Look
    name: str
    step: int
    ranks: list[int]
    stack: int  # On the first of them.
    error: float  # The norm of the difference, over that of the reference.
    ratio: float  # The multiple of the reference that comes nearest.
    differing: int = 1  # How many tensors of this kind differ at this step, and how many do not.
    agreeing: int = 0


@dataclass
class Outcome:
    tensors: set[object] = field(default_factory=set)
    steps: int = 0
    largest_error: float = 0.0
    difference: Difference | None = None
    doubt: Doubt | None = None
    subject: str = ""  # Of the doubt.

    def note(self, doubt: Doubt, subject: str = "") -> None:
        """The first doubt stays."""
        if self.doubt is None:
            self.doubt, self.subject = doubt, subject

    def encoded(self) -> bytes:
        counts = (len(self.tensors), self.steps, _bits(self.largest_error))
        doubt = [] if self.doubt is None else [self.doubt]  # An optional is written like a list.
        if (found := self.difference) is None:
            return record(Kind.REFERENCE_RESULT, *counts, doubt, self.subject, False)
        where = (found.stack, found.ranks, found.name, found.step, found.quantity, found.look)
        figures = (_bits(found.error), _bits(found.ratio), found.differing, found.agreeing)
        return record(Kind.REFERENCE_RESULT, *counts, doubt, self.subject, True, *where, *figures)


def _bits(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")
