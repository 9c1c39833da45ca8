"""Which tensors share memory."""

from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Region:
    """Bytes of one storage. Whoever keeps a region must keep its tensor, or the storage may be reused."""

    storage: int
    begin: int
    end: int


def storage_of(tensor: torch.Tensor) -> int | None:
    has_memory = tensor.layout == torch.strided and tensor.device.type == "cpu" and tensor.numel() > 0
    return tensor.untyped_storage()._cdata if has_memory else None


def region_of(tensor: torch.Tensor) -> Region | None:
    storage = storage_of(tensor)
    if storage is None:
        return None
    first = int(tensor.storage_offset())
    return Region(
        storage, first * tensor.element_size(), (first + _extent(_axes(tensor))) * tensor.element_size()
    )


def overlaps(tensor: torch.Tensor, region: Region) -> bool:
    """Exact even for a strided view, such as every second row."""
    size = tensor.element_size()
    first = int(tensor.storage_offset())
    return storage_of(tensor) == region.storage and _reaches(
        _axes(tensor), region.begin // size - first, -(-region.end // size) - first
    )


def _axes(tensor: torch.Tensor) -> list[tuple[int, int]]:
    """Strides with their lengths, the widest first."""
    return sorted(((s, n) for s, n in zip(tensor.stride(), tensor.shape, strict=True) if s > 0), reverse=True)


def _extent(axes: list[tuple[int, int]]) -> int:
    return 1 + sum(stride * (length - 1) for stride, length in axes)


def _reaches(axes: list[tuple[int, int]], begin: int, end: int) -> bool:
    if not axes:
        return begin <= 0 < end
    (stride, length), inner = axes[0], axes[1:]
    steps = range(max(0, (begin - _extent(inner)) // stride + 1), min(length, (end - 1) // stride + 1))
    return any(_reaches(inner, begin - step * stride, end - step * stride) for step in steps)
