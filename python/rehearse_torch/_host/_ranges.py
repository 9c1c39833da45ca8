"""Which bytes of its storage a tensor covers."""

import itertools
from typing import NamedTuple

import torch

_PYTHON = torch._C.DispatchKey.Python  # Such a tensor only wraps others.


class Range(NamedTuple):
    """`runs` runs of `length` bytes, whose beginnings are `stride` apart."""

    offset: int
    length: int
    stride: int
    runs: int

    @property
    def end(self) -> int:
        return self.offset + self.stride * (self.runs - 1) + self.length


def storage_of(tensor: torch.Tensor) -> torch.UntypedStorage | None:
    """PyTorch gives the same object for as long as the storage lives."""
    is_plain = tensor.layout == torch.strided and not (
        tensor.is_nested or torch._C._dispatch_keys(tensor).has(_PYTHON)
    )
    has_memory = is_plain and (tensor.is_cpu or tensor.is_cuda) and tensor.numel() > 0
    return tensor.untyped_storage() if has_memory else None


def ranges_of(tensor: torch.Tensor, *, with_repeats: bool) -> list[Range]:
    """An expanded tensor has one element in many places, which count only `with_repeats`."""
    size = tensor.element_size()
    axes = [(size, 1)]  # Each is a count and a stride in bytes. The first is the contiguous one.
    for stride, count in sorted(zip(tensor.stride(), tensor.shape, strict=True), key=lambda a: (not a[0], a)):
        if count == 1 or not (stride or with_repeats):
            continue
        inner_count, inner_stride = axes[-1]
        if stride * size == inner_count * inner_stride:
            axes[-1] = (inner_count * count, inner_stride)
        else:
            axes.append((count, stride * size))
    length = axes[0][0]
    # A range has one stride, so the longest axis gets it and the others are spelt out.
    *others, (runs, stride) = sorted(axes[1:]) or [(1, 0)]
    first = int(tensor.storage_offset()) * size
    steps = itertools.product(*([i * step for i in range(count)] for count, step in others))
    return [Range(first + sum(offsets), length, stride, runs) for offsets in steps]
