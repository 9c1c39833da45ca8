"""Runs Triton kernels in Triton's interpreter, directly on device memory, and logs each as one kernel.

Its bytes are known only once it has run. So it is never put off: the thread is held, with nothing logged,
until no unfinished work has the arguments.
"""

import importlib
import os
import threading
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from rehearse_torch import _native
from rehearse_torch._device.launcher import Launcher, first_line
from rehearse_torch._device.memory import host_view, map_tensors, operand, tensors_in
from rehearse_torch._device.unseen import Unseen
from rehearse_torch._patching import untraced


def install(launcher: Launcher) -> None:
    if not find_spec("triton") or not find_spec("numpy"):
        return
    os.environ["TRITON_INTERPRET"] = "1"
    interpreter: Any = importlib.import_module("triton.runtime.interpreter")
    autotuner: Any = importlib.import_module("triton.runtime.autotuner")
    from rehearse_torch._device.triton_accesses import Accesses

    accesses = interpreter._interpreter = Accesses(interpreter._interpreter)
    executor = interpreter.GridExecutor
    kernels = _Kernels(launcher, executor.__call__, accesses)
    executor.__call__ = untraced(lambda *args, **kwargs: kernels.run(*args, **kwargs))
    # The interpreter would copy every argument to the host and back.
    executor._init_args_hst = lambda _executor, args, kwargs: (args, kwargs)
    executor._restore_args_dev = lambda *_arguments: None
    # All configurations tie, so the first is taken, and none is timed.
    autotuner.Autotuner._bench = lambda *_args, **_kwargs: [0.0, 0.0, 0.0]
    for kind in (interpreter.InterpretedFunction, autotuner.Autotuner, autotuner.Heuristics):
        untraced(kind.run)
    _break_graphs_at(interpreter.KernelInterface, launcher)


def _break_graphs_at(kernel_class: type, launcher: Launcher) -> None:
    """Dynamo can put only a compiled Triton kernel in a graph."""
    from torch._dynamo.exc import Unsupported
    from torch._dynamo.variables.builder import VariableBuilder

    wrap = VariableBuilder._wrap

    def wrap_unless_kernel(builder: Any, value: Any) -> Any:
        if not issubclass(type(value), kernel_class):
            return wrap(builder, value)
        if builder.tx.one_graph:
            launcher.gap("a Triton kernel in torch.compile(fullgraph=True)")
        raise Unsupported("An interpreted Triton kernel")

    VariableBuilder._wrap = wrap_unless_kernel  # type: ignore[method-assign,assignment]


class _Kernels:
    def __init__(self, launcher: Launcher, interpret: Callable[..., None], accesses: Any) -> None:
        self._launcher = launcher
        self._interpret = interpret
        self._accesses = accesses
        self._lock = threading.Lock()  # The interpreter's state is global.

    def run(self, executor: Any, /, *args: Any, **kwargs: Any) -> None:
        with Unseen():
            # A tensor descriptor or a reinterpreted tensor has its tensor as `base`.
            tensors = tensors_in([getattr(value, "base", value) for value in (*args, *kwargs.values())])
            on_device = [tensor for tensor in tensors if tensor.is_cuda]
            view = partial(map_tensors, lambda tensor: host_view(tensor) if tensor.is_cuda else tensor)
            compute = partial(self._compute, executor, view(args), {k: view(v) for k, v in kwargs.items()})
            if not on_device:
                compute()
            elif any(t.numel() and not t.is_cuda and not t.is_pinned() for t in tensors):
                raise ValueError("Pointer argument cannot be accessed from Triton (cpu tensor?)")
            else:
                self._launch(executor.fn.__name__, on_device, compute)

    def _launch(self, name: str, tensors: list[Tensor], compute: Callable[[], Any]) -> None:
        launcher = self._launcher
        if launcher.log.is_open:
            launcher.log.replacement("Triton's compiler", "its interpreter")
        if launcher.skipping.skips(max(tensor.nbytes for tensor in tensors), tensors):
            launcher.gap(f"the memory of the Triton kernel {name}, which is too large to compute")
            launcher.launch(name, 0, tensors, [], None)
        elif torch.cuda.is_current_stream_capturing():
            launcher.gap(f"the memory of the Triton kernel {name} in a CUDA graph")
            launcher.launch(name, 0, [], tensors, compute)
        else:
            _native.await_memory([word for tensor in tensors for word in operand(tensor, True)])
            try:
                reads, writes = compute()
            except Exception as error:
                launcher.gap(f"the Triton kernel {name}, in the interpreter ({first_line(error)})")
                raise
            launcher.launch(name, max(tensor.numel() for tensor in tensors), reads, writes, None)

    def _compute(self, executor: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        with self._lock:
            self._accesses.clear()
            self._interpret(executor, *args, **kwargs)
            return self._accesses.as_tensors()
