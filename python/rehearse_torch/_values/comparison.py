"""Compares what the job's ranks have kept with what the reference has, step by step."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from rehearse_torch._device.unseen import Unseen
from rehearse_torch._log import PART_HEADER
from rehearse_torch._values import chance
from rehearse_torch._values.differences import Piece, Tolerance, likeness_of
from rehearse_torch._values.kept import Kept, Parameter, Reading
from rehearse_torch._values.matching import Holder, Matcher, elements_of, picked
from rehearse_torch._values.outcome import Difference, Doubt, Look, Outcome, Quantity

# Training amplifies rounding. A fault is told from that by being so many times any earlier error.
_LEAP = 20
# An optimiser that divides by the gradients' size amplifies their error by up to about this much.
_UPDATE_SLACK = 4

_Tensors = Iterator[tuple[object, str, list[Piece]]]  # Each with what tells it from the others, and its name.


def write(jobs_folder: Path, reference: Kept) -> None:
    """Leaves the outcome in the reference's folder, as a part of a call log."""
    folder = reference.path.parent
    with Unseen():
        outcome = _Comparison(Kept.all_in(jobs_folder), reference).run()
    _allow_for_chance(outcome, chance.noted_in(jobs_folder), chance.noted_in(folder))
    (folder / "comparison").write_bytes(PART_HEADER + outcome.encoded())


def _allow_for_chance(outcome: Outcome, job: set[tuple[str, str]], reference: set[tuple[str, str]]) -> None:
    """Only a difference needs an excuse, and other data never give an exact multiple or sum."""
    found = outcome.difference
    if found and found.look in (Look.MULTIPLE, Look.NOT_ADDED, Look.NOT_AVERAGED):
        outcome.doubt = None
        return
    sources = sorted({source for source, _ in job ^ reference} - {chance.BATCH_NORM})
    if found and any(source == chance.BATCH_NORM for source, _ in job - reference):
        outcome.note(Doubt.BATCH_STATISTICS)
    elif found and sources:
        outcome.note(Doubt.RANDOM_NUMBERS, sources[0])
    if outcome.doubt is not None:
        outcome.difference = None


class _Comparison:
    def __init__(self, ranks: Sequence[Kept], reference: Kept) -> None:
        self._ranks = ranks
        self._reference = reference
        self._outcome = Outcome()
        self._tolerance = Tolerance.of(dtype for kept in (*ranks, reference) for dtype in kept.dtypes)
        self._holders: dict[Parameter, list[Holder]] = {}
        self._is_noise: dict[
            Parameter, Tensor
        ] = {}  # For each element, whether a gradient was mostly rounding.

    def run(self) -> Outcome:
        outcome = self._outcome
        for kept in (*self._ranks, self._reference):
            if kept.is_cut_short:
                return Outcome(doubt=Doubt.TOO_LARGE)
            if kept.unreadable:
                outcome.note(Doubt.UNREADABLE, kept.unreadable)
        self._holders = Matcher(self._reference, outcome).holders(self._ranks)
        for whole, holders in self._holders.items():
            if whole.is_trained and any(len(holder.own.steps) != len(whole.steps) for holder in holders):
                outcome.note(Doubt.OTHER_STEPS, whole.name)
        self._note_unlike_fetches()
        self._compare_all()
        if not outcome.tensors:
            outcome.note(Doubt.NOTHING_COMPARED)
        return outcome

    def _compare_all(self) -> None:
        """A fetch comes first if it is one of each step, since it is usually of the forward pass."""
        steps = max((len(whole.steps) for whole in self._holders), default=0)
        fetches = max(map(len, self._reference.fetches.values()), default=0)
        relative = self._tolerance.relative
        for step in range(max(steps, fetches)):
            if not (
                self._agree(Quantity.FETCHED, step, self._fetched(step), relative)
                and self._agree(Quantity.GRADIENT, step, self._gradients(step), relative)
                and self._agree(Quantity.UPDATE, step, self._updates(step), relative * _UPDATE_SLACK)
            ):
                return
            self._outcome.steps = min(step + 1, steps)

    def _agree(self, quantity: Quantity, step: int, tensors: _Tensors, tolerance: float) -> bool:
        """Of the tensors that differ, it names the first whose difference has a known look, if any has."""
        outcome, errors = self._outcome, []
        found: Difference | None = None
        for key, name, pieces in tensors:
            if not all(piece.expected.isfinite().all() for piece in pieces):
                outcome.note(Doubt.NOT_FINITE, name)
                return False
            outcome.tensors.add(key)
            errors.append(max(piece.error() for piece in pieces))
            if errors[-1] > tolerance and (found is None or found.look == Look.UNLIKE):
                wrong = [piece for piece in pieces if piece.error() > tolerance]
                look, error, ratio = likeness_of(wrong, pieces, tolerance)
                ranks = sorted({piece.rank for piece in wrong})
                if found is None or look != Look.UNLIKE:
                    found = Difference(quantity, look, name, step + 1, ranks, wrong[0].stack, error, ratio)
        if found is None:
            if quantity != Quantity.UPDATE:
                outcome.largest_error = max([outcome.largest_error, *errors])
            return True
        is_first = step == 0 and quantity != Quantity.UPDATE
        if not is_first and found.look != Look.MULTIPLE and max(errors) < _LEAP * outcome.largest_error:
            outcome.note(Doubt.ROUNDING, found.name)
            return False
        found.differing = sum(error > tolerance for error in errors)
        found.agreeing = len(errors) - found.differing
        outcome.difference = found
        return False

    def _stepping(self, step: int) -> Iterator[tuple[Parameter, list[Holder]]]:
        for whole, holders in self._holders.items():
            own = [holder for holder in holders if step < len(holder.own.steps)]
            if own and step < len(whole.steps):
                yield whole, own

    def _whole(self, whole: Parameter, reading: Reading | None) -> Tensor:
        """A gradient that is missing is 0."""
        return (
            self._reference.load(reading) if reading else torch.zeros_like(self._reference.load(whole.start))
        )

    def _typical_gradient(self, step: int) -> float:
        """The median of the tensors' root mean squares, which one huge gradient does not move."""
        readings = [whole.steps[step].gradient for whole, _ in self._stepping(step)]
        sizes = sorted(_size_of(self._reference.load(reading)) for reading in readings if reading)
        return sizes[len(sizes) // 2] if sizes else 0.0

    def _gradients(self, step: int) -> _Tensors:
        relative, floor = self._tolerance
        typical = self._typical_gradient(step)
        for whole, holders in self._stepping(step):
            readings = {holder: holder.own.steps[step].gradient for holder in holders}
            if not (whole.steps[step].gradient or any(readings.values())):
                continue
            reference = self._whole(whole, whole.steps[step].gradient)
            least = max(_size_of(reference), typical * floor / relative)
            by_rank = {holder.kept: reading for holder, reading in readings.items() if reading}
            pieces = []
            for holder, reading in readings.items():
                positions = holder.positions(reading or holder.own.start)
                expected = picked(reference, positions)
                got = _summed(holder.kept, reading, by_rank) if reading else torch.zeros_like(expected)
                if got.shape != expected.shape:
                    self._outcome.note(Doubt.UNREADABLE, whole.name)
                    continue
                is_noise = self._is_noise.setdefault(
                    whole, torch.zeros(len(reference) + 1, dtype=torch.bool, device="cpu")
                )
                is_noise[positions[(got - expected).abs() > relative * expected.abs()]] = True
                stack = holder.own.steps[step].stack
                pieces.append(
                    Piece(holder.kept.rank, stack, got, expected, positions, least * len(got) ** 0.5)
                )
            own_size = _size_of(reference)
            bare = [piece._replace(least_norm=own_size * len(piece.got) ** 0.5) for piece in pieces]
            if least > own_size and _is_no_rounding(bare, whole.start.share.shape, relative):
                pieces = bare
            if pieces:
                yield whole, whole.name, pieces

    def _updates(self, step: int) -> _Tensors:
        """Weights hardly show a wrong step, so the steps themselves are compared.

        Adam makes a full step of a gradient that is mere rounding, so such elements are left out.
        """
        for whole, holders in self._stepping(step):
            reference = _update(self._reference, whole, step)
            pieces = []
            for holder in holders:
                own = _update(holder.kept, holder.own, step)
                if own is None or reference is None:
                    continue
                positions = holder.positions(holder.own.start)
                is_clear = ~self._is_noise[whole][positions] if whole in self._is_noise else positions >= 0
                got, expected = own[0][is_clear], picked(reference[0], positions)[is_clear]
                rounding = 2 * max(own[1], reference[1]) * len(got) ** 0.5
                least = rounding / (self._tolerance.relative * _UPDATE_SLACK)
                stack = holder.own.steps[step].stack
                pieces.append(Piece(holder.kept.rank, stack, got, expected, positions[is_clear], least))
            if pieces and (
                whole.is_trained or any(piece.expected.any() or piece.got.any() for piece in pieces)
            ):
                yield whole, whole.name, pieces

    def _note_unlike_fetches(self) -> None:
        def shapes(kept: Kept, name: str) -> list[tuple[int, ...]]:
            return [reading.share.shape for _, reading in kept.fetches.get(name, ())]

        for name in dict.fromkeys(name for kept in (self._reference, *self._ranks) for name in kept.fetches):
            own = [shapes(kept, name) for kept in self._ranks if name in kept.fetches]
            if not own or any(one != shapes(self._reference, name) for one in own):
                self._outcome.note(Doubt.OTHER_FETCHES, name)

    def _fetched(self, number: int) -> _Tensors:
        for name, wholes in self._reference.fetches.items():
            fetches = {
                kept: kept.fetches[name][number]
                for kept in self._ranks
                if number < len(kept.fetches.get(name, ())) == len(wholes)
            }
            readings = {kept: reading for kept, (_, reading) in fetches.items()}
            if not fetches or any(
                own.share.shape != wholes[number][1].share.shape for own in readings.values()
            ):
                continue
            reference, pieces = self._reference.load(wholes[number][1]), []
            for kept, (stack, reading) in fetches.items():
                positions = elements_of(reading, reading.share.shape)
                got, expected = _summed(kept, reading, readings), picked(reference, positions)
                if got.shape != expected.shape:
                    self._outcome.note(Doubt.UNREADABLE, name)
                    continue
                # An infinity may be meant, as in a mask.
                is_masked = (got == expected) & got.isinf()
                got, expected = got.masked_fill(is_masked, 0), expected.masked_fill(is_masked, 0)
                least = _size_of(reference.nan_to_num(0, 0, 0)) * len(got) ** 0.5
                pieces.append(Piece(kept.rank, stack, got, expected, positions, least))
            if pieces:
                yield name, name, pieces


def _size_of(elements: Tensor) -> float:
    return float(elements.norm()) / math.sqrt(max(len(elements), 1))


def _is_no_rounding(pieces: Sequence[Piece], shape: tuple[int, ...], tolerance: float) -> bool:
    """For a gradient that is small enough to be all rounding, as those of queries and keys are at first.

    A vector's rounding may have one direction, and then it is a multiple of the reference's.
    """
    wrong = [piece for piece in pieces if piece.error() > tolerance]
    look = likeness_of(wrong, pieces, tolerance).look if wrong else Look.UNLIKE
    is_matrix = sum(size > 1 for size in shape) > 1
    return look in (Look.NOT_ADDED, Look.NOT_AVERAGED) or (is_matrix and look != Look.UNLIKE)


def _summed(kept: Kept, reading: Reading, by_rank: Mapping[Kept, Reading]) -> Tensor:
    share = reading.share
    if not share.summands:
        return kept.load(reading)
    terms = [other.load(theirs) for other, theirs in by_rank.items() if theirs.share == share]
    return torch.stack(terms).sum(0) / share.divisor


def _update(kept: Kept, parameter: Parameter, step: int) -> tuple[Tensor, float] | None:
    """What a step has added, and the typical rounding of a weight."""
    before, after = parameter.steps[step - 1].after if step else parameter.start, parameter.steps[step].after
    if before is None or after is None or before.share != after.share:
        return None
    weights, dtype = kept.load(after), after.layout.dtype
    epsilon = torch.finfo(dtype).eps if dtype.is_floating_point else 0.0
    return weights - kept.load(before), epsilon * _size_of(weights.nan_to_num(0, 0, 0))
