"""Says where tensors lie, in the words of the call log, and knows which of the host's are worth watching."""

from collections.abc import Callable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakSet

import torch

from rehearse_torch import _native
from rehearse_torch._dtypes import dtype_number, logged_dtype
from rehearse_torch._host._calls import Operand
from rehearse_torch._host._ranges import ranges_of, storage_of
from rehearse_torch._log import NONE, Kind, Log, encode
from rehearse_torch._stacks import users_frame, variables_of

Storage = torch.UntypedStorage
MeaningOf = Callable[[torch.Tensor, bool], str | None]  # It is told whether the call is a message.


class _Allocation(NamedTuple):
    id: int
    size: int


class Memory:
    """The virtual GPU knows device and pinned memory. Any other storage is an allocation of its own."""

    def __init__(self, log: Log, meaning_of: MeaningOf) -> None:
        self._log = log
        self._meaning_of = meaning_of
        self._allocations: WeakKeyDictionary[Storage, _Allocation] = WeakKeyDictionary()
        self._used_by_calls: WeakSet[Storage] = WeakSet()
        self._layouts: dict[tuple[Sequence[int], Sequence[int]], int] = {}

    def watch(self, tensors: list[torch.Tensor]) -> None:
        """For as long as they live, since a thread that is late in this run may be early in the next."""
        self._used_by_calls.update(storage for storage in map(storage_of, tensors) if storage is not None)

    def is_watched(self, tensor: torch.Tensor) -> bool:
        storage = storage_of(tensor) if tensor.is_cpu else None
        return storage is not None and (storage in self._used_by_calls or is_pinned(tensor))

    def layout(self, tensor: torch.Tensor) -> int:
        if tensor.layout != torch.strided:
            return NONE
        key = (tuple(tensor.shape), tensor.stride())
        if key not in self._layouts:
            self._layouts[key] = self._log.write(Kind.LAYOUT, *key)
        return self._layouts[key]

    def call_operand(self, operand: Operand, stack: int) -> bytes:
        tensors, size = operand.tensors, operand.count * operand.dtype.itemsize
        ranges = [r for tensor in tensors for r in self._ranges(tensor, stack, with_repeats=True)]
        is_all_seen = size == sum(length for length, _ in ranges)  # Not so for a sparse tensor.
        name, layout = (
            (self.names(tensors)[0], self.layout(tensors[0])) if len(tensors) == 1 else (NONE, NONE)
        )
        fields = [encoded for _, encoded in ranges if is_all_seen]
        return encode(dtype_number(operand.dtype), operand.count, fields, name, layout)

    def kernel_operands(self, tensors: Sequence[torch.Tensor], stack: int) -> list[bytes]:
        operands = []
        for tensor, name in zip(tensors, self.names(tensors), strict=True):
            ranges, dtype = self._ranges(tensor, stack, with_repeats=False), logged_dtype(tensor.dtype)
            count = sum(length for length, _ in ranges) // dtype.itemsize
            operands.append(
                encode(dtype_number(dtype), count, [encoded for _, encoded in ranges], name, NONE)
            )
        return operands

    def names(self, tensors: Sequence[torch.Tensor]) -> list[int]:
        """Of the user's variables that hold these tensors."""
        frame = users_frame() if tensors else None
        if frame is None:
            return [NONE] * len(tensors)
        names = {id(value): name for name, value in reversed(variables_of(frame).items())}
        return [self._log.text(names.get(id(tensor))) for tensor in tensors]

    def note_meaning(self, tensor: torch.Tensor, *, is_message: bool) -> None:
        """For the call that is logged next."""
        if meaning := self._meaning_of(tensor, is_message):
            for _, first in self._ranges(tensor, self._log.here(), with_repeats=True)[:1]:
                self._log.write(Kind.TENSOR_ROLE, first, self._log.text(meaning))

    def _ranges(self, tensor: torch.Tensor, stack: int, *, with_repeats: bool) -> list[tuple[int, bytes]]:
        """Each with the number of its bytes."""
        storage = storage_of(tensor)
        if storage is None or not storage.data_ptr():
            return []
        ranges = ranges_of(tensor, with_repeats=with_repeats)
        if location := _native.locate(storage.data_ptr()):
            allocation, start = location.allocation, location.offset
        else:
            allocation, start = self._allocation(storage, max(r.end for r in ranges), stack), 0
        return [(r.length * r.runs, encode(allocation, start + r.offset, *r[1:])) for r in ranges]

    def _allocation(self, storage: Storage, end: int, stack: int) -> int:
        with self._log.lock:
            known = self._allocations.get(storage)
            if known is None or end > known.size:  # A storage that has grown is other memory.
                size = max(end, storage.nbytes())
                known = _Allocation(self._log.write(Kind.ALLOCATION, stack, NONE, size), size)
                self._allocations[storage] = known
            return known.id


def is_pinned(tensor: torch.Tensor) -> bool:
    location = _native.locate(tensor.data_ptr())
    return location is not None and location.is_pinned
