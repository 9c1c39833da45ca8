"""Keeps track of one rank's calls from their start to their wait, and logs what bears on them."""

import itertools
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from types import FrameType

import torch
import torch.distributed as dist

from rehearse_torch._calls import Operand, Request
from rehearse_torch._log import Log, Site, site_of, users_frame
from rehearse_torch._regions import Region, overlaps, region_of, storage_of


@dataclass(eq=False)
class Call:
    handle: int
    group: dist.ProcessGroup
    is_barrier: bool
    is_batch: bool
    # C++ or a future waits for it, where nothing can be seen. Its first use then stands for the wait.
    has_unseen_wait: bool = False
    is_waited: bool = False
    works: list[dist.Work] = field(default_factory=list)
    holds: list["Hold"] = field(default_factory=list)


@dataclass(eq=False)
class Hold:
    """A buffer that a call may still be using."""

    call: Call
    buffer: int
    operand: Operand
    regions: list[Region]
    logged_touches: set[tuple[Site | None, bool]] = field(default_factory=set)


class Recorder:
    def __init__(self, log: Log) -> None:
        self.log = log
        self._numbers = itertools.count()
        self._holds: defaultdict[int, list[Hold]] = defaultdict(list)  # By storage.
        self._calls: dict[int, Call] = {}  # By the `id` of each of their works.
        self._groups: dict[dist.ProcessGroup, int] = {}
        self._stream_is_busy = False
        self._lock = threading.RLock()
        self._callers = {threading.main_thread()}

    @property
    def holds_memory(self) -> bool:
        return bool(self._holds)

    def begin(
        self, requests: list[Request], *, is_batch: bool = False, has_unseen_wait: bool = False
    ) -> Call:
        """Logs a call before it starts, because gloo aborts the process on some mismatches."""
        with self._lock:
            self._callers.add(threading.current_thread())
            call = self._begin(requests, is_batch, has_unseen_wait)
            if is_batch:
                self._touch_overlaps_within(call)
            return call

    def _begin(self, requests: list[Request], is_batch: bool, has_unseen_wait: bool) -> Call:
        frame = users_frame()
        is_barrier = requests[0].function == "barrier"
        call = Call(next(self._numbers), requests[0].group, is_barrier, is_batch, has_unseen_wait)
        parts = [
            {
                "function": request.function,
                "buffers": [operand and self._buffer(call, operand, frame) for operand in request.operands],
                "options": request.options,
            }
            for request in requests
        ]
        self.log.write(
            "call",
            site=site_of(frame),
            handle=call.handle,
            group=self._group(call.group),
            parts=parts,
            is_batch=is_batch,
            on_main_thread=threading.current_thread() is threading.main_thread(),
        )
        return call

    def _touch_overlaps_within(self, batch: Call) -> None:
        """Its messages run at once, and a scenario has no buffers that partly overlap."""
        for hold in [hold for hold in batch.holds if hold.operand.is_written]:
            for other in self._holds_on(hold.operand.tensors[0]):
                if other.call is batch and other.buffer != hold.buffer:
                    self._touch(other, "recv", True)

    def attach(self, call: Call, work: dist.Work) -> None:
        call.works.append(work)
        self._calls[id(work)] = call

    def call_of(self, work: dist.Work) -> Call | None:
        return self._calls.get(id(work))

    def hold_results(self, call: Call, results: list[torch.Tensor]) -> None:
        """Gives the first buffer of a functional collective its memory."""
        hold = call.holds[0]
        hold.operand.tensors = results
        with self._lock:
            self._set_regions(hold)

    def wait(self, call: Call, *, on_host: bool = False) -> None:
        with self._lock:
            if not call.is_waited:
                self._wait(call, on_host)

    def _wait(self, call: Call, on_host: bool) -> None:
        call.is_waited = True
        self._stream_is_busy = True
        self.log.write(
            "wait", site=site_of(users_frame()), handle=call.handle, on_host=on_host or call.is_barrier
        )
        for work in call.works:
            self._calls.pop(id(work), None)
        for hold in call.holds:
            for storage in {region.storage for region in hold.regions}:
                self._holds[storage].remove(hold)
                if not self._holds[storage]:
                    del self._holds[storage]
        call.holds.clear()

    def synchronize(self, *, all_streams: bool = False) -> None:
        if self.log.is_inherited or threading.current_thread() not in self._callers:
            return  # A thread that makes no calls delays none.
        if self._stream_is_busy or all_streams:
            self.log.write("sync", site=site_of(users_frame()), all_streams=all_streams)
        self._stream_is_busy = False

    def touch(self, tensor: torch.Tensor, operator: str, *, writes: bool) -> None:
        if self.log.is_inherited:
            return
        with self._lock:
            for hold in self._holds_on(tensor):
                self._touch(hold, operator, writes)

    def _holds_on(self, tensor: torch.Tensor) -> list[Hold]:
        holds = self._holds.get(storage_of(tensor) or 0, ())
        return [hold for hold in holds if any(overlaps(tensor, region) for region in hold.regions)]

    def _touch(self, hold: Hold, operator: str, writes: bool) -> None:
        if hold.call.is_waited or not (writes or hold.operand.is_written):
            return
        if hold.call.has_unseen_wait:
            self.wait(hold.call)
            return
        site = site_of(users_frame())
        if (site, writes) not in hold.logged_touches:
            hold.logged_touches.add((site, writes))
            self.log.write("touch", site=site, buffer=hold.buffer, operator=operator, writes=writes)

    def _group(self, group: dist.ProcessGroup) -> int:
        # Keeping the group also keeps its connections, so that a rank which ends first fails no other.
        if group not in self._groups:
            self._groups[group] = next(self._numbers)
            self.log.write(
                "group",
                group=self._groups[group],
                name=group.group_name,
                title="world" if group is dist.group.WORLD else group.group_desc,
                members=sorted(dist.get_process_group_ranks(group)),
            )
        return self._groups[group]

    def _buffer(self, call: Call, operand: Operand, frame: FrameType | None) -> dict[str, object]:
        """Memory that another call holds is the same buffer, so that the checker sees both uses."""
        regions = [region for region in map(region_of, operand.tensors) if region]
        buffer = next(self._numbers)
        for other in [hold for tensor in operand.tensors for hold in self._holds_on(tensor)]:
            is_same = (other.regions, other.operand.dtype) == (regions, operand.dtype)
            if is_same and not other.call.has_unseen_wait and (other.call is not call or call.is_batch):
                buffer = other.buffer
            elif other.call.group is not call.group:  # One group's queue orders its calls.
                self._touch(other, "communication", operand.is_written)
        hold = Hold(call, buffer, operand, [])
        call.holds.append(hold)
        self._set_regions(hold)
        names = (
            [name for name, value in frame.f_locals.items() if _is_one_of(value, operand)] if frame else []
        )
        return {"id": buffer, "count": operand.count, "dtype": operand.dtype, "name": next(iter(names), None)}

    def _set_regions(self, hold: Hold) -> None:
        hold.regions = [region for region in map(region_of, hold.operand.tensors) if region]
        for storage in {region.storage for region in hold.regions}:
            self._holds[storage].append(hold)


def _is_one_of(value: object, operand: Operand) -> bool:
    return len(operand.tensors) == 1 and value is operand.tensors[0]
