"""Catches PyTorch's communication in the dispatcher, through which both Python and DDP's C++ pass."""

import contextlib
import functools
import re
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import Backend, Logger
from torch.distributed import distributed_c10d

from rehearse_torch import _native
from rehearse_torch._host import _accesses, _patience, _threads
from rehearse_torch._host._calls import FUNCTIONS, MisfitError, Request, operand_of, request_of, tensors_in
from rehearse_torch._host._gloo import Call, Gloo
from rehearse_torch._host._groups import Group, Groups
from rehearse_torch._host._handles import Handles
from rehearse_torch._host._memory import Memory, Storage
from rehearse_torch._log import NONE, Log
from rehearse_torch._patching import Wrapper, around, untraced

_GROUP_CALLS = re.compile(r"_?(all(?!oc)|reduce|gather|scatter|broadcast|send|recv|barrier|monitored)")
_KEY = torch._C.DispatchKey.BackendSelect  # Every thread includes it, and it comes after tensor subclasses.

Run = Callable[[], Any]
_Started = tuple[Call, dist.Work]


@dataclass
class _Caller:
    """Code that makes calls and whose waits for them can be seen."""

    frame: FrameType | None = None  # That called a method of `ProcessGroup`.
    is_batch: bool = False
    is_logged: bool = False
    calls: list[_Started] = field(default_factory=list)
    on_source: Callable[[int], None] | None = None


class _Own(threading.local):
    caller: _Caller | None = None


class Hooks:
    def __init__(self, log: Log, memory: Memory, groups: Groups, gloo: Gloo, handles: Handles) -> None:
        self._log = log
        self._memory = memory
        self._groups = groups
        self._gloo = gloo
        self._handles = handles
        self._own = _Own()
        self._awaited: WeakKeyDictionary[Storage, list[_Started]] = WeakKeyDictionary()  # By result.
        self._libraries = {name: torch.library.Library(name, "IMPL") for name in ("c10d", "_c10d_functional")}
        for name in torch._C._dispatch_get_all_op_names():
            namespace, _, short = name.partition("::")
            if namespace in self._libraries and short != "check_for_nan":
                op = getattr(getattr(torch.ops, namespace), short).default
                kernel = functools.partial(self._call if namespace == "c10d" else self._functional, op)
                self._libraries[namespace].impl(short, kernel, _KEY.name, with_keyset=True)
        self._follow_python()

    def _as(self, caller: _Caller, run: Run) -> Any:
        outer, self._own.caller = self._own.caller, caller
        try:
            return run()
        finally:
            self._own.caller = outer

    @untraced
    def _call(self, op: Any, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        def run() -> Any:
            return op.redispatch(keys.remove(_KEY), *args, **kwargs)

        with torch._C.DisableTorchFunction():
            tensors = tensors_in(args)
            if not self._log.is_open or not tensors or tensors[0].is_meta:
                return run()
            parameters = op._schema.arguments
            arguments = {
                p.name: args[i] if i < len(args) else p.default_value for i, p in enumerate(parameters)
            }
            torch_group = dist.ProcessGroup.unbox(arguments["process_group"])
            backend = _backend_of(torch_group, tensors[0].device)
            if backend is None:
                return run()  # It raises PyTorch's own error.
            group, name = self._groups.named(torch_group.group_name), op._opname.strip("_")
            given = tensors_in([value for key, value in arguments.items() if not key.startswith("out")])
            if given and _threads.is_recorded():
                self._memory.note_meaning(given[0], is_message=name in ("send", "recv"))
            if not _threads.is_recorded():
                self._log.gap(
                    "a call from a callback of gloo, or from a thread that `threading` did not start"
                )
            elif backend.name() not in ("nccl", "gloo"):
                self._log.gap(f"the backend `{backend.name()}`")
            elif backend.name() == "nccl":
                return self._call_nccl(torch_group, backend, group, arguments, run)
            elif group is None or name not in FUNCTIONS:
                self._log.gap(
                    f"`{name}` in a group that `new_group` did not make" if not group else f"`{name}`"
                )
            else:
                return self._call_gloo(torch_group, group, name, arguments, run)
            return run()

    def _call_nccl(
        self,
        torch_group: dist.ProcessGroup,
        backend: Any,
        group: Group | None,
        arguments: dict[str, Any],
        run: Run,
    ) -> Any:
        """The virtual GPU logs the call, and is only told what it cannot see."""
        tensors = [t for t in tensors_in(list(arguments.values())) if t.layout == torch.strided]
        tag = max(arguments.get("tag", 0), 0)
        # These become one message for each part of a tensor, which does not have the whole one's layout.
        is_cut_up = "input_split_sizes" in arguments or {"root_rank", "output_tensor"} <= arguments.keys()
        for tensor, name in zip(tensors, self._memory.names(tensors), strict=True):
            layout = NONE if is_cut_up else self._memory.layout(tensor)
            _native.describe_operand(tensor.data_ptr(), name, layout, tag)
        if group is None:
            return run()
        if group.is_eager is None:
            group.is_eager = getattr(backend, "wrapped_pg", backend)._is_initialized()
        peer = arguments.get("src", arguments.get("dst"))
        caller = self._own.caller
        is_batch = torch_group.group_name in self._groups.is_coalescing or (caller and caller.is_batch)
        pair = () if peer is None or is_batch else tuple(sorted({torch_group.rank(), peer}))
        if group.is_eager or pair in group.communicators or not set(pair) <= set(range(len(group.members))):
            return run()
        with self._groups.connecting(group, pair):
            return run()

    def _call_gloo(
        self, torch_group: dist.ProcessGroup, group: Group, name: str, arguments: dict[str, Any], run: Run
    ) -> Any:
        caller = self._own.caller
        if caller and caller.is_logged:
            return _quietly(run)
        try:
            request = request_of(FUNCTIONS[name], arguments, torch_group.rank(), len(group.members))
        except MisfitError as misfit:
            result = _quietly(run)  # As a rule, gloo refuses it too.
            self._log.gap(str(misfit))
            return result
        device = tensors_in(list(arguments.values()))[0].device
        if name == "recv_any_source":
            if len(group.members) != 2:
                self._receive_from_any(group, device, request)
                return _quietly(run)
            request.peer = 1 - torch_group.rank()
        holds_here = name == "monitored_barrier"
        blocks = holds_here or (caller is not None and _waits_at_once(caller.frame, arguments))
        (call,) = self._gloo.begin(group.gloo_id, device, [request], blocks=blocks)
        if holds_here:
            return _patience.block(run, None)
        try:
            result = _quietly(run)
        except Exception:
            self._gloo.refused(call)
            raise
        work = dist.Work.unbox(result[-1] if isinstance(result, tuple) else result)
        if caller:
            caller.calls.append((call, work))
        else:
            self._gloo.hide_wait(call)
            _patience.watch(work)
        return result

    def _receive_from_any(self, group: Group, device: torch.device, request: Request) -> None:
        """The message that came in this run is logged, or its sender would seem to hang."""

        def on_source(source: int) -> None:
            request.peer = source
            self._gloo.begin(group.gloo_id, device, [request], blocks=True)

        self._log.gap("a receive from any source")
        if self._own.caller:
            self._own.caller.on_source = on_source

    @untraced
    def _functional(self, op: Any, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        """These call the operators of `c10d`, and `wait_tensor` finds their works by the result's storage."""

        def run() -> Any:
            return op.redispatch(keys.remove(_KEY), *args, **kwargs)

        if op._opname == "wait_tensor":
            return self._wait_for_tensor(args[0], run)
        caller = _Caller(is_batch=op._opname == "batch_p2p_ops")
        result = self._as(caller, run)
        results = tensors_in(result) if caller.calls else []
        for i, tensor in enumerate(results):
            calls = [caller.calls[i]] if len(caller.calls) == len(results) else caller.calls
            self._awaited.setdefault(tensor.untyped_storage(), []).extend(calls)
        return result

    def _wait_for_tensor(self, tensor: torch.Tensor, run: Run) -> Any:
        with torch._C.DisableTorchFunction():
            calls = self._awaited.pop(tensor.untyped_storage(), []) if self._awaited else []
        if not calls:
            with _native.mode(_native.Mode.WAITING):
                return run()
        for call, work in calls:
            if not call.waiters:
                self._gloo.wait(call)
                # PyTorch finds the work only on this thread, so the wait that can give up is an extra one.
                if not call.is_message and not _patience.block(work.wait, False):
                    return tensor
        with _patience.waiting_for_ranks():
            return _quietly(run)

    def _follow_python(self) -> None:
        """Covers what does not pass through the dispatcher, and sees which works reach Python."""

        @around(dist.ProcessGroup, *filter(_GROUP_CALLS.match, dir(dist.ProcessGroup)))
        def call_group(real: Wrapper, *args: Any, **kwargs: Any) -> Any:
            if self._own.caller and self._own.caller.is_logged:
                return real(*args, **kwargs)
            caller = _Caller(sys._getframe(2))
            work = self._as(caller, lambda: real(*args, **kwargs))
            if caller.calls:
                self._handles.attach(work, caller.calls[0][0])
            if caller.on_source:
                self._handles.await_source(work, caller.on_source)
            return work

        @around(Backend, *filter(_GROUP_CALLS.match, dir(Backend)))
        def call_backend(real: Wrapper, backend: Any, *args: Any, **kwargs: Any) -> Any:
            if self._log.is_open and backend.name() != "nccl":
                self._log.gap(f"a call straight to the backend `{backend.name()}`")
            return real(backend, *args, **kwargs)

        around(distributed_c10d, "batch_isend_irecv")(self._batch)
        vars(dist)["batch_isend_irecv"] = distributed_c10d.batch_isend_irecv

        @around(Logger, "set_runtime_stats_and_log")
        def gather_statistics(real: Wrapper, *args: Any) -> Any:
            with _native.mode(_native.Mode.TRANSIENT):  # DDP does so in its first ten steps, and then seldom.
                return real(*args)

    def _batch(self, real: Wrapper, p2p_op_list: list[dist.P2POp]) -> Any:
        distributed_c10d._check_p2p_op_list(p2p_op_list)
        torch_group, device = p2p_op_list[0].group, p2p_op_list[0].tensor.device
        backend = _backend_of(torch_group, device)
        group = self._groups.named(torch_group.group_name) if backend and backend.name() == "gloo" else None
        is_plain = all(op.group_peer in range(torch_group.size()) and op.tag >= 0 for op in p2p_op_list)
        if not (group and is_plain and _threads.is_recorded()):
            return real(p2p_op_list)
        for op in p2p_op_list:
            self._memory.note_meaning(op.tensor, is_message=True)
        requests = [_message_of(op) for op in p2p_op_list]
        calls = self._gloo.begin(group.gloo_id, device, requests, blocks=False, is_batch=True)
        try:
            works = self._as(_Caller(is_logged=True), lambda: real(p2p_op_list))
        except Exception:
            self._gloo.refused(calls[0])
            raise
        for work, call in zip(works, calls, strict=True):
            self._handles.attach(work, call)
        return works


def _quietly(run: Run) -> Any:
    with _threads.muted(), _accesses.unobserved():
        return run()


def _backend_of(group: dist.ProcessGroup, device: torch.device) -> Any:
    with contextlib.suppress(RuntimeError, AttributeError):
        return group._get_backend(device)
    return None


def _waits_at_once(frame: FrameType | None, arguments: dict[str, Any]) -> bool:
    """PyTorch makes a blocking call as a call and a wait."""
    if frame is None or frame.f_code.co_filename != distributed_c10d.__file__:
        return False
    if "async_op" in arguments:
        return not arguments["async_op"]
    outer = frame.f_back.f_code if frame.f_back else frame.f_code
    return outer.co_filename == distributed_c10d.__file__ and outer.co_name in ("send", "recv")


def _message_of(op: dist.P2POp) -> Request:
    sends = op.op is dist.isend
    tensor = torch.view_as_real(op.tensor) if op.tensor.is_complex() else op.tensor
    operand = operand_of([tensor], is_written=not sends)
    return Request("send" if sends else "recv", operand, peer=op.group_peer, tag=op.tag)
