"""Keeps each step's gradients and parameters, and the fetched tensors, for `--eager`."""

import multiprocessing
import os
import weakref
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._compile import _disable_dynamo

from rehearse_torch import _dtypes, _fetch, _native
from rehearse_torch._device.memory import Layout
from rehearse_torch._device.unseen import Unseen
from rehearse_torch._host._ranges import storage_of
from rehearse_torch._log import Log
from rehearse_torch._patching import Wrapper, around
from rehearse_torch._values.chance import Chance
from rehearse_torch._values.kept import Kept, Parameter, Reading, Step
from rehearse_torch._values.names import Part, parts_of
from rehearse_torch._values.reading import Digest, local_part, span_bytes
from rehearse_torch._values.shares import is_held, share_of
from rehearse_torch._values.steps import Optimiser, is_capturing

_MOST_BYTES = 4 << 30  # For each rank.
_ALIGNMENT = 16


class Keeper:
    def __init__(self, log: Log, folder: Path) -> None:
        self._log = log
        self._folder = folder
        self._chance = Chance(folder)
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        _fetch.listeners.append(_disable_dynamo(partial(self._fetch)))

        @around(torch.autocast, "__enter__")
        def cast(real: Wrapper, autocast: Any) -> Any:
            """The CPU's operators are not logged, so their dtypes are not seen."""
            if autocast.device == "cpu" and autocast._enabled and not torch.compiler.is_compiling():
                _dtypes.used.add(autocast.fast_dtype)
            return real(autocast)

    def _forget(self) -> None:
        self._kept = Kept(self._folder / f"{os.getpid()}.values")
        self._file = -1
        self._size = 0
        self._digests: list[Digest] = []
        self._parameters: dict[tuple[int, str], Parameter] = {}  # By the tensor's id, and the name.
        self._last_seen: dict[tuple[int, str], tuple[Optimiser, weakref.ref[Any] | None]] = {}

    def before_step(self, optimiser: Optimiser) -> None:
        for tensor, part in parts_of(optimiser):
            key = (id(tensor), part.name)
            self._forget_if_dead(key, tensor, optimiser)
            if key not in self._parameters and (start := self._read(tensor, part)):
                self._parameters[key] = Parameter(part.name, start)
                self._kept.parameters.append(self._parameters[key])
            if key in self._parameters:
                self._parameters[key].steps.append(Step(optimiser.stack))

    def with_gradients(self, optimiser: Optimiser) -> None:
        for tensor, part, step in self._stepping(optimiser):
            if tensor.grad is not None:
                step.gradient = self._read(tensor.grad, part)

    def after_step(self, optimiser: Optimiser) -> None:
        for tensor, part, step in self._stepping(optimiser):
            step.after = self._read(tensor, part)

    def finish(self) -> Kept:
        """All work must have ended."""
        self._chance.finish()
        kept = self._kept
        if not multiprocessing.parent_process():
            kept.rank = int(os.environ["ROLE_RANK"])
        kept.is_cut_short |= not all(digest.value for digest in self._digests)
        kept.save()
        return kept

    def _forget_if_dead(self, key: tuple[int, str], tensor: Tensor, optimiser: Optimiser) -> None:
        """A later model's parameter may get the id of a namesake that has died with its optimiser."""
        local = local_part(tensor)
        storage = None if local is None else storage_of(local)
        earlier, reference = self._last_seen.get(key, (optimiser, None))
        if earlier.real() is None and (storage is None or reference is None or reference() is not storage):
            self._parameters.pop(key, None)
        self._last_seen[key] = (optimiser, None if storage is None else weakref.ref(storage))

    def _stepping(self, optimiser: Optimiser) -> Iterator[tuple[Tensor, Part, Step]]:
        for tensor, part in parts_of(optimiser):
            if parameter := self._parameters.get((id(tensor), part.name)):
                yield tensor, part, parameter.steps[-1]

    def _fetch(self, name: str, tensor: Tensor) -> None:
        if not isinstance(name, str) or not isinstance(tensor, Tensor):
            raise TypeError(
                f"fetch takes a name and a tensor, not {type(name).__name__} and {type(tensor).__name__}"
            )
        if self._log.is_open:
            stack = self._log.here()
            with Unseen():
                if reading := self._read(tensor, Part(name)):
                    self._kept.fetches.setdefault(name, []).append((stack, reading))

    def _read(self, tensor: Tensor, part: Part) -> Reading | None:
        if not is_held(tensor):
            return None
        kept, local, share = self._kept, local_part(part.within(tensor)), share_of(tensor, part.stretch)
        if local is None or share is None or local.is_complex() or is_capturing():
            kept.unreadable = kept.unreadable or part.name
            return None
        if multiprocessing.parent_process() and dist.is_initialized():  # The script has started this rank.
            kept.rank = dist.get_rank()
        if self._file < 0:
            self._file = os.open(kept.path, os.O_WRONLY | os.O_CREAT, 0o600)
        offset, size = self._size, span_bytes(local)
        kept.is_cut_short |= offset + size > _MOST_BYTES
        if kept.is_cut_short:
            return None
        if size:
            self._digests.append(Digest())
            _native.read(local.data_ptr(), size, self._digests[-1], self._file, offset)
        self._size += -(-size // _ALIGNMENT) * _ALIGNMENT
        kept.dtypes |= {local.dtype, *_dtypes.used}  # What comes later, such as an export, rounds nothing.
        return Reading(offset, Layout.of(local), share)
