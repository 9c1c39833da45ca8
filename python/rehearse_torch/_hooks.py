"""Shows a `Recorder` all that PyTorch does.

Calls are caught in the dispatcher, through which DDP's C++ passes as well as Python does.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch._subclasses import FakeTensor
from torch.distributed import distributed_c10d
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rehearse_torch._calls import Request, operand_of, request_of, tensors_in
from rehearse_torch._log import Log, site_of, users_frame
from rehearse_torch._recorder import Call, Recorder

T = TypeVar("T")

_get_future = dist.Work.get_future

# These take a tensor only for its shape, or only change how it is seen.
_METADATA_PREFIXES = ("new_", "sym_", "is_", "record_stream", "_unsafe_view", "_has_", "set_")


class Patience:
    """Blocks on calls until the launcher finds every rank stuck.

    From then on a wait gives up, as the host would never have stopped under NCCL. The recording then has the
    calls that come after the hang, without which it would show no cycle.
    """

    _MOST_ABANDONED = 50
    _SECONDS_ONCE_RELEASED = 0.05

    def __init__(self, log: Log) -> None:
        self.released: Future[None] = Future()
        self._log = log
        self._abandoned = 0

    def watch(self, work: dist.Work) -> None:
        """For a call that the process may be waiting for unseen, at any time until it is done."""
        with contextlib.suppress(RuntimeError):  # gloo has no future for a message.
            future = _get_future(work)
            self._log.write("blocked")
            future.add_done_callback(lambda _: self._log.write("resumed"))

    def block(self, action: Callable[[], T], otherwise: T) -> T:
        done: Future[T] = Future()

        def run() -> None:
            try:
                done.set_result(action())
            except Exception as error:
                done.set_exception(error)

        self._log.write("blocked")
        threading.Thread(target=run, daemon=True).start()
        either: list[Future[Any]] = [done, self.released]
        wait(either, return_when=FIRST_COMPLETED)
        wait([done], self._SECONDS_ONCE_RELEASED)
        self._log.write("resumed")
        if done.done():
            return done.result()
        self._abandoned += 1
        if self._abandoned > self._MOST_ABANDONED:
            self._log.write("end", how="stopped", site=site_of(users_frame()))
            threading.Event().wait()
        return otherwise


class Hooks(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, recorder: Recorder, patience: Patience) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._recorder = recorder
        self._patience = patience
        self._process = os.getpid()
        self._is_in_batch = False
        self._awaited_results: dict[int, Call] = {}  # By the storage of a functional collective's result.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # A data loader's workers are forked with this mode on.
        if FakeTensor in types or not isinstance(func, torch._ops.OpOverload) or os.getpid() != self._process:
            return func(*args, **kwargs)
        if any(kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for kind in types):
            return NotImplemented  # Let a DTensor turn this into plain operators, which come back here.
        if func.namespace in ("c10d", "_c10d_functional"):
            return self._communicate(func, args, kwargs)
        if threading.current_thread() is threading.main_thread():
            self._observe(func, args, kwargs)
        return func(*args, **kwargs)

    def _observe(self, func: Any, args: Any, kwargs: Any) -> None:
        name = func._opname
        if self._recorder.holds_memory and _uses_memory(func):
            for parameter, value in zip(
                func._schema.arguments, _bound(func, args, kwargs).values(), strict=True
            ):
                writes = parameter.alias_info is not None and parameter.alias_info.is_write
                for tensor in tensors_in(value):
                    self._recorder.touch(
                        tensor, "item" if name == "_local_scalar_dense" else name, writes=writes
                    )
        if name in ("_local_scalar_dense", "item", "equal", "nonzero"):
            self._recorder.synchronize()

    def _communicate(self, func: Any, args: Any, kwargs: Any) -> Any:
        if func._opname == "wait_tensor":
            if call := self._awaited_results.pop(args[0].untyped_storage()._cdata, None):
                self._recorder.wait(call)
                return self._patience.block(lambda: func(*args), args[0])
            return func(*args)
        request = None if self._is_in_batch else request_of(func._opname, _bound(func, args, kwargs))
        if request is None:
            return func(*args, **kwargs)
        if func.namespace != "c10d":
            return self._run_functional(request, func, args, kwargs)
        call = self._recorder.begin([request], has_unseen_wait=not _comes_from_public_call())
        result = func(*args, **kwargs)
        work = dist.Work.unbox(tree_leaves(result)[-1])
        self._recorder.attach(call, work)
        if call.has_unseen_wait:
            self._patience.watch(work)
        return result

    def _run_functional(self, request: Request, func: Any, args: Any, kwargs: Any) -> Any:
        first = request.operands[0]
        assert first is not None
        in_place = func._opname.endswith(("_", "_out")) or request.function in ("send", "recv")
        if not in_place and len(request.operands) == 1:
            for tensor in first.tensors:
                self._recorder.touch(tensor, "clone", writes=False)
            first.tensors = []
        call = self._recorder.begin([request])
        result = func(*args, **kwargs)
        if not in_place:
            self._recorder.hold_results(call, tensors_in(result))
        for tensor in tensors_in(result):
            self._awaited_results[tensor.untyped_storage()._cdata] = call
        return result

    def patch_torch(self) -> None:
        """Covers what does not pass through the dispatcher."""
        recorder, patience = self._recorder, self._patience
        work_type: Any = dist.Work
        real_wait, real_is_completed = work_type.wait, work_type.is_completed
        real_batch = dist.batch_isend_irecv

        def wait_for(work: dist.Work, *args: Any, **kwargs: Any) -> Any:
            if call := recorder.call_of(work):
                recorder.wait(call, on_host=bool(args or kwargs))  # With a time-out NCCL holds the host.
            return patience.block(lambda: real_wait(work, *args, **kwargs), True)

        def is_completed(work: dist.Work) -> Any:
            answer = real_is_completed(work)
            if answer and (call := recorder.call_of(work)):
                recorder.wait(call, on_host=True)
            return answer

        def get_future(work: dist.Work) -> Any:
            if call := recorder.call_of(work):
                call.has_unseen_wait = True
                patience.watch(work)
            return _get_future(work)

        def batch_isend_irecv(p2p_op_list: list[dist.P2POp]) -> list[dist.Work]:
            distributed_c10d._check_p2p_op_list(p2p_op_list)
            call = recorder.begin([_message_of(op) for op in p2p_op_list], is_batch=True)
            self._is_in_batch = True
            try:
                works = real_batch(p2p_op_list)
            finally:
                self._is_in_batch = False
            for work in works:
                recorder.attach(call, work)
            return works

        work_type.wait, work_type.is_completed, work_type.get_future = wait_for, is_completed, get_future
        dist.batch_isend_irecv = distributed_c10d.batch_isend_irecv = batch_isend_irecv


def _bound(func: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    parameters = func._schema.arguments
    return {p.name: args[i] if i < len(args) else kwargs.get(p.name) for i, p in enumerate(parameters)}


def _uses_memory(func: Any) -> bool:
    name = func._opname
    is_metadata = name.startswith(_METADATA_PREFIXES) or name.endswith("_like") or func.namespace == "prim"
    return not (is_metadata or func.is_view or torch.Tag.inplace_view in func.tags)


def _comes_from_public_call() -> bool:
    """Whether the call's work goes back to Python through `torch.distributed`, and not to C++."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.endswith(("_hooks.py", "eval_frame.py", "_compile.py")):
        frame = frame.f_back
    return frame.f_code.co_filename == distributed_c10d.__file__


def _message_of(op: dist.P2POp) -> Request:
    sends = op.op is dist.isend
    operand = operand_of([op.tensor], is_written=not sends)
    return Request("send" if sends else "recv", op.group, [operand], {"peer": op.peer, "tag": op.tag})
