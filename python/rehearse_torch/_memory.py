"""Gives storages their allocations in the log, and knows which of them a call may be using."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch

from rehearse_torch._calls import DTYPE_BYTES, Operand
from rehearse_torch._log import NONE, Kind, Log, encode
from rehearse_torch._ranges import Range, ranges_of, storage_of

Storage = torch.UntypedStorage


@dataclass
class _Place:
    """Where in an allocation a storage lies."""

    allocation: int
    offset: int
    size: int


class Memory:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._places: WeakKeyDictionary[Storage, _Place] = WeakKeyDictionary()
        self._open_calls: WeakKeyDictionary[Storage, int] = WeakKeyDictionary()

    @property
    def is_in_use(self) -> bool:
        return bool(self._open_calls)

    def is_used_by_a_call(self, tensor: torch.Tensor) -> bool:
        storage = storage_of(tensor)
        return storage is not None and storage in self._open_calls

    def hold(self, tensors: list[torch.Tensor]) -> list[Storage]:
        storages = [storage for storage in map(storage_of, tensors) if storage is not None]
        for storage in storages:
            self._open_calls[storage] = self._open_calls.get(storage, 0) + 1
        return storages

    def let_go(self, storages: list[Storage]) -> None:
        for storage in storages:
            self._open_calls[storage] -= 1
            if not self._open_calls[storage]:
                del self._open_calls[storage]

    def call_operand(self, operand: Operand, name: str | None, stack: int) -> bytes:
        """An output that has no tensors yet gets an allocation, which `place_results` later fills."""
        size = operand.count * DTYPE_BYTES[operand.dtype]
        if not operand.tensors and size:
            operand.allocation = self._allocate(size, stack)
            return self._encoded(operand.dtype, size, [(operand.allocation, Range(0, size, 0, 1))], name)
        ranges = [r for tensor in operand.tensors for r in self._ranges(tensor, stack, with_repeats=True)]
        is_all_seen = size == sum(r.length * r.runs for _, r in ranges)  # Not so for a sparse tensor.
        return self._encoded(operand.dtype, size, ranges if is_all_seen else [], name)

    def kernel_operand(self, operand: Operand, name: str | None, stack: int) -> bytes:
        ranges = self._ranges(operand.tensors[0], stack, with_repeats=False)
        return self._encoded(operand.dtype, sum(r.length * r.runs for _, r in ranges), ranges, name)

    def place_results(self, operand: Operand, results: list[torch.Tensor]) -> None:
        room, offset = operand.count * DTYPE_BYTES[operand.dtype], 0
        for result in results:
            storage, size = storage_of(result), result.numel() * result.element_size()
            if storage is not None and offset + size <= room:
                self._places[storage] = _Place(operand.allocation, offset, size)
            offset += size

    def _allocate(self, size: int, stack: int) -> int:
        return self._log.write(Kind.ALLOCATION, stack, NONE, size)

    def _ranges(self, tensor: torch.Tensor, stack: int, *, with_repeats: bool) -> list[tuple[int, Range]]:
        storage = storage_of(tensor)
        if storage is None:
            return []
        ranges = ranges_of(tensor, with_repeats=with_repeats)
        end = max(r.end for r in ranges)
        place = self._places.get(storage)
        if place is None or end > place.size:  # A storage that has grown is other memory.
            size = max(end, storage.nbytes())
            place = self._places[storage] = _Place(self._allocate(size, stack), 0, size)
        return [(place.allocation, r._replace(offset=place.offset + r.offset)) for r in ranges]

    def _encoded(self, dtype: str, size: int, ranges: list[tuple[int, Range]], name: str | None) -> bytes:
        fields = [encode(allocation, *r) for allocation, r in ranges]
        return encode(
            list(DTYPE_BYTES).index(dtype), size // DTYPE_BYTES[dtype], fields, self._log.text(name)
        )
