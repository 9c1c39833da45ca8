"""Logs kernels, and computes each as soon as no unfinished work has its memory."""

import _thread
import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from rehearse_torch import _native
from rehearse_torch._device.memory import operand
from rehearse_torch._device.skipping import Skipping
from rehearse_torch._device.stacks import Stacks
from rehearse_torch._device.unseen import Unseen
from rehearse_torch._log import Log


class _Work(NamedTuple):
    name: str
    stack: int
    compute: Callable[[], object] | None
    is_replayed: bool = False


class Follower(Protocol):
    """Follows values through device memory."""

    def note_fresh(self, address: int, size: int, stack: int) -> None: ...

    def follow(
        self,
        name: str,
        stack: int,
        reads: Sequence[Tensor],
        writes: Sequence[Tensor],
        compute: Callable[[], object] | None,
    ) -> Callable[[], object] | None:
        """Returns what is to be computed in the place of `compute`."""


class Launcher:
    def __init__(self, log: Log, after_kernel: Callable[[], None]) -> None:
        self.log = log
        self.follower: Follower | None = None
        self._after_kernel = after_kernel
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._stacks = Stacks(self.log)
        self._put_off: dict[int, _Work] = {}
        self._lock = threading.RLock()  # The worker may get a ticket before its work is in `_put_off`.
        self.skipping = Skipping(self.log)

    def start_worker(self) -> None:
        _thread.start_new_thread(self._work, ())  # Not a `threading.Thread`, which would count as the job's.

    def launch(
        self,
        name: str,
        flops: int,
        reads: Sequence[Tensor],
        writes: Sequence[Tensor],
        compute: Callable[[], object] | None,
    ) -> None:
        """Puts a kernel on the current stream. Every operator's accesses pass through here.

        `compute` may run later and on another thread, and must hold no device tensor.
        """
        operands = [word for tensor in reads for word in operand(tensor, False)]
        operands += [word for tensor in writes for word in operand(tensor, True)]
        if not self.log.is_open:
            self._compute(_Work(name, 0, compute))
            return
        stack = self._stacks.current()
        if self.follower:
            compute = self.follower.follow(name, stack, reads, writes, compute)
        work = _Work(name, stack, compute)
        stream = torch._C._cuda_getCurrentRawStream(torch._C._cuda_getDevice())
        with self._lock:
            ticket = _native.launch(stream, self.log.text(name), work.stack, flops, operands)
            if ticket < 0:
                self._put_off[-ticket] = work._replace(is_replayed=torch.cuda.is_current_stream_capturing())
        if ticket > 0:
            self._compute_now(work, ticket)
        self._after_kernel()

    def observe(self, operands: Sequence[int], look: Callable[[], object]) -> None:
        """Calls `look` when a kernel launched now could use these tensors, and holds nothing meanwhile."""
        work = _Work("observation", 0, look)
        with self._lock:
            ticket = _native.observe(operands)
            if ticket < 0:
                self._put_off[-ticket] = work
        if ticket > 0:
            self._compute_now(work, ticket)

    def place(self, address: int, size: int, written: int = 0) -> None:
        """These bytes have been handed to a new tensor. The first `written` get their values at once."""
        self.skipping.forget(address)
        if size and self.log.is_open:
            stack = self._stacks.current()
            _native.place(address, size, stack)
            if self.follower and written < size:
                self.follower.note_fresh(address + written, size - written, stack)

    def gap(self, what: str) -> None:
        if self.log.is_open:
            self.log.gap(what)

    def _work(self) -> None:
        with Unseen():
            while True:
                ticket = _native.take()
                with self._lock:
                    work = self._put_off[ticket]
                    if not work.is_replayed:
                        del self._put_off[ticket]
                self._compute(work)
                _native.finish(ticket)

    def _compute_now(self, work: _Work, ticket: int) -> None:
        try:
            self._compute(work)
        finally:  # A signal's handler may raise here, and later work must not wait for ever.
            _native.finish(ticket)

    def _compute(self, work: _Work) -> None:
        try:
            if work.compute:
                work.compute()
        except Exception as error:
            if not self.log.is_open:
                raise
            if is_our_limit(error):
                self.log.gap(f"the operator {work.name} ({first_line(error)})", work.stack)
            elif not self.skipping.has_begun:  # Otherwise the cause may be a value that is not computed.
                self._fail(work, error)

    def _fail(self, work: _Work, error: Exception) -> None:
        """A kernel's error is a device-side assert, which no `except` around the operator can catch."""
        detail = f"{type(error).__name__} in the kernel of {work.name}: {first_line(error)}"
        print(detail, file=sys.stderr, flush=True)
        sys.stdout.flush()
        self.log.end("raised", detail, caller=work.stack)
        os._exit(1)


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]


def is_our_limit(error: Exception) -> bool:
    """Whether a CPU kernel failed for a reason that says nothing about the job."""
    signs = ("not implemented for", "can't allocate memory", "on CPU", "for CPU", "INTERNAL ASSERT")
    return isinstance(error, NotImplementedError | MemoryError) or any(sign in str(error) for sign in signs)
