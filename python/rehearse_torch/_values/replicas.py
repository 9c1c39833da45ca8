"""Logs digests of the parameters whose copies on several ranks are declared equal."""

import hashlib
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.algorithms.join import Join
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer

from rehearse_torch._device.unseen import Unseen
from rehearse_torch._log import Kind, Log, encode
from rehearse_torch._patching import Wrapper, around, untraced
from rehearse_torch._values import names
from rehearse_torch._values.names import Part
from rehearse_torch._values.reading import Digest, digest_of, is_dtensor
from rehearse_torch._values.shares import replicas_of
from rehearse_torch._values.steps import Optimiser, is_capturing, parameters_of


class _Basis(IntEnum):
    """`Replication` in the log."""

    DDP = 0
    DTENSOR = 1
    FSDP = 2


@dataclass
class _Step:
    stack: int
    number: int
    before: Digest
    gradient: Digest = field(default_factory=Digest)
    after: Digest = field(default_factory=Digest)


@dataclass
class _Copy:
    basis: _Basis
    key: tuple[object, ...]  # It is the same on all ranks that have a copy.
    part: Part
    steps: list[_Step] = field(default_factory=list)
    last: Digest = field(default_factory=Digest)
    is_withdrawn: bool = False

    def read(self, tensor: Tensor | None) -> Digest:
        return Digest() if tensor is None else digest_of(self.part.within(tensor))


@dataclass
class _Owner:
    """A DDP wrapper or an optimiser. Its copies are found anew each time, since no tensor may be held."""

    real: weakref.ref[Any]
    list_tensors: Callable[[Any], dict[object, Tensor]]
    copies: dict[object, list[_Copy]] = field(default_factory=dict)

    def held(self, real: Any) -> Iterator[tuple[_Copy, Tensor]]:
        if real is not None and self.copies:
            for key, tensor in self.list_tensors(real).items():
                yield from ((copy, tensor) for copy in self.copies.get(key, ()))


def _tensors_of_wrapper(wrapper: DistributedDataParallel) -> dict[object, Tensor]:
    return dict(wrapper.module.named_parameters())


def _tensors_of_optimiser(optimizer: Optimizer) -> dict[object, Tensor]:
    return dict(enumerate(parameters_of(optimizer)))


class Replicas:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._owners: dict[int, _Owner] = {}  # By the real one's id.
        self._copies: list[_Copy] = []
        self._namesakes: Counter[tuple[object, ...]] = Counter()
        self._counted: weakref.WeakKeyDictionary[Optimiser, int] = weakref.WeakKeyDictionary()
        self._open_steps: dict[Optimiser, list[tuple[_Copy, _Step]]] = {}
        self._before_joins: list[_Copy] = []
        self._is_written = False
        self._lock = threading.Lock()  # For writing.
        self._follow_pytorch()

    def before_step(self, optimiser: Optimiser) -> None:
        self._declare_parameters_of(optimiser)
        # A step within a backward pass has a few parameters, and the others are in the middle of theirs.
        own = set(map(id, optimiser.parameters())) if torch._C._current_graph_task_id() != -1 else None
        steps = self._open_steps[optimiser] = []
        for copy, tensor in self._held():
            if own is None or id(tensor) in own:
                copy.steps.append(_Step(optimiser.stack, optimiser.steps, copy.read(tensor)))
                steps.append((copy, copy.steps[-1]))

    def with_gradients(self, optimiser: Optimiser) -> None:
        for copy, step, tensor in self._stepping(optimiser):
            gradient = tensor.grad if tensor.is_leaf else None
            if gradient is not None and not (is_dtensor(gradient) and _is_placed_apart(gradient, tensor)):
                step.gradient = copy.read(gradient)

    def after_step(self, optimiser: Optimiser) -> None:
        for copy, step, tensor in self._stepping(optimiser):
            step.after = copy.read(tensor)
        self._open_steps.pop(optimiser, None)

    def read_last(self) -> None:
        for key, owner in list(self._owners.items()):
            self._retire(key, owner.real())

    def write(self, *, is_whole: bool) -> None:
        with self._lock:
            if not self._is_written:
                self._is_written = True
                for copy in self._before_joins:
                    self._write(copy, is_whole=False)
                for copy in self._copies:
                    self._write(copy, is_whole=is_whole)

    def _write(self, copy: _Copy, *, is_whole: bool) -> None:
        steps = []
        for step in copy.steps:
            if not (step.before.value and step.after.value):
                is_whole = False
                break
            steps.append(
                encode(step.stack, step.number, step.before.value, step.gradient.value, step.after.value)
            )
        if not copy.is_withdrawn and (steps or (is_whole and copy.last.value)):
            key = int.from_bytes(hashlib.blake2b(repr(copy.key).encode(), digest_size=8).digest(), "little")
            last = copy.last.value if is_whole else 0
            self._log.write(
                Kind.REPLICA, key, self._log.text(copy.part.name), copy.basis, steps, last, is_whole
            )

    def _held(self) -> list[tuple[_Copy, Tensor]]:
        return [pair for owner in list(self._owners.values()) for pair in owner.held(owner.real())]

    def _stepping(self, optimiser: Optimiser) -> Iterator[tuple[_Copy, _Step, Tensor]]:
        steps = self._open_steps.get(optimiser, ())
        tensors = {id(copy): tensor for copy, tensor in self._held()} if steps else {}
        return ((copy, step, tensors[id(copy)]) for copy, step in steps if id(copy) in tensors)

    def _new_copy(self, basis: _Basis, part: Part, ranks: tuple[int, ...], shape: torch.Size) -> _Copy:
        key = (int(basis), part.name, ranks, tuple(shape))
        self._namesakes[key] += 1
        self._copies.append(_Copy(basis, (*key, self._namesakes[key]), part))
        return self._copies[-1]

    def _declare_wrapper(self, wrapper: DistributedDataParallel) -> None:
        ranks = tuple(dist.get_process_group_ranks(wrapper.process_group))
        owner = self._owners[id(wrapper)] = _Owner(weakref.ref(wrapper), _tensors_of_wrapper)
        for name, tensor in wrapper.module.named_parameters():
            if len(ranks) > 1 and name not in wrapper.parameters_to_ignore:
                owner.copies[name] = [
                    self._new_copy(_Basis.DDP, Part(names.plain_name(name)), ranks, tensor.shape)
                ]

    def _declare_parameters_of(self, optimiser: Optimiser) -> None:
        tensors, counted = optimiser.parameters(), self._counted.get(optimiser, 0)
        self._counted[optimiser] = len(tensors)
        may_be_flat = "torch.distributed.fsdp" in sys.modules
        if not any(may_be_flat or is_dtensor(tensor) for tensor in tensors[counted:]):
            return
        owner = self._owners.setdefault(id(optimiser.real()), _Owner(optimiser.real, _tensors_of_optimiser))
        positions = {id(tensor): i for i, tensor in enumerate(tensors) if i >= counted}
        for tensor, part in names.parts_of(optimiser):
            ranks = part.replicas or replicas_of(tensor)
            if len(ranks) > 1 and id(tensor) in positions:
                copy = self._new_copy(
                    _Basis.FSDP if part.replicas else _Basis.DTENSOR, part, ranks, tensor.shape
                )
                owner.copies.setdefault(positions[id(tensor)], []).append(copy)

    def _retire(self, key: int, real: Any) -> None:
        owner = self._owners.pop(key, None)
        if owner and self._log.is_open and not is_capturing():
            with Unseen():
                for copy, tensor in owner.held(real):
                    copy.last = copy.read(tensor)

    def _withdraw(self, wrapper: DistributedDataParallel) -> None:
        if owner := self._owners.pop(id(wrapper), None):
            for copy in (copy for copies in owner.copies.values() for copy in copies):
                copy.is_withdrawn = True

    def _begin_again(self) -> None:
        """Under `Join` the ranks take unequal numbers of steps, and then all get the latest weights."""
        for copy in self._copies:
            self._before_joins.append(replace(copy))
            copy.key, copy.steps = (*copy.key, "joined"), []

    def _follow_pytorch(self) -> None:
        @around(DistributedDataParallel, "__init__")
        def wrap_model(real: Wrapper, wrapper: Any, *args: Any, **kwargs: Any) -> None:
            real(wrapper, *args, **kwargs)
            if self._log.is_open:
                self._declare_wrapper(wrapper)

        @around(DistributedDataParallel, "register_comm_hook")
        def register_hook(real: Wrapper, wrapper: Any, state: Any, hook: Any) -> None:
            real(wrapper, state, hook)
            if type(state).__name__ == "PostLocalSGDState":  # Its copies are meant to part.
                self._withdraw(wrapper)

        @around(Join, "__exit__")
        def end_join(real: Wrapper, *args: Any) -> Any:
            result = real(*args)
            self._begin_again()
            return result

        @around(dist.distributed_c10d, "destroy_process_group")
        def destroy_group(real: Wrapper, group: Any = None) -> None:
            if group is None or group is dist.group.WORLD:
                self.read_last()
            real(group)

        @untraced
        def retire(real: Any) -> None:
            self._retire(id(real), real)

        vars(dist)["destroy_process_group"] = dist.distributed_c10d.destroy_process_group
        DistributedDataParallel.__del__ = Optimizer.__del__ = retire  # type: ignore[attr-defined]


def _is_placed_apart(gradient: Any, parameter: Any) -> bool:
    return not is_dtensor(parameter) or bool(gradient.placements != parameter.placements)
