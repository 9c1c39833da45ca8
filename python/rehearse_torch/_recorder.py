"""Logs one rank's calls, its waits, and the operators that use a call's storage before its wait."""

import sys
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import FrameType

import torch
import torch.distributed as dist

from rehearse_torch._calls import COLLECTIVES, REDUCE_OPS, Operand, Request, operand_of
from rehearse_torch._log import NONE, Field, Kind, Log, encode, signed
from rehearse_torch._memory import Memory, Storage
from rehearse_torch._stacks import stack_at, users_frame
from rehearse_torch._status import Status

_DEFAULT_STREAM = NONE
_NCCL = 0  # Which gloo stands in for.
_MANNER_UNKNOWN = 2  # PyTorch makes a blocking call as a call and a wait.
_MOST_HIDDEN_CALLS_KEPT = 256


@dataclass(eq=False)
class Call:
    handle: int = NONE
    reads: list[bytes] = field(default_factory=list)
    writes: list[bytes] = field(default_factory=list)
    storages: list[Storage] = field(default_factory=list)
    works: list[dist.Work] = field(default_factory=list)
    is_waited: bool = False
    has_hidden_wait: bool = False


class Recorder:
    def __init__(self, log: Log, status: Status) -> None:
        self.log = log
        self.has_device_id = True
        self._status = status
        self._memory = Memory(log)
        self._handles = 0
        self._calls: dict[int, Call] = {}  # By the `id` of each of their works.
        self._hidden_calls: deque[Call] = deque()
        self._groups: dict[dist.ProcessGroup, int] = {}
        self._threads = {threading.main_thread(): 0}
        self._thread = 0
        self._last_kernels: set[bytes] = set()  # Since any other record. A loop's repeats say nothing new.

    @property
    def holds_memory(self) -> bool:
        return self._memory.is_in_use

    def begin(self, requests: list[Request], *, is_batch: bool = False) -> Call:
        """Logs a call before it starts, because gloo aborts the process on some mismatches."""
        with self.log.lock:
            call, stack, first = Call(), self._stack(), requests[0]
            common = encode(stack, _DEFAULT_STREAM, self._group(first.group), _MANNER_UNKNOWN)
            if first.function in COLLECTIVES:
                self._write(Kind.COLLECTIVE, common, self._collective(call, first, stack))
            else:
                self._write(
                    Kind.MESSAGES, common, is_batch, [self._message(call, r, stack) for r in requests]
                )
                if not (is_batch or self.has_device_id):
                    self._status.say("lazy")
            call.handle = self._new_handle()
            return call

    def _message(self, call: Call, request: Request, stack: int) -> bytes:
        assert request.input is not None
        operand = self._operand(call, request.input, stack)
        return encode(request.function == "recv", request.peer, request.tag, operand)

    def _collective(self, call: Call, request: Request, stack: int) -> bytes:
        operands = [
            encode(True, self._operand(call, operand, stack)) if operand else encode(False)
            for operand in (request.input, request.output)
        ]
        kind = (COLLECTIVES.index(request.function), REDUCE_OPS.index(request.op))
        return encode(*kind, request.peer, *operands, request.splits)

    def _operand(self, call: Call, operand: Operand, stack: int) -> bytes:
        encoded = self._memory.call_operand(operand, _variable_for(operand, users_frame()), stack)
        (call.writes if operand.is_written else call.reads).append(encoded)
        call.storages += self._memory.hold(operand.tensors)
        return encoded

    def attach(self, call: Call, work: dist.Work) -> None:
        call.works.append(work)
        self._calls[id(work)] = call

    def call_of(self, work: dist.Work) -> Call | None:
        return self._calls.get(id(work))

    def hold_results(self, call: Call, operand: Operand, results: list[torch.Tensor]) -> None:
        """Gives the output of a functional collective its memory."""
        with self.log.lock:
            self._memory.place_results(operand, results)
            call.storages += self._memory.hold(results)

    def hide_wait(self, call: Call) -> None:
        """C++ or a future waits for the call, where nothing can be seen."""
        with self.log.lock:
            if call.is_waited or call.has_hidden_wait:
                return
            call.has_hidden_wait = True
            self._write(Kind.HIDDEN_WAIT, call.handle, call.reads, call.writes)
            call.storages.clear()  # They stay watched for as long as they live.
            # The script may yet wait for its work too, but works keep their tensors alive.
            self._hidden_calls.append(call)
            if len(self._hidden_calls) > _MOST_HIDDEN_CALLS_KEPT:
                self._forget(self._hidden_calls.popleft())

    def wait(self, call: Call, *, on_host: bool = False) -> None:
        with self.log.lock:
            if call.is_waited:
                return
            call.is_waited = True
            if on_host:
                self._write(Kind.HOST_WAIT, self._stack(), call.handle)
            else:
                self._write(Kind.STREAM_WAIT, self._stack(), _DEFAULT_STREAM, call.handle)
            self._forget(call)

    def _forget(self, call: Call) -> None:
        for work in call.works:
            self._calls.pop(id(work), None)
        self._memory.let_go(call.storages)
        call.works.clear()
        call.storages.clear()

    def synchronize(self, *, all_streams: bool = False) -> None:
        if self.log.is_inherited:
            return
        with self.log.lock:
            if not all_streams:
                self._write(Kind.EVENT, _DEFAULT_STREAM)
            self._write(Kind.HOST_WAIT, self._stack(), NONE if all_streams else self._new_handle())

    def kernel(self, name: str, reads: Sequence[torch.Tensor], writes: Sequence[torch.Tensor] = ()) -> None:
        """All kernels are on one stream, so only those on a storage that a call is using can race."""
        if self.log.is_inherited:
            return
        with self.log.lock:
            watched = [list(filter(self._memory.is_used_by_a_call, tensors)) for tensors in (reads, writes)]
            if not any(watched):
                return
            stack, frame = self._stack(), users_frame()
            operands = [[operand_of([t], is_written=False) for t in tensors] for tensors in watched]
            accesses = [
                [self._memory.kernel_operand(o, _variable_for(o, frame), stack) for o in some]
                for some in operands
            ]
            fields = encode(stack, _DEFAULT_STREAM, self.log.text(name), *accesses)
            if fields not in self._last_kernels:
                self._write(Kind.KERNEL, fields)
                self._last_kernels.add(fields)

    def _write(self, kind: Kind, *fields: Field) -> None:
        thread = self._threads.setdefault(threading.current_thread(), len(self._threads))
        if thread != self._thread:
            self._thread = thread
            self.log.write(Kind.THREAD, thread)
        if kind != Kind.KERNEL:
            self._last_kernels.clear()
        self.log.write(kind, *fields)

    def _new_handle(self) -> int:
        self._handles += 1
        return self._handles

    def _stack(self) -> int:
        return self.log.stack(stack_at(sys._getframe()))

    def _group(self, group: dist.ProcessGroup) -> int:
        # Keeping the group also keeps its connections, so that a rank which ends first fails no other.
        if group not in self._groups:
            title = "world" if group is dist.group.WORLD else group.group_desc
            names = (self.log.text(group.group_name), self.log.text(None if title == "undefined" else title))
            runs = _runs_of(dist.get_process_group_ranks(group))
            self._groups[group] = self.log.write(Kind.GROUP, *names, _NCCL, runs)
        return self._groups[group]


def _runs_of(members: list[int]) -> list[bytes]:
    step = members[1] - members[0] if len(members) > 1 else 1
    if members == list(range(members[0], members[0] + step * len(members), step)):
        return [encode(members[0], len(members), signed(step))]
    return [encode(member, 1, signed(1)) for member in members]


def _variable_for(operand: Operand, frame: FrameType | None) -> str | None:
    if frame is None or len(operand.tensors) != 1:
        return None
    return next((name for name, value in list(frame.f_locals.items()) if value is operand.tensors[0]), None)
