"""Which elements of a whole tensor a rank holds."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from rehearse_torch._values.names import Stretch
from rehearse_torch._values.reading import is_dtensor


class Cut(NamedTuple):
    axis: int
    parts: int
    position: int
    blocks: int  # The axis is first split into so many, and each of those is cut.


class Share(NamedTuple):
    shape: tuple[int, ...]  # Of the whole.
    cuts: tuple[Cut, ...] = ()
    stretch: Stretch | None = None
    summands: tuple[int, ...] = ()  # The ranks whose tensors must be added up, if it is partial.
    divisor: int = 1  # Of that sum.

    def select(self, whole: Tensor) -> Tensor:
        """Returns the elements in a row."""
        if self.stretch:
            return whole.flatten().narrow(0, self.stretch.first, self.stretch.length)
        for axis, parts, position, blocks in self.cuts:
            split = (_chunk(whole, axis, blocks, block) for block in range(blocks))
            whole = torch.cat([_chunk(block, axis, parts, position) for block in split], axis)
        return whole.flatten()


def _chunk(tensor: Tensor, axis: int, parts: int, position: int) -> Tensor:
    """As `torch.chunk` splits, with empty parts at the end."""
    length = tensor.shape[axis]
    size = -(-length // parts)
    first = min(position * size, length)
    return tensor.narrow(axis, first, min(size, length - first))


def share_of(tensor: Any, stretch: Stretch | None = None) -> Share | None:
    """None for a placement that is not known."""
    if stretch:
        return Share(stretch.shape, stretch=stretch)
    if not is_dtensor(tensor):
        return Share(tuple(tensor.shape))
    mesh, cuts, partial_axes, divisor = tensor.device_mesh, [], [], 1
    for axis, (placement, position) in enumerate(zip(tensor.placements, mesh.get_coordinate(), strict=True)):
        kind, size = type(placement).__name__, mesh.size(axis)
        if size == 1 or kind == "Replicate":
            continue
        if kind in ("Shard", "_StridedShard"):
            cuts.append(Cut(placement.dim, size, position, getattr(placement, "split_factor", 1)))
        elif kind == "Partial" and placement.reduce_op in ("sum", "avg"):
            partial_axes.append(axis)
            divisor *= size if placement.reduce_op == "avg" else 1
        else:
            return None
    summands = _ranks_along(mesh, partial_axes) if partial_axes else ()
    return Share(tuple(tensor.shape), tuple(cuts), None, summands, divisor)


def is_held(tensor: Any) -> bool:
    """Not so for a DTensor whose mesh lacks this rank."""
    return not is_dtensor(tensor) or tensor.device_mesh.get_coordinate() is not None


def replicas_of(tensor: Any) -> tuple[int, ...]:
    """The ranks whose parts of a DTensor are declared equal to this rank's."""
    if not (is_dtensor(tensor) and is_held(tensor)):
        return ()
    axes = [axis for axis, placement in enumerate(tensor.placements) if placement.is_replicate()]
    return _ranks_along(tensor.device_mesh, axes) if axes else ()


def _ranks_along(mesh: Any, axes: list[int]) -> tuple[int, ...]:
    own = tuple(slice(None) if axis in axes else at for axis, at in enumerate(mesh.get_coordinate()))
    return tuple(sorted(mesh.mesh[own].flatten().tolist()))
