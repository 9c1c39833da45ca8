"""Logs the calls that gloo serves, and the waits for them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from rehearse_torch import _native
from rehearse_torch._host import _threads
from rehearse_torch._host._accesses import Accesses
from rehearse_torch._host._calls import COLLECTIVES, REDUCE_OPS, Operand, Request
from rehearse_torch._host._memory import Memory
from rehearse_torch._host._ranges import storage_of
from rehearse_torch._log import NONE, Kind, Log, encode

_PARTLY_AWAITED = "a batch of which only some messages are waited for"

# Told of each call on the host's memory, before it starts.
on_host_call: Callable[[Request], None] = lambda request: None  # noqa: E731


@dataclass(eq=False)
class Call:
    """What one of PyTorch's handles stands for. The messages of a batch share a `handle` in the log."""

    device: torch.device
    request: Request
    stack: int
    handle: int = NONE  # None if the call blocks.
    reads: list[bytes] = field(default_factory=list)
    writes: list[bytes] = field(default_factory=list)
    batch: list["Call"] = field(default_factory=list)
    waiters: set[tuple[int | None, int]] = field(default_factory=set)  # Threads, with their streams.
    has_hidden_wait: bool = False

    @property
    def is_message(self) -> bool:
        return self.request.function not in COLLECTIVES

    @property
    def results(self) -> list[torch.Tensor]:
        return [t for operand in self.request.operands if operand.is_written for t in operand.tensors]


class Gloo:
    def __init__(self, log: Log, memory: Memory, accesses: Accesses) -> None:
        self._log = log
        self._memory = memory
        self._accesses = accesses
        self._left_behind: set[Call] = set()  # Messages not yet waited for, in batches of which some are.
        self._refusals: list[tuple[str, int]] = []  # With their stacks.
        accesses.on_access = self._check_left_behind

    def begin(
        self,
        group: int,
        device: torch.device,
        requests: list[Request],
        *,
        blocks: bool,
        is_batch: bool = False,
    ) -> list[Call]:
        """Logs a call before it starts, because gloo aborts the process on some mismatches."""
        stack = self._log.here()
        calls = [Call(device, request, stack) for request in requests]
        for call in calls:
            self._prepare(call, blocks)
        common = encode(stack, _stream_on(device), group, not blocks, device.type == "cpu")
        if calls[0].is_message:
            kind, fields = Kind.MESSAGES, encode(is_batch, [self._message(call, stack) for call in calls])
        else:
            kind, fields = Kind.COLLECTIVE, self._collective(calls[0], stack)
        _threads.own.last_kernels.clear()
        self._accesses.has_call_since_value = True
        handle = self._log.write(kind, common, fields, makes_handle=not blocks)
        for call in calls:
            call.handle = NONE if blocks else handle
            call.batch = calls if is_batch else []
        return calls

    def wait(self, call: Call, *, is_poll: bool = False) -> None:
        """A second wait for a message is a fault. For a collective it says nothing new."""
        if not _threads.is_recorded():
            return
        stream = _stream_on(call.device)
        is_repeat = (_threads.own.number, stream) in call.waiters
        call.waiters.add((_threads.own.number, stream))
        if not call.handle or (is_repeat and not call.is_message) or (is_poll and call.is_message):
            return
        self._left_behind.update(other for other in call.batch if not other.waiters)
        self._left_behind.discard(call)
        _threads.own.last_kernels.clear()
        self._accesses.has_call_since_value = True
        if is_poll:
            self._log.write(Kind.HOST_WAIT, self._log.here(), call.handle, False)
        else:  # gloo's rules make the host wait too.
            self._log.write(Kind.STREAM_WAIT, self._log.here(), stream, call.handle)

    def hide_wait(self, call: Call) -> None:
        """C++ or a callback waits for the call, where nothing can be seen."""
        if call.handle and not (call.waiters or call.has_hidden_wait) and _threads.is_recorded():
            call.has_hidden_wait = True
            self._log.write(Kind.HIDDEN_WAIT, call.handle, call.reads, call.writes)

    def refused(self, call: Call) -> None:
        """The call is in the log, but never began. If the error ends the rank, that is the finding."""
        self._refusals.append((f"a `{call.request.function}` that gloo refused", self._log.here()))

    def _prepare(self, call: Call, blocks: bool) -> None:
        request = call.request
        self._admit_refusals()
        if call.is_message and call.device.type != "cpu":
            self._log.gap("a message of gloo in device memory")
        if request.op not in REDUCE_OPS:
            self._log.gap(f"the reduce op `{request.op}`")
            request.op = "sum"
        tensors = [tensor for operand in request.operands for tensor in operand.tensors]
        self._check_left_behind(tensors, call.results)
        if call.device.type == "cpu":
            self._accesses.watch()
            self._memory.watch(tensors)
            on_host_call(request)
            if not blocks:
                self._accesses.require_no_array(tensors)

    def _message(self, call: Call, stack: int) -> bytes:
        request = call.request
        operand = self._operand(call, request.operands[0], stack)
        return encode(request.function == "recv", request.peer, request.tag, operand)

    def _collective(self, call: Call, stack: int) -> bytes:
        request = call.request
        operands = [
            encode(True, self._operand(call, operand, stack)) if operand else encode(False)
            for operand in (request.input, request.output)
        ]
        kind = (COLLECTIVES.index(request.function), REDUCE_OPS.index(request.op))
        return encode(*kind, request.peer, *operands, request.splits)

    def _operand(self, call: Call, operand: Operand, stack: int) -> bytes:
        encoded = self._memory.call_operand(operand, stack)
        (call.writes if operand.is_written else call.reads).append(encoded)
        return encoded

    def _check_left_behind(self, reads: list[torch.Tensor], writes: list[torch.Tensor]) -> None:
        """In the log the first wait ends a whole batch, which would hide a race with its other messages."""
        for call in list(self._left_behind):
            (operand,) = call.request.operands
            storage = storage_of(operand.tensors[0])
            if any(storage_of(t) is storage for t in (reads + writes if operand.is_written else writes)):
                self._log.gap(_PARTLY_AWAITED)

    def _admit_refusals(self) -> None:
        while self._refusals:
            self._log.gap(*self._refusals.pop())

    def end(self) -> None:
        if self._log.is_open:
            self._admit_refusals()
            for call in self._left_behind:
                self._log.gap(_PARTLY_AWAITED, call.stack)


def _stream_on(device: torch.device) -> int:
    return _native.stream_id(torch.cuda.current_stream(device).cuda_stream) if device.type == "cuda" else NONE
