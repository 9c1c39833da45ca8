"""Shows a `Recorder` all that PyTorch does.

Calls are caught in the dispatcher, through which DDP's C++ passes as well as Python does.
"""

import re
import sys
import threading
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch._subclasses import FakeTensor
from torch.distributed import distributed_c10d
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rehearse_torch._calls import Request, operand_of, request_of, tensors_in
from rehearse_torch._patience import Patience, wait_for_future
from rehearse_torch._ranges import storage_of
from rehearse_torch._recorder import Call, Recorder

_GROUP_CALLS = re.compile(r"_?(all|reduce|gather|scatter|broadcast|send|recv|barrier)")

# These take a tensor only for its shape, or only change how it is seen.
_METADATA_PREFIXES = ("new_", "sym_", "is_", "record_stream", "_unsafe_view", "_has_", "set_")

# These give the host an answer that depends on the data.
_HOST_READS = ("_local_scalar_dense", "item", "is_nonzero", "equal", "allclose", "nonzero")


class _ThreadState(threading.local):
    is_in_batch = False


class Hooks(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, recorder: Recorder, patience: Patience) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._recorder = recorder
        self._patience = patience
        self._thread = _ThreadState()
        self._awaited_results: dict[int, Call] = {}  # By the storage of a functional collective's result.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        is_plain = FakeTensor not in types and isinstance(func, torch._ops.OpOverload)
        if not is_plain or self._recorder.log.is_inherited:
            return func(*args, **kwargs)
        if any(kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for kind in types):
            return NotImplemented  # Let a DTensor turn this into plain operators, which come back here.
        if func.namespace in ("c10d", "_c10d_functional"):
            return self._communicate(func, args, kwargs)
        if isinstance(threading.current_thread(), threading._DummyThread):
            return func(*args, **kwargs)  # One of gloo's, in a future's callback.
        self._observe(func, args, kwargs)
        result = func(*args, **kwargs)
        if func.is_view and self._recorder.holds_memory:
            self._observe_copy(func, args[0], result)
        return result

    def _observe_copy(self, func: Any, source: torch.Tensor, result: Any) -> None:
        """Under `inference_mode`, `to`, `reshape` and the like arrive whole, and may or may not copy."""
        storages = [storage_of(tensor) for tensor in tensors_in(result)]
        if any(storage is not None and storage is not storage_of(source) for storage in storages):
            self._recorder.kernel(func._opname, [source])

    def _observe(self, func: Any, args: Any, kwargs: Any) -> None:
        name = func._opname
        if self._recorder.holds_memory and _uses_memory(func):
            reads: list[torch.Tensor] = []
            writes: list[torch.Tensor] = []
            for parameter, value in zip(
                func._schema.arguments, _bound(func, args, kwargs).values(), strict=True
            ):
                is_written = parameter.alias_info is not None and parameter.alias_info.is_write
                (writes if is_written else reads).extend(tensors_in(value))
            self._recorder.kernel("item" if name == "_local_scalar_dense" else name, reads, writes)
        if name in _HOST_READS:
            self._recorder.synchronize()

    def _communicate(self, func: Any, args: Any, kwargs: Any) -> Any:
        if func._opname == "wait_tensor":
            if call := self._awaited_results.pop(args[0].untyped_storage()._cdata, None):
                self._recorder.wait(call)
                return self._patience.block(lambda: func(*args), args[0])
            return func(*args)
        request = None if self._thread.is_in_batch else request_of(func._opname, _bound(func, args, kwargs))
        if request is None:
            return func(*args, **kwargs)
        if func.namespace != "c10d":
            return self._run_functional(request, func, args, kwargs)
        call = self._recorder.begin([request])
        result = func(*args, **kwargs)
        work = dist.Work.unbox(tree_leaves(result)[-1])
        self._recorder.attach(call, work)
        if not _returns_to_python():
            self._recorder.hide_wait(call)
            self._patience.watch(work)
        return result

    def _run_functional(self, request: Request, func: Any, args: Any, kwargs: Any) -> Any:
        target = request.output or request.input
        assert target is not None
        in_place = func._opname.endswith(("_", "_out")) or request.function in ("send", "recv")
        if not in_place and request.output is None:
            self._recorder.kernel("clone", target.tensors)
            target.tensors = []
        call = self._recorder.begin([request])
        result = func(*args, **kwargs)
        if not in_place:
            self._recorder.hold_results(call, target, tensors_in(result))
        for tensor in tensors_in(result):
            self._awaited_results[tensor.untyped_storage()._cdata] = call
        return result

    def patch_torch(self) -> None:
        """Covers what does not pass through the dispatcher."""
        recorder, patience = self._recorder, self._patience
        work_type: Any = dist.Work
        real_wait, real_is_completed = work_type.wait, work_type.is_completed
        real_get_future, real_batch = work_type.get_future, dist.batch_isend_irecv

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
                recorder.hide_wait(call)
                patience.watch(work)
            return real_get_future(work)

        def batch_isend_irecv(p2p_op_list: list[dist.P2POp]) -> list[dist.Work]:
            distributed_c10d._check_p2p_op_list(p2p_op_list)
            call = recorder.begin([_message_of(op) for op in p2p_op_list], is_batch=True)
            self._thread.is_in_batch = True
            try:
                works = real_batch(p2p_op_list)
            finally:
                self._thread.is_in_batch = False
            for work in works:
                recorder.attach(call, work)
            return works

        work_type.wait, work_type.is_completed, work_type.get_future = wait_for, is_completed, get_future
        dist.batch_isend_irecv = distributed_c10d.batch_isend_irecv = batch_isend_irecv
        future_type: Any = torch._C.Future
        future_type.wait = wait_for_future
        for name in filter(_GROUP_CALLS.match, dir(dist.ProcessGroup)):
            setattr(dist.ProcessGroup, name, _with_a_frame(getattr(dist.ProcessGroup, name)))


def _with_a_frame(method: Callable[..., Any]) -> Callable[..., Any]:
    def group_call(*args: Any, **kwargs: Any) -> Any:
        return method(*args, **kwargs)

    return group_call


def _bound(func: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    parameters = func._schema.arguments
    return {p.name: args[i] if i < len(args) else kwargs.get(p.name) for i, p in enumerate(parameters)}


def _uses_memory(func: Any) -> bool:
    name = func._opname
    is_metadata = name.startswith(_METADATA_PREFIXES) or name.endswith("_like") or func.namespace == "prim"
    return name in _HOST_READS or not (is_metadata or func.is_view or torch.Tag.inplace_view in func.tags)


def _returns_to_python() -> bool:
    """Whether the call's work goes back to Python, where its wait can be seen, and not to C++."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.endswith(("_hooks.py", "eval_frame.py", "_compile.py")):
        if frame.f_code.co_name == "group_call":
            return True
        frame = frame.f_back
    return frame.f_code.co_filename == distributed_c10d.__file__


def _message_of(op: dist.P2POp) -> Request:
    sends = op.op is dist.isend
    operand = operand_of([op.tensor], is_written=not sends)
    return Request("send" if sends else "recv", op.group, operand, peer=op.group_peer, tag=op.tag)
