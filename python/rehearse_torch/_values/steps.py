"""Tells when an optimiser takes a step, and which optimisers there are."""

import sys
import weakref
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, Protocol

import torch
from torch import Tensor
from torch._compile import _disable_dynamo
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from rehearse_torch._device.unseen import Unseen
from rehearse_torch._log import Kind, Log
from rehearse_torch._patching import Wrapper, around

_STEP_CODE = Optimizer.profile_hook_step(print).__code__


class Optimiser:
    """What is known of one. It holds no tensor, not even weakly, since `swap_tensors` refuses those."""

    def __init__(self, real: Optimizer) -> None:
        self.real = weakref.ref(real)
        self.steps = 0
        self.stack = 0  # Of the latest step.

    def parameters(self) -> list[Tensor]:
        return parameters_of(self.real())


def parameters_of(optimizer: Optimizer | None) -> list[Tensor]:
    groups = vars(optimizer).get("param_groups", ()) if optimizer else ()
    return [parameter for group in groups for parameter in group["params"]]


class Watcher(Protocol):
    def before_step(self, optimiser: Optimiser) -> None: ...
    def with_gradients(self, optimiser: Optimiser) -> None: ...
    def after_step(self, optimiser: Optimiser) -> None: ...


_optimisers: dict[int, Optimiser] = {}  # By id.


def optimisers() -> list[Optimiser]:
    return [optimiser for optimiser in list(_optimisers.values()) if optimiser.real()]


def _known(real: Optimizer) -> Optimiser:
    if id(real) not in _optimisers or _optimisers[id(real)].real() is not real:
        _optimisers[id(real)] = Optimiser(real)
    return _optimisers[id(real)]


def is_capturing() -> bool:
    """A CUDA graph's kernels run only when it is replayed, and no hook sees that."""
    return torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


def _is_outermost() -> bool:
    """An optimiser may step another, and only then bring the ranks together."""
    frame: FrameType | None = sys._getframe()
    depth = 0
    while frame:
        depth += frame.f_code is _STEP_CODE
        frame = frame.f_back
    return depth <= 1


def install(log: Log, watchers: Sequence[Watcher]) -> None:
    without_gradients: set[Optimiser] = set()

    def is_watched() -> bool:
        return log.is_open and _is_outermost() and not is_capturing()

    @_disable_dynamo
    def read_gradients(optimiser: Optimiser) -> None:
        if optimiser in without_gradients:
            without_gradients.remove(optimiser)
            with Unseen():
                for watcher in watchers:
                    watcher.with_gradients(optimiser)

    def then_reading(closure: Callable[[], Any], optimiser: Optimiser) -> Callable[[], Any]:
        def run() -> Any:
            loss = closure()
            read_gradients(optimiser)
            return loss

        return run

    @_disable_dynamo
    def before(real: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not is_watched():
            return None
        optimiser = _known(real)
        optimiser.steps += 1
        optimiser.stack = log.here()
        without_gradients.add(optimiser)
        with Unseen():
            for watcher in watchers:
                watcher.before_step(optimiser)
        if callable(kwargs.get("closure")):
            return args, kwargs | {"closure": then_reading(kwargs["closure"], optimiser)}
        if len(args) > 1 and type(args[1]).__name__ in ("function", "method", "partial"):
            return (args[0], then_reading(args[1], optimiser), *args[2:]), kwargs
        read_gradients(optimiser)
        return None

    @_disable_dynamo
    def after(real: Optimizer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if is_watched():
            read_gradients(_known(real))
            log.write(Kind.OPTIMISER_STEP)
            with Unseen():
                for watcher in watchers:
                    watcher.after_step(_known(real))

    @around(Optimizer, "add_param_group")
    def add_group(real: Wrapper, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        _known(optimizer)
        return real(optimizer, *args, **kwargs)

    register_optimizer_step_pre_hook(before)
    register_optimizer_step_post_hook(after)
