"""One row of the table: two sides that do the same job, and what their figures must reach."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .process import Sample

Side = Callable[[], Sample]


@dataclass(frozen=True)
class Target:
    text: str
    is_met: Callable[[Sample, Sample], bool]  # Of our sample and the peer's.


def faster(times: float) -> Target:
    text = "faster" if times == 1 else f"{times:g} times faster"
    return Target(text, lambda ours, theirs: ours.seconds * times < theirs.seconds)


def within(text: str, times: float) -> Target:
    return Target(f"within {text}", lambda ours, theirs: ours.seconds <= theirs.seconds * times)


def under_mib(most: int) -> Target:
    return Target(f"under {most:,} MiB", lambda ours, _: ours.peak_mib < most)


@dataclass(frozen=True)
class Row:
    name: str
    what: str
    peer: str
    # Builds and writes what is needed, and returns our side and the peer's.
    prepare: Callable[[], tuple[Side, Side]]
    targets: Sequence[Target] = ()


def median(samples: Sequence[Sample]) -> Sample:
    return Sample(
        statistics.median(sample.seconds for sample in samples),
        statistics.median(sample.peak_mib for sample in samples),
        all(sample.is_finished for sample in samples),
        2 * sum(sample.is_disturbed for sample in samples) >= len(samples),
    )


def measure(sides: Sequence[Side], repeats: int) -> list[Sample]:
    """The sides take turns, so that a change of load falls on all. One that is very slow runs only once."""
    samples: list[list[Sample]] = [[] for _ in sides]
    for _ in range(repeats):
        for side, own in zip(sides, samples, strict=True):
            if not own or (own[0].seconds < 10 and own[0].is_finished):
                own.append(side())
    return [median(own) for own in samples]
