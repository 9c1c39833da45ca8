"""Sees the host read a tensor's values, and changes one when a branch is to be turned.

Each read that may decide which calls are made is logged with a fingerprint. Ranks that share a fingerprint
hold copies of one value, so `REHEARSE_TURN` changes it on all of them. It is changed in the tensor and not at
the branch, so a job that goes on to agree on its decision does so with the new value.
"""

import ctypes
import hashlib
import os
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet, ref

import torch
from torch import Tensor

from rehearse_torch import _native
from rehearse_torch._device.launcher import Launcher
from rehearse_torch._device.memory import has_own_bytes, host_view, operand
from rehearse_torch._device.unseen import Unseen
from rehearse_torch._host._calls import Request
from rehearse_torch._host._ranges import storage_of
from rehearse_torch._log import Kind, Log
from rehearse_torch._patching import Wrapper, wrap
from rehearse_torch._stacks import calling_frame, is_ours, stack_at, variables_of
from rehearse_torch._tracking import branches, ways
from rehearse_torch._tracking.branches import Branch, Level
from rehearse_torch._tracking.unwritten import Sink, Unwritten

_OF_ONE_VALUE = ("item", "__bool__", "__float__", "__int__", "__index__")
_OF_ALL_VALUES = ("tolist", "numpy")
# The sizes of their results depend on the values of their last arguments.
_SIZED_BY_MASKS = ("nonzero", "masked_select")
_SIZED_BY_VALUES = (*_SIZED_BY_MASKS, "_unique2", "unique_consecutive", "bincount", "equal")
_AGREEING = ("all_reduce", "broadcast", "reduce", "reduce_scatter")  # Other calls tell values.
_PRINTING = torch._tensor_str.__file__

_MOST_LOGGED = 32  # Of the reads at one place.
_MOST_ELEMENTS = 4096  # A larger tensor is data, and no decision.
_TOLD = 1  # As in `Fingerprint`.

_Site = tuple[int, int]  # A stack, and the instruction within its last line.


class _Marks(NamedTuple):
    history: int = 0
    origin: int = 0  # Of unwritten memory, if all elements depend on some.
    heir: tuple[int, int] = (0, 0)  # The id and the version of the host's tensor that has inherited them.


class _Turn(NamedTuple):
    fingerprint: int
    line: int  # Of the branch.
    way: int


class Reads:
    def __init__(self, log: Log, unwritten: Unwritten, launcher: Launcher | None) -> None:
        self._log = log
        self._launcher = launcher
        self._unwritten = unwritten
        words = os.environ.get("REHEARSE_TURN", "").split()
        self._turn = _Turn(*map(int, words)) if words else None
        self._turned: set[_Site] = set()
        self._counts: Counter[_Site] = Counter()
        # No tensor is held, not even weakly, since `swap_tensors` refuses those.
        self._copies: WeakKeyDictionary[torch.UntypedStorage, _Marks] = WeakKeyDictionary()  # From `cpu()`.
        self._told: WeakSet[torch.UntypedStorage] = (
            WeakSet()
        )  # The host's, with what ranks have sent each other.
        for name in (*_OF_ONE_VALUE, *_OF_ALL_VALUES):
            wrap(Tensor, name, self._read)
        wrap(Tensor, "cpu", self._copy_to_host)

    def watch_sizes(self, name: str, stack: int, reads: Sequence[Tensor]) -> Callable[[], None] | None:
        """For a kernel that only reads, after which the host may take sizes from it."""
        frame = calling_frame()
        if name not in _SIZED_BY_VALUES or not reads or not reads[-1].numel() or _is_printing(frame):
            return None
        mask, words = host_view(reads[-1]), operand(reads[-1], False)
        watch, site = self._unwritten.next_watch(), (stack, frame.f_lasti)
        found = branches.decided_by(frame, Level.SHAPE) if name in _SIZED_BY_MASKS else []
        frames = [self._frame_of(branch) for branch in found]

        def look() -> None:
            self._unwritten.note_any_in(words, watch, stack, Sink.HOST)
            history = _native.history(words) if found else _TOLD
            if history & _TOLD:
                return
            fingerprint = _fingerprint(history, [mask])
            for branch in frames if self._is_logged(site) else ():
                self._log.write(Kind.DECISION, branch, stack, fingerprint, 1)
            if self._is_to_turn(fingerprint, site):
                self._log.write(Kind.TURN, ways.turn_mask(mask))

        return look

    def note_host_call(self, request: Request) -> None:
        """gloo writes a tensor without raising its version."""
        for each in request.operands:
            for storage in (s for s in map(storage_of, each.tensors) if s is not None):
                if each.is_written:
                    self._copies.pop(storage, None)
                    self._told.discard(storage)
                if request.function not in _AGREEING:
                    self._told.add(storage)

    def note_download(self, target: Tensor, source: Tensor) -> None:
        """The copy need not block, so its source may be yet to be computed."""
        with Unseen():
            if not (has_own_bytes(source) and has_own_bytes(target)) or source.numel() > _MOST_ELEMENTS:
                return
            words, reference = operand(source, False), ref(target.untyped_storage())

            def look() -> None:
                if (storage := reference()) is not None:
                    (self._told.add if _native.history(words) & _TOLD else self._told.discard)(storage)

            if self._launcher and not torch.cuda.is_current_stream_capturing():
                self._launcher.observe(words, look)

    def _copy_to_host(self, real: Wrapper, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        copy = real(tensor, *args, **kwargs)
        if self._log.is_open:
            with Unseen():
                if has_own_bytes(tensor) and tensor.is_cuda and not copy.is_inference():
                    marks = self._marks_of(tensor)._replace(heir=(id(copy), copy._version))
                    self._copies[copy.untyped_storage()] = marks
        return copy

    def _read(self, real: Wrapper, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        result = real(tensor, *args, **kwargs)
        frame = calling_frame()
        if not self._log.is_open or is_ours(sys._getframe(2).f_code.co_filename):
            return result
        with Unseen():
            is_turned = self._look(_whole(tensor), frame, real.__name__ in _OF_ONE_VALUE)
        return real(tensor, *args, **kwargs) if is_turned else result

    def _look(self, tensor: Tensor, frame: FrameType, is_one_value: bool) -> bool:
        """Returns whether it has changed the tensor."""
        if not has_own_bytes(tensor) or tensor.numel() > _MOST_ELEMENTS or tensor.is_complex():
            return False
        marks, found = self._marks_of(tensor), branches.decided_by(frame, Level.VALUE)
        # A list may hold padding that the host then drops.
        if marks.origin and (is_one_value or found) and not _is_printing(frame):
            self._unwritten.note(marks.origin, self._unwritten.next_watch(), self._log.here(), Sink.HOST)
        if not found or marks.history & _TOLD:
            return False
        view, site = host_view(tensor), (self._log.here(), frame.f_lasti)
        variables = variables_of(frame)
        # `x > 1` and `x <= 1` have one history, and must be turned together.
        parts = [] if marks.history and view.dtype == torch.bool else [view]
        if tensor.is_cpu and not marks.history and not view.is_floating_point():
            sources = self._sources(frame, variables)
            if any(self._marks_of(source).history & _TOLD for source in sources):
                return False
            parts = list(map(host_view, sources)) or parts
        fingerprint = _fingerprint(marks.history, parts)
        value = view.flatten()[0].item()
        options = {branch: ways.other_values(branch, value, frame, variables) for branch in found}
        for branch, others in options.items() if self._is_logged(site) else ():
            self._log.write(Kind.DECISION, self._frame_of(branch), site[0], fingerprint, len(others))
        if not (self._turn and self._is_to_turn(fingerprint, site)):
            return False
        others = options[next((branch for branch in found if branch.line == self._turn.line), found[0])]
        self._log.write(Kind.TURN, ways.turn_value(view, others[self._turn.way % len(others)]))
        return True

    def _marks_of(self, tensor: Tensor) -> _Marks:
        if not tensor.is_cuda:
            storage = tensor.untyped_storage()
            marks = self._copies.get(storage)
            if marks and not tensor.is_inference() and marks.heir == (id(tensor), tensor._version):
                return marks
            return _Marks(_TOLD if storage in self._told and _are_counts(host_view(tensor)) else 0)
        words = operand(tensor, False)
        runs = _native.find_unwritten(words)
        is_all = sum(run.end - run.first for run in runs) >= tensor.nbytes
        return _Marks(_native.history(words), runs[0].origin if is_all else 0)

    def _sources(self, frame: FrameType, variables: dict[str, Any]) -> list[Tensor]:
        """The host's tensors have no history, so the text must say what a flag was computed from."""
        known = frame.f_globals | variables
        named = (ways.value_of(source, known) for source in branches.plain_sources(frame))
        return [t for t in named if isinstance(t, Tensor) and has_own_bytes(t) and t.is_cpu]

    def _frame_of(self, branch: Branch) -> int:
        return self._log.stack([(branch.file, branch.function, branch.line)])

    def _is_logged(self, site: _Site) -> bool:
        self._counts[site] += 1
        return self._counts[site] <= _MOST_LOGGED

    def _is_to_turn(self, fingerprint: int, site: _Site) -> bool:
        """Each place is turned once, or a loop that waits for the value would never end."""
        if not self._turn or self._turn.fingerprint != fingerprint or site in self._turned:
            return False
        self._turned.add(site)
        return True


def _are_counts(view: Tensor) -> bool:
    return not view.is_floating_point() or (view.itemsize > 1 and torch.equal(view, view.trunc()))


def _is_printing(frame: FrameType) -> bool:
    return any(file == _PRINTING for file, _, _ in stack_at(frame))


def _whole(tensor: Any) -> Tensor:
    """What a functional collective's result or a replicated DTensor wraps."""
    if hasattr(tensor, "_local_tensor") and all(each.is_replicate() for each in tensor.placements):
        tensor = tensor._local_tensor
    whole: Tensor = tensor.elem if type(tensor).__name__ == "AsyncCollectiveTensor" else tensor
    return whole


def _fingerprint(history: int, views: list[Tensor]) -> int:
    digest = hashlib.blake2b(history.to_bytes(8, "little"), digest_size=8)
    for view in views:
        dense = view.contiguous()
        digest.update(ctypes.string_at(dense.data_ptr(), dense.nbytes))
    return int.from_bytes(digest.digest(), "little")
