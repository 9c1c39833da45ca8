"""Watches for unwritten memory in parameters and gradients, from the time when they are trained."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from torch.utils.weak import WeakIdKeyDictionary

from rehearse_torch import _native
from rehearse_torch._device.launcher import Launcher
from rehearse_torch._device.memory import has_own_bytes, operand
from rehearse_torch._device.unseen import Unseen, untraced
from rehearse_torch._tracking.host_memory import HostMemory
from rehearse_torch._tracking.unwritten import Sink, Unwritten


class _Watched(NamedTuple):
    words: tuple[int, ...]
    sink: Sink
    name: str
    padded_end: int  # The address at which it ends, if it may end in padding. Otherwise 0.


class Parameters:
    def __init__(self, unwritten: Unwritten, host: HostMemory, launcher: Launcher | None) -> None:
        self._host = host
        self._unwritten = unwritten
        self._launcher = launcher
        self._names = WeakIdKeyDictionary()  # Of the modules' parameters.
        self._by_address: dict[int, weakref.ref[Tensor]] = {}
        self._backward_pass = -1
        torch.nn.modules.module.register_module_parameter_registration_hook(self._name)
        register_optimizer_step_pre_hook(self._check_step)
        register_optimizer_step_post_hook(self._check_step)

    def watch_update(self, stack: int, targets: Sequence[Tensor]) -> Callable[[], None] | None:
        """For a kernel that works in place, since a job may step without an optimiser."""
        known = [(t, self._by_address.get(t.data_ptr())) for t in targets]
        watched = [
            self._watched(target, parameter, Sink.PARAMETER)
            for target, reference in known
            if reference
            and (parameter := reference()) is not None
            and (parameter.data_ptr(), parameter.shape) == (target.data_ptr(), target.shape)
        ]
        return self._checker(watched, stack) if watched else None

    def note_kernel(self) -> None:
        """Before the first backward pass, a parameter may yet be initialised."""
        backward_pass = torch._C._current_graph_task_id()
        if backward_pass > self._backward_pass:
            self._backward_pass = backward_pass
            trained = [p for p in list(self._names) if p.requires_grad and _is_on_device(p)]
            self._by_address = {p.data_ptr(): weakref.ref(p) for p in trained}

    @untraced
    def _name(self, module: torch.nn.Module, name: str, parameter: Tensor | None) -> None:
        # FSDP's flat parameter has padding.
        if not torch.compiler.is_compiling() and parameter is not None and name != "_flat_param":
            self._names[parameter] = f"{type(module).__name__}.{name}"
            self._host.note_parameter(name, parameter)

    @untraced
    def _check_step(self, optimizer: torch.optim.Optimizer, _args: Any, _kwargs: Any) -> None:
        if torch.compiler.is_compiling() or not self._unwritten.log.is_open:
            return
        with Unseen():
            trained = [p for group in optimizer.param_groups for p in group["params"] if p.grad is not None]
            parts = [(_local_part(p), p, Sink.PARAMETER) for p in trained]
            parts += [(_local_part(p.grad), p, Sink.GRADIENT) for p in trained]
            stack = self._unwritten.log.here()
            for tensor, parameter, sink in parts:
                if parameter in self._names and (found := self._host.poison_in(tensor)):
                    self._unwritten.note(
                        found[0], self._unwritten.next_watch(), stack, sink, self._names[parameter]
                    )
            watched = [self._watched(*part) for part in parts if _is_on_device(part[0])]
            if watched and self._launcher and not torch.cuda.is_current_stream_capturing():
                words = [word for each in watched for word in each.words]
                self._launcher.observe(words, self._checker(watched, stack))

    def _watched(self, tensor: Tensor, parameter: Tensor, sink: Sink) -> _Watched:
        """A flat tensor that is no module's parameter is taken for a shard of several."""
        name = self._names.get(parameter, "")
        padded_end = 0 if name or tensor.dim() != 1 else tensor.data_ptr() + tensor.nbytes
        return _Watched(operand(tensor, False), sink, name, padded_end)

    def _checker(self, watched: list[_Watched], stack: int) -> Callable[[], None]:
        watch = self._unwritten.next_watch()

        def check() -> None:
            for words, sink, name, end in watched:
                runs = _native.find_unwritten(words)
                if runs and not _is_padding(runs, words[0], end):
                    self._unwritten.note(runs[0].origin, watch, stack, sink, name)

        return check


def _is_padding(runs: list[_native.UnwrittenRun], first: int, end: int) -> bool:
    """It is all at the end, and less than the rest."""
    size = sum(run.end - run.first for run in runs)
    return runs[0].first + size == end and size <= runs[0].first - first


def _local_part(tensor: Tensor) -> Tensor:
    return getattr(tensor, "_local_tensor", tensor)


def _is_on_device(tensor: Tensor) -> bool:
    return has_own_bytes(tensor) and tensor.is_cuda
