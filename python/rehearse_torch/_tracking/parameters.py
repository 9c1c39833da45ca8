"""Watches for unwritten memory in parameters and gradients, from the time when they are trained."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from torch.utils.weak import WeakIdKeyDictionary

from rehearse_torch import _native
from rehearse_torch._device.launcher import Launcher
from rehearse_torch._device.memory import has_own_bytes, operand
from rehearse_torch._device.unseen import Unseen
from rehearse_torch._patching import untraced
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
        # No parameter is held, not even weakly, since `swap_tensors` refuses those.
        self._modules = WeakIdKeyDictionary()  # Those that have parameters.
        self._by_address: dict[int, tuple[weakref.ref[Module], str]] = {}
        self._backward_pass = -1
        torch.nn.modules.module.register_module_parameter_registration_hook(self._note_module)
        register_optimizer_step_pre_hook(self._check_step)
        register_optimizer_step_post_hook(self._check_step)

    def watch_update(self, stack: int, targets: Sequence[Tensor]) -> Callable[[], None] | None:
        """For a kernel that works in place, since a job may step without an optimiser."""
        watched = [_watched(t, name, Sink.PARAMETER) for t in targets if (name := self._name_if_trained(t))]
        return self._checker(watched, stack) if watched else None

    def note_kernel(self) -> None:
        """Before the first backward pass, a parameter may yet be initialised."""
        backward_pass = torch._C._current_graph_task_id()
        if backward_pass > self._backward_pass:
            self._backward_pass = backward_pass
            self._by_address = {
                parameter.data_ptr(): (weakref.ref(module), name)
                for module, name, parameter in self._all()
                if parameter.requires_grad and _is_on_device(parameter)
            }

    def _all(self) -> list[tuple[Module, str, Tensor]]:
        return [
            (module, *entry) for module in list(self._modules) for entry in _parameters_of(module).items()
        ]

    def _name_if_trained(self, tensor: Tensor) -> str | None:
        reference, name = self._by_address.get(tensor.data_ptr(), (None, ""))
        if reference is None or (module := reference()) is None:
            return None
        own = _parameters_of(module).get(name)
        if own is None or not _is_on_device(own):
            return None
        return (
            _title(module, name) if (own.data_ptr(), own.shape) == (tensor.data_ptr(), tensor.shape) else None
        )

    @untraced
    def _note_module(self, module: Module, name: str, parameter: Tensor | None) -> None:
        if not torch.compiler.is_compiling() and parameter is not None:
            self._modules[module] = None
            self._host.note_parameter(name, parameter)

    @untraced
    def _check_step(self, optimizer: torch.optim.Optimizer, _args: Any, _kwargs: Any) -> None:
        if torch.compiler.is_compiling() or not self._unwritten.log.is_open:
            return
        with Unseen():
            trained = [p for group in optimizer.param_groups for p in group["params"] if p.grad is not None]
            names = {id(parameter): _title(module, name) for module, name, parameter in self._all()}
            parts = [(_local_part(p), names.get(id(p), ""), Sink.PARAMETER) for p in trained]
            parts += [(_local_part(p.grad), names.get(id(p), ""), Sink.GRADIENT) for p in trained]
            stack = self._unwritten.log.here()
            for tensor, name, sink in parts:
                if name and (found := self._host.poison_in(tensor)):
                    self._unwritten.note(found[0], self._unwritten.next_watch(), stack, sink, name)
            watched = [_watched(*part) for part in parts if _is_on_device(part[0])]
            if watched and self._launcher and not torch.cuda.is_current_stream_capturing():
                words = [word for each in watched for word in each.words]
                self._launcher.observe(words, self._checker(watched, stack))

    def _checker(self, watched: list[_Watched], stack: int) -> Callable[[], None]:
        watch = self._unwritten.next_watch()

        def check() -> None:
            for words, sink, name, end in watched:
                runs = _native.find_unwritten(words)
                if runs and not _is_padding(runs, words[0], end):
                    self._unwritten.note(runs[0].origin, watch, stack, sink, name)

        return check


def _parameters_of(module: Module) -> dict[str, Tensor]:
    """Without FSDP's flat parameter, which has padding."""
    entries = list(vars(module).get("_parameters", {}).items())
    return {name: own for name, own in entries if own is not None and name != "_flat_param"}


def _title(module: Module, name: str) -> str:
    return f"{type(module).__name__}.{name}"


def _watched(tensor: Tensor, name: str, sink: Sink) -> _Watched:
    """A flat tensor that is no module's parameter has no name, and is taken for a shard of several."""
    padded_end = 0 if name or tensor.dim() != 1 else tensor.data_ptr() + tensor.nbytes
    return _Watched(operand(tensor, False), sink, name, padded_end)


def _is_padding(runs: list[_native.UnwrittenRun], first: int, end: int) -> bool:
    """It is all at the end, and less than the rest."""
    size = sum(run.end - run.first for run in runs)
    return runs[0].first + size == end and size <= runs[0].first - first


def _local_part(tensor: Tensor) -> Tensor:
    return getattr(tensor, "_local_tensor", tensor)


def _is_on_device(tensor: Tensor) -> bool:
    return has_own_bytes(tensor) and tensor.is_cuda
