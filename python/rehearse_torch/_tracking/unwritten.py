"""Where memory that nothing wrote was made, and where it has arrived."""

import json
import os
import sys
from enum import IntEnum

import torch
from torch import Tensor

from rehearse_torch import _native
from rehearse_torch._log import Kind, Log
from rehearse_torch._stacks import stack_at
from rehearse_torch._status import append_line, job_folder


class Sink(IntEnum):
    """As `UnwrittenSink` in the log."""

    PARAMETER = 0
    GRADIENT = 1
    HOST = 2


class Unwritten:
    """An origin is a process and its number for a stack. The memory may arrive on another rank, so each
    process lists the frames of its origins in the job's folder, in `P.origins`.
    """

    def __init__(self, log: Log) -> None:
        self.log = log
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._listed: set[int] = set()
        self._arrivals: dict[int, tuple[int, int, Sink, str]] = {}  # The first of each origin.
        self._watches = 0

    def origin_here(self, stack: int) -> int:
        if stack not in self._listed:
            self._listed.add(stack)
            line = json.dumps([stack, stack_at(sys._getframe())])
            append_line(job_folder() / f"{os.getpid()}.origins", line)
        return os.getpid() << 32 | stack

    def next_watch(self) -> int:
        """Work that was put off runs in any order, so "first" goes by these numbers."""
        self._watches += 1
        return self._watches

    def note(self, origin: int, watch: int, stack: int, sink: Sink, name: str = "") -> None:
        if origin not in self._arrivals or watch < self._arrivals[origin][0]:
            self._arrivals[origin] = (watch, stack, sink, name)

    def note_any_in(self, words: tuple[int, ...], watch: int, stack: int, sink: Sink) -> None:
        if runs := _native.find_unwritten(words):
            self.note(runs[0].origin, watch, stack, sink)

    def write_arrivals(self) -> None:
        for origin, (_, stack, sink, name) in sorted(self._arrivals.items(), key=lambda entry: entry[1]):
            process, number = divmod(origin, 1 << 32)
            # The last line may be one that its process is still writing.
            lines = (job_folder() / f"{process}.origins").read_text(encoding="utf-8").split("\n")[:-1]
            frames = dict(map(json.loads, lines))[number]
            self.log.write(Kind.UNWRITTEN_USE, self.log.stack(map(tuple, frames)), stack, sink, name)


def bounds_of(view: Tensor, mask: Tensor) -> list[int]:
    """The first and the end address of each run of the elements that `mask` picks from a CPU tensor."""
    strides = torch.tensor(view.stride(), dtype=torch.int64, device=view.device)
    offsets = (mask.nonzero() * strides).sum(1).unique()
    if not offsets.numel():
        return []
    breaks = offsets.diff() != 1
    firsts = torch.cat([offsets[:1], offsets[1:][breaks]])
    ends = torch.cat([offsets[:-1][breaks], offsets[-1:]]) + 1
    return (torch.stack([firsts, ends], 1).flatten() * view.itemsize + view.data_ptr()).tolist()
